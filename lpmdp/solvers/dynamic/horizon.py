"""Backward induction over a finite horizon."""

import numpy as np

from lpmdp.model.criteria import Horizon
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.modified_policy_iteration import greedy_sweep
from lpmdp.solvers.dynamic.result import Plan, quietly
from lpmdp.solvers.dynamic.rows import Rows, rows_of, take_best_rewards


@quietly
def solve_horizon(flow: Horizon, method: str, tolerance: float | None) -> Plan:
    """Value iteration and policy iteration both come to this, which is exact."""
    model, H = flow.model, flow.horizon
    values, choice = np.empty((H + 1, model.n_states)), np.empty((H, model.n_states), u32)
    values[H] = flow.final_values
    is_large = H * len(model.successors.states) > thresholds.HORIZON_ENTRIES
    if method == "auto" and is_large and flow.stages.count(model) == H:
        rows = rows_of(model)
        if len(rows.states) < thresholds.LONG_ROW * model.n_pairs:
            _every_action(rows, flow.discount, values, choice)
        else:
            take_best_rewards(rows, choice[-1])
            _with_action_elimination(rows, flow.discount, values, choice)
    else:
        for step, stage in flow.backwards():
            q = stage.to_table(
                stage.rewards + flow.discount * (stage.transitions @ values[step + 1]), -np.inf
            )
            values[step] = q.max(axis=1)
            choice[step] = stage.pair_numbers[np.arange(len(q)), q.argmax(axis=1)]
    choice += u32(model.n_pairs) * np.arange(H, dtype=u32)[:, None]
    is_finite = bool(np.isfinite(values).all())
    return Plan("backward induction", values[:H].ravel(), choice.ravel(), H, 0.0, is_finite)


def _work(rows: Rows, discount: float, values: Floats, choice: Ints) -> int:
    return len(choice) * len(rows.states)


@kernel(work=_work)
def _every_action(rows: Rows, discount: float, values: Floats, choice: Ints) -> None:
    first, offsets, states, probabilities, rewards = rows
    one = u64(1)
    for step in range(len(choice) - 1, -1, -1):
        later, now, taken, i, e = values[step + 1], values[step], choice[step], u64(0), u64(0)
        for x in range(u64(len(now))):
            pick, best, last = i, -np.inf, u64(first[x + one])
            while i != last:  # a `for` would be unrolled, which slows short rows
                mean, e, end = probabilities[e] * later[states[e]], e + one, u64(offsets[i + one])
                while e + one < end:
                    ahead = probabilities[e + one] * later[states[e + one]]
                    mean, e = mean + (probabilities[e] * later[states[e]] + ahead), e + one + one
                if e != end:
                    mean, e = mean + probabilities[e] * later[states[e]], e + one
                q = rewards[i] + discount * mean
                pick, best, i = (i if q > best else pick), max(best, q), i + one
            now[x], taken[x] = best, pick


@kernel(work=_work)
def _with_action_elimination(rows: Rows, discount: float, values: Floats, choice: Ints) -> None:
    """From one step to the one before, no Q rises by more than V did. So most actions need not be read."""
    caps, rise, last = np.full(len(rows.rewards), np.inf), 0.0, len(choice) - 1
    for step in range(last, -1, -1):
        for x in range(choice.shape[1]):
            choice[step, x] = choice[min(step + 1, last), x]
        highest = greedy_sweep(
            rows, discount, 0.0, rise, step < 0, caps, choice[step], values[step + 1], values[step]
        )[1]
        rise += discount * highest
