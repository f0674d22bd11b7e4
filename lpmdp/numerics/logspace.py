"""Sums of numbers that are kept as logarithms. Segment k is ``offsets[k]:offsets[k + 1]``, never empty."""

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.lazy import loaded


def log(values: ArrayLike) -> Floats:
    """The logarithm, with log 0 = −∞ and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def finite_or_zero(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)


def log_sum(logs: Floats) -> float:
    """log Σ e^logs."""
    top = logs.max(initial=-np.inf)
    return float(top + np.log(np.exp(logs - top).sum())) if np.isfinite(top) else float(top)


def spread(values: Floats, offsets: Ints) -> Floats:
    """Copy each segment's value to its members."""
    return np.repeat(values, offsets[1:] - offsets[:-1])


def segment_log_sum(logs: Floats, offsets: Ints) -> Floats:
    """log Σ e^logs over each segment."""
    top = finite_or_zero(np.maximum.reduceat(logs, offsets[:-1]))
    return top + log(np.add.reduceat(np.exp(logs - spread(top, offsets)), offsets[:-1]))


def group_log_sum(logs: Floats, groups: Ints, size: int) -> Floats:
    """log Σ e^logs over the members of each group 0 … size − 1."""
    top = np.full(size, -np.inf)
    np.maximum.at(top, groups, logs)
    top = finite_or_zero(top)
    return top + log(np.bincount(groups, np.exp(logs - top[groups]), size))


def tilt(log_p: Floats, exponent: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """Reweight a distribution on each segment by e^exponent: the new logarithms, and log E e^exponent.

    The expectation keeps its relative accuracy when the exponent is tiny, so it can be divided by a tiny η.
    """
    log_p, exponent = np.ascontiguousarray(log_p, float), np.ascontiguousarray(exponent, float)
    reweigh = loaded("lpmdp.numerics.tilting").reweigh
    return reweigh(log_p, np.exp(log_p), exponent, np.ascontiguousarray(offsets, np.int32))
