"""Shares a sweep over the states among threads. They live for one sweep, so a fork finds none."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
from numba.extending import overload
from threadpoolctl import ThreadpoolController

Changes = tuple[float, float, float]  # what a sweep did to V: the least, the largest and the sum
_MOST = 8  # the sweeps are bound by memory, which more threads do not widen


_pools = cache(ThreadpoolController)  # finding the libraries takes as long as a small solve


def thread_count() -> int:
    """The least of numba's and BLAS's settings, which environment variables, threadpoolctl and joblib set."""
    cores = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(_MOST, cores, *(pool["num_threads"] for pool in _pools().info()))


def shared(part: Callable[..., Changes]) -> Callable[..., Changes]:
    """Make ``whole(threads, size, *rest)`` of a kernel ``part(start, stop, *rest)``.

    Called from a kernel, ``whole`` runs on that kernel's thread.
    """

    def whole(threads: int, size: int, *rest: Any) -> Changes:
        with ThreadPoolExecutor(threads) as pool:
            parts = pool.map(
                lambda k: part(size * k // threads, size * (k + 1) // threads, *rest), range(threads)
            )
            lows, highs, sums = zip(*parts, strict=True)
        return min(lows), max(highs), sum(sums)

    def alone(threads: int, size: int, *rest: Any) -> Changes:
        return part(size - size, size, *rest)  # a literal 0 would compile the part a second time

    overload(whole, strict=False)(lambda threads, size, *rest: alone)
    return whole
