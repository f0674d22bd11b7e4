"""Tries one solve after another, until the bounds of one are tight."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.interior_point import interior_point
from lpmdp.model.point import Point, gauged, solution_at
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.routes.bounds import bounds, doubt
from lpmdp.solvers.linear.highs import require_feasible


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
