"""Reading a feature matrix at the speed of memory: its columns' sums, and a copy in 16 bits.

The loops take four rows at a time, so that the sums are written a quarter as often.
"""

from typing import Any

import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.numerics.products import Packed

LEVELS = 32_000  # on each side of zero
f32 = np.float32
_ANY_ORDER = {"reassoc", "contract", "nsz", "arcp", "nnan"}


@kernel(fastmath=_ANY_ORDER)
def weigh(Phi: Packed, theta: Floats, net: Floats, gross: Floats, q: Floats, sums: Floats) -> None:
    """In one reading: q = Φθ, and the rows of ``sums`` Σ net·φ, Σ gross·|φ|, Σ gross·φ² and max |φ|."""
    offsets, columns, numbers = Phi
    size, rows = u64(len(theta)), u64(len(net))
    signed, sizes, squares, peaks = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    quarter = u64(0) if len(offsets) else rows // u64(4)
    for i in range(quarter):  # rows far apart make four unbroken streams from memory
        k, m, n = i + quarter, i + u64(2) * quarter, i + u64(3) * quarter
        n0, n1, n2, n3, g0, g1, g2, g3 = (
            net[i],
            net[k],
            net[m],
            net[n],
            gross[i],
            gross[k],
            gross[m],
            gross[n],
        )
        q0 = q1 = q2 = q3 = 0.0
        for j in range(size):
            a, b, weight = numbers[i * size + j], numbers[k * size + j], theta[j]
            c, d = numbers[m * size + j], numbers[n * size + j]
            q0, q1, q2, q3 = q0 + weight * a, q1 + weight * b, q2 + weight * c, q3 + weight * d
            signed[j] += n0 * a + n1 * b + n2 * c + n3 * d
            a, b, c, d = abs(a), abs(b), abs(c), abs(d)
            sizes[j] += g0 * a + g1 * b + g2 * c + g3 * d
            squares[j] += g0 * a * a + g1 * b * b + g2 * c * c + g3 * d * d
            peaks[j] = max(peaks[j], a, b, c, d)
        q[i], q[k], q[m], q[n] = q0, q1, q2, q3
    for i in range(u64(4) * quarter, rows):
        first, q[i] = u64(offsets[i]) if len(offsets) else i * size, 0.0
        for e in range(first, u64(offsets[i + u64(1)]) if len(offsets) else first + size):
            j, a = u64(u32(columns[e])) if len(offsets) else e - first, abs(numbers[e])
            q[i] += theta[j] * numbers[e]
            signed[j], sizes[j] = signed[j] + net[i] * numbers[e], sizes[j] + gross[i] * a
            squares[j], peaks[j] = squares[j] + gross[i] * a * a, max(peaks[j], a)
    for j in range(size):
        sums[0, j], sums[1, j], sums[2, j], sums[3, j] = signed[j], sizes[j], squares[j], peaks[j]


def room_for_copy(rows: int, size: int) -> Any:
    """Whole blocks of rows, and whole vector registers of columns."""
    return np.empty((-(-rows // 4) * 4, -(-size // 32) * 32), np.int16)


@kernel(fastmath=_ANY_ORDER)
def copy_coarsely(numbers: Floats, peaks: Floats, coarse: Any) -> None:
    """Φ in units of each column's peak over ``LEVELS``."""
    size, per_unit = u64(len(peaks)), np.empty(len(peaks))
    for j in range(size):
        per_unit[j] = LEVELS / max(peaks[j], 1e-300)
    for i in range(u64(len(coarse))):
        given = size if i * size < len(numbers) else u64(0)
        for j in range(given):
            coarse[i, j] = np.int32(np.rint(numbers[i * size + j] * per_unit[j]))
        for j in range(given, u64(coarse.shape[1])):
            coarse[i, j] = 0


@kernel(fastmath=_ANY_ORDER)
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


@kernel(fastmath=_ANY_ORDER)
def add_left_product(vector: Floats, coarse: Any, peaks: Floats, out: Floats) -> None:
    """out += vector · Φ."""
    v, product, one = np.zeros(len(coarse), f32), np.zeros(coarse.shape[1], f32), u64(1)
    for k in range(len(vector)):
        v[k] = vector[k]
    for i in range(u64(0), u64(len(coarse)), u64(4)):
        a, b, c, d = v[i], v[i + one], v[i + u64(2)], v[i + u64(3)]
        for j in range(len(product)):
            product[j] += (a * f32(coarse[i, j]) + b * f32(coarse[i + one, j])) + (
                c * f32(coarse[i + u64(2), j]) + d * f32(coarse[i + u64(3), j])
            )
    for j in range(len(out)):
        out[j] += product[j] * peaks[j] / LEVELS
