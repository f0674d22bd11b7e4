"""Intervals with rational ends, the form in which rigorous results leave this package."""

import decimal
from fractions import Fraction
from typing import NamedTuple

Bound = Fraction | float  # a float only where it is infinite


def scientific(number: Bound, digits: int = 6, rounding: str = decimal.ROUND_HALF_EVEN) -> str:
    """A fraction in decimals, even if it is too small for a float."""
    if isinstance(number, float):
        return str(number)
    rounded = decimal.Context(digits, rounding).divide(number.numerator, number.denominator)
    return f"{rounded:g}"


class Interval(NamedTuple):
    """A number is known to lie between ``lower`` and ``upper``."""

    lower: Bound
    upper: Bound

    @property
    def width(self) -> Bound:
        return self.upper - self.lower

    def __repr__(self) -> str:
        """Rounded outwards, so that what is printed is rigorous too."""
        lower = scientific(self.lower, 17, decimal.ROUND_FLOOR)
        return f"[{lower}, {scientific(self.upper, 17, decimal.ROUND_CEILING)}]"
