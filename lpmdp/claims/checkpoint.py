"""A file from which an interrupted run goes on. It holds data only."""

import hashlib
import inspect
import json
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self, TypeVar

from lpmdp.claims.claim import Claim
from lpmdp.errors import InvalidProblem
from lpmdp.formats.files import PathLike, write_atomically
from lpmdp.model.checks import quoted

FORMAT = 1
T = TypeVar("T")


def fingerprint(claims: Iterable[Claim], *settings: Any) -> str:
    """Changes with a claim's code, family or model, so that the trials of two claims are never mixed."""
    digest = hashlib.sha256(repr(settings).encode())
    for claim in claims:
        family, function = claim.family, claim.function
        captured = inspect.getclosurevars(function).nonlocals if inspect.isfunction(function) else {}
        constants = [value for value in captured.values() if isinstance(value, int | float | str)]
        digest.update(
            repr((claim.id, claim.dropped, family.name, family.bounds, family.parameters, constants)).encode()
        )
        source = Path(getattr(sys.modules.get(claim.module), "__file__", None) or "")
        if source.is_file():
            digest.update(source.read_bytes())
        elif inspect.isfunction(function):
            numbers = [value for value in function.__code__.co_consts if not inspect.iscode(value)]
            digest.update(function.__code__.co_code + repr(numbers).encode())
        if (mdp := family.model) is not None:
            for part in (*mdp.successors[:3], mdp.rewards, mdp.initial):
                digest.update(part.tobytes())
            digest.update(repr(mdp.discount).encode())
    return digest.hexdigest()[:16]


class Checkpoint:
    """Writes ``state()`` every few seconds and on leaving, however the run ends. Without a path, does nothing."""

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
