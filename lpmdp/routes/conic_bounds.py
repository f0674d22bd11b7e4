"""Bounds for the CVXPY routes, which also take a user's penalty and any list of penalties.

Such a sum has no conjugate in closed form. Its lower bound is still the objective at a feasible point. Its
upper bound is weak duality at a dual point of the primal's conic form, which is verified without the solver.
"""

import numpy as np

from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.routes.bounds import objective_scale, optimum_bounds
from lpmdp.routes.lower import feasible_points, objective_at


def has_closed_dual(problem: Problem) -> bool:
    """Whether there is at most one penalty on the occupancy and one on the policy, and none of the user's."""
    kinds = [term.acts_on_policy for term in problem.penalties]
    return not problem.functions and len(set(kinds)) == len(kinds)


def user_penalty(problem: Problem, mu: np.ndarray) -> float:
    """The sum of the user's penalties, which is NaN outside their domain."""
    from lpmdp.programs.expressions import penalty_at

    return sum(penalty_at(function, problem.flow, mu) for function in problem.functions)


class ConicBounds:
    """Gives each solve's bounds on the optimum. The conic bound does not depend on the solve, and is kept."""

    def __init__(self, problem: Problem, wanted: float) -> None:
        self._problem, self._wanted = problem, wanted
        self._upper: float | None = None

    def __call__(self, solution: Solution) -> tuple[float, float]:
        from lpmdp.programs.build import primal

        problem = self._problem
        if has_closed_dual(problem):
            return optimum_bounds(solution)
        values = [
            objective_at(problem, point) - user_penalty(problem, np.exp(point.log_mu))
            for point in feasible_points(solution)
        ]
        lower = max((value - 1e-14 * abs(value) for value in values if np.isfinite(value)), default=-np.inf)
        if self._upper is None:
            self._upper = primal(problem).bound(enough=lower + self._wanted * objective_scale(solution))
        return lower, self._upper
