"""The CVXPY routes: solve the program that ``programs`` prints, until the bounds of a solve are tight."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.point import solution_at
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.routes.bounds import is_accurate, relative_gap, with_bounds
from lpmdp.routes.conic_bounds import ConicBounds
from lpmdp.routes.diagnosis import Diagnosis
from lpmdp.routes.masking import flatness, masked
from lpmdp.routes.offsets import with_offsets_in_values

if TYPE_CHECKING:
    from lpmdp.programs.points import Reading

TOLERANCE = 1e-6
_MARGIN, _PATIENCE = 100, 3  # this many solves are spent on beating the tolerance by this factor


def solve_by_cvxpy(
    problem: Problem,
    side: str,
    tolerance: float | None = None,
    witness: Callable[[], Solution | None] | None = None,
) -> Solution:
    """Solve the "primal" or the "dual" program.

    The ``witness`` is another route. No answer is taken from it: it is asked only why a solve has failed.

    Raises:
        WrongAnswer: the program was solved accurately, and is not this problem.
        NotConverged: no solve was accurate enough. Its ``partial`` holds the best.
    """
    from lpmdp.programs.completion import completed
    from lpmdp.programs.points import Reading, readings

    accepted = TOLERANCE if tolerance is None else tolerance
    diagnosis, bounds = Diagnosis(problem, side, witness), ConicBounds(problem, accepted / _MARGIN)
    best, least = None, np.inf
    for number, reading in enumerate(readings(problem, side), 1):
        if isinstance(reading, Reading):
            method = f"{side} by {reading.solver}"
            with np.errstate(all="ignore"):  # a poor point may overflow, and then its bounds are wide
                whole = completed(problem, side, reading.point)
                solution = solution_at(problem, whole or reading.point, method, by_cvxpy=True)
                solution = with_bounds(solution, *bounds(solution))
                if (gap := relative_gap(solution)) < least or best is None:
                    best, least = (solution, reading, whole is not None), gap
                if not least <= accepted:
                    diagnosis.add_point(solution_at(problem, reading.point, method), reading.error)
        elif not least <= accepted:
            diagnosis.add_status(reading)
        if least <= (accepted / _MARGIN / flatness(problem) ** 2 if number < _PATIENCE else accepted):
            break
    if best is not None and is_accurate(best[0], accepted):
        return _finished(*best)
    diagnosis.conclude()
    if best is None:
        outcome = f"The solvers said: {', '.join(dict.fromkeys(diagnosis.statuses))}."
    else:
        lower, upper = best[0].bounds
        outcome = (
            f"The best, by {best[0].method}, gave {best[0].objective:.12g} and places the optimum only in "
            f"[{lower:.12g}, {upper:.12g}]."
        )
    raise NotConverged(
        f"No solve of {problem!r} was accurate to {accepted:g}. {outcome} Try another method, or less "
        "extreme rates, features or discount.",
        best and best[0],
    )


def _finished(solution: Solution, reading: "Reading", is_complete: bool) -> Solution:
    """Move the multiplier of Σμ = 1 into V, and mask what the solve has not determined."""
    problem, objective = solution.problem, solution.objective
    if not is_complete and reading.level is not None:  # the conjugates are then a part of the objective
        solution = replace(
            solution, objective=reading.level + float(solution.shadow_prices @ problem.budgets)
        )
    solution = replace(with_offsets_in_values(solution), objective=objective)
    return solution if is_complete or (problem.is_linear and problem.basis is not None) else masked(solution)
