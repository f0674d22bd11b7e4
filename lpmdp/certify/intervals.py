"""Intervals with rational ends, the form in which rigorous results leave this package."""

import decimal
import math
from fractions import Fraction
from typing import NamedTuple

Bound = Fraction | float  # a float only where it is infinite


def scientific(number: Bound, digits: int = 6, rounding: str = decimal.ROUND_HALF_EVEN) -> str:
    """A fraction in decimals, even if it is too small for a float."""
    if isinstance(number, float):
        return str(number)
    rounded = decimal.Context(digits, rounding).divide(number.numerator, number.denominator)
    return f"{rounded:g}"


def difference(high: Bound, low: Bound) -> Bound:
    """high − low for high ≥ low, which is 0 for equal infinities. A fraction may be too large for a float."""
    if high == low:
        return Fraction(0)
    return math.inf if isinstance(high, float) or isinstance(low, float) else high - low


class Interval(NamedTuple):
    """A number is known to lie between ``lower`` and ``upper``."""

    lower: Bound
    upper: Bound

    @property
    def width(self) -> Bound:
        return difference(self.upper, self.lower)

    def __repr__(self) -> str:
        """Rounded outwards, so that what is printed is rigorous too."""
        lower = scientific(self.lower, 17, decimal.ROUND_FLOOR)
        return f"[{lower}, {scientific(self.upper, 17, decimal.ROUND_CEILING)}]"
