"""Value iteration, V ← max_a (r + γPV), stopped by MacQueen's bounds."""

import numpy as np

from lpmdp.model.flow import backup
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import span
from lpmdp.solvers.dynamic.greedy import best_pairs, best_values
from lpmdp.solvers.dynamic.result import Result, quietly

_MAX_SWEEPS = 200_000


@quietly
def value_iteration(mdp: MDP, tolerance: float) -> Result:
    """With δ = TV − V, the optimum lies between TV + min δ · γ/(1−γ) and TV + max δ · γ/(1−γ)."""
    horizon = mdp.discount / (1 - mdp.discount)
    values, sweeps, converged = np.zeros(mdp.n_states), 0, False
    while not converged and sweeps < _MAX_SWEEPS and np.isfinite(values).all():
        q = backup(mdp, values)
        best = best_values(mdp, q)
        change = best - values
        estimate, error = best + horizon * (change.min() + change.max()) / 2, horizon * span(change)
        sweeps, converged = sweeps + 1, bool(error <= tolerance * np.abs(estimate).max() < np.inf)
        values = best - best[0]  # a constant changes neither bound, and would cost digits
    return Result("value iteration", estimate, best_pairs(mdp, q), sweeps, error, converged)
