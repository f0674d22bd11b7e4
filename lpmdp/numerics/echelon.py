"""A basis of a matrix's columns, up to constants, that is triangular along a given order of its rows."""

import numba
import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import INTS, kernel

_NEGLIGIBLE = 2e-13  # of the terms that an entry was computed from: what is left of it is rounding error


def echelon(matrix: Floats, order: Ints) -> tuple[Floats, Floats]:
    """``(matrix − its first row in order) @ T`` and T. Each column starts later than the one before.

    Dependent columns are dropped, as judged on the rows in ``order``.
    """
    rows, size = matrix.shape
    work = np.vstack([matrix, np.eye(size)])  # the identity rides below, to become T
    work /= np.abs(matrix[order]).max(axis=0, initial=1e-150)
    magnitude = np.abs(work)
    first = work[order[:1]].sum(axis=0)
    work[:rows] -= first
    magnitude[:rows] += np.abs(first)
    rank = _eliminate(work, magnitude, order.astype(np.int32))
    return work[:rows, :rank], work[rows:, :rank]


@kernel(takes=(numba.float64[:, ::1], numba.float64[:, ::1], INTS))
def _eliminate(work: Floats, magnitude: Floats, order: Ints) -> int:
    rows, size = work.shape
    factors, doubts = np.empty(size), np.empty(size)
    rank = 0
    for i in order:
        pivot = size
        for j in range(rank, size):
            if abs(work[i, j]) <= _NEGLIGIBLE * magnitude[i, j]:
                work[i, j] = magnitude[i, j] = 0.0
            elif pivot == size or abs(work[i, j]) > abs(work[i, pivot]):
                pivot = j
        if pivot == size:
            continue
        for k in range(rows):
            work[k, rank], work[k, pivot] = work[k, pivot], work[k, rank]
            magnitude[k, rank], magnitude[k, pivot] = magnitude[k, pivot], magnitude[k, rank]
        for j in range(rank + 1, size):
            factors[j], doubts[j] = work[i, j] / work[i, rank], magnitude[i, j] / abs(work[i, rank])
        for k in range(rows):
            lead, lead_magnitude = work[k, rank], magnitude[k, rank]
            if lead != 0:
                for j in range(rank + 1, size):
                    work[k, j] -= lead * factors[j]
                    carried = max(lead_magnitude * abs(factors[j]), abs(lead) * doubts[j])
                    magnitude[k, j] = max(magnitude[k, j], carried)
        for j in range(rank + 1, size):
            work[i, j] = 0.0
        rank += 1
    return rank
