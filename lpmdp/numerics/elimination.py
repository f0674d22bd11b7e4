"""State elimination without subtraction (Grassmann, Taksar and Heyman), so that nothing cancels.

Each pivot is summed from what leaves its state. That keeps every digit, however weakly a chain's parts are
coupled.
"""

import math

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel
from lpmdp.numerics.linear import bandwidth

# A state's row of the table starts with these four numbers. Its moves follow, as a band.
_LEAK, _SOURCE, _LEAVING, _VISITS, _BAND = range(5)


def fundamental_matrix(moves: Floats, leak: Floats) -> Floats:
    """(I − moves)⁻¹ in plain floats, by blocks. Each row of ``moves`` and its ``leak`` sum to 1."""
    if len(leak) == 1:
        return 1 / leak[:, None]
    a, b = slice(len(leak) // 2), slice(len(leak) // 2, None)
    first = fundamental_matrix(moves[a, a], leak[a] + moves[a, b].sum(axis=1))
    into, out = moves[b, a] @ first, first @ moves[a, b]
    second = fundamental_matrix(moves[b, b] + into @ moves[a, b], leak[b] + into @ leak[a])
    across = out @ second
    return np.block([[first + across @ into, across], [second @ into, second]])


def eliminate(origin: Ints, target: Ints, moves: Floats, leak: Floats, source: Floats) -> Floats:
    """Log expected visits, in time proportional to states × bandwidth². With no leak, up to a constant.

    All are logarithms. A row of ``moves`` or of the result holds one, and then its derivatives along any
    directions that the caller asks about.
    """
    size, width = len(leak), bandwidth(origin, target)
    stride = _BAND + 2 * width + 1
    table = np.zeros((size * stride + 1 + len(moves), moves.shape[1]))  # the band, the number 1, the moves
    table[: size * stride, 0], table[size * stride + 1 :] = -np.inf, moves
    logs = table[: size * stride].reshape(size, stride, -1)
    logs[:, _LEAK, 0], logs[:, _SOURCE, 0] = leak, source
    closed = bool(max(leak.max(), source[:-1].max(initial=-np.inf)) == -np.inf)
    _eliminate(table, origin.astype(np.int64) * (stride - 1) + target + (_BAND + width), size, width, closed)
    return logs[:, _VISITS].copy()


@kernel
def _add(table: Floats, into: int, a: int, b: int, over: int) -> None:
    """Row ``into`` += row a × row b ÷ row ``over``."""
    old, new = table[into, 0], table[a, 0] + (table[b, 0] - table[over, 0])
    if new > old - 40:
        ratio = math.exp(-abs(new - old))
        table[into, 0] = max(old, new) + math.log1p(ratio)
        share = (1.0 if new > old else ratio) / (1 + ratio)
        for k in range(1, table.shape[1]):
            table[into, k] += share * (table[a, k] + table[b, k] - table[over, k] - table[into, k])


@kernel(work=lambda table, cells, size, width, _: (len(cells) + size * (width + 2) ** 2) * table.shape[1])
def _eliminate(table: Floats, cells: Ints, size: int, width: int, closed: bool) -> None:
    """The move from x to y is in the row x·stride + centre + (y − x)."""
    stride, centre = _BAND + 2 * width + 1, _BAND + width
    one = size * stride
    for e in range(len(cells)):
        _add(table, cells[e], one + 1 + e, one, one)
    for x in range(size):
        here, reach = x * stride, min(width, size - 1 - x)
        leaving = here + _LEAVING
        _add(table, leaving, here + _LEAK, one, one)
        for j in range(1, reach + 1):
            _add(table, leaving, here + centre + j, one, one)
        if table[leaving, 0] == -np.inf:
            table[leaving, 0] = table[here + _LEAK, 0] = 0.0
        for i in range(1, reach + 1):
            there = here + i * stride
            back = there + centre - i
            _add(table, there + _SOURCE, here + _SOURCE, here + centre + i, leaving)
            if table[back, 0] > -np.inf:
                _add(table, there + _LEAK, back, here + _LEAK, leaving)
                for j in range(1, reach + 1):
                    _add(table, back + j, back, here + centre + j, leaving)
    for x in range(size - 1, -1, -1):
        here = x * stride
        _add(table, here + _VISITS, here + _SOURCE, one, here + _LEAVING)
        for i in range(1, min(width, size - 1 - x) + 1):
            there = here + i * stride
            _add(table, here + _VISITS, there + _VISITS, there + centre - i, here + _LEAVING)
        if closed and table[here + _VISITS, 0] > 30:  # count per visit to x instead, to keep the digits
            shift = table[here + _VISITS, 0]
            for y in range(x, size):
                table[y * stride + _VISITS, 0] -= shift
