"""Mirror descent, the outer loop of REPS: choose θ, update the policy, and make it the next reference."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem, UnsupportedChain
from lpmdp.losses import sampled
from lpmdp.losses.logistic import distribution_terms, logistic_bellman_error
from lpmdp.model import policies
from lpmdp.model.checks import check_choice
from lpmdp.model.convex import Convex
from lpmdp.model.loss_terms import Terms, exact_terms
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.samples import Samples, checked_draws, generator, sample_trajectory, sample_transitions
from lpmdp.model.solution import Solution
from lpmdp.solvers.penalised import is_served, solve_penalised
from lpmdp.solvers.regret import RegretBound
from lpmdp.solvers.sampled.barrier import newton
from lpmdp.solvers.sampled.game import play_game
from lpmdp.solvers.sampled.minimum import Minimum, checked_bound
from lpmdp.solvers.steps import Step, Update

REFERENCES = ("on-policy", "mirror")
SAMPLED = ("empirical", "simulator", "pooled")
LOSSES = ("exact", "limit", *SAMPLED)
MINIMISERS = ("newton", "game")
SAMPLINGS = ("occupancy", "trajectory")


def iterate(
    problem: Regularised | Convex,
    steps: int = 50,
    reference: str = "on-policy",
    loss: str = "exact",
    *,
    minimiser: str | Callable[[Terms], Minimum | ArrayLike] = "newton",
    rule: Callable[[Regularised], Solution | Minimum | ArrayLike] | None = None,
    samples: int | None = None,
    sampling: str = "occupancy",
    draws: int | None = None,
    bound: float | None = None,
    seed: Any = 0,
) -> Iterator[Step]:
    """Run mirror descent from the problem's reference. The first step yielded is the first update.

    A ``Convex`` problem takes exact steps only. The losses, minimisers and rules belong to REPS and Q-REPS.

    Args:
        reference: the next μ_ref. "on-policy" is the new policy's occupancy, and "mirror" is μ_θ.
        loss: "exact", "limit", or from samples "empirical", "simulator" or "pooled".
        minimiser: "newton", "game", or your own function from the loss's terms to θ.
        rule: your own function from each step's problem to θ, in place of a loss and a minimiser.
        samples: transitions per step, 1,000 by default.
        sampling: "occupancy" draws them independently, and "trajectory" runs the policy.
        draws: the simulator's fresh next states per sample; by default it knows P.
        bound: minimise over max |θ| ≤ bound. By default only a loss with no minimum is kept to a box.
    """
    if not isinstance(problem, Problem) or not is_served(problem):
        raise InvalidProblem(
            "iterate runs REPS and QREPS, or Convex with one divergence, one penalty on the policy or both, "
            f"whose references it can move. It cannot run this {type(problem).__name__}."
        )
    steps, rng, bound = checked_draws(steps, "steps", 0), generator(seed), checked_bound(bound)
    size = 1000 if samples is None else checked_draws(samples, "samples")
    checked_draws(size * (1 if draws is None else checked_draws(draws, "draws")), "draws × samples")
    check_choice(reference, "reference", REFERENCES)
    check_choice(loss, "loss", LOSSES)
    check_choice(sampling, "sampling", SAMPLINGS)
    if not callable(minimiser):
        check_choice(minimiser, "minimiser", MINIMISERS)
    plain = loss == "exact" and minimiser == "newton" and bound is None
    exact = plain and rule is None
    faults = {
        "Convex takes exact steps only. Leave out loss, minimiser, bound and rule, or use REPS or QREPS.": (
            not exact and not isinstance(problem, Regularised)
        ),
        "rule must be a function from a problem to theta.": rule is not None and not callable(rule),
        "A rule chooses theta itself. Leave out loss, minimiser and bound.": rule is not None and not plain,
        "Give the bound to your own minimiser, not to iterate.": callable(minimiser) and bound is not None,
        f'The {loss} loss takes no samples. Choose loss="empirical", "simulator" or "pooled".': (
            loss not in SAMPLED and (samples is not None or sampling != "occupancy")
        ),
        'draws belongs to loss="simulator".': draws is not None and loss != "simulator",
        'A trajectory follows the policy, and cannot sample the reference. Use sampling="occupancy".': (
            sampling == "trajectory" and (reference == "mirror" or not getattr(problem, "on_policy", False))
        ),
        "Only exact steps keep to constraints. Leave out loss, minimiser, bound and rule.": (
            problem.constraints and not exact
        ),
    }
    for message, found in faults.items():
        if found:
            raise InvalidProblem(message)

    if loss != "exact":
        distribution_terms(problem, "The limit and sampled losses")  # type: ignore[arg-type]

    def choose(problem: Any) -> Update:
        if exact:
            found = solve_penalised(problem)
            return Update(found.weights, found.objective, found.log_policy, found.log_occupancy, found)
        if rule is not None:
            return _update_at(problem, rule(problem), None)
        data = _sample(problem, sampling, size, rng) if loss in SAMPLED else None
        named = (
            partial(newton, bound=bound)
            if minimiser == "newton"
            else partial(play_game, bound=bound, seed=rng)
        )
        minimise = minimiser if callable(minimiser) else named
        return _update_at(problem, minimise(_terms(problem, loss, data, draws, rng)), data)

    return _steps(problem, reference, steps, choose)


def _steps(problem: Any, reference: str, steps: int, choose: Callable[[Problem], Update]) -> Iterator[Step]:
    regret, step = RegretBound(problem, reference), None
    for _ in range(steps):
        if step is not None:
            on_policy = reference == "on-policy" or step.stays_on_policy
            log_reference = step.log_occupancy if on_policy else step.log_mu
            if log_reference.max() == np.inf:
                raise UnsupportedChain(
                    f"The policy of step {step.number} may never end the run, so its occupancy cannot be the "
                    'next reference. Use reference="mirror".'
                )
            problem = problem.with_reference(step.log_policy, log_reference, on_policy=on_policy)
        step = Step(regret, step, problem, choose(problem))
        yield step


def _sample(problem: Regularised, sampling: str, size: int, seed: Any) -> Samples:
    if sampling == "trajectory":
        return sample_trajectory(problem.mdp, problem.ref_policy, size, seed=seed)
    return sample_transitions(problem.mdp, problem.ref_occupancy, size, seed=seed)


def _terms(problem: Regularised, loss: str, samples: Samples | None, draws: int | None, seed: Any) -> Terms:
    if samples is None:
        return exact_terms(problem) if loss == "exact" else sampled.limit_terms(problem)
    if loss == "simulator":
        return sampled.simulator_terms(problem, samples, draws, seed=seed)
    return (sampled.pooled_terms if loss == "pooled" else sampled.empirical_terms)(problem, samples)


def _update_at(problem: Regularised, answer: Any, samples: Samples | None) -> Update:
    """The exact loss at the θ of a solution, a minimum or an array gives the policy, μ_θ and ε."""
    loss = logistic_bellman_error(problem, getattr(answer, "weights", getattr(answer, "theta", answer)))
    log_policy = loss.log_policy
    if not problem.q_form:
        log_policy = policies.log_conditional(problem.mdp, loss.log_mu, problem.log_ref_policy)
    minimum = answer if isinstance(answer, Minimum) else None
    return Update(loss.theta, loss.value, log_policy, loss.log_mu, None, samples, minimum)
