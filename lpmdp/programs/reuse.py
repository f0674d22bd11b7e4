"""Keeps compiled programs. On a small problem CVXPY takes far longer to compile than the solver to solve.

So a small program is built with parameters in place of its numbers, and kept.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from threading import Lock
from typing import Any

import cvxpy as cp
import numpy as np

from lpmdp.programs.build import Builder
from lpmdp.programs.program import Program
from lpmdp.programs.symbols import Symbols

_KEPT = 64
_SMALL = 30_000  # numbers in P and the features; past this the solve outweighs the compilation
_TINY = 1_000  # cells of P up to which it can be a parameter, so that other models share the program
_REFERENCES = ("mu_ref", "pi_ref")

_programs: OrderedDict[Hashable, tuple[Program, list[cp.Parameter]]] = OrderedDict()
_lock = Lock()


@contextmanager
def compiled(build: Builder, s: Symbols, solver: str) -> Iterator[Program]:
    """``build(s)``, for one caller at a time. CVXPY compiles a program for one solver."""
    if s.gamma_P.size + (0 if s.features is None else s.features.size) > _SMALL:
        yield build(s)
        return
    free = ["r"] if s.costs is None else ["r", "costs", "budgets"]
    if s.features is None:
        free += ["start", "gamma_P"] if np.prod(s.gamma_P.shape) <= _TINY else ["start"]
    key = (build, solver, *(_structure(value, name in free) for name, value in vars(s).items()))
    with _lock:
        entry = _programs.pop(key, None)
    program, parameters = entry = entry or _parametrised(build, s, free)
    for parameter, value in zip(parameters, _numbers(s, free), strict=True):
        parameter.save_value(np.asarray(value))
    try:
        yield program
    finally:
        with _lock:
            _programs[key] = entry
            if len(_programs) > _KEPT:
                _programs.popitem(last=False)


def _structure(value: Any, free: bool) -> Hashable:
    if value is None or isinstance(value, bool):
        return value
    if hasattr(value, "support"):
        return value.support.tobytes(), value.nonneg
    if free:
        return value.shape
    parts = [value] if isinstance(value, np.ndarray) else [value.data, value.indices, value.indptr]
    return value.shape, *(part.tobytes() for part in parts)


def _numbers(s: Symbols, free: list[str]) -> list[Any]:
    references = [reference for name in _REFERENCES if (reference := getattr(s, name)) is not None]
    return [getattr(s, name) for name in free] + [
        n for one in references for n in (one.temperature, one.logs)
    ]


def _parametrised(build: Builder, s: Symbols, free: list[str]) -> tuple[Program, list[cp.Parameter]]:
    changes: dict[str, Any] = {name: cp.Parameter(getattr(s, name).shape) for name in free}
    for name in _REFERENCES:
        if (reference := getattr(s, name)) is not None:
            temperature, logs = cp.Parameter(nonneg=True), cp.Parameter(reference.logs.shape)
            changes[name] = replace(reference, temperature=temperature, logs=logs)
    s = replace(s, **changes)
    return build(s), _numbers(s, free)
