"""Chooses the route that solves a problem."""

from functools import cache, partial
from importlib import import_module
from typing import Any

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.routes.watch import noted

METHODS = ("auto", "value-iteration", "policy-iteration", "primal", "dual")
_module = cache(import_module)  # an import statement in each call would show in the time of a small solve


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
    checks.check_choice(method, "method", METHODS)
    if tolerance is not None and not (type(tolerance) is float and 0 < tolerance < 1):
        tolerance = checks.as_number(tolerance, "tolerance", InvalidProblem)
        if not 0 < tolerance < 1:
            raise InvalidProblem(f"tolerance is {tolerance:g}. It must lie between 0 and 1.")
    return noted(_by_route(problem, method, tolerance))


def _by_route(problem: Problem, method: str, tolerance: float | None) -> Solution:
    """Each route is imported when it is first taken, which keeps a first small solve quick."""
    if method == "auto" and not problem.is_linear:
        penalised = _module("lpmdp.solvers.penalised")
        if penalised.is_served(problem):
            return penalised.solve_penalised(problem, tolerance, _bounds)
        method = "primal"
    if method in ("primal", "dual"):
        return _by_cvxpy(problem, method, tolerance)
    dynamic = _module("lpmdp.solvers.dynamic.solve")
    if method != "auto" or (problem.is_plain and type(problem.flow) in dynamic.PLANNERS):
        return dynamic.solve_dynamic(problem, method, tolerance, _bounds)
    return _module("lpmdp.routes.linear").solve_linear_program(problem, tolerance)


def _by_cvxpy(problem: Problem, side: str, tolerance: float | None) -> Solution:
    """Our own solvers are asked only once the route has failed, to tell a wrong program from a poor solve."""
    from lpmdp.routes.by_cvxpy import solve_by_cvxpy
    from lpmdp.solvers.dynamic.solve import require_optimum
    from lpmdp.solvers.linear.feasibility import require_feasible
    from lpmdp.solvers.penalised import is_served

    if problem.is_plain:  # no general solver would notice a cycle that gains only a little
        require_optimum(problem.flow)
    is_ours = problem.is_linear or is_served(problem)
    witness: Any = (
        partial(_by_route, problem, "auto", None) if is_ours else partial(require_feasible, problem)
    )
    return solve_by_cvxpy(problem, side, tolerance, witness=witness)


def _bounds(solution: Solution) -> tuple[float, float]:
    return _module("lpmdp.routes.bounds").bounds(solution)
