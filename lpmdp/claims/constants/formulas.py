"""Guesses a simple formula for a curve."""

import itertools
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from lpmdp.numerics.arrays import Floats

_LEAST_POINTS = 4


def guess_formula(curve: Sequence[tuple[float, float]], symbol: str) -> str:
    """The simplest of the form c·f(x)/g(x), with c a small fraction, that fits the points, or else ""."""
    if len(curve) < _LEAST_POINTS:
        return ""
    x, y = np.array(curve, float).T
    with np.errstate(all="ignore"):
        factors = {
            "": np.ones_like(x),
            "x": x,
            "(1−x)": 1 - x,
            "(x−1)": x - 1,
            "(1+x)": 1 + x,
            "x²": x**2,
            "(1−x)²": (1 - x) ** 2,
            "(1−x²)": 1 - x**2,
            "√x": np.sqrt(x),
            "√(1−x)": np.sqrt(1 - x),
            "√(1−x²)": np.sqrt(1 - x**2),
            "log(x)": np.log(x),
            "(1−x)³": (1 - x) ** 3,
        }
        for above, below in sorted(itertools.product(factors, repeat=2), key=lambda pair: len("".join(pair))):
            shape = factors[above] / factors[below]
            size = y[y.argmax()] / shape[y.argmax()]
            if not 0 < size < np.inf:
                continue
            for c in (Fraction(size).limit_denominator(limit) for limit in (1, 4, 16)):
                if c and _fits(y, float(c) * shape):
                    return _written(c, above, below).replace("x", symbol)
    return ""


def _fits(found: Floats, guess: Floats) -> bool:
    """Within 1%. The points are lower bounds, so a quarter of them may fall up to 10% short."""
    close = np.isclose(found, guess, rtol=0.01, atol=1e-9 * found.max())
    return bool(close.mean() >= 0.75 and np.all(close | ((0.9 * guess <= found) & (found <= guess))))


def _written(c: Fraction, above: str, below: str) -> str:
    top = above if c.numerator == 1 and above else f"{c.numerator}{above}"
    if c.denominator > 1:
        below = f"({c.denominator}{below})" if below else str(c.denominator)
    return f"{top}/{below}" if below else top
