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
        top, excess = -np.inf, 0.0  # E e^exponent − 1
        for i in members:
            tilted[i] = log_p[i] + exponent[i]
            top = max(top, tilted[i])
            if exponent[i] < 1:
                excess += math.exp(log_p[i]) * math.expm1(exponent[i])
            else:
                excess += math.exp(tilted[i]) - math.exp(log_p[i])
        if abs(excess) < 0.5:
            top, log_total = 0.0, math.log1p(excess)
        else:
            total = 0.0
            for i in members:
                total += math.exp(tilted[i] - top)
            log_total = math.log(total)
        log_means[k] = top + log_total
        for i in members:
            tilted[i] = (tilted[i] - top) - log_total
    return tilted, log_means
