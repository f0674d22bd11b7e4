"""Square linear systems, dense or sparse."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import linalg

from lpmdp.numerics.arrays import Floats, Matrix, dense

DENSE_SIZE = 250  # up to here LAPACK beats SciPy's sparse methods


def solve_dense(matrix: Floats, right: Floats) -> Floats:
    """LU with pivoting. A singular system gets its least-squares solution, for the caller to judge."""
    _, _, solution, info = lapack.dgesv(matrix, right)
    return np.asarray(
        np.linalg.lstsq(matrix, right)[0] if info and np.isfinite(matrix).all() else solution, float
    )


def solve_factored(matrix: Matrix, right: Floats) -> Floats:
    """Dense or sparse LU, whichever suits the matrix."""
    size = len(right)
    if size <= DENSE_SIZE or isinstance(matrix, np.ndarray) or matrix.nnz > size**2 / 10:
        return solve_dense(dense(matrix), right)
    try:
        factors = linalg.splu(sparse.csc_array(matrix), permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01)
    except RuntimeError:  # exactly singular
        return np.full(right.shape, np.nan)
    return factors.solve(right)


def solve_linear(matrix: Matrix, right: Floats) -> Floats:
    """Solve to rounding error. Chains that mix fast fill an LU in, but a Krylov method is quick on them."""
    size, scale = len(right), np.abs(right).max()
    if size > DENSE_SIZE and scale > 0 and not (sparse.issparse(matrix) and _is_narrow(matrix)):
        unit, limit = right / scale, 150 if size < 5000 else 1000
        solution = unit
        for _ in range(4):
            with np.errstate(all="ignore"):
                solution, outcome = linalg.bicgstab(matrix, unit, solution, rtol=1e-15, maxiter=limit)
            if np.abs(matrix @ solution - unit).max() < 1e-13 * np.abs(solution).max():
                return solution * scale
            if outcome > 0 or not np.isfinite(solution).all():  # too slow. After a breakdown, a restart helps
                break
    return solve_factored(matrix, right)


def is_planar_width(width: int, size: int) -> bool:
    """Whether a bandwidth is no worse than a grid's, so that a sparse LU stays sparse."""
    return width**2 <= 16 * size


def _is_narrow(matrix: Matrix) -> bool:
    matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
    lines = np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))
    return is_planar_width(int(np.abs(matrix.indices - lines).max(initial=0)), matrix.shape[0])
