"""Chooses the route that solves a problem."""

from functools import partial
from typing import Any

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.routes.bounds import bounds
from lpmdp.routes.by_cvxpy import solve_by_cvxpy
from lpmdp.routes.linear import solve_linear_program
from lpmdp.routes.watch import noted
from lpmdp.solvers import dynamic
from lpmdp.solvers.dynamic.solve import PLANNERS, require_optimum, solve_dynamic
from lpmdp.solvers.linear.feasibility import require_feasible
from lpmdp.solvers.penalised import is_served, solve_penalised

METHODS = (*dynamic.METHODS, "primal", "dual")


def solve(problem: Problem, method: str = "auto", *, tolerance: float | None = None) -> Solution:
    """Solve an ``LP``, ``QLP``, ``REPS``, ``QREPS`` or ``Convex`` problem.

    Args:
        method: "auto" is our own solver: dynamic programming for a plain LP, HiGHS or a mixture of policies
            for one with features or constraints, and Newton's method on the dual where there are penalties.
            "primal" and "dual" go through CVXPY, as does any problem with a penalty written in CVXPY.
            "value-iteration" and "policy-iteration" are the textbook methods for a plain LP.
        tolerance: the error allowed, as a share of max |V*| in dynamic programming, and of the objective's
            scale in HiGHS and CVXPY. For REPS and Q-REPS it is each state's or feature's imbalance, as a
            share of its own mass. The default there is rounding error.

    Raises:
        NotConverged: the accuracy was not reached. Its ``partial`` holds the best point.
        Infeasible: no point meets the constraints.
        Unbounded: a total reward has no finite optimum.
        WrongAnswer: a CVXPY program contradicts certified bounds, which is a fault in lpmdp.
        TooLarge: the problem is past the method's limit.
    """
    if not isinstance(problem, Problem):
        raise InvalidProblem(f"solve takes a problem such as lpmdp.LP(mdp), not a {type(problem).__name__}.")
    if method not in METHODS:
        raise InvalidProblem(f"There is no method {method!r}. Choose from {', '.join(METHODS)}.")
    if tolerance is not None and not (type(tolerance) is float and 0 < tolerance < 1):
        tolerance = checks.as_number(tolerance, "tolerance", InvalidProblem)
        if not 0 < tolerance < 1:
            raise InvalidProblem(f"tolerance is {tolerance:g}. It must lie between 0 and 1.")
    return noted(_by_route(problem, method, tolerance))


def _by_route(problem: Problem, method: str, tolerance: float | None) -> Solution:
    is_ours = problem.is_linear or is_served(problem)
    if method in ("primal", "dual") or (method == "auto" and not is_ours):
        if problem.is_plain:  # no general solver would notice a cycle that gains only a little
            require_optimum(problem.flow)
        witness: Any = (
            partial(_by_route, problem, "auto", None) if is_ours else partial(require_feasible, problem)
        )
        return solve_by_cvxpy(problem, "dual" if method == "dual" else "primal", tolerance, witness=witness)
    if method != "auto" or (problem.is_plain and type(problem.flow) in PLANNERS):
        return solve_dynamic(problem, method, tolerance, bounds)
    if problem.is_linear:
        return solve_linear_program(problem, tolerance)
    return solve_penalised(problem, tolerance, bounds)
