"""Judges a solution by bounds that are recomputed from its two points, whatever its solver reported."""

import numpy as np

from lpmdp.model.point import typical_reward
from lpmdp.model.solution import Solution
from lpmdp.routes.lower import lower_bound
from lpmdp.routes.upper import upper_bound


def bounds(solution: Solution) -> tuple[float, float]:
    """(lower, upper) on the optimum, with an allowance for rounding. A side with no evidence is infinite."""
    with np.errstate(all="ignore"):  # a poor point may overflow, and then bounds nothing
        upper = upper_bound(solution)
        lower = lower_bound(solution, enough=upper - 1e-12 * solution.problem.mdp.reward_scale)
    lower, upper = lower if lower < np.inf else -np.inf, upper if upper > -np.inf else np.inf
    # The objective can only widen them, so that their width also bounds its own error.
    return min(lower, solution.objective), max(upper, solution.objective)


def objective_scale(solution: Solution) -> float:
    """What an error in the objective is measured against. A huge penalty counts only if it is paid."""
    mdp = solution.problem.mdp
    paid = float(np.exp(solution.log_occupancy) @ np.abs(mdp.rewards))
    return float(max(typical_reward(mdp), paid, abs(solution.objective)))


def doubt(solution: Solution) -> float:
    """How far the objective can be from the optimum, as a share of ``objective_scale``."""
    lower, upper = solution.bounds
    return (upper - lower) / objective_scale(solution) if np.isfinite(upper - lower) else np.inf
