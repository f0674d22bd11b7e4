"""Which features count as independent, of each other and of the constant. Every route uses this one rule.

Features that are meant to be dependent, such as rows that sum to 1, are so only up to rounding. They leave a
wide gap in the singular values, and the redundant ones are dropped. Twenty monomials leave no gap: their
singular values fade gradually to rounding error, so dropping any of them would change the problem.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.compensated import accurate_product

ROUNDING = 1e-13  # a singular value below this, for columns of length 1, may be rounding error
_GAP = 1e4  # the least ratio between the singular values that are kept and those that are dropped


class Rank(NamedTuple):
    """The indices of the columns to keep, and of those that add nothing to them and the constant.

    If the rank is ``ambiguous``, only columns that are exactly constant or repeated count as dependent.
    """

    kept: Ints
    dependent: Ints
    ambiguous: bool


def column_rank(matrix: Floats) -> Rank:
    """Give only the rows that can hold mass, since the others enter no constraint."""
    distinct = {column.tobytes(): j for j, column in reversed(list(enumerate(matrix.T + 0.0)))}
    kept = np.array(sorted(j for j in distinct.values() if np.ptp(matrix[:, j]) > 0), int)
    ambiguous = False
    if len(kept):
        columns = matrix[:, kept] / np.abs(matrix[:, kept]).max(axis=0)
        centred = (columns - columns.mean(axis=0)) / np.linalg.norm(columns, axis=0)
        triangle, order = linalg.qr(centred, mode="r", pivoting=True)
        values = linalg.svdvals(triangle[: len(kept)])
        rank = int((values > ROUNDING).sum())
        if 0 < rank < min(len(kept), len(matrix) - 1):
            ambiguous = bool(values[rank - 1] < _GAP * max(values[rank], EPS))
        kept = kept if ambiguous else np.sort(kept[order[:rank]])
    return Rank(kept, np.setdiff1d(np.arange(matrix.shape[1]), kept), ambiguous)


def resolved_columns(matrix: Floats) -> Ints:
    """The columns that a solver in floats should keep. Raises ``NotConverged`` if that is ambiguous."""
    rank = column_rank(matrix)
    if rank.ambiguous:
        raise NotConverged(
            f"The {matrix.shape[1]} features are too nearly dependent for floats: their singular values fade "
            "to rounding error with no gap, so none can be dropped without changing the problem. Use fewer "
            "features, narrower radial ones, or orthogonal polynomials (numpy.polynomial.legendre.legvander)."
        )
    return rank.kept


def orthonormal_basis(matrix: Floats, rows: np.ndarray | slice = slice(None)) -> tuple[Floats, Floats]:
    """Well-conditioned columns with the same span up to a constant, and the weights T that give them.

    The columns are ``matrix @ T`` less a constant each, and are close to orthonormal and centred on ``rows``.
    A QR factorisation in floats would tilt the span by ε times the condition number. This does not.
    """
    kept = resolved_columns(matrix[rows])
    units = np.ldexp(1.0, np.frexp(np.abs(matrix[rows][:, kept]).max(axis=0))[1])  # so that scaling is exact
    columns = np.column_stack([np.ones(len(matrix)), matrix[:, kept] / units])
    inverse = linalg.solve_triangular(np.linalg.qr(columns[rows], mode="r"), np.eye(1 + len(kept)))[:, 1:]
    weights = np.zeros((matrix.shape[1], len(kept)))
    weights[kept] = inverse[1:] / units[:, None]
    return accurate_product(columns, inverse), weights
