"""Judges a solution by bounds that are recomputed from its two points, whatever its solver reported."""

from collections.abc import Callable, Iterable

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.programs.point import Point, solution_at
from lpmdp.routes.lower import lower_bound
from lpmdp.routes.upper import upper_bound
from lpmdp.solvers.highs import require_feasible
from lpmdp.solvers.interior import interior_point


def bounds(solution: Solution) -> tuple[float, float]:
    """(lower, upper) on the optimum, with an allowance for rounding. A side with no evidence is infinite."""
    with np.errstate(all="ignore"):  # a poor point may overflow, and then bounds nothing
        upper = upper_bound(solution)
        lower = lower_bound(solution, enough=upper - 1e-12 * solution.problem.mdp.reward_scale)
    return lower if lower < np.inf else -np.inf, upper if upper > -np.inf else np.inf


def objective_scale(solution: Solution) -> float:
    """What an error in the objective is measured against. A huge penalty that is never paid does not count."""
    sizes = np.abs(solution.problem.mdp.rewards)
    typical = np.sort(sizes[sizes > 0])[(np.count_nonzero(sizes) - 1) // 2] if sizes.any() else 1.0
    return float(max(typical, np.exp(solution.log_occupancy) @ sizes, abs(solution.objective)))


def doubt(solution: Solution) -> float:
    """How far the objective can be from the optimum, as a share of ``objective_scale``."""
    numbers = (*solution.bounds, solution.objective)
    return (max(numbers) - min(numbers)) / objective_scale(solution) if np.isfinite(numbers).all() else np.inf


def first_good(
    problem: Problem, attempts: Iterable[tuple[str, Callable[[], Point]]], wanted: float, accepted: float
) -> Solution:
    """Try named ways to solve until one's doubt is at most ``wanted``. Failing that, the best ``accepted``."""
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
    if best is not None and least <= accepted:
        return best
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
