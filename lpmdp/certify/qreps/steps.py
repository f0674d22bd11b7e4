"""One unconstrained Q-REPS step in balls: the loss at any θ, and enclosures of the step's true solution."""

import copy
import math
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from lpmdp.certify.balls import ONE, ZERO, Balls, balls, zeros
from lpmdp.certify.dual.objective import Dual, evaluate
from lpmdp.certify.primal.point import feasible_point
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS
from lpmdp.numerics.arrays import Floats, dense

_ANY_PROBABILITY = ZERO.union(ONE)


def checked_weights(problem: QREPS, theta: ArrayLike) -> Floats:
    """θ: a weight for each feature; if tabular, Q as [S, A] or by pair."""
    if not isinstance(problem, QREPS) or problem.constraints or not problem.mdp.flow.is_distribution:
        raise InvalidProblem(
            f"This statement is about discounted or average QREPS without constraints, not {problem!r}."
        )
    mdp, weights = problem.mdp, checks.as_numbers(theta, "theta", InvalidProblem)[0]
    if problem.basis is None and weights.shape == mdp.available.shape:
        weights = mdp.to_pairs(weights)
    size = mdp.n_pairs if problem.basis is None else problem.basis.shape[1]
    if weights.shape != (size,):
        raise InvalidProblem(f"theta has shape {weights.shape}. This problem takes {size} weights.")
    checks.check_finite(weights, lambda i: f"theta[{i}]", InvalidProblem)
    return weights


def _at(exact: BallProblem, theta: Floats) -> Dual:
    q = exact.features[0].scores(theta) if exact.features else balls(theta)
    return evaluate(exact, q, True, zeros(0))


def loss(exact: BallProblem, theta: Floats) -> Dual:
    """G(θ), μ_θ and π_θ."""
    whole = copy.copy(exact)
    whole.mu_support, whole.d_support = (penalty.held for penalty in exact.penalties)
    return _at(whole, theta)


def minimum(exact: BallProblem, guess: Floats) -> tuple[arb, Dual]:
    """A ball around min G, between a dual and a primal point made from a guess at θ*; and that dual point."""
    point = _at(exact, guess)
    return point.value.union(exact.objective(*feasible_point(exact, point.mu, point.policy))), point


def optimal_policy(exact: BallProblem, guess: Floats) -> Balls:
    """The policy of the step's true solution, by pair. In a state that it may not visit, nothing is known.

    G(θ) − min G = D(μ*‖μ_θ)/η + H(d*‖π_θ)/α, so the gap ε bounds both. By Pinsker's inequality a state's
    mass ν* is within γ√(ηε/2) of μ_θ's inflow, and its probabilities are within √(αε/2ν*) of π_θ's.
    """
    eta, alpha = (penalty.rates[0] for penalty in exact.penalties)
    least, point = minimum(exact, guess)
    gap, flow = (point.value - least).abs_upper(), exact.flow
    masses = flow.inflow(point.mu) - (1 - flow.leaks[0]) * (eta * gap / 2).sqrt()
    radii = [(alpha * gap / (2 * mass)).sqrt().upper() if mass > 0 else math.inf for mass in masses]
    return np.array(
        [
            p + arb(0, radii[x]) if radii[x] < 1 else _ANY_PROBABILITY
            for p, x in zip(point.policy, exact.mdp.pair_state.tolist(), strict=True)
        ],
        object,
    )


def limit_policy(exact: BallProblem, guess: Floats) -> Balls:
    """The policy of the limit loss's minimiser, by pair.

    The limit loss is the exact loss of a model whose actions are (action, next state), each of which moves
    surely, has the features of its pair, and has its pair's reference mass times its probability.
    """
    problem, mdp, pair = exact.given, exact.mdp, exact.mdp.entry_pair
    assert isinstance(problem, QREPS)
    model, (state, _, target, _, rewards, *_) = mdp.exact, mdp.entries
    branch = np.arange(len(pair)) - mdp.successors.offsets[mdp.pair_offsets[state]]
    moves = list(zip(pair.tolist(), target.tolist(), strict=True))
    paid = [model.transition_rewards[i][y] for i, y in moves]
    objective: dict[str, Any] = {"criterion": mdp.criterion, **mdp.flow.options}
    entries = Entries(state, branch, target, np.ones(len(pair)), rewards, None, paid)
    lifted = MDP.from_entries(entries, (mdp.n_states, branch.max() + 1), initial=model.initial, **objective)
    basis = np.eye(mdp.n_pairs) if problem.basis is None else dense(problem.basis)
    features = lifted.to_table(basis[pair]).reshape(-1, basis.shape[1])
    chances = balls(np.array([model.transitions[i][y] for i, y in moves]))
    reference = exact.ref_policy[pair] * chances, exact.penalties[0].reference[pair] * chances
    policy = optimal_policy(
        BallProblem(QREPS(lifted, problem.eta, problem.alpha, features), reference), guess
    )
    return np.add.reduceat(policy, mdp.successors.offsets[:-1])
