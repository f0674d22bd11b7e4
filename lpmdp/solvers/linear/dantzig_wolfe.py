"""Large constrained LPs by Dantzig and Wolfe's decomposition.

The optimum is a mixture of deterministic policies' occupancies. A small LP mixes those found so far, and
dynamic programming on the priced rewards finds the next.
"""

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.point import column_scales
from lpmdp.model.problems import LP, Problem
from lpmdp.numerics.arrays import Floats
from lpmdp.solvers.dynamic import solve_dynamic
from lpmdp.solvers.linear.iterative_refinement import maximise

_MANY_STATES, _FEW_BUDGETS, _MAX_POLICIES = 1000, 8, 500
_TOLERANCE = 1e-13


def suits_mixtures(problem: Problem) -> bool:
    """Whether this beats one large LP."""
    mdp, tabular = problem.mdp, problem.basis is None
    return (
        tabular and mdp.discount < 1 and mdp.n_states > _MANY_STATES and len(problem.budgets) <= _FEW_BUDGETS
    )


def best_mixture(problem: Problem, *, feasible_only: bool = False) -> tuple[Floats, Floats]:
    """μ and λ. If the budgets cannot be met, μ is the closest point. ``feasible_only`` ignores rewards."""
    mdp, k = problem.mdp, len(problem.budgets)
    excess = problem.costs - problem.budgets[:, None]
    scales = column_scales(excess.T)
    excess, rewards = excess / scales[:, None], mdp.rewards / mdp.reward_scale
    found: list[Floats] = []  # occupancies
    totals: list[Floats] = []  # each one's overspends, mass and return
    prices, value, is_feasible = np.ones(k), -np.inf, False
    for _ in range(_MAX_POLICIES):
        priced = is_feasible * rewards - prices @ excess
        mu = np.exp(solve_dynamic(LP(mdp.replace(rewards=mdp.to_table(priced)))).log_occupancy)
        if mu @ priced <= value + _TOLERANCE * (1 + prices.sum()):
            break
        found.append(mu)
        totals.append(np.append(excess @ mu, [1.0, rewards @ mu]))
        weights, prices, value = _mix(np.transpose(totals), is_feasible)
        if not is_feasible and value >= -_TOLERANCE:
            if feasible_only:
                break
            weights, prices, value = _mix(np.transpose(totals), is_feasible := True)
    else:
        raise NotConverged(f"A mixture of {_MAX_POLICIES} policies did not reach the constrained optimum.")
    mixture = np.sum([weight * mu for weight, mu in zip(weights, found, strict=True) if weight > 0], axis=0)
    return mixture, prices * mdp.reward_scale / scales


def _mix(totals: Floats, is_feasible: bool) -> tuple[Floats, Floats, float]:
    """The weights with the best return or, until budgets are met, the least overspend; λ; the value."""
    k, count = len(totals) - 2, totals.shape[1]
    matrix = np.column_stack([totals[:-1], np.eye(k + 1, k), np.append(-np.ones(k), 0)])
    gains = np.concatenate([is_feasible * totals[-1], np.zeros(k), [-1]])
    x, y = maximise(gains, matrix, np.eye(k + 1)[k], np.append(np.ones(count + k, bool), not is_feasible))
    return x[:count], y[:k].clip(0), float(gains @ x)
