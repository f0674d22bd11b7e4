"""Banded matrices, for kernels, which cannot call LAPACK's band routines and stay in numba's cache."""

import math

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.numerics.products import Packed

_TINY = 16  # states up to which any matrix counts as narrow
_WORK = 1e9  # states × bandwidth²


@kernel
def narrow_band(pairs: Ints, P: Packed) -> tuple[bool, int, int]:
    """Whether a model's moves are as short as a grid's; the longest; and the widest that a state's span.

    If they are not short, both are the most that they could be.
    """
    entries, to, _ = P
    size, reach, width = len(pairs) - 1, 0, 0
    limit = size if size <= _TINY else min(size / 4, 4 * math.sqrt(size), math.sqrt(_WORK / size))
    for x in range(size):
        low = high = x
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):  # a row's columns ascend
            low, high = min(low, to[u32(entries[i])]), max(high, to[u32(entries[i + 1] - 1)])
        reach, width = max(reach, x - low, high - x), max(width, high - low)
        if width > limit:
            return False, size - 1, size - 1
    return True, reach, width


@kernel(fastmath={"contract"})
def factor_band(band: Floats) -> None:
    """Cholesky's method in place, for a band whose row x holds H[x, x:]. Pivots are kept as reciprocals."""
    size, width, one = u64(band.shape[0]), u64(band.shape[1]), u64(1)
    for x in range(size):
        reach, pivot = min(width, size - x), 1 / band[x, 0]
        for i in range(one, reach):
            share = band[x, i] * pivot
            if share != 0:
                for j in range(reach - i):
                    band[x + i, j] -= share * band[x, i + j]
        band[x, 0] = pivot


@kernel(fastmath={"reassoc", "contract"})
def solve_band(band: Floats, vector: Floats) -> None:
    """vector ← H⁻¹ vector, after ``factor_band``."""
    size, width, one = u64(band.shape[0]), u64(band.shape[1]), u64(1)
    for x in range(size):
        share = vector[x] * band[x, 0]
        for i in range(one, min(width, size - x)):
            vector[x + i] -= share * band[x, i]
    for back in range(size):
        x = size - one - back
        total = vector[x]
        for j in range(one, min(width, back + one)):
            total -= band[x, j] * vector[x + j]
        vector[x] = total * band[x, 0]
