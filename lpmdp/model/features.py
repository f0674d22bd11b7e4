"""Feature matrices. Pair features have S·A rows, and state features S. ``None`` means tabular."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Matrix, dense

_CHUNK = 32_768  # numbers, which are checked while they are still in the cache


def random(rows: int, size: int, *, seed: Any = 0, constant: bool = True) -> Floats:
    """Gaussian features. The first is the constant 1 unless ``constant`` is false."""
    matrix = np.random.default_rng(seed).standard_normal((rows, size))
    if constant:
        matrix[:, 0] = 1.0
    return matrix


def aggregated(groups: ArrayLike) -> Floats:
    """Indicator features: rows with the same entry of ``groups`` share one."""
    names, group = np.unique(np.ravel(groups), return_inverse=True)
    return (group[:, None] == np.arange(len(names))).astype(float)


def factored_mdp(features: ArrayLike, successors: ArrayLike, weights: ArrayLike, **options: Any) -> MDP:
    """The factored linear model P = ΦM, r = Φθ_r, from Φ [S·A, m], M [m, S] and θ_r [m]."""
    Phi, M = np.asarray(features), np.asarray(successors)
    S = M.shape[1]
    return MDP((Phi @ M).reshape(S, -1, S), (Phi @ np.asarray(weights)).reshape(S, -1), **options)


def spans(basis: Matrix | None, targets: Matrix) -> bool:
    """Whether every column of ``targets`` lies in the span of ``basis``, to rounding error."""
    if basis is None:
        return True
    columns, targets = dense(basis), dense(targets).reshape(basis.shape[0], -1)
    columns = columns / np.abs(columns).max(axis=0).clip(1e-300)
    missed = columns @ np.linalg.lstsq(columns, targets)[0] - targets
    return bool((np.abs(missed) <= 1e-11 * np.abs(targets).max(axis=0)).all())


def is_factored(mdp: MDP, basis: Matrix | None) -> bool:
    """Whether P = ΦM and r = Φθ_r, for features by available pair."""
    return basis is None or (spans(basis, mdp.rewards) and spans(basis, mdp.transitions))


def checked(features: Any, rows: int, layout: str) -> Matrix:
    """A private copy of a user's features, dense or sparse. An array that is read-only needs no copy."""
    if sparse.issparse(features):
        matrix = sparse.csr_array(features, dtype=float, copy=True)
        matrix.sum_duplicates()
        given = numbers = matrix.data
    else:
        given = checks.as_numbers(features, "features", InvalidProblem)[0]
        locked = given.flags.owndata and given.flags.c_contiguous and not given.flags.writeable
        matrix = given if locked else np.empty(given.shape)
        given, numbers = given.ravel(), matrix.ravel()
    if matrix.ndim != 2 or matrix.shape[0] != rows or matrix.shape[1] == 0:
        raise InvalidProblem(
            f"features has shape {matrix.shape}. It must be [{layout}, m], with {rows} rows."
        )
    for start in range(0, len(numbers), _CHUNK):
        chunk = numbers[start : start + _CHUNK]
        if chunk.flags.writeable:
            chunk[:] = given[start : start + _CHUNK]
        if not np.vdot(chunk, chunk) < np.inf:  # one quick product settles the usual case
            checks.check_finite(given, lambda i: f"Entry {i} of features", InvalidProblem)
    return matrix
