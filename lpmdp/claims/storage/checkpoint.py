"""A file from which an interrupted run goes on. It holds data only."""

import hashlib
import inspect
import json
import sys
import time
from collections.abc import Callable, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from lpmdp.claims.statements.claim import Claim
from lpmdp.errors import InvalidProblem
from lpmdp.formats.files import PathLike, write_atomically
from lpmdp.model.checks import quoted
from lpmdp.model.mdp import MDP

FORMAT = 1
T = TypeVar("T")


def fingerprint(claims: Sequence[Claim], *settings: Any, mdp: MDP | None = None) -> str:
    """Changes with a claim's code, family or model, so that the trials of two claims are never mixed."""
    digest = hashlib.sha256(repr((metadata.version("lpmdp"), settings)).encode())
    for claim in claims:
        family, function = claim.family, claim.function
        digest.update(repr((claim.id, claim.dropped, family.name, family.bounds, family.parameters)).encode())
        source = Path(getattr(sys.modules.get(claim.module), "__file__", None) or "")
        digest.update(source.read_bytes() if source.is_file() else b"")
        if inspect.isfunction(function):
            captured = inspect.getclosurevars(function)
            values = (*function.__code__.co_consts, *captured.nonlocals.values(), *captured.globals.values())
            constants = [value for value in values if isinstance(value, int | float | str)]
            digest.update(function.__code__.co_code + repr(constants).encode())
    for model in (mdp, *(claim.family.model for claim in claims)):
        if model is not None:
            for part in (*model.entries[:5], model.initial, np.float64(model.discount)):
                digest.update(part.tobytes())
    return digest.hexdigest()[:16]


class Checkpoint:
    """Writes ``state()`` to ``path``, if there is one, every few seconds and however the run ends."""

    def __init__(self, path: PathLike | None, key: Callable[[], str], state: Callable[[], Any]) -> None:
        self._path, self._state = None if path is None else Path(path), state
        self._key, self._due = "" if path is None else key(), time.monotonic()

    def read(self, parse: Callable[[Any], T]) -> T | None:
        if self._path is None or not self._path.exists() or not self._path.stat().st_size:
            return None
        name = quoted(str(self._path))
        try:
            document = json.loads(self._path.read_bytes())
            if (document["kind"], document["format"], document["key"]) == ("checkpoint", FORMAT, self._key):
                return parse(document["state"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise InvalidProblem(f"{name} is not a checkpoint, or is damaged. Name another file.") from None
        raise InvalidProblem(
            f"{name} belongs to another run: a claim, model or seed differs. Name another file."
        )

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            self._write()

    def _write(self) -> None:
        if self._path is not None:
            start = time.monotonic()
            document = {"format": FORMAT, "kind": "checkpoint", "key": self._key, "state": self._state()}
            write_atomically(self._path, json.dumps(document))
            self._due = start + max(2.0, 30 * (time.monotonic() - start))

    def __enter__(self) -> Self:
        self._write()  # a path that cannot be written should fail now, not after an hour
        return self

    def __exit__(self, *error: object) -> None:
        self._write()
