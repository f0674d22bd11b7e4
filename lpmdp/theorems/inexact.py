"""Runs of REPS and Q-REPS under each kind of error, and the talk's bound on their regret."""

import math
from typing import Any

import numpy as np

from lpmdp import MDP, QREPS, REPS, Step, iterate, logistic_bellman_error, solve
from lpmdp.instances.cases import Run
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import optimal_policy, state_occupancy

ERRORS = ("lazy", "offsets", "gaussian", "early stopping", "limit loss", "finite samples", "none")


def shortened(run: Run) -> Run:
    """The first steps of a run: on a large model, as many as take a few seconds with a sampled loss."""
    mdp = run.problem.mdp
    steps = min(run.steps, max(2, 20_000 // (mdp.n_pairs + len(mdp.entries.reward) // 10)))
    return run._replace(steps=steps, errors=run.errors[:steps])


def run_with(run: Run, reference: str, error: str, seed: int = 0) -> list[Step]:
    """The steps of a run under one of ``ERRORS``.

    "lazy" keeps θ = 0. "offsets" adds ``run.errors`` to the exact θ, and "gaussian" adds noise of their size.
    "early stopping" takes three gradient steps. "finite samples" minimises the empirical loss of 100.
    """
    problem, steps, errors = run
    if error == "gaussian":
        errors = np.abs(errors).max() * np.random.default_rng(seed).standard_normal(errors.shape)
    offsets, zero = iter(errors), np.zeros(errors.shape[1])
    options: dict[str, dict] = {
        "lazy": {"rule": lambda current: zero},
        "offsets": {"rule": lambda current: solve(current).weights + next(offsets)},
        "gaussian": {"rule": lambda current: solve(current).weights + next(offsets)},
        "early stopping": {"rule": lambda current: three_gradient_steps(current, zero)},
        "limit loss": {"loss": "limit"},
        "finite samples": {"loss": "empirical", "samples": 100, "seed": seed},
        "none": {},
    }
    return list(iterate(problem, steps, reference, **options[error]))


def three_gradient_steps(problem: REPS | QREPS, theta: Floats) -> Floats:
    """Gradient descent on G, with one over the curvature that ``lbe.smooth`` allows as its step."""
    largest = 1.0 if problem.basis is None else (problem.basis**2).sum(axis=1).max() or 1.0
    curvature = problem.eta * (1 + problem.mdp.discount) ** 2 + (problem.alpha if problem.q_form else 0)
    for _ in range(3):
        theta = theta - logistic_bellman_error(problem, theta).gradient / (largest * curvature)
    return theta


def talks_bound(steps: list[Any], ratio: float) -> Floats:
    """B₀ + Σ ε_k + C_γ (√α/(1−γ) + √η) Σ √ε_k after each step, with ``ratio`` for C_γ."""
    problem, errors = steps[0].problem, np.array([step.error for step in steps])
    weight = np.sqrt(problem.alpha) / (1 - problem.mdp.discount) + np.sqrt(problem.eta)
    return steps[0].initial_bound + np.cumsum(errors + ratio * weight * np.sqrt(errors))


def marginal_ratio(mdp: MDP) -> float:
    """C_γ: the largest ratio between the masses that two policies give one state. It may be infinite."""
    ratio = 1.0
    for x in range(mdp.n_states):
        here = mdp.to_table(1.0 * (mdp.pair_state == x))
        seeking, avoiding = (optimal_policy(mdp.replace(rewards=rewards)) for rewards in (here, -here))
        most, least = state_occupancy(mdp, seeking)[x], state_occupancy(mdp, avoiding)[x]
        if most > 0:
            if least == 0:
                return math.inf
            ratio = max(ratio, most / least)
    return ratio
