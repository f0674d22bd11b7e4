"""Backward induction over a finite horizon."""

import numpy as np

from lpmdp.model.criteria import Horizon
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.dynamic.rows import rows_of


def solve_horizon(flow: Horizon, method: str, tolerance: float | None) -> Plan:
    """Value iteration and policy iteration both come to this, which is exact."""
    H, S = flow.horizon, flow.model.n_states
    values, choice = np.empty((H, S)), np.empty((H, S), u32)
    later, rows = flow.final_values.copy(), {stage: rows_of(stage)[:4] for stage in set(flow.stages)}
    for step, stage in flow.backwards():
        _back_up(*rows[stage], stage.rewards, flow.discount, later, values[step], choice[step], step)
        later = values[step]
    return Plan("backward induction", values.ravel(), choice.ravel(), H, 0.0, bool(np.isfinite(values).all()))


@kernel
def _back_up(
    first: Ints,
    offsets: Ints,
    states: Ints,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    later: Floats,
    values: Floats,
    choice: Ints,
    step: int,
) -> None:
    """One step's values and best pairs, from the ``later`` values. Pairs are numbered across the steps."""
    i = e = u64(0)
    for x in range(len(values)):
        best, pick, last = -np.inf, i, u64(first[x + 1])
        while i != last:
            ahead, end = 0.0, u64(offsets[i + u64(1)])
            while e != end:
                ahead, e = ahead + probabilities[e] * later[states[e]], e + u64(1)
            q = rewards[i] + discount * ahead
            best, pick, i = max(q, best), i if q > best else pick, i + u64(1)
        values[x], choice[x] = best, pick + u64(step * len(rewards))
