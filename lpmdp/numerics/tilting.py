"""The loop behind ``logspace.tilt``."""

import math

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import FLOATS, INTS, kernel


@kernel(takes=(FLOATS, FLOATS, INTS))
def tilt_segments(log_p: Floats, exponent: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    tilted, log_means = np.empty(len(log_p)), np.empty(len(offsets) - 1)
    for k in range(len(log_means)):
        members = range(np.uint32(offsets[k]), np.uint32(offsets[k + 1]))
        top, mass, excess = -np.inf, 0.0, 0.0  # excess is E e^exponent − 1
        for i in members:
            tilted[i], p = log_p[i] + exponent[i], math.exp(log_p[i])
            top, mass = max(top, tilted[i]), mass + p
            excess += p * math.expm1(exponent[i]) if exponent[i] < 1 else math.exp(tilted[i]) - p
        if abs(excess) < 0.5:
            log_means[k] = math.log1p(excess / mass)
            top, log_total = log_means[k], mass - 1  # the mass is 1 but for rounding, which must not build up
        else:
            total = 0.0
            for i in members:
                total += math.exp(tilted[i] - top)
            log_total = math.log(total)
            log_means[k] = top + log_total
        for i in members:
            tilted[i] = (tilted[i] - top) - log_total
    return tilted, log_means
