"""Both sides of the error-propagation bound on any concrete run θ₁ … θ_K of Q-REPS.

The θ_k are floats and need not be good: whatever they are, they make a legal run with some errors ε_k. Its
policies, references, returns and errors are then enclosed, each from the exact ones before it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from flint import arb, fmpq
from numpy.typing import ArrayLike

from lpmdp.certify.balls import ZERO, balls, conditional, divergence, interval, total
from lpmdp.certify.intervals import Bound, Interval
from lpmdp.certify.problem.occupancy import occupancy
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.qreps import steps
from lpmdp.certify.qreps.factored import exactly_factored as exactly_factored
from lpmdp.certify.qreps.factored import is_factored
from lpmdp.certify.rational import RationalModel
from lpmdp.certify.rational.optimum import ExactOptimum
from lpmdp.certify.solution import working_precision
from lpmdp.errors import InvalidProblem
from lpmdp.model.criteria import Discounted
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS


@dataclass(frozen=True)
class CertifiedRun:
    """A run refutes the talk's bound if it is ``factored`` and regret.lower > bound.upper."""

    regret: Interval  # Σ R* − R(π_k)
    bound: Interval  # B₀ + Σ ε_k + C_γ (√α/(1−γ) + √η) Σ √ε_k
    start: Interval  # B₀, for the occupancy of exact_optimum(mdp).policy
    concentrability: Bound  # C_γ
    returns: tuple[Interval, ...]
    errors: tuple[Interval, ...]  # ε_k
    factored: bool  # whether the exact model is tabular, or has P = ΦM and r = Φθ_r exactly


def concentrability(mdp: MDP) -> Bound:
    """C_γ, the largest ratio between two policies' masses in one state. Each mass is a return."""
    model = RationalModel(mdp)
    ratio: Bound = Fraction(1)

    def most(state: int, sign: int) -> Bound:
        model.rewards = [fmpq(sign * (x == state)) for x in mdp.pair_state.tolist()]
        return sign * model.expected_return(model.optimise(mdp.pair_offsets[:-1].tolist())[1])

    for state in range(mdp.n_states):
        high, low = most(state, 1), most(state, -1)
        if high and not low:
            return math.inf
        ratio = max(ratio, high / low) if high else ratio
    return ratio


def certify_run(
    problem: QREPS,
    thetas: Sequence[ArrayLike],
    guesses: Sequence[ArrayLike] | None = None,
    reference: str = "on-policy",
) -> CertifiedRun:
    """Enclose the run that starts from the problem's reference and takes the steps ``thetas``.

    ``guesses`` are near each step's minimiser, and make ε_k sharp. Without them ε_k is only known to lie
    between 0 and the duality gap of θ_k, which is enough where the steps are nearly exact.
    """
    taken = [steps.checked_weights(problem, theta) for theta in thetas]
    best = taken if guesses is None else [steps.checked_weights(problem, guess) for guess in guesses]
    if (
        len(best) != len(taken)
        or reference not in ("on-policy", "mirror")
        or not isinstance(problem.mdp.flow, Discounted)
    ):
        raise InvalidProblem(
            'A run needs a discount, one guess a step, and the reference "on-policy" or "mirror".'
        )
    mdp, optimum = problem.mdp, ExactOptimum(problem.mdp)
    # Each step's balls are computed from those of the step before, and widen by a few bits.
    with working_precision(problem, *taken, *best, extra=len(taken) * (2 + mdp.n_states)):
        exact = BallProblem(problem)
        flow, eta, alpha = exact.flow, arb(problem.eta), arb(problem.alpha)
        factored = is_factored(exact)
        ideal = balls(optimum.occupancy[mdp.available])
        start = divergence(ideal, exact.penalties[0].reference) / eta
        start += divergence(conditional(ideal, mdp.pair_state), exact.ref_policy, ideal) / alpha
        returns, errors = [], []
        for theta, guess in zip(taken, best, strict=True):
            point = steps.loss(exact, theta)
            errors.append((point.value - steps.minimum(exact, guess)[0]).nonnegative_part())
            visits = occupancy(flow, point.policy)
            returns.append(total(visits * flow.rewards))
            exact = exact.about(point.policy, visits if reference == "on-policy" else point.mu)
        ratio = concentrability(mdp)
        factor = balls(ratio) * (alpha.sqrt() / flow.leaks[0] + eta.sqrt())
        roots = sum((error.lower().max(ZERO).sqrt().union(error.upper().sqrt()) for error in errors), ZERO)
        return CertifiedRun(
            regret=interval(len(returns) * balls(optimum.objective) - total(returns)),
            bound=interval(start + total(errors) + factor * roots),
            start=interval(start),
            concentrability=ratio,
            returns=tuple(map(interval, returns)),
            errors=tuple(map(interval, errors)),
            factored=factored,
        )
