"""Kernels: loops that run in the interpreter until compiling them with numba would pay.

Both ways give the same bits, so no result depends on what a process did before. For that, a kernel keeps to
arithmetic, ``math``, array indexing and other kernels, and imports its constants by name. NumPy's own sums,
products and exponentials round differently from numba's.

Setting the environment variable LPMDP_COMPILE to "always" or "never" forces the choice.
"""

import contextlib
import hashlib
import marshal
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from functools import cached_property, partial, update_wrapper
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from lpmdp.numerics import thresholds

MODE = os.environ.get("LPMDP_COMPILE", "auto")

# An unsigned index spares numba its test for a negative one, which also keeps a loop from being vectorised.
u32: Any = np.uint32
u64: Any = np.uint64


def kernel(
    function: Any = None, *, work: Callable[..., float] | None = None, fastmath: bool | set[str] = False
) -> Any:
    """Make a function a ``Kernel``.

    Args:
        work: the number of steps that a call takes, from its arguments. The default is a few passes over
            its largest array.
        fastmath: numba's option. It changes the rounding, so such a kernel and its callers are always
            compiled.
    """
    if function is None:
        return partial(kernel, work=work, fastmath=fastmath)
    return Kernel(function, work or _few_passes, fastmath)


def _few_passes(*arguments: Any) -> float:
    sizes = (_few_passes(*a) if isinstance(a, tuple) else 4 * getattr(a, "size", 0) for a in arguments)
    return max(sizes, default=0)


class Kernel:
    """A function with two forms, interpreted and compiled, which keeps count of its time in the first."""

    seconds_in_all = 0.0

    def __init__(self, function: FunctionType, work: Callable[..., float], fastmath: bool | set[str]) -> None:
        update_wrapper(self, function)
        self.function, self.work, self.fastmath = function, work, fastmath
        self.seconds, self.is_compiled = 0.0, False

    def __call__(self, *arguments: Any) -> Any:
        try:
            if self.is_compiled and MODE != "never":
                return self.compiled(*arguments)
            if not self._pays_to_compile(self.work(*arguments) * thresholds.SECONDS_PER_STEP):
                return self._interpret(arguments)
            with _interrupts_deferred():
                result, self.is_compiled = self.compiled(*arguments), True
            return result
        except SystemError as error:
            # numba wraps whatever a signal's handler raises while a kernel returns, such as Ctrl-C.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__ is not None:
                cause = cause.__cause__
            raise cause from None

    def _pays_to_compile(self, expected: float) -> bool:
        if MODE == "always" or self._needs_compiling:
            return True
        if MODE == "never" or Kernel.seconds_in_all + expected < thresholds.SECONDS_BEFORE_NUMBA:
            return False
        return self._is_cached or self.seconds + expected > self._size * thresholds.SECONDS_PER_BYTE

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        start = time.thread_time()
        with np.errstate(all="ignore"):  # NumPy's floats divide by zero as compiled code does
            result = self.interpreted(*(np.float64(a) if type(a) is float else a for a in arguments))
        seconds = time.thread_time() - start
        self.seconds += seconds
        Kernel.seconds_in_all += seconds
        return tuple(map(_as_python, result)) if type(result) is tuple else _as_python(result)

    @cached_property
    def interpreted(self) -> Any:
        return self._rebound({name: k.interpreted for name, k in self._callees.items()} | {"math": _IEEE})

    @cached_property
    def compiled(self) -> Any:
        import numba

        function = self._rebound({name: k.compiled for name, k in self._callees.items()})
        # numba names its cache files after the function, and watches only the file that defines it.
        function.__qualname__ = f"{function.__name__}_{self.digest}"
        options: dict[str, Any] = {"error_model": "numpy", "nogil": True, "fastmath": self.fastmath}
        try:
            return numba.njit(function, cache=True, **options)
        except RuntimeError:  # neither the install nor the user's cache folder can be written
            return numba.njit(function, **options)

    @cached_property
    def digest(self) -> str:
        """A hash of all that the compiled code depends on: this code, its constants and its callees."""
        parts: list[Any] = [self.function.__defaults__, self.fastmath is True or sorted(self.fastmath or ())]
        for value in (*self._globals.values(), *self.function.__annotations__.values()):
            if isinstance(value, Kernel):
                parts.append(value.digest)
            elif isinstance(value, int | float | str | tuple | np.generic | np.ndarray | type):
                parts.append(
                    getattr(value, "_fields", value.tolist() if type(value) is np.ndarray else value)
                )
        code = marshal.dumps(self.function.__code__.replace(co_filename=""), 2)
        return hashlib.sha256(code + repr(parts).encode()).hexdigest()[:16]

    def _rebound(self, names: dict[str, Any]) -> Any:
        function = self.function
        return FunctionType(function.__code__, function.__globals__ | names, argdefs=function.__defaults__)

    @cached_property
    def _globals(self) -> dict[str, Any]:
        return {name: self.function.__globals__.get(name) for name in self.function.__code__.co_names}

    @cached_property
    def _callees(self) -> dict[str, "Kernel"]:
        return {name: value for name, value in self._globals.items() if isinstance(value, Kernel)}

    @cached_property
    def _needs_compiling(self) -> bool:
        return bool(self.fastmath) or any(callee._needs_compiling for callee in self._callees.values())

    @cached_property
    def _size(self) -> int:
        return len(self.function.__code__.co_code) + sum(callee._size for callee in self._callees.values())

    @cached_property
    def _is_cached(self) -> bool:
        folder = self.compiled.stats.cache_path
        return folder is not None and any(Path(folder).glob(f"*{self.digest}*"))


def _as_python(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _without_errors(name: str) -> Callable[[float], np.float64]:
    """The C library's function, with the infinity or NaN that it returns where Python raises."""
    exact, fallback = getattr(math, name), getattr(np, name)

    def function(x: float) -> np.float64:
        try:
            return np.float64(exact(x))
        except (OverflowError, ValueError):
            return fallback(x)

    return function


_IEEE = SimpleNamespace(
    **vars(math) | {n: _without_errors(n) for n in ("exp", "expm1", "log", "log1p", "sqrt")}
)


@contextlib.contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Hold Ctrl-C back until the end. Raised inside one of LLVM's callbacks, it would be lost."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGINT) is None:
        yield
        return
    arrived: list[int] = []
    previous = signal.signal(signal.SIGINT, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        if arrived:
            signal.raise_signal(signal.SIGINT)
