"""Runs of Q-REPS under each kind of error, and the talk's bound on their regret."""

import math
from collections.abc import Iterator

import numpy as np

from lpmdp.errors import TooLarge
from lpmdp.instances.cases import Run
from lpmdp.losses import logistic_bellman_error
from lpmdp.model import structure
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, Regularised
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import log_sum
from lpmdp.solvers.dynamic import solve_dynamic
from lpmdp.solvers.iteration import iterate
from lpmdp.solvers.regularised.solve import solve_regularised
from lpmdp.solvers.steps import Step, theta_of

ERRORS = ("lazy", "offsets", "gaussian", "early stopping", "limit loss", "finite samples", "none")
_WORK = 20_000  # pairs × steps that take a few seconds when each step minimises a sampled loss


def require_few_transitions(mdp: MDP) -> None:
    if len(mdp.successors.states) > 500_000:
        raise TooLarge("minimising the limit loss takes at most 500,000 transitions")


def shortened(run: Run) -> Run:
    """The first steps of a run on a large model, which are a run too."""
    mdp = run.problem.mdp
    require_few_transitions(mdp)
    steps = min(run.steps, max(2, _WORK // (mdp.n_pairs + len(mdp.successors.states) // 10)))
    return Run(run.problem, steps, run.errors[:steps])


def run_with(run: Run, reference: str, error: str, seed: int = 0) -> list[Step]:
    """The steps of a run under one of ``ERRORS``.

    "lazy" keeps θ = 0. "offsets" adds ``run.errors`` to the exact θ, and "gaussian" adds noise of their size.
    "early stopping" takes three gradient steps. "finite samples" minimises the empirical loss of 100.
    """
    problem, steps, errors = run
    if error in ("none", "limit loss"):
        return list(iterate(problem, steps, reference, "exact" if error == "none" else "limit"))
    if error == "finite samples":
        return list(iterate(problem, steps, reference, "empirical", samples=100, seed=seed))
    if error == "gaussian":
        errors = np.abs(errors).max() * np.random.default_rng(seed).standard_normal(errors.shape)
    offsets: Iterator[Floats] = iter(errors)

    def rule(current: Regularised) -> Floats:
        if error in ("offsets", "gaussian"):
            return theta_of(solve_regularised(current)) + next(offsets)
        return _descend(current, np.zeros(errors.shape[1]), {"lazy": 0, "early stopping": 3}[error])

    return list(iterate(problem, steps, reference, rule=rule))


def _descend(problem: Regularised, theta: Floats, steps: int) -> Floats:
    largest = 1.0 if problem.basis is None else (problem.basis**2).sum(axis=1).max() or 1.0
    curvature = largest * (problem.eta * (1 + problem.mdp.discount) ** 2 + getattr(problem, "alpha", 0.0))
    for _ in range(steps):
        theta = theta - logistic_bellman_error(problem, theta).gradient / curvature
    return theta


def marginal_ratio(mdp: MDP) -> float:
    """C_γ: the largest ratio between the masses that two policies give one state. It may be infinite."""
    largest = 0.0
    for x in np.flatnonzero(structure.reachable(mdp)):
        here = mdp.pair_state == x
        visits = (LP(mdp.replace(rewards=mdp.to_table(sign * here))) for sign in (1.0, -1.0))
        most, least = (log_sum(solve_dynamic(problem).log_occupancy[here]) for problem in visits)
        if least == -math.inf or most - least > 700:
            return math.inf
        largest = max(largest, most - least)
    return math.exp(largest)


def talks_bound(steps: list[Step], ratio: float) -> Floats:
    """B₀ + Σ ε_k + C_γ (√α/(1−γ) + √η) Σ √ε_k after each step, with ``ratio`` for C_γ."""
    problem, errors = steps[0].problem, np.array([step.error for step in steps])
    weight = math.sqrt(getattr(problem, "alpha", 0.0)) / (1 - problem.mdp.discount) + math.sqrt(problem.eta)
    return steps[0].initial_bound + np.cumsum(errors + ratio * weight * np.sqrt(errors))
