"""Judges a solution by bounds that are recomputed from its two points, whatever its solver reported."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lpmdp.model.mdp import typical_reward
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS
from lpmdp.numerics.logspace import finite_or_zero
from lpmdp.numerics.thresholds import CHEAP_ELIMINATION, WEAK_COUPLING
from lpmdp.routes.lower import OCCUPANCY_ERROR, lower_bound
from lpmdp.routes.upper import upper_bound


def optimum_bounds(solution: Solution) -> tuple[float, float]:
    """(lower, upper) on the optimum, with an allowance for rounding. A side with no evidence is infinite.

    They hold whatever objective was reported, so one that lies outside them is wrong.
    """
    if solution.problem.functions:  # a user's own penalty is bounded by the route that solved it
        return -np.inf, np.inf
    with np.errstate(all="ignore"):  # a poor point may overflow, and then bounds nothing
        upper = upper_bound(solution)
        lower = lower_bound(solution, enough=upper - 1e-12 * solution.problem.mdp.reward_scale)
        margin = _reference_error(solution.unmasked or solution)
    return lower - margin if lower < np.inf else -np.inf, upper + margin if upper == upper else np.inf


def _reference_error(solution: Solution) -> float:
    """How far the optimum can move with the rounding error of a reference occupancy, which was computed."""
    divergences: list[Any] = [term for term in solution.problem.penalties if not term.acts_on_policy]
    if not divergences:
        return 0.0
    mu = np.nan_to_num(np.exp(solution.log_occupancy), posinf=0.0)
    floor = 8 * EPS * mu.sum() * typical_reward(solution.problem.mdp)  # an optimum may be far smaller
    flow = solution.problem.flow
    share = 16 * EPS / max(1 - flow.discount, 1e-3)
    # A large chain may be solved by Newton's method, which loses digits where it is weakly coupled.
    is_computed = getattr(solution.problem, "on_policy", any(term.is_default for term in divergences))
    is_large = flow.n_states**3 > CHEAP_ELIMINATION
    if is_computed and is_large and not flow.steps and 1 - flow.discount < WEAK_COUPLING:
        share = OCCUPANCY_ERROR
    moved = sum(np.abs(mu - np.exp(term.log_reference)).sum() / term.eta for term in divergences)
    return float(floor + share * moved)


def bounds(solution: Solution) -> tuple[float, float]:
    """The bounds widened to hold the objective too, so that their width also bounds its error."""
    lower, upper = optimum_bounds(solution)
    return min(lower, solution.objective), max(upper, solution.objective)


def objective_scale(solution: Solution) -> float:
    """What an error in the objective is measured against. A huge penalty counts only if it is paid."""
    mdp = solution.problem.mdp
    paid = float(finite_or_zero(np.exp(solution.log_occupancy)) @ np.abs(mdp.flow.rewards))
    size = abs(solution.objective) if np.isfinite(solution.objective) else 0.0
    return float(max(typical_reward(mdp), paid, size))


def relative_gap(solution: Solution) -> float:
    """How far the objective can be from the optimum, as a share of ``objective_scale``."""
    lower, upper = solution.bounds
    if lower == upper:  # both may be −∞
        return 0.0
    return (upper - lower) / objective_scale(solution)


def is_accurate(solution: Solution, tolerance: float) -> bool:
    """Whether the bounds are that close. A tiny optimum is known no better than the rewards' rounding."""
    lower, upper = solution.bounds
    rounding = min(tolerance, 1e-13) * solution.problem.mdp.reward_scale
    return relative_gap(solution) <= tolerance or upper - lower <= rounding


def with_bounds(solution: Solution, lower: float, upper: float) -> Solution:
    """The solution with bounds that its route already has, widened to hold the objective."""
    known = min(lower, solution.objective), max(upper, solution.objective)
    return replace(solution, bounder=partial(_as_given, known))


def _as_given(known: tuple[float, float], _: Solution) -> tuple[float, float]:
    """Unlike a lambda, this can be pickled with the solution."""
    return known
