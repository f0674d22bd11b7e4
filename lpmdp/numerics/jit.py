"""Compiles hot loops with numba. Import a module that uses this only where its loops are needed."""

import multiprocessing
import sys
from collections.abc import Callable
from typing import Any

import numba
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


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """``numba.njit``, cached, with NumPy's division by zero and without the GIL."""
    if function is None:
        return lambda function: kernel(function, **options)
    options = {"error_model": "numpy", "nogil": True, **options}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return numba.njit(function, **options)
