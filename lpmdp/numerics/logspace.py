"""Sums of numbers that are kept as logarithms. Segment k is ``offsets[k]:offsets[k + 1]``, never empty."""

import math

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel, u32


@np.errstate(divide="ignore")
def log(values: ArrayLike) -> Floats:
    """The logarithm, with log 0 = −∞ and no warning."""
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
    tilted, log_means = log_p + exponent, np.empty(len(offsets) - 1)
    # New arrays, all writable, so that the kernel is compiled only once.
    _normalise(tilted, np.exp(log_p), np.array(exponent, float), offsets.astype(np.int32), log_means)
    return tilted, log_means


@kernel
def _normalise(tilted: Floats, p: Floats, exponent: Floats, offsets: Ints, log_means: Floats) -> None:
    for k in range(len(log_means)):
        first, last = u32(offsets[k]), u32(offsets[k + 1])
        top, mass, excess = -np.inf, 0.0, 0.0  # the excess is E e^exponent − 1
        for i in range(first, last):
            top, mass = max(top, tilted[i]), mass + p[i]
            excess += (
                p[i] * math.expm1(exponent[i]) if abs(exponent[i]) < 0.03 else math.exp(tilted[i]) - p[i]
            )
        if abs(excess) < 0.5:
            # The mass is 1 but for rounding, which must not build up over many tilts.
            top, log_total = math.log1p(excess / mass), mass - 1
            log_means[k] = top
        elif abs(top) < 30 and excess > 0:
            top, log_total = math.log(mass + excess), 0.0
            log_means[k] = top
        else:
            total = 0.0
            for i in range(first, last):
                total += math.exp(tilted[i] - top)
            log_total = math.log(total)
            log_means[k] = top + log_total
        for i in range(first, last):
            tilted[i] = (tilted[i] - top) - log_total
