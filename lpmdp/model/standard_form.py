"""The feasible set of any problem, as Ax = b with x ≥ 0 and entries near 1 in size."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.model.conditioning import column_scales, conditioned
from lpmdp.model.problems import Problem
from lpmdp.model.support import support_of
from lpmdp.numerics.arrays import Bools, Floats, Matrix, dense
from lpmdp.numerics.thresholds import DENSE_CELLS


class StandardForm(NamedTuple):
    """The blocks of rows and of columns have names, and some may be empty.

    Columns: "mu"; "second", which is d of a Q-form with features or y of the multichain LP; "stop", the mass
    that stays for ever unpaid; and the budgets' "slack".
    Rows: "flow"; "match", for the features of a Q-form; "totals", or the start of the multichain LP;
    and "budgets". Features enter through their ``conditioned`` basis.
    """

    matrix: Matrix
    right: Floats
    rows: dict[str, slice]
    columns: dict[str, slice]
    free: Bools  # the columns that may be positive
    cost_scales: Floats  # what the row of each budget was divided by


def standard_form(problem: Problem, multichain: bool = False) -> StandardForm:
    flow, k, (mu_free, d_free) = problem.flow, len(problem.budgets), support_of(problem)
    small = flow.n_pairs * flow.n_states <= DENSE_CELLS
    out, into = (dense(matrix).T if small else matrix.T for matrix in (flow.E, flow.M))
    stopping = np.flatnonzero(problem.may_stop)
    stop = sparse.csc_array(
        (np.ones(len(stopping)), stopping, np.arange(len(stopping) + 1)), (flow.n_states, len(stopping))
    )
    free = {
        "mu": mu_free,
        "second": np.zeros(0, bool),
        "stop": np.ones(len(stopping), bool),
        "slack": np.ones(k, bool),
    }
    rows: dict[str, tuple[dict[str, Any], Floats]] = {"flow": ({"mu": out - into, "stop": stop}, flow.source)}
    totals: dict[str, Any] = {"mu": flow.totals}
    if multichain:
        free["mu"] = free["second"] = flow.usable
        totals = {"mu": out, "second": out - into}
    elif problem.basis is not None:
        basis = conditioned(problem).basis
        if problem.q_form:
            free["second"] = d_free
            rows["flow"] = {"mu": -into, "second": out, "stop": stop}, flow.source
            rows["match"] = {"mu": basis.T, "second": -basis.T}, np.zeros(basis.shape[1])
        else:
            rows["flow"] = {"mu": basis.T @ (out - into), "stop": basis.T @ stop}, basis.T @ flow.source
    rows["totals"] = totals, flow.initial if multichain else flow.masses
    excess, allowance = problem.excess
    cost_scales = column_scales(excess.T)
    rows["budgets"] = {"mu": excess / cost_scales[:, None], "slack": np.eye(k)}, allowance / cost_scales
    row_slices = _slices({name: len(right) for name, (_, right) in rows.items()})
    column_slices = _slices({name: len(mask) for name, mask in free.items()})
    right, mask = np.concatenate([b for _, b in rows.values()]), np.concatenate([*free.values()])
    blocks = [(row_slices[r], column_slices[c], block) for r in rows for c, block in rows[r][0].items()]
    matrix = (_dense_matrix if small else _sparse_matrix)(blocks, (len(right), len(mask)))
    return StandardForm(matrix, right, row_slices, column_slices, mask, cost_scales)


def _slices(sizes: dict[str, int]) -> dict[str, slice]:
    ends = np.cumsum([*sizes.values()]).tolist()
    return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}


def _dense_matrix(blocks: list[tuple[slice, slice, Matrix]], shape: tuple[int, int]) -> Matrix:
    matrix = np.zeros(shape)
    for rows, columns, block in blocks:
        matrix[rows, columns] = dense(block)
    return matrix


def _sparse_matrix(blocks: list[tuple[slice, slice, Matrix]], shape: tuple[int, int]) -> Matrix:
    placed = [(rows.start, columns.start, sparse.coo_array(block)) for rows, columns, block in blocks]
    parts = ((block.data, block.row + top, block.col + left) for top, left, block in placed)
    numbers, rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return sparse.csr_array((numbers, (rows, columns)), shape)
