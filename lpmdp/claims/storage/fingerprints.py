"""Digests that tell whether saved work belongs to this run, and whether the code behind it has changed."""

import hashlib
import inspect
import os
import site
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lpmdp.claims.statements.claim import Claim
from lpmdp.formats.documents import to_record
from lpmdp.model.mdp import MDP

_PACKAGE = Path(__file__).parents[2]


def run_key(claims: Sequence[Claim], *settings: Any, mdp: MDP | None = None) -> str:
    """Names a run by its claims, its settings and its model."""
    names = [(claim.id, claim.dropped) for claim in claims]
    return _digest([names, settings, mdp, [claim.family.model for claim in claims]])


def code_key(claims: Sequence[Claim], files: Iterable[str]) -> str:
    """Changes with the claims' families and functions, with lpmdp itself, and with any of ``files``."""
    parts: list[Any] = [sys.version, np.__version__]
    for claim in claims:
        parts.append(
            (claim.family.name, claim.family.bounds, repr(claim.family.parameters), claim.inconclusive)
        )
        if inspect.isfunction(function := claim.function):  # a notebook's function has no file
            captured = inspect.getclosurevars(function)
            values = (*function.__code__.co_consts, *captured.nonlocals.values(), *captured.globals.values())
            parts += [function.__code__.co_code, *(x for x in values if isinstance(x, int | float | str))]
    paths = (*sorted(_PACKAGE.rglob("*.py")), *map(Path, files))
    return _digest([*parts, *(path.read_bytes() if path.is_file() else None for path in paths)])


def users_files() -> list[str]:
    """The source of every imported module that is neither installed nor part of Python or lpmdp."""
    installed = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), _PACKAGE)
    folders = tuple(f"{folder}{os.sep}" for folder in installed)
    modules = (module for module in list(sys.modules.values()) if inspect.ismodule(module))
    files = (inspect.getattr_static(module, "__file__", None) for module in modules)
    return sorted({file for file in files if isinstance(file, str) and not file.startswith(folders)})


def _digest(value: Any) -> str:
    digest = hashlib.sha256()

    def add(part: Any) -> None:
        part = to_record(part) if isinstance(part, MDP) else part
        if isinstance(part, dict | list | tuple):
            for one in part.items() if isinstance(part, dict) else part:
                add(one)
        elif isinstance(part, np.ndarray):
            digest.update(repr(part.tolist()).encode() if part.dtype == object else part.tobytes())
        else:
            digest.update(part if isinstance(part, bytes) else ascii(part).encode())

    add(value)
    return digest.hexdigest()[:16]
