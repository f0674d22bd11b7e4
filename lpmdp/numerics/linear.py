"""Square linear systems, dense or sparse."""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph, linalg

from lpmdp.numerics.arrays import Floats, Ints, Matrix, dense
from lpmdp.numerics.thresholds import BAND_WORK, DENSE_SIZE


def solve_dense(matrix: Floats, right: Floats) -> Floats:
    """LU with pivoting. A singular system gets its least-squares solution, for the caller to judge."""
    _, _, solution, info = lapack.dgesv(matrix, right)
    return np.asarray(
        np.linalg.lstsq(matrix, right)[0] if info and np.isfinite(matrix).all() else solution, float
    )


def solve_factored(matrix: Matrix, right: Floats) -> Floats:
    """Dense, banded or sparse LU, whichever suits the matrix. A large singular system gives NaN."""
    size = len(right)
    if size <= DENSE_SIZE or isinstance(matrix, np.ndarray) or matrix.nnz > size**2 / 10:
        return solve_dense(dense(matrix), right)
    entries = matrix.tocoo()
    width = bandwidth(entries.row, entries.col)
    if size * width**2 <= BAND_WORK:
        height = 3 * width + 1  # LAPACK keeps room above the band for pivoting
        cells = entries.col.astype(np.int64) * (height - 1) + entries.row + 2 * width
        band = np.bincount(cells, entries.data, size * height).reshape(size, height).T
        _, _, solution, info = lapack.dgbsv(width, width, band, right, overwrite_ab=True)
        return np.full(right.shape, np.nan) if info else solution
    try:  # by default SuperLU merges small columns, which with this ordering can take 60 times as long
        factors = linalg.splu(entries.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.01, relax=1, panel_size=4)
    except RuntimeError:
        return np.full(right.shape, np.nan)
    return factors.solve(right)


def solve_linear(matrix: Matrix, right: Floats, accuracy: float = 1e-15) -> Floats:
    """Solve to a relative residual. Chains that mix fast fill an LU in, but BiCGSTAB is quick on them."""
    size, scale = len(right), np.abs(right).max()
    if size > DENSE_SIZE and scale > 0 and not (sparse.issparse(matrix) and _is_narrow(matrix)):
        unit, limit = right / scale, 150 if size < 5000 else 1000
        solution = unit
        for _ in range(4):
            with np.errstate(all="ignore"):
                solution, outcome = linalg.bicgstab(matrix, unit, solution, rtol=accuracy, maxiter=limit)
                if np.abs(matrix @ solution - unit).max() < 100 * accuracy * np.abs(solution).max():
                    return solution * scale
            if outcome > 0 or not np.isfinite(solution).all():  # too slow. After a breakdown, a restart helps
                break
    return solve_factored(matrix, right)


def bandwidth(rows: Ints, columns: Ints) -> int:
    return int(np.abs(rows - columns).max(initial=0))


def is_planar_width(width: int, size: int) -> bool:
    """Whether a bandwidth is no worse than a grid's, so that a sparse LU stays sparse."""
    return width**2 <= 16 * size


def banded_numbering(origin: Ints, target: Ints, size: int) -> Ints:
    """A new number for each node of a graph, which keeps its edges short (reverse Cuthill-McKee)."""
    graph = sparse.csr_array((np.ones(len(origin)), (origin, target)), (size, size))
    rank = np.argsort(csgraph.reverse_cuthill_mckee(graph))
    return rank if bandwidth(rank[origin], rank[target]) < bandwidth(origin, target) else np.arange(size)


def _is_narrow(matrix: Matrix) -> bool:
    entries = matrix.tocoo(copy=False)
    return is_planar_width(bandwidth(entries.row, entries.col), matrix.shape[0])
