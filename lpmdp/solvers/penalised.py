"""Our own route for a problem with penalties."""

from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.solvers.conjugate.solve import solve_conjugate
from lpmdp.solvers.regularised.solve import solve_regularised


def is_served(problem: Problem) -> bool:
    """Whether the penalties are at most one divergence and one on the policy, and no user's function."""
    kinds = [term.acts_on_policy for term in problem.penalties]
    return not problem.functions and 0 < len(kinds) == len(set(kinds))


def solve_penalised(
    problem: Problem, tolerance: float | None = None, bounder: Bounder = Solution.bounder
) -> Solution:
    """The optimum of a problem that ``is_served``."""
    if isinstance(problem, Regularised) and problem.mdp.flow.is_distribution:
        return solve_regularised(problem, tolerance, bounder)
    return solve_conjugate(problem, tolerance, bounder)
