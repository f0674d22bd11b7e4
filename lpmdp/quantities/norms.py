"""Norms, distances and expectations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem


def norm(x: ArrayLike, p: float = np.inf, weights: ArrayLike | None = None) -> Any:
    """The sup norm of all the entries, or (Σ weights·|x|^p)^(1/p). A weighted sup norm is max weights·|x|."""
    if not p >= 1:
        raise InvalidProblem(f"p is {p}. A norm needs p ≥ 1.")
    sizes = np.abs(x)
    if p == np.inf:
        return np.max(sizes if weights is None else _weighted(weights, sizes))
    total = np.sum(sizes**p) if weights is None else inner(weights, sizes**p)
    return total if p == 1 else total ** (1 / p)


def span(x: ArrayLike, axis: int | None = None) -> Any:
    """max − min, of all the entries or along an axis."""
    return np.max(x, axis) - np.min(x, axis)


def total_variation(p: ArrayLike, q: ArrayLike) -> Any:
    """Half the ℓ₁ distance, along the last axis."""
    return np.abs(np.subtract(p, q)).sum(axis=-1) / 2


def inner(weights: ArrayLike, table: ArrayLike) -> Any:
    """Σ weights·table over all the entries. An entry of weight 0 adds nothing, even if it is infinite."""
    return _weighted(weights, table).sum()


def mean(weights: ArrayLike, table: ArrayLike) -> Any:
    """Like ``inner``, but along the last axis: ``mean(policy, Q)`` is Σ_a π(a|x) Q(x, a), [S]."""
    return _weighted(weights, table).sum(axis=-1)


def variance(weights: ArrayLike, values: ArrayLike) -> Any:
    """The variance of ``values`` under the distribution ``weights``, along the last axis."""
    return mean(weights, (values - np.expand_dims(mean(weights, values), -1)) ** 2)


def _weighted(weights: Any, table: Any) -> Any:
    if not np.isfinite(table).all():
        table = np.where(np.equal(weights, 0), 0, table)
    return np.multiply(weights, table)
