"""A copy of a large dense feature matrix in 16 bits, which is read four times as fast.

Each column's unit is its largest size over ``LEVELS``. The loops take four rows at a time.
"""

from typing import Any

import numpy as np

from lpmdp.numerics.arrays import Floats, Matrix
from lpmdp.numerics.jit import ANY_ORDER, kernel, u64

LEVELS = 32_000  # on each side of zero
_LARGE, _WIDE = 60_000, 48  # cells and columns from which the copy pays
f32 = np.float32


def room_for_copy(Phi: Matrix) -> Any:
    """Rows in fours, and columns in whole vector registers; or no rows, if a copy would not pay."""
    rows, size = Phi.shape
    pays = isinstance(Phi, np.ndarray) and Phi.size >= _LARGE and size >= _WIDE
    return np.empty((-(-rows // 4) * 4 * pays, -(-size // 32) * 32), np.int16)


@kernel(fastmath=ANY_ORDER)
def copy_coarsely(numbers: Floats, peaks: Floats, coarse: Any) -> None:
    size, per_unit = u64(len(peaks)), np.empty(len(peaks))
    for j in range(size):
        per_unit[j] = LEVELS / max(peaks[j], 1e-300)
    for i in range(u64(len(coarse))):
        given = size if i * size < len(numbers) else u64(0)
        for j in range(given):
            coarse[i, j] = np.int32(np.rint(numbers[i * size + j] * per_unit[j]))
        for j in range(given, u64(coarse.shape[1])):
            coarse[i, j] = 0


@kernel(fastmath=ANY_ORDER)
def add_product(coarse: Any, peaks: Floats, vector: Floats, out: Floats) -> None:
    """out += Φ · vector."""
    v, product, one = np.zeros(coarse.shape[1], f32), np.empty(len(coarse), f32), u64(1)
    for j in range(len(vector)):
        v[j] = vector[j] * peaks[j]
    for i in range(u64(0), u64(len(coarse)), u64(4)):
        a = b = c = d = f32(0)
        for j in range(len(v)):
            a, b = a + f32(coarse[i, j]) * v[j], b + f32(coarse[i + one, j]) * v[j]
            c, d = c + f32(coarse[i + u64(2), j]) * v[j], d + f32(coarse[i + u64(3), j]) * v[j]
        product[i], product[i + one], product[i + u64(2)], product[i + u64(3)] = a, b, c, d
    for k in range(len(out)):
        out[k] += product[k] / LEVELS


@kernel(fastmath=ANY_ORDER)
def add_left_product(vector: Floats, coarse: Any, peaks: Floats, out: Floats, sizes: bool) -> None:
    """out += vector · Φ, or vector · |Φ| for ``sizes``."""
    v, product, one = np.zeros(len(coarse), f32), np.zeros(coarse.shape[1], f32), u64(1)
    for k in range(len(vector)):
        v[k] = vector[k]
    for i in range(u64(0), u64(len(coarse)), u64(4)):
        v0, v1, v2, v3 = v[i], v[i + one], v[i + u64(2)], v[i + u64(3)]
        for j in range(len(product)):
            a, b = f32(coarse[i, j]), f32(coarse[i + one, j])
            c, d = f32(coarse[i + u64(2), j]), f32(coarse[i + u64(3), j])
            if sizes:
                a, b, c, d = abs(a), abs(b), abs(c), abs(d)
            product[j] += (v0 * a + v1 * b) + (v2 * c + v3 * d)
    for j in range(len(out)):
        out[j] += product[j] * peaks[j] / LEVELS
