"""Chooses among the methods for a discounted model, by its shape and by how fast each is seen to converge."""

import numpy as np

from lpmdp.model.criteria import Flow
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.banded_policy_iteration import banded_policy_iteration
from lpmdp.solvers.dynamic.gauss_seidel import gauss_seidel_iteration
from lpmdp.solvers.dynamic.modified_policy_iteration import modified_policy_iteration
from lpmdp.solvers.dynamic.policy_iteration import policy_iteration
from lpmdp.solvers.dynamic.result import TOLERANCE, Plan, quietly
from lpmdp.solvers.dynamic.rows import Rows, band_of, renumbered, rows_of
from lpmdp.solvers.dynamic.value_iteration import value_iteration


def solve_discounted(flow: Flow, method: str, tolerance: float | None) -> Plan:
    if method == "auto":
        return solve_automatically(flow, tolerance)
    if method == "policy-iteration":
        return policy_iteration(flow)
    return value_iteration(flow, tolerance or TOLERANCE)


def solve_automatically(flow: Flow, tolerance: float | None) -> Plan:
    rows, size, discount = rows_of(flow.model, flow.rewards), flow.n_states, flow.discount
    goal = tolerance or (0.0 if size <= thresholds.SMALL_MODEL else TOLERANCE)
    if size <= thresholds.NARROW_BAND:
        return banded_policy_iteration(rows, discount, (size, size, size), goal)
    long = max(size // 8, thresholds.NARROW_BAND)
    band = down, up, hub = band_of(rows, long, long)
    if _is_narrow(down, up):
        return banded_policy_iteration(rows, discount, band, goal)
    start = None
    if up == size or hub < size:  # some moves are long, without which a chain cannot mix fast
        plan = modified_policy_iteration(rows, discount, goal or 1e-14)
        if plan.converged and (tolerance or size > thresholds.MEDIUM_MODEL or _is_sharp(flow, plan)):
            return plan
        is_dense = 4 * len(rows.states) > size * flow.n_pairs
        if is_dense and size > thresholds.SMALL_MODEL:  # where LAPACK is fastest
            return policy_iteration(flow, plan.choice)
        if not plan.converged and plan.error < 0.1 * np.abs(plan.values).max():
            start = plan.values
    plan = _solve_renumbered(flow, rows, start, goal, sharpen=tolerance is None)
    return plan if plan.converged else policy_iteration(flow, plan.choice)


@quietly
def _solve_renumbered(flow: Flow, given: Rows, start: Floats | None, goal: float, sharpen: bool) -> Plan:
    size, discount, (rows, rank) = flow.n_states, flow.discount, renumbered(given)
    band = down, up, _ = band_of(rows, max(size // 8, thresholds.NARROW_BAND), size)

    def in_given_order(plan: Plan) -> Plan:
        actions = (plan.choice - rows.first[:-1]).take(rank)
        return plan._replace(values=plan.values.take(rank), choice=given.first[:-1] + actions)

    def eliminated(goal: float, choice: Ints | None = None) -> Plan:
        return in_given_order(banded_policy_iteration(rows, discount, band, goal, choice))

    if size <= thresholds.SMALL_MODEL or _is_narrow(down, up):
        return eliminated(goal)
    if start is not None:
        start[rank] = start.copy()
    work = size * down * up
    affordable = work <= thresholds.AFFORDABLE_ELIMINATION and size * up <= thresholds.BAND_CELLS
    budget = max(200, down * up // 4) if affordable else thresholds.SWEEPS  # about the cost of elimination
    swept = gauss_seidel_iteration(rows, discount, goal, budget, start)
    plan = in_given_order(swept)
    if not swept.converged:
        return eliminated(goal, swept.choice) if affordable else plan
    if sharpen and work <= thresholds.CHEAP_ELIMINATION and not _is_sharp(flow, plan):
        return eliminated(0.0, swept.choice)
    return plan


def _is_narrow(down: int, up: int) -> bool:
    """Whether elimination beats sweeps on this band. A short row costs as much as a vector instruction."""
    return down * max(up, thresholds.NARROW_BAND // 2) <= thresholds.NARROW_BAND**2


def _is_sharp(flow: Flow, plan: Plan) -> bool:
    """Whether the error, which is small beside the largest value, is also small beside the others."""
    sizes = np.abs(plan.values)
    least = sizes[sizes.argmin()] or sizes.min(where=sizes > 0, initial=np.inf)
    if flow.n_states <= thresholds.SMALL_MODEL:
        return plan.error <= 1e-13 * least
    return plan.error <= min(1e-8 * least, 1e-10 * abs(float(flow.initial @ plan.values)))
