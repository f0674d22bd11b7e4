"""Products, linear systems and null spaces of matrices of exact numbers, by flint where it can."""

from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat

from lpmdp.arithmetic.obstacles import NotRunnable, Undecided, spend, stop
from lpmdp.arithmetic.reals import ONE, ZERO, Real

_SMALL_PRODUCT = 200  # multiplications up to which it does not pay to convert the matrices
_FLINT_SPEED = 10  # flint's operations in the time of one of ours


def _to_flint(*matrices: Any) -> list[Any] | None:
    """The matrices in rationals, or else in balls. None if they hold a symbol or an infinity."""
    entries = [x for matrix in matrices for x in matrix.flat]
    kinds = {type(x.value) if type(x) is Real else None for x in entries}
    if not kinds <= {fmpq, arb}:
        return None
    spend(len(entries))
    kind: Any = arb_mat if arb in kinds else fmpq_mat
    return [kind(*matrix.shape, [x.value for x in matrix.flat]) for matrix in matrices]


def _from_flint(matrix: Any) -> Any:
    entries = np.fromiter(map(Real, matrix.entries()), object)
    return entries.reshape(matrix.nrows(), matrix.ncols())


def product(left: Any, right: Any) -> Any:
    """left @ right."""
    work = left.size * right.size // max(left.shape[-1], 1)
    if work > _SMALL_PRODUCT and left.ndim >= 2 and right.ndim <= 2 and left.shape[-1] == len(right):
        converted = _to_flint(left.reshape(-1, len(right)), right.reshape(len(right), -1))
        if converted is not None:
            spend(work / _FLINT_SPEED)
            return _from_flint(converted[0] * converted[1]).reshape(left.shape[:-1] + right.shape[1:])
    return np.matmul(left, right) if left.shape[-1] else np.full(np.shape(np.matmul(left, right)), ZERO)


def solve(matrix: Any, right: Any) -> Any:
    """matrix⁻¹ @ right, for a vector or a matrix on the right."""
    if matrix.shape != (len(right), len(right)):
        raise np.linalg.LinAlgError(f"The shapes {matrix.shape} and {right.shape} do not make a system")
    if not right.size:
        return right
    columns = right.reshape(len(right), -1)
    if (converted := _to_flint(matrix, columns)) is None:
        symbol = next((x for x in (*matrix.flat, *right.flat) if type(x) is not Real), None)
        if symbol is None:
            raise np.linalg.LinAlgError("The system holds a number that is not finite")
        return symbol.solve(matrix, columns).reshape(right.shape)
    spend(matrix.size * (len(right) + columns.shape[1]) / _FLINT_SPEED)
    A, b = converted
    try:  # elimination, unlike preconditioning, keeps zeros exact and tiny masses accurate
        solution = A.solve(b, algorithm="lu") if type(A) is arb_mat else A.solve(b)
        return _from_flint(solution).reshape(right.shape)
    except ZeroDivisionError:
        if type(A) is arb_mat:
            stop(Undecided("a matrix is too close to a singular one"))
        raise np.linalg.LinAlgError("Singular matrix") from None


def approximate_inverse(matrix: Any) -> Any:
    """A matrix near the inverse, with no error bound. The rows may differ hugely in size."""
    (A,) = _to_flint(matrix) or stop(NotRunnable("a matrix of symbols has no approximate inverse"))
    A, scales = arb_mat(A).mid(), arb_mat(*matrix.shape)
    spend(matrix.size * len(matrix) / _FLINT_SPEED)
    try:
        for i in range(len(matrix)):
            scales[i, i] = (1 / A[i, i]).mid()
        return _from_flint((scales * A).solve(scales, algorithm="approx").mid())
    except ZeroDivisionError:
        stop(Undecided("a matrix is too close to a singular one"))


def determinant(matrix: Any) -> Any:
    if (converted := _to_flint(matrix)) is not None:
        return Real(converted[0].det())
    minors = (np.delete(matrix[1:], j, axis=1) for j in range(len(matrix)))
    return sum((-1) ** j * matrix[0, j] * determinant(minor) for j, minor in enumerate(minors))


def null_space(matrix: Any) -> tuple[list[int], Any]:
    """The first independent columns of a rational matrix, and a basis of its null space, as columns.

    Each vector of the basis is 1 at one of the other columns, and 0 at the rest of them.
    """
    converted = _to_flint(matrix)
    if converted is None or type(converted[0]) is not fmpq_mat:
        stop(NotRunnable("the rank of a matrix is known only where its entries are rational"))
    echelon, rank = converted[0].rref()
    rows = _from_flint(echelon)[:rank]
    pivots = [next(j for j, x in enumerate(row) if not x.is_zero) for row in rows]
    free = [j for j in range(matrix.shape[1]) if j not in pivots]
    basis = np.full((matrix.shape[1], len(free)), ZERO)
    basis[pivots], basis[free, range(len(free))] = -rows[:, free], ONE
    return pivots, basis
