"""Judges a solution by bounds that are recomputed from its two points, whatever its solver reported."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.programs.point import Point, gauged, solution_at, typical_reward
from lpmdp.routes.lower import lower_bound
from lpmdp.routes.upper import upper_bound
from lpmdp.solvers.highs import require_feasible
from lpmdp.solvers.interior import interior_point


def bounds(solution: Solution) -> tuple[float, float]:
    """(lower, upper) on the optimum, with an allowance for rounding. A side with no evidence is infinite."""
    with np.errstate(all="ignore"):  # a poor point may overflow, and then bounds nothing
        upper = upper_bound(solution)
        lower = lower_bound(solution, enough=upper - 1e-12 * solution.problem.mdp.reward_scale)
    lower, upper = lower if lower < np.inf else -np.inf, upper if upper > -np.inf else np.inf
    # The objective can only widen them, so that their width also bounds its own error.
    return min(lower, solution.objective), max(upper, solution.objective)


def objective_scale(solution: Solution) -> float:
    """What an error in the objective is measured against. A huge penalty counts only if it is paid."""
    mdp = solution.problem.mdp
    paid = float(np.exp(solution.log_occupancy) @ np.abs(mdp.rewards))
    return float(max(typical_reward(mdp), paid, abs(solution.objective)))


def doubt(solution: Solution) -> float:
    """How far the objective can be from the optimum, as a share of ``objective_scale``."""
    lower, upper = solution.bounds
    return (upper - lower) / objective_scale(solution) if np.isfinite(upper - lower) else np.inf


def first_good(
    problem: Problem, attempts: Iterable[tuple[str, Callable[[], Point]]], wanted: float, accepted: float
) -> Solution:
    """Try named solves until one's doubt is at most ``wanted``. Failing that, the best ``accepted``."""
    best, least, failure = None, np.inf, ""
    for number, (method, attempt) in enumerate(attempts):
        if number >= 3 and least <= accepted:
            break
        try:
            solution = solution_at(problem, attempt(), method, bounder=bounds)
            if best is None or doubt(solution) < least:
                best, least = solution, doubt(solution)
        except NotConverged as error:
            failure = str(error)
        if least <= wanted:
            break
        if number == 0 and least > accepted:  # perhaps there is nothing to find
            if isinstance(problem, Regularised):
                interior_point(problem)
            require_feasible(problem)
    # An optimum far smaller than the rewards can be known no better than their rounding error.
    rounding = min(accepted, 1e-13) * problem.mdp.reward_scale
    if best is not None and (least <= accepted or best.bounds[1] - best.bounds[0] <= rounding):
        # The constant that completes V is of order 1/(1−γ), and would cost the bounds their last digits.
        return replace(gauged(best), bounder=partial(_already, best.bounds))
    if best is not None:
        lower, upper = best.bounds
        failure = (
            f"The best, by {best.method}, gave {best.objective:.12g} and places the optimum only in "
            f"[{lower:.12g}, {upper:.12g}]."
        )
    raise NotConverged(
        f"No solve of {problem!r} was accurate to {accepted:g}. {failure} Try another method, or less "
        "extreme rates, features or discount.",
        best,
    )


def _already(known: tuple[float, float], _: Solution) -> tuple[float, float]:
    return known
