"""A matrix product that keeps its digits under heavy cancellation (Ozaki, Ogita, Oishi and Rump, 2012)."""

import numpy as np

from lpmdp.numerics.arrays import Floats


def accurate_product(left: Floats, right: Floats) -> Floats:
    """``left @ right``, rounded as if it had been computed with about 30 digits.

    Each factor is split into two short parts and a remainder. Products of the short parts are exact.
    """
    bits = (52 - left.shape[1].bit_length()) // 2
    a1, a2, a3 = _split(left, 1, bits)
    b1, b2, b3 = _split(right, 0, bits)
    return ((a1 @ b1 + a1 @ b2) + a2 @ b1) + (a1 @ b3 + a2 @ (b2 + b3) + a3 @ right)


def _split(matrix: Floats, axis: int, bits: int) -> tuple[Floats, Floats, Floats]:
    """The first ``bits`` binary digits below the largest entry along ``axis``, the next, and the rest."""
    top = np.frexp(np.abs(matrix).max(axis=axis, keepdims=True))[1]
    first = np.ldexp(np.rint(np.ldexp(matrix, bits - top)), top - bits)
    second = np.ldexp(np.rint(np.ldexp(matrix - first, 2 * bits - top)), top - 2 * bits)
    return first, second, (matrix - first) - second
