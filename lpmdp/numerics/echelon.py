"""Column echelon form of a matrix whose rows have masses.

The result spans the same columns up to constants, and its later columns are exactly 0 on the heavy rows.
Gaussian elimination pivots on the largest entry times its row's mass. Going by mass alone would pivot on the
small differences between neighbouring rows, and lose the later columns in rounding error.
"""

import math

import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import kernel

_NEGLIGIBLE = 2e-13  # of the terms that an entry was computed from: what is left of it is rounding error


def echelon(matrix: Floats, log_masses: Floats) -> tuple[Floats, Floats]:
    """``(matrix − its heaviest row) @ T`` and T. Columns dependent where there is mass are dropped."""
    rows, size = matrix.shape
    table = np.vstack([matrix, np.eye(size)])  # the identity rides below, to become T
    table /= np.abs(matrix[np.isfinite(log_masses)]).max(axis=0, initial=1e-150)
    magnitude, first = np.abs(table), table[log_masses.argmax()].copy()
    table[:rows] -= first
    magnitude[:rows] += np.abs(first)
    rank = _eliminate(table, magnitude, log_masses.copy())
    return table[:rows, :rank], table[rows:, :rank]


@kernel(work=lambda table, *_: table.size * table.shape[1])
def _eliminate(table: Floats, magnitude: Floats, log_masses: Floats) -> int:
    rows, size = table.shape
    factors, factor_magnitudes = np.empty(size), np.empty(size)
    for rank in range(size):
        i, pivot, best = 0, size, -np.inf
        for k in range(len(log_masses)):
            column, largest = size, 0.0
            for j in range(rank, size):
                if abs(table[k, j]) > max(largest, _NEGLIGIBLE * magnitude[k, j]):
                    column, largest = j, abs(table[k, j])
            if column < size and log_masses[k] + math.log(largest) > best:
                i, pivot, best = k, column, log_masses[k] + math.log(largest)
        if pivot == size:
            return rank
        for k in range(rows):
            table[k, rank], table[k, pivot] = table[k, pivot], table[k, rank]
            magnitude[k, rank], magnitude[k, pivot] = magnitude[k, pivot], magnitude[k, rank]
        for j in range(rank + 1, size):
            real = abs(table[i, j]) > _NEGLIGIBLE * magnitude[i, j]
            factors[j] = real * table[i, j] / table[i, rank]
            factor_magnitudes[j] = real * magnitude[i, j] / abs(table[i, rank])
        for k in range(rows):
            lead, lead_magnitude = table[k, rank], magnitude[k, rank]
            # Only in a much heavier row would rounding error drown this column's equation.
            heavier = k < len(log_masses) and log_masses[k] > log_masses[i] + 3
            if heavier and abs(lead) <= _NEGLIGIBLE * lead_magnitude:
                table[k, rank] = 0.0
            elif lead != 0:
                for j in range(rank + 1, size):
                    table[k, j] -= lead * factors[j]
                    carried = max(lead_magnitude * abs(factors[j]), abs(lead) * factor_magnitudes[j])
                    magnitude[k, j] = max(magnitude[k, j], carried)
        for j in range(rank + 1, size):
            table[i, j] = 0.0
    return size
