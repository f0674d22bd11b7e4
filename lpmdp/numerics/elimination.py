"""State elimination in log space (Grassmann, Taksar and Heyman). It never subtracts, so nothing cancels."""

import math

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel


@kernel
def _add(a: float, b: float) -> float:
    high, low = max(a, b), min(a, b)
    return high + math.log1p(math.exp(low - high)) if low > high - 40 else high


@kernel
def eliminate(origin: Ints, target: Ints, moves: Floats, leak: Floats, source: Floats, width: int) -> Floats:
    """Log expected visits, if moves go at most ``width`` states. Overwrites leak and source."""
    size = len(leak)
    band = np.full((size, 2 * width + 1), -np.inf)  # band[i, width + j − i] is the move from i to j
    for e in range(len(moves)):
        i, offset = origin[e], width + target[e] - origin[e]
        band[i, offset] = _add(band[i, offset], moves[e])
    leaving = np.empty(size)
    for k in range(size):
        reach = min(width, size - 1 - k)
        leaving[k] = leak[k]
        for j in range(1, reach + 1):
            leaving[k] = _add(leaving[k], band[k, width + j])
        if leaving[k] == -np.inf:  # a trap, which the source does not reach
            leaving[k] = leak[k] = 0.0
        for i in range(1, reach + 1):
            source[k + i] = _add(source[k + i], source[k] + (band[k, width + i] - leaving[k]))
            entering = band[k + i, width - i]
            if entering > -np.inf:
                leak[k + i] = _add(leak[k + i], entering + (leak[k] - leaving[k]))
                for j in range(1, reach + 1):
                    through = entering + (band[k, width + j] - leaving[k])
                    band[k + i, width + j - i] = _add(band[k + i, width + j - i], through)
    for k in range(size - 1, -1, -1):
        for i in range(1, min(width, size - 1 - k) + 1):
            source[k] = _add(source[k], source[k + i] + band[k + i, width - i])
        source[k] -= leaving[k]
    return source
