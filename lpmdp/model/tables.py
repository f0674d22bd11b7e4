"""Reads the [S, A, S] and [S·A, S] arrays that ``MDP`` takes."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.errors import InvalidModel
from lpmdp.model.checks import SUM_TOLERANCE, as_numbers, check_size, sum_tolerance
from lpmdp.model.entries import Entries, Successors
from lpmdp.numerics.arrays import Bools, Floats, Ints

NEGATIVE_ROUNDING, _SINGLE_ROUNDING = 1e-12, 1e-6  # how far below 0 a sum such as 1 − p − q can be left


class Tables(NamedTuple):
    """A model's arrays, by available pair, before their numbers are checked."""

    shape: tuple[int, int]
    rows: Ints  # x·A + a
    successors: Successors
    rewards: Floats | None  # by pair, unless they are by transition
    exact: Entries | None = None


def read_tables(transitions: Any, rewards: Any, available: Any) -> Tables:
    if isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions)):
        raise InvalidModel(
            "transitions is a list of sparse matrices, the [A, S, S] layout. Use lpmdp.from_mdptoolbox."
        )
    P, exact_P = (
        (transitions, None) if sparse.issparse(transitions) else as_numbers(transitions, "transitions")
    )
    r, exact_r = as_numbers(rewards, "rewards")
    S, A = _shape(P)
    if P.ndim == 2 and r.shape in ((S * A,), (S * A, 1)):  # one reward for each row of a sparse P
        r, exact_r = r.reshape(S, A), exact_r if exact_r is None else exact_r.reshape(S, A)
    if r.shape not in ((S, A), (S, A, S)):
        raise InvalidModel(
            f"rewards has shape {r.shape}. For {S} states, {A} actions it must be {(S, A)} or {(S, A, S)}."
        )
    rows = np.arange(S * A) if available is None else np.flatnonzero(_mask(available, S, A))
    rounding = NEGATIVE_ROUNDING if sum_tolerance(transitions) == SUM_TOLERANCE else _SINGLE_ROUNDING
    offsets, states, probabilities = _nonzeros(P, rows, S, A, rounding)
    if (banned := r == -np.inf).any():
        if r.ndim == 3:  # only a transition that can happen counts
            owner = np.repeat(rows, np.diff(offsets))
            banned = (
                np.isin(np.arange(S * A), owner[banned.reshape(S * A, S)[owner, states]])
                | banned.all(2).ravel()
            )
        rows = rows[~banned.ravel()[rows]]
        offsets, states, probabilities = _nonzeros(P, rows, S, A, rounding)
    if r.ndim == 2 and exact_P is None and exact_r is None:
        return Tables((S, A), rows, Successors(offsets, states, probabilities, None), r.ravel()[rows])

    place = (*np.divmod(np.repeat(rows, np.diff(offsets)), A), states)
    paid = r[place[: r.ndim]]
    exact = Entries(
        *place,
        probabilities,
        paid,
        None if exact_P is None else exact_P[place],
        None if exact_r is None else exact_r[place[: r.ndim]],
    )
    successors = Successors(offsets, states, probabilities, paid)
    return Tables((S, A), rows, successors, None, None if exact_P is exact_r else exact)


def without_negative_rounding(probabilities: Floats, rounding: float = NEGATIVE_ROUNDING) -> Floats:
    """The probabilities, with 0 for those that only rounding error made negative."""
    if not probabilities.min(initial=0) < 0:
        return probabilities
    return np.where((probabilities < 0) & (probabilities >= -rounding), 0.0, probabilities)


def _shape(P: Any) -> tuple[int, int]:
    if sparse.issparse(P) and P.ndim == 2 and P.shape[1] and P.shape[0] % P.shape[1] == 0:
        S, A = P.shape[1], P.shape[0] // P.shape[1]
    elif not sparse.issparse(P) and P.ndim == 3 and P.shape[0] == P.shape[2]:
        S, A = P.shape[:2]
    else:
        other_layout = P.ndim == 3 and P.shape[1] == P.shape[2]
        raise InvalidModel(
            f"transitions has shape {P.shape}. It must be [S, A, S], or sparse [S*A, S]."
            + " This looks like the [A, S, S] layout: use lpmdp.from_mdptoolbox." * other_layout
        )
    check_size(S, A, P.nnz if sparse.issparse(P) else 0)
    return S, A


def _mask(available: Any, S: int, A: int) -> Bools:
    mask = as_numbers(available, "available")[0]
    if mask.shape != (S, A) or not ((mask == 0) | (mask == 1)).all():
        raise InvalidModel(f"available must be booleans of shape {(S, A)}. It has shape {mask.shape}.")
    return mask == 1


def _nonzeros(P: Any, rows: Ints, S: int, A: int, rounding: float) -> tuple[Ints, Ints, Floats]:
    if sparse.issparse(P):
        if P.dtype.kind not in "biuf":
            raise InvalidModel(f"transitions must be real numbers: it holds {P.dtype}")
        matrix = sparse.csr_array(P, dtype=float, copy=True)
        matrix = matrix if len(rows) == S * A else matrix[rows]
        matrix.sum_duplicates()
        matrix.data = without_negative_rounding(matrix.data, rounding)
        matrix.eliminate_zeros()
        return matrix.indptr, matrix.indices, matrix.data
    table = P.reshape(S * A, S) if len(rows) == S * A else P.reshape(S * A, S)[rows]
    present = without_negative_rounding(table, rounding) != 0
    offsets = np.zeros(len(table) + 1, np.int64)
    np.add.reduce(present, axis=1).cumsum(out=offsets[1:])
    return offsets, (present * np.arange(S, dtype=np.int32))[present], table[present]
