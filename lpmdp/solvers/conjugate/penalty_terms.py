"""What the solvers read off a problem's penalties."""

import math
from typing import Any

import numpy as np

from lpmdp.model.mdp import typical_reward
from lpmdp.model.problems import Problem
from lpmdp.model.terms import Divergence, PolicyPenalty
from lpmdp.numerics.arrays import Floats


def terms_of(problem: Problem) -> tuple[Divergence | None, PolicyPenalty | None]:
    """The problem's penalty on the occupancy, and its penalty on the policy."""
    found: dict[bool, Any] = {term.acts_on_policy: term for term in problem.penalties}
    return found.get(False), found.get(True)


def typical_size(problem: Problem) -> float:
    """The size of a typical reward or, if all are zero, the size that the penalties give values."""
    if problem.flow.rewards.any():
        return typical_reward(problem.mdp)
    return min(1 / np.max(term.rate) for term in problem.penalties)


def objective_at(problem: Problem, log_mu: Floats, log_d: Floats) -> float:
    penalty = sum(term.value(log_d if term.acts_on_policy else log_mu) for term in problem.penalties)
    return float(np.exp(log_mu) @ problem.flow.rewards - penalty + problem.constant)


def slope_at_zero(divergence: Divergence | None) -> float:
    """The divergence's slope where μ has no mass. If it is finite, the optimum can leave a pair empty."""
    if divergence is None:
        return 0.0
    slope = float(divergence.slope(np.zeros(1))[0]) / divergence.eta
    return slope if math.isfinite(slope) else -math.inf
