"""The loop behind ``logspace.tilt``."""

import math

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import FLOATS, INTS, kernel


@kernel(takes=(FLOATS, FLOATS, FLOATS, INTS), fastmath={"contract"})
def reweigh(log_p: Floats, p: Floats, exponent: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """``p`` is e^log_p, which NumPy computes several times faster than this loop could."""
    tilted, log_means = np.empty(len(log_p)), np.empty(len(offsets) - 1)
    for k in range(len(log_means)):
        members = range(np.uint32(offsets[k]), np.uint32(offsets[k + 1]))
        top, mass, excess = -np.inf, 0.0, 0.0  # excess is E e^exponent − 1
        for i in members:
            x = exponent[i]
            tilted[i] = log_p[i] + x
            top, mass = max(top, tilted[i]), mass + p[i]
            if abs(x) < 0.03:  # the series of expm1
                tail = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040 + x * (1 / 40320))))
                excess += p[i] * x * (1 + x * (1 / 2 + x * (1 / 6 + x * tail)))
            else:
                excess += math.exp(tilted[i]) - p[i]
        if abs(excess) < 0.5:
            log_means[k] = math.log1p(excess / mass)
            top, log_total = log_means[k], mass - 1  # the mass is 1 but for rounding, which must not build up
        elif abs(top) < 30 and excess > 0:
            top = log_means[k] = math.log(mass + excess)
            log_total = 0.0
        else:
            total = 0.0
            for i in members:
                total += math.exp(tilted[i] - top)
            log_total = math.log(total)
            log_means[k] = top + log_total
        for i in members:
            tilted[i] = (tilted[i] - top) - log_total
    return tilted, log_means
