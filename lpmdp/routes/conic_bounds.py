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


def feasible_value(solution: Solution) -> float:
    """The objective at a feasible point near the solution's, or −∞."""
    from lpmdp.programs.expressions import penalty_function

    problem, penalty = solution.problem, penalty_function(solution.problem)
    values = (objective_at(problem, one) - penalty(np.exp(one.log_mu)) for one in feasible_points(solution))
    return max((value - 1e-14 * abs(value) for value in values if np.isfinite(value)), default=-np.inf)


class ConicBounds:
    """Gives each solve's bounds on the optimum. The conic bound does not depend on the solve, and is kept."""

    def __init__(self, problem: Problem, wanted: float) -> None:
        self._problem, self._wanted = problem, wanted
        self._upper: float | None = None

    def __call__(self, solution: Solution) -> tuple[float, float]:
        from lpmdp.programs.build import primal

        if has_closed_dual(self._problem):
            lower, upper = optimum_bounds(solution)
            # Under total reward with features, any positive Bellman error leaves the closed form infinite.
            if upper < np.inf or self._problem.basis is None or self._problem.flow.has_fixed_mass:
                return lower, upper
        else:
            lower = feasible_value(solution)
        if self._upper is None:
            enough = max(lower, solution.objective) + self._wanted * objective_scale(solution)
            self._upper = primal(self._problem).bound(enough)
        return lower, self._upper
