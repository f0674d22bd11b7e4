"""Chooses how to solve a penalised problem, and says why if it cannot be solved."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Bounder, Solution
from lpmdp.solvers.conjugate.boundedness import RUNAWAY, require_bounded
from lpmdp.solvers.conjugate.conditions import Conditions, PathStart
from lpmdp.solvers.conjugate.confinement import confined
from lpmdp.solvers.conjugate.direct import solve_by_dual_descent, solve_softly
from lpmdp.solvers.conjugate.equations import Equations
from lpmdp.solvers.conjugate.path import ACCEPTED_GAP, PathEnd, follow_path, rebalanced
from lpmdp.solvers.conjugate.path_solution import path_solution
from lpmdp.solvers.conjugate.penalty_terms import terms_of
from lpmdp.solvers.conjugate.starts import first_starts, from_the_optimum, reference_flow
from lpmdp.solvers.linear.feasibility import require_feasible

_TOLERANCE = 1e-13
_CONFIRMED = 5e-7  # of the objective's scale
_RESTART_DEPTHS = (20.0, 20.0, 12.0)  # no log mass starts again further than this below the largest


def solve_conjugate(problem: Problem, tolerance: float | None, bounder: Bounder) -> Solution:
    """The optimum of a problem with at most one divergence and one penalty on the policy."""
    tolerance = max(tolerance or 0.0, _TOLERANCE)
    with np.errstate(all="ignore"):  # a trial point may overflow, and is then rejected
        solution = _directly(problem, tolerance) or _by_paths(Equations(problem), tolerance, bounder)
    return replace(solution, bounder=bounder)


def _directly(problem: Problem, tolerance: float) -> Solution | None:
    if problem.basis is not None:
        return None
    divergence = terms_of(problem)[0]
    if divergence is None and not problem.constraints:
        return solve_softly(problem)
    with suppress(NotConverged):
        return solve_softly(problem) if divergence is None else solve_by_dual_descent(problem, tolerance)
    return None


def _by_paths(equations: Equations, tolerance: float, bounder: Bounder) -> Solution:
    problem = equations.problem
    outcomes: list[tuple[Conditions, PathEnd]] = []
    log_flow, equations = reference_flow(equations), confined(equations)
    if log_flow is None or (problem.costs @ np.exp(log_flow) > problem.budgets).any():
        with suppress(NotConverged):  # if HiGHS cannot tell, the path still may
            require_feasible(problem)
    require_bounded(equations)
    for start in itertools.chain(first_starts(equations, log_flow), from_the_optimum(equations, outcomes)):
        conditions = Conditions(equations, start)
        outcome = follow_path(conditions, tolerance)
        if outcome.finished and problem.basis is None and equations.size:
            outcome = rebalanced(conditions, outcome)
        if outcome.finished or (problem.basis is not None and outcome.gap <= ACCEPTED_GAP):
            return path_solution(conditions, outcome, tolerance)
        outcomes.append((conditions, outcome))
    if outcome.gap == math.inf and outcome.point.log_tau > -20:
        require_bounded(equations, conditions.log_start + outcome.point.log_ratio)
    if problem.basis is not None and (solution := _by_restarts(conditions, outcome, tolerance, bounder)):
        return solution
    conditions, outcome = min(outcomes, key=lambda pair: pair[1].gap)
    visits = (conditions.log_start + outcome.point.log_ratio).max() / math.log(10)
    cause = (
        f"the run takes 1e{visits:.0f} steps or more, too many for floats. Use a discount or a horizon"
        if visits > 8
        else "it is too ill-conditioned for floats. Try a smaller eta or alpha, or fewer features"
    )
    partial = path_solution(conditions, outcome, tolerance) if outcome.gap < math.inf else None
    raise NotConverged(f"Newton's method stalled on its way to the optimum: {cause}.", partial)


def _by_restarts(
    conditions: Conditions, outcome: PathEnd, tolerance: float, bounder: Bounder
) -> Solution | None:
    """Start again from where a path stalled, with features that suit the masses there.

    Their weights may then be too large for floats, so an answer counts only if its upper bound confirms it.
    """
    equations = conditions.equations
    for depth in _RESTART_DEPTHS:
        log_x = conditions.log_start + outcome.point.log_ratio
        if not log_x.max() < 2 * RUNAWAY:
            break
        log_x = np.maximum(log_x, log_x.max() - depth)
        conditions = Conditions(equations.fitted_to(log_x), PathStart(log_x, 300, barrier=1e5))
        outcome = follow_path(conditions, tolerance)
        if outcome.gap <= ACCEPTED_GAP:
            with suppress(NotConverged):
                solution = path_solution(conditions, outcome, tolerance)
                scale = max(equations.scale, abs(solution.objective))
                if bounder(solution)[1] - solution.objective <= _CONFIRMED * scale:
                    return solution
    return None
