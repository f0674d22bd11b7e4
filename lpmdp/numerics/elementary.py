"""exp and log for kernels, right to two units in the last place.

numba calls the C library once for each number. A loop over these is vectorised, and several times faster.
Numbers below 1e-307 count as zero.
"""

import math

import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import kernel

_LOG_2 = 0.6931471803691238, 1.9082149292705877e-10  # in two parts; the first times an exponent is exact
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in a float's last bits
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 1, -2))


@kernel(fastmath={"contract"}, forceinline=True)
def exp(x: float) -> float:
    """2^k e^r, with |r| ≤ log(2)/2."""
    rounded = np.float64(x * (1 / math.log(2)) + _ROUNDER)
    k = rounded - _ROUNDER
    r, total = (x - k * _LOG_2[0]) - k * _LOG_2[1], 1 / 6227020800  # 1/13!
    for coefficient in _EXP_SERIES:
        total = total * r + coefficient
    power = np.int64((rounded.view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -707 else np.inf if x > 709 else total * power


@kernel(fastmath={"contract"}, forceinline=True)
def log(x: float) -> float:
    """k log 2 + 2 atanh(s), with x = 2^k (1 + f), s = f/(2 + f) and |s| < 0.18. x is not negative."""
    bits = np.float64(x).view(np.int64)
    k = (bits - _ROOT_HALF) >> 52
    f = np.int64(bits - (k << 52)).view(np.float64) - 1
    s, tail = f / (2 + f), 0.0
    for coefficient in _ATANH_SERIES:
        tail = (tail + coefficient) * (s * s)
    found = k * _LOG_2[0] + (f - (s * (f - tail) - k * _LOG_2[1]))
    return -np.inf if x < 1e-307 else found if x < np.inf else x


@kernel
def exponentiate(numbers: Floats) -> None:
    for i in range(len(numbers)):
        numbers[i] = exp(numbers[i])


@kernel
def take_logs(numbers: Floats) -> None:
    for i in range(len(numbers)):
        numbers[i] = log(numbers[i])
