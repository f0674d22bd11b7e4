"""A basis of a matrix's columns, up to constants, in which what heavy rows do not feel is 0 there.

It comes from elimination that pivots on the largest entry times its row's mass. Going by mass alone would
pivot on the small differences between neighbouring rows, and lose the later columns in rounding error.
"""

import math

import numba
import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import FLOATS, kernel

_NEGLIGIBLE = 2e-13  # of the terms that an entry was computed from: what is left of it is rounding error


def echelon(matrix: Floats, log_masses: Floats) -> tuple[Floats, Floats]:
    """``(matrix − its heaviest row) @ T`` and T. Columns dependent where there is mass are dropped."""
    rows, size = matrix.shape
    work = np.vstack([matrix, np.eye(size)])  # the identity rides below, to become T
    work /= np.abs(matrix[np.isfinite(log_masses)]).max(axis=0, initial=1e-150)
    magnitude, first = np.abs(work), work[log_masses.argmax()].copy()
    work[:rows] -= first
    magnitude[:rows] += np.abs(first)
    rank = _eliminate(work, magnitude, log_masses)
    return work[:rows, :rank], work[rows:, :rank]


@kernel(takes=(numba.float64[:, ::1], numba.float64[:, ::1], FLOATS))
def _eliminate(work: Floats, magnitude: Floats, log_masses: Floats) -> int:
    rows, size = work.shape
    factors, doubts = np.empty(size), np.empty(size)
    for rank in range(size):
        i, pivot, best = 0, size, -np.inf
        for k in range(len(log_masses)):
            column, largest = size, 0.0
            for j in range(rank, size):
                if abs(work[k, j]) > max(largest, _NEGLIGIBLE * magnitude[k, j]):
                    column, largest = j, abs(work[k, j])
            if column < size and log_masses[k] + math.log(largest) > best:
                i, pivot, best = k, column, log_masses[k] + math.log(largest)
        if pivot == size:
            return rank
        for k in range(rows):
            work[k, rank], work[k, pivot] = work[k, pivot], work[k, rank]
            magnitude[k, rank], magnitude[k, pivot] = magnitude[k, pivot], magnitude[k, rank]
        for j in range(rank + 1, size):
            real = abs(work[i, j]) > _NEGLIGIBLE * magnitude[i, j]
            factors[j], doubts[j] = (
                real * work[i, j] / work[i, rank],
                real * magnitude[i, j] / abs(work[i, rank]),
            )
        for k in range(rows):
            lead, lead_magnitude = work[k, rank], magnitude[k, rank]
            # Only in a much heavier row would rounding error drown this column's equation.
            heavier = k < len(log_masses) and log_masses[k] > log_masses[i] + 3
            if heavier and abs(lead) <= _NEGLIGIBLE * lead_magnitude:
                work[k, rank] = 0.0
            elif lead != 0:
                for j in range(rank + 1, size):
                    work[k, j] -= lead * factors[j]
                    carried = max(lead_magnitude * abs(factors[j]), abs(lead) * doubts[j])
                    magnitude[k, j] = max(magnitude[k, j], carried)
        for j in range(rank + 1, size):
            work[i, j] = 0.0
    return size
