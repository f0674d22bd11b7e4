"""Vectors of balls: NumPy arrays of flint's ``arb``, each a midpoint and a radius that holds the true number.

Exponents are unbounded, so a mass such as e^(−10¹⁵) is an ordinary number here. Balls that overlap compare
as false both ways, so a comparison is only ever used where it is true.
"""

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq

from lpmdp.arithmetic.precision import working_precision
from lpmdp.certify.intervals import Interval
from lpmdp.certify.rational import rational, to_fraction
from lpmdp.numerics.arrays import Bools, Floats, Ints

Balls: TypeAlias = Any  # an ndarray of arb; or of fmpq, where a function says so

ZERO: Any = arb(0)  # Any, because NumPy's annotations take no arb
ONE: Any = arb(1)
_SMALLEST, _LARGEST = arb((1, -4000)), arb((1, 40_000))  # e^(±10¹⁵) as a Fraction would fill the memory


def _each(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return np.frompyfunc(function, 1, 1)


balls = _each(lambda x: arb(rational(x)) if type(x) is Fraction else arb(x))
rationals = _each(rational)
midpoints = _each(arb.mid)
positive_midpoints = _each(lambda x: x.mid() if x > 0 else ZERO)


def precision(*sizes: Any, extra: int = 0) -> Any:
    """A context with the bits to take e^(x·y) and still keep 200, for any x and y among ``sizes``."""
    largest = max((np.abs(x[np.isfinite(x)]).max(initial=1) for x in map(np.atleast_1d, sizes)), default=1)
    return working_precision(256 + extra + 2 * max(0, math.frexp(largest)[1] - 28))


def nonzero(vector: Balls) -> Bools:
    """False only at exact zeros."""
    return np.array([not x.is_zero() for x in vector], bool)


def zeros(size: int) -> Balls:
    return np.full(size, ZERO, object)


def logs(masses: Balls) -> Floats:
    """The logarithms in floats, as a guess."""
    return np.array([float(x.log()) if x > 0 else -np.inf for x in masses])


def from_logs(log_masses: Floats) -> Balls:
    return np.exp(balls(log_masses))


def total(vector: Balls) -> arb:
    return sum(vector, ZERO)


def distance(first: Balls, second: Balls) -> arb:
    """In the ℓ₁ norm."""
    return total(np.abs(first - second))


def largest(vector: Balls) -> arb:
    return functools.reduce(arb.max, vector)


def group_sum(vector: Balls, groups: Ints, size: int) -> Balls:
    sums = zeros(size)
    np.add.at(sums, groups, vector)
    return sums


def group_maximum(scores: Balls, used: Bools, groups: Ints, size: int) -> tuple[Balls, Balls]:
    """Each group's largest used score, or 0 if it has none; and a 1 at a score that attains it."""
    tops: dict[int, arb] = {}
    leaders: dict[int, int] = {}
    for i, group in zip(np.flatnonzero(used).tolist(), groups[used].tolist(), strict=True):
        tops[group] = scores[i].max(tops.get(group, scores[i]))
        if group not in leaders or scores[i] > scores[leaders[group]]:
            leaders[group] = i
    shares = zeros(len(scores))
    shares[list(leaders.values())] = ONE
    return np.array([tops.get(group, ZERO) for group in range(size)], object), shares


def conditional(masses: Balls, groups: Ints) -> Balls:
    """Each mass over the sum of its group. A group of zeros stays so."""
    sums = group_sum(masses, groups, int(groups.max()) + 1)
    return masses / np.where(nonzero(sums), sums, ONE)[groups]


def divergence(p: Balls, q: Balls, weights: Balls | None = None) -> arb:
    """Σ weights·log(p/q), with p as the weights by default. It is not finite if q misses their support."""
    weights = p if weights is None else weights
    used = nonzero(weights)
    return total(weights[used] * np.log(p[used] / q[used]))


def interval(ball: arb | fmpq) -> Interval:
    """The ends of a ball as fractions, or as infinities if it is infinite or vast."""
    if isinstance(ball, fmpq):
        return Interval(to_fraction(ball), to_fraction(ball))
    if not ball.abs_upper() < _LARGEST:
        return Interval(-math.inf, math.inf)
    if not ball.is_zero() and ball.abs_lower() < _SMALLEST:
        ball = ball + arb(0, 2 * _SMALLEST)
    ends = ball.lower(), ball.upper()
    return Interval(*(to_fraction(end.fmpq()) for end in ends))
