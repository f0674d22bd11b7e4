"""Chooses among the methods, by the model's shape and by how fast each is seen to converge."""

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.solvers.dynamic.banded import banded_policy_iteration
from lpmdp.solvers.dynamic.gauss_seidel import gauss_seidel_iteration
from lpmdp.solvers.dynamic.modified import modified_policy_iteration
from lpmdp.solvers.dynamic.policy_iteration import policy_iteration
from lpmdp.solvers.dynamic.result import TOLERANCE, Result
from lpmdp.solvers.dynamic.rows import Index, Rows, bandwidths, renumbered, rows_of

_SMALL = 128  # states up to which the default is rounding error
_NARROW = 16  # the bandwidth up to which elimination beats sweeps
_CHEAP, _AFFORDABLE = 1e7, 4e9  # multiplications in one elimination
_ROOM = 5e7  # numbers in its band
_SWEEPS = 20_000


def solve_automatically(mdp: MDP, tolerance: float | None) -> Result:
    rows, size, discount = rows_of(mdp), mdp.n_states, mdp.discount
    goal = tolerance or (0.0 if size <= _SMALL else TOLERANCE)
    if size <= _NARROW:
        return banded_policy_iteration(rows, discount, size, goal)
    down, up = bandwidths(rows, max(size // 8, _NARROW))
    if _is_narrow(down, up):
        return banded_policy_iteration(rows, discount, up, goal)
    result = None
    if up == size or discount < 0.8:  # a chain of short moves cannot mix fast
        result = modified_policy_iteration(rows, discount, goal or 1e-14)
        if result.converged and (tolerance or size**3 > _CHEAP or _is_sharp(mdp, result)):
            return result
    if result and size > _SMALL and 4 * len(rows.states) > size * mdp.n_pairs:  # LAPACK's ground
        return policy_iteration(mdp, result.choice)
    ordered, rank = renumbered(rows)
    start = None
    if result and size > _SMALL and result.error < 0.1 * np.abs(result.values).max():
        start = np.empty(size)
        start[rank] = result.values
    result = _solve_ordered(mdp, ordered, rank, start, goal, sharpen=tolerance is None)
    return result if result.converged else policy_iteration(mdp, result.choice)


def _solve_ordered(
    mdp: MDP, rows: Rows, rank: Ints, start: Floats | None, goal: float, sharpen: bool
) -> Result:
    def in_given_order(result: Result) -> Result:
        actions = (result.choice - rows.first[:-1])[rank]
        return result._replace(values=result.values[rank], choice=mdp.pair_offsets[:-1].view(Index) + actions)

    size, discount = mdp.n_states, mdp.discount
    down, up = bandwidths(rows, size)
    if size <= _SMALL or _is_narrow(down, up):
        return in_given_order(banded_policy_iteration(rows, discount, up, goal))
    work = size * down * up
    affordable = work <= _AFFORDABLE and size * up <= _ROOM
    swept = gauss_seidel_iteration(
        rows, discount, goal, max(500, down * up // 2) if affordable else _SWEEPS, start
    )
    result = in_given_order(swept)
    if swept.converged and (not sharpen or work > _CHEAP or _is_sharp(mdp, result)):
        return result
    if not affordable:
        return result
    return in_given_order(
        banded_policy_iteration(rows, discount, up, goal * (not swept.converged), swept.choice)
    )


def _is_narrow(down: int, up: int) -> bool:
    return down * max(up, _NARROW // 2) <= _NARROW**2  # a short row costs as much as a vector instruction


def _is_sharp(mdp: MDP, result: Result) -> bool:
    """Whether the error, which is small beside the largest value, is also small beside the others."""
    sizes = np.abs(result.values)
    least = sizes.min() or sizes.min(where=sizes > 0, initial=np.inf)
    if mdp.n_states <= _SMALL:
        return result.error <= 1e-13 * least
    return result.error <= min(1e-8 * least, 1e-10 * abs(mdp.initial @ result.values))
