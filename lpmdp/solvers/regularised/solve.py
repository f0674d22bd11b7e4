"""Our own route for REPS and Q-REPS: in plain floats where they can resolve every state, or else in logs."""

from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.lazy import loaded
from lpmdp.solvers.regularised.continuation import STICKY, finest_tolerance


def solve_regularised(
    problem: Regularised, tolerance: float | None = None, bounder: Bounder = Solution.bounder
) -> Solution:
    """The optimum, with every state's flow balanced to a small share of that state's own mass."""
    discount, found = problem.mdp.discount, None
    given = problem, max(tolerance or 0.0, finest_tolerance(discount)), bounder
    if not problem.constraints:
        if problem.basis is not None:
            found = loaded("lpmdp.solvers.regularised.feature_newton").solve_plainly(*given)
        elif 1 - discount >= STICKY:
            found = loaded("lpmdp.solvers.regularised.descent.tabular").descend_tabular(*given)
    return found or loaded("lpmdp.solvers.regularised.log_space").solve_in_logs(*given)
