"""Copies of a claim's functions in which every global name means its exact counterpart.

The code is not changed, and nothing outside the copies is. So a claim may import what it likes, however it
likes: ``np.log``, ``logsumexp`` and ``lpmdp.solve`` are replaced when they are looked up. The user's own
helpers are copied in the same way. A call into any other library is refused, since it would round unseen.
"""

import builtins
import functools
import itertools
import linecache
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import CellType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import public_name
from lpmdp.arithmetic.functions import FUNCTIONS
from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.claims.exact.counterparts import COUNTERPARTS, Ufunc, made_exact, numpy_function
from lpmdp.claims.exact.reading import read
from lpmdp.claims.statements.claim import Claim
from lpmdp.model.checks import printable
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem

# The parts of lpmdp that are written as a claim is, and so are copied like the user's own code.
_VOCABULARY = "lpmdp.quantities"
_COPIED = (_VOCABULARY, "lpmdp.theorems", "lpmdp.claims.statements", "lpmdp.instances.cases")
_NAMED_MODELS = "lpmdp.instances.models"
_INSTALLED = tuple({sysconfig.get_path("purelib"), sysconfig.get_path("platlib")})


class _Globals(dict[str, Any]):
    """A module's global names, each translated when it is first looked up."""

    def __init__(self, original: dict[str, Any], rebinder: "Rebinder") -> None:
        super().__init__(__name__=original.get("__name__", ""), __builtins__=rebinder.builtins)
        self.original, self.rebinder = original, rebinder

    def __missing__(self, name: str) -> Any:
        self[name] = self.rebinder.translate(self.original[name])
        return self[name]


class _Module:
    def __init__(self, module: ModuleType, rebinder: "Rebinder") -> None:
        self._module, self._rebinder = module, rebinder

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, found := self._rebinder.translate(getattr(self._module, name)))
        return found


class _Refused:
    """A function or class of another library. Naming it is harmless, but it cannot be called."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        stop(NotRunnable(f"{self._name} has no exact form"))

    def __getattr__(self, name: str) -> Any:
        return _Refused(f"{self._name}.{name}")


class Rebinder:
    """Translates for one run. ``package`` is the claim's own, which is copied even if it is installed."""

    def __init__(self, package: str) -> None:
        self.package = package
        self._copies: dict[int, tuple[Any, Any]] = {}  # by id: the original, kept alive, and its copy
        self.builtins = vars(builtins) | {name: COUNTERPARTS[vars(builtins)[name]] for name in ("max", "min")}
        self.builtins["__import__"] = lambda *given, **named: _Module(
            builtins.__import__(*given, **named), self
        )

    def translate(self, thing: Any) -> Any:
        if id(thing) not in self._copies:
            self._copies[id(thing)] = thing, self._translated(thing)
        return self._copies[id(thing)][1]

    def _translated(self, thing: Any) -> Any:
        if isinstance(thing, ModuleType):
            return _Module(thing, self)
        if isinstance(thing, MDP | Problem):
            return read(thing)
        if isinstance(thing, Claim):
            return replace(
                thing, function=self.translate(thing.function), assumes=self.translate(dict(thing.assumes))
            )
        if type(thing) in (tuple, list, dict):
            return self._container(thing)
        if isinstance(thing, functools.partial):
            parts = self.translate((thing.func, thing.args, thing.keywords))
            return functools.partial(parts[0], *parts[1], **parts[2])
        if isinstance(thing, np.ufunc):
            return Ufunc(thing)
        return self._callable(thing) if callable(thing) else thing

    def _container(self, thing: Any) -> Any:
        """The container itself, unless it holds something to translate."""
        self._copies[id(thing)] = thing, thing  # it may hold itself
        items = list(thing.values() if isinstance(thing, dict) else thing)
        copies = [self.translate(item) for item in items]
        if all(copy is item for copy, item in zip(copies, items, strict=True)):
            return thing
        return dict(zip(thing, copies, strict=True)) if isinstance(thing, dict) else type(thing)(copies)

    def _callable(self, thing: Any) -> Any:
        name, module = public_name(thing), getattr(thing, "__module__", None) or "builtins"
        if isinstance(thing, FunctionType):  # a decorator may have changed __module__
            module = thing.__globals__.get("__name__", module)
        package = module.partition(".")[0]
        with suppress(KeyError, TypeError):
            return COUNTERPARTS[thing]
        if name in FUNCTIONS:
            return FUNCTIONS[name]
        if package == "numpy":
            return thing if isinstance(thing, type) else numpy_function(thing)
        if module == _NAMED_MODELS:
            return made_exact(thing)
        if package in sys.stdlib_module_names and not self._is_own(module):
            return thing
        if isinstance(thing, type) and issubclass(thing, Exception):
            return thing
        if not (module.startswith(_COPIED) if package == "lpmdp" else self._is_own(module)):
            return _Refused(name)
        if isinstance(thing, MethodType):
            return MethodType(self.translate(thing.__func__), self.translate(thing.__self__))
        if isinstance(thing, FunctionType):
            return self._copy(thing)
        # A cache, or a function compiled by numba, would keep or make floats.
        return self.translate(thing.__wrapped__) if hasattr(thing, "__wrapped__") else thing

    def _is_own(self, module: str) -> bool:
        package = module.partition(".")[0]
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self.package or not (
            package in sys.stdlib_module_names or file.startswith(_INSTALLED)
        )

    def _copy(self, function: FunctionType) -> FunctionType:
        names = function.__globals__
        if id(names) not in self._copies:
            self._copies[id(names)] = names, _Globals(names, self)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        copy = FunctionType(function.__code__, self._copies[id(names)][1], closure=cells)
        self._copies[id(function)] = function, copy  # it may refer to itself
        copy.__defaults__, copy.__kwdefaults__ = self.translate(
            (function.__defaults__, function.__kwdefaults__)
        )
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # the variable has no value yet
                cell.cell_contents = self.translate(original.cell_contents)
        return copy


def left_the_copy(frames: Iterable[tuple[FrameType, int]]) -> bool:
    """Whether the calls went through code of the user's that was not copied, such as a class's method."""
    inner = itertools.takewhile(lambda call: not isinstance(call[0].f_globals, _Globals), frames)
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in inner}
    return bool(packages - {"lpmdp", "numpy", "scipy", *sys.stdlib_module_names})


def place_of(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The innermost line of the claim's own code among some calls, which are listed from the inside out."""
    for frame, line in frames:
        if isinstance(frame.f_globals, _Globals) and not frame.f_globals["__name__"].startswith(_VOCABULARY):
            file = frame.f_code.co_filename
            source = linecache.getline(file, line).strip()
            return printable(f"{Path(file).name}, line {line}" + f": {source}" * bool(source))
    return ""
