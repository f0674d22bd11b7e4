"""Solves REPS and Q-REPS by the first of three methods that can show its answer to be right.

Descent in plain floats is the quickest. Continuation in log space resolves any mass and rate. An
interior-point method serves features that are nearly dependent where the mass lies.
"""

from contextlib import suppress
from dataclasses import replace

from lpmdp.errors import InvalidProblem, NotConverged
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.solvers.regularised.descent.solve import solve_by_descent
from lpmdp.solvers.regularised.solutions import finest_tolerance


def solve_regularised(
    problem: Regularised, tolerance: float | None = None, bounder: Bounder = Solution.bounder
) -> Solution:
    """The optimum, with every state's flow balanced to a small share of that state's own mass."""
    flow = problem.mdp.flow
    if not flow.is_distribution:
        raise InvalidProblem(f"This solver needs a discount or average reward, not {flow.description}.")
    finest = finest_tolerance(flow.discount)
    tolerance = finest if problem.constraints else max(tolerance or 0.0, finest)
    if (solution := solve_by_descent(problem, tolerance, bounder)) is not None:
        return solution
    # Most problems never get here, and a first solve is mostly imports.
    from lpmdp.solvers.regularised.log_space.solve import solve_in_log_space
    from lpmdp.solvers.regularised.smooth_features import solve_by_barrier, suits_barrier

    try:
        return solve_in_log_space(problem, tolerance, bounder)
    except NotConverged:
        if suits_barrier(problem):
            with suppress(NotConverged):
                return replace(solve_by_barrier(problem), bounder=bounder)
        raise
