"""A basis of a matrix's columns that is triangular along a given order of its rows."""

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import INTS, kernel, numba

_NEGLIGIBLE = 2e-13  # of the terms that an entry was computed from: what is left of it is rounding error


def echelon(matrix: Floats, order: Ints) -> tuple[Floats, Floats]:
    """``matrix @ T`` and T, where each column starts later in ``order`` than the one before.

    Dependent columns are dropped, and so is the first if the columns span the constant vector. Rows that
    ``order`` leaves out are ignored.
    """
    rows, size = matrix.shape
    # The identity rides below to become T, and the constant rides beside to be tested.
    work = np.zeros((rows + size, size + 1))
    work[:rows, :size], work[:rows, size], work[rows:, :size] = matrix, 1.0, np.eye(size)
    work[:, :size] /= np.abs(matrix[order]).max(axis=0).clip(1e-150)
    rank, has_constant = _eliminate(work, order.astype(np.int32))
    return work[:rows, has_constant:rank], work[rows:, has_constant:rank]


@kernel(takes=(numba.float64[:, ::1], INTS))
def _eliminate(work: Floats, order: Ints) -> tuple[int, int]:
    rows, size = work.shape[0], work.shape[1] - 1
    magnitude = np.abs(work)
    factors = np.empty(size + 1)
    rank, has_constant = 0, 1
    for i in order:
        pivot = size
        for j in range(rank, size + 1):
            if abs(work[i, j]) <= _NEGLIGIBLE * magnitude[i, j]:
                work[i, j] = magnitude[i, j] = 0.0
            elif j < size and (pivot == size or abs(work[i, j]) > abs(work[i, pivot])):
                pivot = j
        if pivot == size:
            has_constant &= work[i, size] == 0
            continue
        for k in range(rows):
            work[k, rank], work[k, pivot] = work[k, pivot], work[k, rank]
            magnitude[k, rank], magnitude[k, pivot] = magnitude[k, pivot], magnitude[k, rank]
        for j in range(rank + 1, size + 1):
            factors[j] = work[i, j] / work[i, rank]
        # Cancellation in the pivot row makes the factors uncertain too.
        doubt = magnitude[i] / abs(work[i, rank])
        for k in range(rows):
            lead, lead_magnitude = work[k, rank], magnitude[k, rank]
            if lead != 0:
                for j in range(rank + 1, size + 1):
                    work[k, j] -= lead * factors[j]
                    magnitude[k, j] = max(
                        magnitude[k, j], lead_magnitude * abs(factors[j]), abs(lead) * doubt[j]
                    )
        for j in range(rank + 1, size + 1):
            work[i, j] = 0.0
        rank += 1
    return rank, has_constant
