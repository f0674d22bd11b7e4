"""The functions of NumPy and SciPy that would turn to floats, written again for exact numbers.

Balls neither overflow nor underflow, so each is its plain definition.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.arithmetic import matrices
from lpmdp.arithmetic.arrays import FUNCTIONS, Array, apply_ufunc, exact, objects, wrapped
from lpmdp.arithmetic.obstacles import NotRunnable, stop

__all__ = ["FUNCTIONS", "least_squares", "null_space"]


def _replaces(*names: str) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


@_replaces("numpy.linalg.solve", "scipy.linalg.solve")
def _solve(a: Any, b: Any) -> Any:
    a, b = objects(a), objects(b)
    if a.ndim > 2:  # a stack of systems
        rights = b if b.ndim == a.ndim else [b] * len(a)
        return exact([_solve(*system) for system in zip(a, rights, strict=True)])
    return wrapped(matrices.solve(a, b))


@_replaces("numpy.linalg.inv", "scipy.linalg.inv")
def _inverse(a: Any) -> Any:
    return _solve(a, np.eye(np.shape(a)[-1]))


@_replaces("numpy.linalg.det", "scipy.linalg.det")
def _determinant(a: Any) -> Any:
    return matrices.determinant(objects(a))


def null_space(matrix: Any) -> tuple[list[int], Any]:
    """The first independent columns of a rational matrix, and a basis of its null space."""
    pivots, basis = matrices.null_space(objects(matrix))
    return pivots, wrapped(basis)


@_replaces("numpy.linalg.matrix_rank")
def _rank(A: Any) -> int:
    return len(null_space(A)[0])


def least_squares(a: Any, b: Any) -> Any:
    """The shortest x that minimises ‖ax − b‖₂."""
    a, kernel = exact(a), null_space(a)[1]
    return _solve(a.T @ a + kernel @ kernel.T, a.T @ b)


@_replaces("numpy.linalg.pinv", "scipy.linalg.pinv")
def _pseudo_inverse(a: Any) -> Any:
    return least_squares(a, np.eye(len(a)))


@_replaces("numpy.linalg.lstsq")
def _lstsq(a: Any, b: Any, rcond: None = None) -> tuple[Any, None, int, None]:
    """The solution and the rank. The residuals and singular values are not computed."""
    return least_squares(a, b), None, _rank(a), None


@_replaces("numpy.linalg.norm", "scipy.linalg.norm")
def _norm(x: Any, ord: Any = None, axis: int | None = None, keepdims: bool = False) -> Any:
    sizes = np.abs(exact(x))
    if axis is None and sizes.ndim == 2 and ord not in (None, "fro"):
        if ord not in (1, np.inf):
            stop(NotRunnable(f"the matrix norm of order {ord} has no exact form"))
        return sizes.sum(axis=int(ord != 1), keepdims=keepdims).max(keepdims=keepdims)
    if ord in (np.inf, -np.inf):
        return (np.max if ord > 0 else np.min)(sizes, axis, keepdims=keepdims)
    if ord == 0:
        return np.count_nonzero(sizes, axis, keepdims=keepdims)
    p = exact(2 if ord in (None, "fro") else ord)
    return (sizes**p).sum(axis, keepdims=keepdims) ** (1 / p)


@_replaces("numpy.isclose")
def _is_close(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = exact(a), exact(b)
    finite = np.isfinite(a) & np.isfinite(b)
    x, y = (exact(np.where(finite, side, 0)) for side in (a, b))
    same = exact(np.where(finite, 0, a)) == exact(np.where(finite, 0, b))
    return same & (abs(x - y) <= atol + rtol * abs(y))


@_replaces("numpy.allclose")
def _all_close(*arguments: Any, **keywords: Any) -> bool:
    return bool(_is_close(*arguments, **keywords).all())


@_replaces("numpy.array_equal")
def _array_equal(a1: Any, a2: Any) -> bool:
    return np.shape(a1) == np.shape(a2) and bool(np.all(exact(a1) == exact(a2)))


@_replaces("numpy.nan_to_num")
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None) -> Any:
    x, largest = exact(x), np.finfo(float).max
    x = np.where(x == np.inf, largest if posinf is None else posinf, np.where(np.isnan(x), nan, x))
    return exact(np.where(x == -np.inf, -largest if neginf is None else neginf, x))


@_replaces("numpy.nanmax")
def _nanmax(a: Any, axis: Any = None, **keywords: Any) -> Any:
    return np.fmax.reduce(exact(a), axis=axis, **keywords)


@_replaces("numpy.nanmin")
def _nanmin(a: Any, axis: Any = None, **keywords: Any) -> Any:
    return np.fmin.reduce(exact(a), axis=axis, **keywords)


@_replaces("numpy.linspace")
def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    shares = exact(np.arange(num)) / max(num - endpoint, 1)
    return np.multiply.outer(shares, exact(stop) - start) + start


@_replaces("scipy.special.softplus")
def _softplus(x: Any) -> Any:
    return np.logaddexp(exact(x), 0)


@_replaces("numpy.sort")
def _sort(a: Any, axis: int | None = -1) -> Any:
    """By exchanges of minimum and maximum, which need not decide between two numbers that are close."""
    rows = np.moveaxis(objects(a).ravel() if axis is None else objects(a), axis or 0, 0).view(Array)
    for i, j in itertools.combinations(range(len(rows)), 2):
        rows[i], rows[j] = np.minimum(rows[i], rows[j]), np.maximum(rows[i], rows[j])
    return np.moveaxis(rows, 0, axis or 0)


@_replaces("numpy.bincount")
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    counts = np.bincount(x, minlength=minlength)
    if weights is None:
        return counts
    return apply_ufunc(np.add, "at", exact(0 * counts), x, weights)


@_replaces("scipy.special.logsumexp")
def _logsumexp(a: Any, axis: Any = None, b: Any = 1, keepdims: bool = False) -> Any:
    return np.log(np.sum(np.exp(exact(a)) * b, axis, keepdims=keepdims))


@_replaces("scipy.special.softmax")
def _softmax(x: Any, axis: Any = None) -> Any:
    weights = np.exp(exact(x))
    return weights / weights.sum(axis, keepdims=True)


@_replaces("scipy.special.log_softmax")
def _log_softmax(x: Any, axis: Any = None) -> Any:
    return exact(x) - _logsumexp(x, axis, keepdims=True)


@_replaces("scipy.stats.entropy")
def _entropy(pk: Any, qk: Any = None, base: Any = None, axis: int = 0) -> Any:
    from scipy import special

    p, q = (exact(x) / exact(x).sum(axis, keepdims=True) for x in (pk, pk if qk is None else qk))
    nats = (special.entr(p) if qk is None else special.rel_entr(p, q)).sum(axis)
    return nats if base is None else nats / np.log(exact(base))
