"""State elimination in log space (Grassmann, Taksar and Heyman). It never subtracts, so nothing cancels.

Every number is a row: a logarithm, then its derivatives along any directions that the caller asks about.
"""

import math

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import BLOCK, FLOATS, INT, INTS, kernel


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


@kernel(takes=(INTS, INTS, BLOCK, FLOATS, FLOATS, INT))
def eliminate(origin: Ints, target: Ints, moves: Floats, leak: Floats, source: Floats, width: int) -> Floats:
    """Log expected visits, if moves go at most ``width`` states; with no leak, up to a common factor."""
    size, closed = len(leak), True
    # One table holds the band, where row x·stride + centre + (y − x) is the move from x to y, and more.
    stride, centre = 2 * width + 5, width + 4
    leaks, sources, leaving, visits = 0, 1, 2, 3
    one, given = size * stride, size * stride + 1
    table = np.zeros((given + 1, moves.shape[1]))
    for row in range(one):
        table[row, 0] = -np.inf
    for e in range(len(moves)):
        for k in range(moves.shape[1]):
            table[given, k] = moves[e, k]
        _add(table, origin[e] * stride + centre + target[e] - origin[e], given, one, one)
    for x in range(size):
        table[x * stride + leaks, 0], table[x * stride + sources, 0] = leak[x], source[x]
        closed &= leak[x] == -np.inf and (source[x] == -np.inf or x == size - 1)
    for x in range(size):
        here, reach = x * stride, min(width, size - 1 - x)
        _add(table, here + leaving, here + leaks, one, one)
        for j in range(1, reach + 1):
            _add(table, here + leaving, here + centre + j, one, one)
        if table[here + leaving, 0] == -np.inf:
            table[here + leaving, 0] = table[here + leaks, 0] = 0.0
        for i in range(1, reach + 1):
            there = here + i * stride
            _add(table, there + sources, here + sources, here + centre + i, here + leaving)
            if table[there + centre - i, 0] > -np.inf:
                _add(table, there + leaks, there + centre - i, here + leaks, here + leaving)
                for j in range(1, reach + 1):
                    _add(table, there + centre + j - i, there + centre - i, here + centre + j, here + leaving)
    for x in range(size - 1, -1, -1):
        here = x * stride
        _add(table, here + visits, here + sources, one, here + leaving)
        for i in range(1, min(width, size - 1 - x) + 1):
            there = here + i * stride
            _add(table, here + visits, there + visits, there + centre - i, here + leaving)
        if closed and table[here + visits, 0] > 30:  # recount per visit to x, to keep the digits
            shift = table[here + visits, 0]
            for y in range(x, size):
                table[y * stride + visits, 0] -= shift
    return table[visits:one:stride].copy()
