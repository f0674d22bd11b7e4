"""Runs a user's Python file, to take a claim or a solver from it."""

import importlib.util
import sys
import traceback
import zlib
from pathlib import Path
from types import ModuleType
from typing import Any

from lpmdp.errors import InvalidProblem
from lpmdp.model.checks import quoted


def load_file(file: str) -> ModuleType:
    """As a module, so its ``__main__`` block stays idle. Like a script, it can import its neighbours."""
    path = Path(file).resolve()
    name = f"_lpmdp_user_{zlib.crc32(bytes(path)):08x}"
    spec = importlib.util.spec_from_file_location(name, path)
    if not path.is_file() or spec is None or spec.loader is None:
        raise InvalidProblem(f"There is no Python file {quoted(file)}. Write FILE.py:NAME.")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        # Not from cached bytecode, which misses an edit that keeps the size and falls in the same second.
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
        ]
        place = quoted(file) + (f", line {lines[-1]}" if lines else "")
        fault = f"{place} raised {type(error).__name__}: {quoted(str(error))}"
        if isinstance(error, AttributeError) and getattr(error.obj, "__name__", "").startswith("lpmdp."):
            fault += f". It has: {', '.join(getattr(error.obj, '__all__', dir(error.obj)))}."
        raise InvalidProblem(fault) from error
    return module


def load_named(target: str) -> Any:
    """What ``FILE.py:NAME`` names."""
    file, _, name = target.rpartition(":")
    if not file:
        raise InvalidProblem(f"{quoted(target)} names no function. Write FILE.py:NAME.")
    names = vars(load_file(file))
    if name not in names:
        known = [key for key, x in names.items() if callable(x) and not key.startswith("_")]
        raise InvalidProblem(
            f"{quoted(file)} defines no {quoted(name)}. It has: {', '.join(known) or 'nothing'}."
        )
    return names[name]
