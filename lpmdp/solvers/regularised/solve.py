"""Solves REPS and Q-REPS: in plain floats where they can resolve every state, and otherwise in log space."""

from lpmdp.errors import InvalidProblem
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.solvers.regularised.descent.solve import solve_by_descent
from lpmdp.solvers.regularised.log_space.continuation import finest_tolerance
from lpmdp.solvers.regularised.log_space.solve import solve_in_log_space


def solve_regularised(
    problem: Regularised, tolerance: float | None = None, bounder: Bounder = Solution.bounder
) -> Solution:
    """The optimum, with every state's flow balanced to a small share of that state's own mass."""
    flow = problem.mdp.flow
    if not flow.is_distribution:
        raise InvalidProblem(f"This solver needs a discount or average reward, not {flow.description}.")
    finest = finest_tolerance(flow.discount)
    tolerance = finest if problem.constraints else max(tolerance or 0.0, finest)
    return solve_by_descent(problem, tolerance, bounder) or solve_in_log_space(problem, tolerance, bounder)
