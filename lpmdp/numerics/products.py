"""Products and sums, for kernels.

A matrix is (row offsets, columns, numbers), with each row's columns ascending. A full one needs no indices.
"""

from typing import Any, TypeAlias

import numba
import numpy as np

from lpmdp.numerics.arrays import Floats, Ints, Matrix
from lpmdp.numerics.jit import FLOATS, INTS, kernel, u32, u64
from lpmdp.numerics.streaming import stream

Packed: TypeAlias = tuple[Ints, Ints, Floats]
PACKED = numba.types.Tuple((INTS, INTS, FLOATS))
_NO_INTS = np.zeros(0, np.int32)


def packed(matrix: Matrix) -> Packed:
    if isinstance(matrix, np.ndarray):
        return _NO_INTS, _NO_INTS, matrix.ravel()
    return np.asarray(matrix.indptr, np.int32), np.asarray(matrix.indices, np.int32), matrix.data


@kernel(fastmath={"contract"})
def multiply(matrix: Packed, vector: Floats, out: Floats) -> None:
    """out = matrix · vector."""
    offsets, columns, numbers = matrix
    if len(numbers) == len(out) * len(vector):
        np.dot(numbers.reshape(len(out), len(vector)), vector, out)
        return
    e = u64(0)
    for i in range(len(out)):
        total, end = 0.0, u64(offsets[i + 1])
        stream(numbers, e), stream(columns, e)
        while e != end:  # a `for` would be unrolled, which slows short rows
            total += numbers[e] * vector[u32(columns[e])]
            e += u64(1)
        out[i] = total


@kernel(fastmath={"contract"})
def multiply_left(vector: Floats, matrix: Packed, out: Floats) -> None:
    """out = vector · matrix."""
    offsets, columns, numbers = matrix
    if len(numbers) == len(out) * len(vector):
        np.dot(vector, numbers.reshape(len(vector), len(out)), out)
        return
    for j in range(len(out)):
        out[j] = 0.0
    e = u64(0)
    for i in range(len(vector)):
        weight, end = vector[i], u64(offsets[i + 1])
        stream(numbers, e), stream(columns, e)
        while e != end:
            out[u32(columns[e])] += weight * numbers[e]
            e += u64(1)


@kernel(fastmath={"reassoc", "contract"})
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel(fastmath={"reassoc"})
def total_of(numbers: Floats) -> float:
    total = 0.0
    for i in range(len(numbers)):
        total += numbers[i]
    return total


@kernel
def sum_segments(numbers: Floats, offsets: Ints, out: Floats) -> None:
    i = u64(0)
    for k in range(len(out)):
        total, end = 0.0, u64(offsets[k + 1])
        while i != end:
            total += numbers[i]
            i += u64(1)
        out[k] = total


@kernel
def scale_segments(numbers: Floats, offsets: Ints, factors: Floats, out: Floats) -> None:
    i = u64(0)
    for k in range(len(factors)):
        factor, end = factors[k], u64(offsets[k + 1])
        while i != end:
            out[i] = numbers[i] * factor
            i += u64(1)


@kernel
def largest_size(numbers: Floats) -> float:
    """max |number|, or NaN if there is one. Sizes order as their bits do, and that loop is vectorised."""
    bits: Any = 0
    for i in range(len(numbers)):
        bits = max(bits, np.float64(abs(numbers[i])).view(np.int64))
    return np.int64(bits).view(np.float64)
