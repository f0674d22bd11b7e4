"""The outer loop of REPS and Q-REPS: choose θ, update the policy, and make it the next reference."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.losses import sampled
from lpmdp.losses.logistic import Loss, logistic_bellman_error
from lpmdp.model.loss_terms import Terms, exact_terms
from lpmdp.model.problems import Regularised
from lpmdp.model.samples import Samples, checked_draws, generator, sample_trajectory, sample_transitions
from lpmdp.model.solution import Solution
from lpmdp.solvers.regularised.solve import solve_regularised
from lpmdp.solvers.sampled.barrier import newton
from lpmdp.solvers.sampled.game import play_game
from lpmdp.solvers.sampled.minimum import Minimum, checked_bound
from lpmdp.solvers.steps import Run, Step, theta_of

REFERENCES = ("on-policy", "mirror")
SAMPLED = ("empirical", "simulator", "pooled")
LOSSES = ("exact", "limit", *SAMPLED)
MINIMISERS = ("newton", "game")
SAMPLINGS = ("occupancy", "trajectory")

Choice = tuple[Solution | Loss, Samples | None, Minimum | None]


def iterate(
    problem: Regularised,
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
    """Run REPS or Q-REPS from the problem's reference. The first step yielded is the first update.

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
    if not isinstance(problem, Regularised):
        raise InvalidProblem(f"iterate runs REPS and QREPS, not {type(problem).__name__}.")
    steps, rng, bound = checked_draws(steps, "steps", 0), generator(seed), checked_bound(bound)
    size = 1000 if samples is None else checked_draws(samples, "samples")
    checked_draws(size * (1 if draws is None else checked_draws(draws, "draws")), "draws × samples")
    _check_choice(reference, "reference", REFERENCES)
    _check_choice(loss, "loss", LOSSES)
    _check_choice(sampling, "sampling", SAMPLINGS)
    if not callable(minimiser):
        _check_choice(minimiser, "minimiser", MINIMISERS)
    plain = loss == "exact" and minimiser == "newton" and bound is None
    faults = {
        "rule must be a function from a problem to theta.": rule is not None and not callable(rule),
        "A rule chooses theta itself. Leave out loss, minimiser and bound.": rule is not None and not plain,
        "Give the bound to your own minimiser, not to iterate.": callable(minimiser) and bound is not None,
        f'The {loss} loss takes no samples. Choose loss="empirical", "simulator" or "pooled".': (
            loss not in SAMPLED and (samples is not None or sampling != "occupancy")
        ),
        'draws belongs to loss="simulator".': draws is not None and loss != "simulator",
        'A trajectory follows the policy, and cannot sample the reference. Use sampling="occupancy".': (
            sampling == "trajectory" and (reference == "mirror" or not problem.on_policy)
        ),
        "Only exact steps keep to constraints. Leave out loss, minimiser, bound and rule.": (
            problem.constraints and (rule is not None or not plain)
        ),
    }
    for message, found in faults.items():
        if found:
            raise InvalidProblem(message)

    def choose(problem: Regularised) -> Choice:
        if rule is not None:
            return _judged(problem, rule(problem), None)
        if plain:
            return solve_regularised(problem), None, None
        data = _sample(problem, sampling, size, rng) if loss in SAMPLED else None
        named = (
            partial(newton, bound=bound)
            if minimiser == "newton"
            else partial(play_game, bound=bound, seed=rng)
        )
        minimise = minimiser if callable(minimiser) else named
        return _judged(problem, minimise(_terms(problem, loss, data, draws, rng)), data)

    return _steps(Run(problem, reference), steps, choose)


def _steps(run: Run, steps: int, choose: Callable[[Regularised], Choice]) -> Iterator[Step]:
    problem, step = run.problem, None
    for _ in range(steps):
        step = Step(run, step, problem, *choose(problem))
        yield step
        on_policy = run.reference == "on-policy" or step.stays_on_policy
        log_reference = step.log_occupancy if on_policy else step.log_mu
        problem = problem.with_reference(step.log_policy, log_reference, on_policy=on_policy)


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


def _judged(problem: Regularised, answer: Any, samples: Samples | None) -> Choice:
    """The exact loss at the θ that was chosen gives the policy, μ_θ and ε."""
    minimum = answer if isinstance(answer, Minimum) else None
    return logistic_bellman_error(problem, theta_of(answer)), samples, minimum


def _check_choice(given: Any, name: str, choices: Collection[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise InvalidProblem(f"{name} is {given!r}. Choose from {', '.join(map(repr, choices))}.")
