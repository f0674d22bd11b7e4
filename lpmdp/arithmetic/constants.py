"""Which real number a float stands for."""

import functools
import math
from fractions import Fraction

_DIGITS = 12  # of a decimal that someone typed
_SIMPLE = 10**10  # the largest numerator × denominator; one float in a million is so simple by chance


@functools.lru_cache(4096)
def simple_fraction(x: float) -> Fraction | None:
    """The short decimal or the simple fraction that rounds to a finite float, so that 2/3 is 2/3.

    It is None for a float such as log 2, which is the result of rounding something else.
    """
    if float(decimal := f"{x:.{_DIGITS}g}") == x:
        return Fraction(decimal)
    # The convergents of the continued fraction are the simplest fractions near x.
    (p, last_p), (q, last_q), rest = (1, 0), (0, 1), abs(x)
    while True:
        whole = math.floor(rest)
        p, last_p, q, last_q = whole * p + last_p, p, whole * q + last_q, q
        if p * q > _SIMPLE:
            return None
        if p / q == abs(x):
            return Fraction(p if x > 0 else -p, q)
        if rest - whole < 1 / _SIMPLE:
            return None
        rest = 1 / (rest - whole)
