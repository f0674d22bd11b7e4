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
        top, largest = -np.inf, 0.0
        for i in members:
            tilted[i] = log_p[i] + exponent[i]
            top, largest = max(top, tilted[i]), max(largest, abs(exponent[i]))
        total = 0.0
        for i in members:
            tilted[i] -= top
            total += math.exp(tilted[i])
        log_total = math.log(total)
        log_means[k] = top + log_total
        if largest < 0.01:
            excess = 0.0
            for i in members:
                excess += math.exp(log_p[i]) * math.expm1(exponent[i])
            log_means[k] = math.log1p(excess)
        for i in members:
            tilted[i] -= log_total
    return tilted, log_means
