"""Chooses among the methods, by the model's shape and by how fast each is seen to converge."""

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.solvers.dynamic.banded import banded_policy_iteration
from lpmdp.solvers.dynamic.gauss_seidel import gauss_seidel_iteration
from lpmdp.solvers.dynamic.modified import modified_policy_iteration
from lpmdp.solvers.dynamic.policy_iteration import policy_iteration
from lpmdp.solvers.dynamic.result import TOLERANCE, Result, quietly
from lpmdp.solvers.dynamic.rows import Rows, band_of, renumbered, rows_of

_SMALL = 128  # states up to which the default is rounding error
_MEDIUM = 1000  # states up to which sweeps that were not sharp are worth following up
_NARROW = 16  # the bandwidth up to which elimination beats sweeps
_CHEAP, _AFFORDABLE = 1e7, 4e9  # multiplications in one elimination
_ROOM = 5e7  # numbers in its band
_SWEEPS = 20_000


def solve_automatically(mdp: MDP, tolerance: float | None) -> Result:
    rows, size, discount = rows_of(mdp), mdp.n_states, mdp.discount
    goal = tolerance or (0.0 if size <= _SMALL else TOLERANCE)
    if size <= _NARROW:
        return banded_policy_iteration(rows, discount, (size, size, size), goal)
    long = max(size // 8, _NARROW)
    band = down, up, hub = band_of(rows, long, long)
    if _is_narrow(down, up):
        return banded_policy_iteration(rows, discount, band, goal)
    start = None
    if up == size or hub < size:  # some moves are long, without which a chain cannot mix fast
        result = modified_policy_iteration(rows, discount, goal or 1e-14)
        if result.converged and (tolerance or size > _MEDIUM or _is_sharp(mdp, result)):
            return result
        if size > _SMALL and 4 * len(rows.states) > size * mdp.n_pairs:  # dense, where LAPACK is fastest
            return policy_iteration(mdp, result.choice)
        if not result.converged and result.error < 0.1 * np.abs(result.values).max():
            start = result.values
    result = _solve_renumbered(mdp, rows, start, goal, sharpen=tolerance is None)
    return result if result.converged else policy_iteration(mdp, result.choice)


@quietly
def _solve_renumbered(mdp: MDP, given: Rows, start: Floats | None, goal: float, sharpen: bool) -> Result:
    size, discount, (rows, rank) = mdp.n_states, mdp.discount, renumbered(given)
    band = down, up, _ = band_of(rows, max(size // 8, _NARROW), size)

    def in_given_order(result: Result) -> Result:
        actions = (result.choice - rows.first[:-1]).take(rank)
        return result._replace(values=result.values.take(rank), choice=given.first[:-1] + actions)

    def eliminated(goal: float, choice: Ints | None = None) -> Result:
        return in_given_order(banded_policy_iteration(rows, discount, band, goal, choice))

    if size <= _SMALL or _is_narrow(down, up):
        return eliminated(goal)
    if start is not None:
        start[rank] = start.copy()
    work = size * down * up
    affordable = work <= _AFFORDABLE and size * up <= _ROOM
    budget = max(200, down * up // 4) if affordable else _SWEEPS  # about what elimination would cost
    swept = gauss_seidel_iteration(rows, discount, goal, budget, start)
    result = in_given_order(swept)
    if not swept.converged:
        return eliminated(goal, swept.choice) if affordable else result
    return (
        eliminated(0.0, swept.choice) if sharpen and work <= _CHEAP and not _is_sharp(mdp, result) else result
    )


def _is_narrow(down: int, up: int) -> bool:
    return down * max(up, _NARROW // 2) <= _NARROW**2  # a short row costs as much as a vector instruction


def _is_sharp(mdp: MDP, result: Result) -> bool:
    """Whether the error, which is small beside the largest value, is also small beside the others."""
    sizes = np.abs(result.values)
    least = sizes[sizes.argmin()] or sizes.min(where=sizes > 0, initial=np.inf)
    if mdp.n_states <= _SMALL:
        return result.error <= 1e-13 * least
    return result.error <= min(1e-8 * least, 1e-10 * abs(float(mdp.initial @ result.values)))
