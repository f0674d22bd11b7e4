"""Compiles hot loops with numba. Import a module that uses this only where its loops are needed."""

import multiprocessing
import sys
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.core import event


class _Notice(event.Listener):
    """Says once why the first run is slow. Loading from the cache raises no compile event."""

    said = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("lpmdp.")
        if ours and not self.said and multiprocessing.parent_process() is None:
            self.said = True
            print("lpmdp: compiling numerical kernels; later runs load them from a cache.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())


def kernel(
    function: Callable[..., Any] | None = None, *, takes: Any = None, cached: bool = True, **options: Any
) -> Any:
    """``numba.njit``, cached, with NumPy's division by zero and without the GIL.

    ``takes`` lists the argument types, which compiles the kernel once, on import. A closure cannot be
    ``cached`` itself, only as part of the kernel that calls it.
    """
    if function is None:
        return lambda function: kernel(function, takes=takes, cached=cached, **options)
    options = {"error_model": "numpy", "nogil": True, **options}
    try:
        return numba.njit(takes, cache=cached, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return numba.njit(takes, **options)(function)


# Argument types. An array that is only read is declared read-only, which accepts writable ones too.
FLOAT, INT = numba.float64, numba.int64
FLOATS = numba.types.Array(numba.float64, 1, "C", readonly=True)
BLOCK = numba.types.Array(numba.float64, 2, "C", readonly=True)
INTS = numba.types.Array(numba.int32, 1, "C", readonly=True)

ANY_ORDER = {"reassoc", "contract", "nsz", "arcp", "nnan"}  # lets sums and maxima vectorise; ±∞ still count

# An unsigned index spares numba its test for a negative one, which also keeps a loop from being vectorised.
u32: Any = np.uint32
u64: Any = np.uint64
