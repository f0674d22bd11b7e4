"""Value iteration, V ← max_a (r + γPV), stopped by MacQueen's bounds."""

import numpy as np

from lpmdp.model.criteria import Flow
from lpmdp.numerics.arrays import span
from lpmdp.solvers.dynamic.result import Plan, quietly

_MAX_SWEEPS = 200_000


@quietly
def value_iteration(flow: Flow, tolerance: float) -> Plan:
    """With δ = TV − V, the optimum lies between TV + min δ · γ/(1−γ) and TV + max δ · γ/(1−γ)."""
    horizon = flow.discount / (1 - flow.discount)
    values, sweeps, converged = np.zeros(flow.n_states), 0, False
    while not converged and sweeps < _MAX_SWEEPS and np.isfinite(values).all():
        q = flow.backup(values)
        best = flow.best_values(q)
        change = best - values
        estimate, error = best + horizon * (change.min() + change.max()) / 2, horizon * span(change)
        sweeps, converged = sweeps + 1, bool(error <= tolerance * np.abs(estimate).max() < np.inf)
        values = best - best[0]  # a constant changes neither bound, and would cost digits
    return Plan("value iteration", estimate, flow.best_pairs(q), sweeps, error, converged)
