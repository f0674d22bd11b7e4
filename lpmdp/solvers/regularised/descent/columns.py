"""Sums down the columns of a feature matrix, each set of them in one reading from memory."""

import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import ANY_ORDER, kernel, u32, u64
from lpmdp.numerics.products import Packed

_BLOCK = 32_000  # numbers


@kernel(fastmath=ANY_ORDER)
def weigh(Phi: Packed, net: Floats, gross: Floats, sums: Floats) -> None:
    """The four rows of ``sums`` become Σ net·φ, Σ gross·|φ|, Σ gross·φ² and max |φ|.

    A dense Φ is read four rows at a time, so that the sums are written a quarter as often.
    """
    offsets, columns, numbers = Phi
    size, rows, one = u64(sums.shape[1]), u64(len(net)), u64(1)
    signed, sizes, squares, peaks = np.zeros(size), np.zeros(size), np.zeros(size), np.zeros(size)
    quarter = u64(0) if len(offsets) else rows // u64(4)
    for i in range(quarter):  # rows far apart make four unbroken streams from memory
        k, m, n = i + quarter, i + u64(2) * quarter, i + u64(3) * quarter
        n0, n1, n2, n3 = net[i], net[k], net[m], net[n]
        g0, g1, g2, g3 = gross[i], gross[k], gross[m], gross[n]
        for j in range(size):
            a, b = numbers[i * size + j], numbers[k * size + j]
            c, d = numbers[m * size + j], numbers[n * size + j]
            signed[j] += n0 * a + n1 * b + n2 * c + n3 * d
            a, b, c, d = abs(a), abs(b), abs(c), abs(d)
            sizes[j] += g0 * a + g1 * b + g2 * c + g3 * d
            squares[j] += g0 * a * a + g1 * b * b + g2 * c * c + g3 * d * d
            peaks[j] = max(peaks[j], a, b, c, d)
    for i in range(u64(4) * quarter, rows):
        first = u64(offsets[i]) if len(offsets) else i * size
        for e in range(first, u64(offsets[i + one]) if len(offsets) else first + size):
            j, a = u64(u32(columns[e])) if len(offsets) else e - first, abs(numbers[e])
            signed[j], sizes[j] = signed[j] + net[i] * numbers[e], sizes[j] + gross[i] * a
            squares[j], peaks[j] = squares[j] + gross[i] * a * a, max(peaks[j], a)
    for j in range(size):
        sums[0, j], sums[1, j], sums[2, j], sums[3, j] = signed[j], sizes[j], squares[j], peaks[j]


@kernel
def multiply_both_ways(numbers: Floats, theta: Floats, q: Floats, net: Floats, signed: Floats) -> None:
    """q = Φθ and signed = net·Φ for a dense Φ, by blocks that the second product finds in the cache."""
    Phi, part, rows = numbers.reshape(len(q), len(theta)), np.empty(len(theta)), 1 + _BLOCK // len(theta)
    signed.fill(0.0)
    for i in range(0, len(q), rows):
        np.dot(Phi[i : i + rows], theta, q[i : i + rows])
        np.dot(net[i : i + rows], Phi[i : i + rows], part)
        for j in range(len(part)):
            signed[j] += part[j]
