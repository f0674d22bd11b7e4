"""The linear system of a Newton step on the path's conditions.

With z the change of log x and h its curvature, the system is hz + AᵀΔy = residual and shares·z = −imbalance.
A penalty on the policy adds two unknowns at each state: the change u of its log mass, and a threshold.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from lpmdp.numerics.arrays import Floats, Ints, Matrix, dense
from lpmdp.numerics.linear import solve_dense, solve_factored
from lpmdp.solvers import thresholds
from lpmdp.solvers.conjugate.conditions import Balance, Conditions, Optimality

Entries = tuple[Ints, Ints, Floats]

# Heavy pairs may cancel in a sum of the features' equations, which then holds only rounding error. This much
# on the diagonal keeps the multipliers from following that.
_RIDGE = 1e-14


def newton_steps(
    conditions: Conditions, balance: Balance, optimality: Optimality, careful: bool = False
) -> tuple[Floats, Floats, Floats]:
    """Newton's step in log x, its step in y, and the path's derivative of log x in log τ.

    A ``careful`` solve pivots on the equations and not on the curvatures. It is slower, and resolves more.
    """
    equations, m, G = conditions.equations, conditions.n_rows, conditions.n_groups
    rows, columns, h = conditions.rows, conditions.columns, optimality.curvature
    unit = max(equations.scale, h[optimality.heaviest])  # so that pivoting compares like with like
    unit *= 1e8 if careful else 1.0
    diagonal, implied = h / unit, equations.implied_rows(balance.log_sizes)
    live = np.ones(m)
    live[implied] = 0.0
    top = np.column_stack([optimality.residual, optimality.drift]) / unit
    bottom = np.zeros((m + 2 * G, 2))
    bottom[:m] = -np.column_stack([balance.residual, balance.drift]) * live[:, None]
    upper: list[Entries] = [(columns, rows, conditions.coefficients * live[rows])]
    lower: list[Entries] = [(rows, columns, balance.shares * live[rows])]
    ridge = 0.0 if equations.features is None else _RIDGE
    corner: list[Entries] = [(np.arange(m), np.arange(m), np.where(live, -ridge, 1.0))]
    if G:
        d = np.arange(equations.size)[equations.d]
        policy, k = optimality.policy, optimality.policy_curvature / unit
        mass, threshold, each = m + conditions.groups, m + G + conditions.groups, m + np.arange(G)
        upper += [(d, mass, -k), (d, threshold, np.ones(len(d)))]
        lower += [(threshold, d, policy), (mass, d, policy * diagonal[d])]
        inside = (equations.d.start <= columns) & (columns < equations.d.stop)
        choice = columns[inside] - equations.d.start
        corner += [
            (each + G, each, -np.ones(G)),
            (mass[choice], rows[inside], policy[choice] * upper[0][2][inside]),
        ]
        diagonal[d] += k
        bottom[each, 0] = optimality.means / unit
        bottom[each, 1] = np.bincount(conditions.groups, policy * top[d, 1])
    z, multipliers = _solve(diagonal, upper, lower, corner, top, bottom)
    return z[:, 0], unit * multipliers[:m, 0], z[:, 1]


def _matrix(parts: list[Entries], shape: tuple[int, int], is_dense: bool) -> Matrix:
    rows, columns, values = (np.concatenate(part) for part in zip(*parts, strict=True))
    if is_dense:
        return np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape)
    return sparse.csr_array((values, (rows, columns)), shape)


def _solve(
    diagonal: Floats,
    upper: list[Entries],
    lower: list[Entries],
    corner: list[Entries],
    top: Floats,
    bottom: Floats,
) -> tuple[Floats, Floats]:
    """Solve [[diag(diagonal), upper], [lower, corner]] for the right sides [top, bottom].

    Eliminating a mass squares the condition number, so small systems keep every one, and others the flattest.
    """
    n, m = len(top), len(bottom)
    is_dense = n * m <= thresholds.DENSE_NEWTON_CELLS
    B, C, Z = (_matrix(*given, is_dense) for given in ((upper, (n, m)), (lower, (m, n)), (corner, (m, m))))
    kept = (diagonal < thresholds.FLAT_CURVATURE) | (n + m <= thresholds.WHOLE_NEWTON_SYSTEM)
    inverse, kept_count = np.where(kept, 0.0, 1 / diagonal), int(kept.sum())
    eliminated = C * inverse if is_dense else sparse.csr_array(C * inverse)
    system, right = Z - eliminated @ B, np.vstack([top[kept], bottom - eliminated @ top])
    if kept_count and is_dense:
        system = np.block([[np.diag(diagonal[kept]), B[kept]], [C[:, kept], system]])
    elif kept_count:
        system = sparse.block_array([[sparse.diags_array(diagonal[kept]), B[kept]], [C[:, kept], system]])
    scales = 1 / dense(abs(system).max(axis=1)).reshape(-1, 1).clip(1e-300)
    scales[:kept_count] = 1.0
    solved = (solve_dense if is_dense else _solve_sparse)(system * scales, right * scales)
    z = inverse[:, None] * (top - B @ solved[kept_count:])
    z[kept] = solved[:kept_count]
    return z, solved[kept_count:]


def _solve_sparse(system: Matrix, right: Floats) -> Floats:
    """A weak diagonal calls for partial pivoting, and for an ordering that allows for it.

    A long row, such as a feature's, fills the factors in if it is an early pivot. So a large system is first
    tried with its long rows scaled down, and with pivots on the diagonal wherever they will do.
    """
    system = sparse.csr_array(system)
    if (np.abs(system.diagonal()) >= 0.01 * dense(abs(system).max(axis=0)).ravel()).mean() > 0.99:
        return solve_factored(system, right)
    scales = np.ones((len(right), 1))
    if len(right) > thresholds.SYMMETRIC_ORDERING:
        lengths = np.diff(system.indptr)
        scales[lengths > 3 * np.median(lengths) + 20] = 1e-6
        solution = solve_factored(sparse.csr_array(system * scales), right * scales)
        sizes = (abs(system) @ np.abs(solution)).max(axis=0)
        if (np.abs(system @ solution - right) <= 1e-9 * sizes).all():
            return solution
    try:
        return linalg.splu(sparse.csc_array(system * scales)).solve(right * scales)
    except RuntimeError:  # exactly singular
        return np.full(right.shape, np.nan)
