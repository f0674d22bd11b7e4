"""Changes the units of a conic form, so that the numbers of its solution are near 1.

A solver starts from a point of size 1 and stops on absolute residuals. Its own equilibration sees only the
matrix, so it cannot know that each mass is about 1/n, or that the values are of the rewards' size.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix
from lpmdp.numerics.logspace import group_log_sum
from lpmdp.programs.runner.conic_form import ConicForm


class Units(NamedTuple):
    """The sizes to expect. A maximisation is over masses, and a minimisation over values."""

    reward: float
    mass: float
    over_masses: bool


class Scaled(NamedTuple):
    """An equivalent ``form``, whose solution gives x = columns·x′ and z = rowsᵀz′/weight."""

    form: ConicForm
    rows: Matrix
    columns: Floats
    weight: float

    def restored(self, x: Floats, z: Floats) -> tuple[Floats, Floats]:
        return self.columns * x, z @ self.rows / self.weight


class _Entries(NamedTuple):
    data: Floats  # in absolute value
    row: Ints
    col: Ints


def scaled(form: ConicForm, named: Bools, units: Units) -> Scaled:
    """Scale the named variables by their units, each cone by those, and the auxiliary variables by that."""
    weight, sizes = 1 / (units.mass * units.reward), form.cone_sizes
    row, column = np.repeat(np.arange(len(form.b)), np.diff(form.A.indptr)), form.A.indices
    entries, cone = _Entries(np.abs(form.A.data), row, column), np.repeat(np.arange(len(sizes)), sizes)
    columns, least = _own_units(form, entries, named, units)
    by_named = _largest(entries.data * columns[column], cone[row], len(sizes))[cone]
    defines = _largest(1.0 * ~named[column], row, len(cone)) > 0  # the row holds an auxiliary variable
    least = np.where(defines & (least > 0), 1e-3 * np.abs(form.b), least)
    least = np.maximum(least, 1e-12 * _largest(np.abs(form.b), cone, len(sizes))[cone])
    rows = np.where(by_named > 0, 1 / _or_one(np.maximum(by_named, least)), 0.0)

    shifts, (u, v, w) = _exponent_shifts(form, named, _or_one(rows)), form.exponential_rows
    stretch = np.ones(len(cone))
    stretch[w] = np.exp(shifts)
    norms = _largest(entries.data * (rows * stretch)[row], column, len(named))
    columns = np.where(named, columns, 1 / _or_one(np.maximum(norms, np.sqrt(weight * form.P.diagonal()))))
    by_all = _largest(entries.data * stretch[row] * columns[column], cone[row], len(sizes))[cone]
    rows = np.where(rows > 0, rows, 1 / _or_one(by_all))

    # The map (u, v, w) → (u + σv, v, e^σ w) takes the exponential cone to itself.
    shape, is_u = (len(cone),) * 2, np.bincount(u, minlength=len(cone))
    starts = np.arange(len(cone) + 1) + np.append(0, is_u.cumsum())
    places, factors = np.insert(np.arange(len(cone)), v, v), np.insert(rows * stretch, v, rows[u] * shifts)
    R = sparse.csr_array((factors, places, starts), shape)
    A, P = R @ form.A, form.P.copy() if form.P.nnz else form.P
    A.data *= columns[A.indices]
    P.data *= weight * columns[P.indices] * np.repeat(columns, np.diff(P.indptr))
    return Scaled(ConicForm(P, weight * columns * form.c, A, R @ form.b, form.cones), R, columns, weight)


def _own_units(form: ConicForm, entries: _Entries, named: Bools, units: Units) -> tuple[Floats, Floats]:
    """The scale of each named variable, and the least size that each row is taken to have.

    Small coefficients of the flow may be nothing but rounding error, as in E − P times a constant feature.
    So only those of a budget are magnified: its row in a primal, and its price's column in a dual.
    """
    index = np.arange(len(form.b))
    if units.over_masses:
        return np.where(named, units.mass, 0.0), np.where(index < form.cones.zero, units.mass, 0.0)
    is_linear, largest = index < form.linear_rows, _largest(entries.data, entries.row, len(index))
    is_sign = is_linear & (np.diff(form.A.indptr) == 1) & (largest == 1) & (form.b == 0)
    sizes = _largest(entries.data * (is_linear & ~is_sign)[entries.row], entries.col, len(named))
    is_price = _largest(1.0 * is_sign[entries.row], entries.col, len(named)) > 0
    sizes = np.where(is_price | (sizes > 1), sizes, 1.0)
    return units.reward * named / _or_one(sizes), np.where(is_linear & ~is_sign, units.reward, 0.0)


def _exponent_shifts(form: ConicForm, named: Bools, rows: Floats) -> Floats:
    """For each exponential cone, the σ at which e^σ w should be about as large as v."""
    (u, v, w), counts = form.exponential_rows, np.diff(form.A.indptr)
    shifts = np.zeros(len(u))
    entropies = (counts[w] == 0) & (form.b[w] > 0)  # −v log(v/w), for a constant w
    shifts[entropies] = -np.log((rows * form.b)[w[entropies]])
    terms = np.flatnonzero((counts[v] == 0) & (form.b[v] > 0) & (counts[w] == 1))
    terms = terms[~named[form.A.indices[form.A.indptr[w[terms]]]]]
    if len(terms):
        # These w are the terms of weighted sums of exponentials. Each sum's terms should average 1.
        sums = abs(sparse.vstack([form.A[: form.linear_rows], sparse.csr_array(form.c[None])], "csc"))
        sums = sums[:, form.A.indices[form.A.indptr[w[terms]]]]
        used = np.diff(sums.indptr) > 0
        terms, first = terms[used], sums.indptr[:-1][used]
        group = np.unique(sums.indices[first], return_inverse=True)[1]
        size, weights = np.bincount(group), sums.data[first]
        log_weights = np.log(weights / (np.bincount(group, weights) / size)[group])
        log_sums = group_log_sum(log_weights + form.b[u[terms]] / form.b[v[terms]], group, len(size))
        shifts[terms] = log_weights + (np.log(size) - log_sums.clip(0, np.log(size)))[group]
    return shifts.clip(-650, 650)


def _largest(numbers: Floats, groups: np.ndarray, size: int) -> Floats:
    largest = np.zeros(size)
    np.maximum.at(largest, groups, numbers)
    return largest


def _or_one(sizes: Floats) -> Floats:
    return np.where(sizes > 0, sizes, 1.0)
