"""A file from which an interrupted run goes on. It holds data only."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.storage import counterexample, fingerprints
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.errors import InvalidProblem
from lpmdp.formats.files import PathLike, write_atomically
from lpmdp.model.checks import quoted
from lpmdp.model.mdp import MDP

FORMAT = 2
T = TypeVar("T")


class Checkpoint:
    """Writes ``state()`` to ``path``, if there is one, every few seconds and however the run ends.

    Work that other code did is never continued. Its counterexamples are kept in ``carried``, to be evaluated
    again.
    """

    def __init__(
        self,
        path: PathLike | None,
        claims: Sequence[Claim],
        settings: Any,
        state: Callable[[], Any],
        model: MDP | None = None,
    ) -> None:
        self._path, self._claims, self._state = None if path is None else Path(path), claims, state
        self._due, self._heading = time.monotonic(), {"format": FORMAT, "kind": "checkpoint"}
        self.carried: list[Counterexample] = []
        if path is not None:  # taken now, since a file that is edited later is not the code that ran
            files = fingerprints.users_files()
            self._heading["key"] = fingerprints.run_key(claims, settings, mdp=model)
            self._heading |= {"files": files, "code": fingerprints.code_key(claims, files)}

    def read(self, parse: Callable[[Any], T], reproduces: Callable[[T], bool]) -> T | None:
        """The saved state, if it can be continued.

        ``reproduces`` evaluates some of it again, which notices changes that no digest covers, such as one
        in a data file.
        """
        if self._path is None or not self._path.exists() or not self._path.stat().st_size:
            return None
        name, state = quoted(str(self._path)), None
        try:
            document = json.loads(self._path.read_bytes())
            if document["kind"] != "checkpoint":
                raise ValueError(document["kind"])
            version, found = int(document["format"]), list(_counterexamples(document))
            same_run = version < FORMAT or (version, document["key"]) == (FORMAT, self._heading["key"])
            if same_run and version == FORMAT:
                self.carried = list(map(counterexample.from_document, document["carried"]))
                if document["code"] == fingerprints.code_key(self._claims, document["files"]):
                    state = parse(document["state"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise InvalidProblem(f"{name} is not a checkpoint, or is damaged. Name another file.") from None
        if not same_run:
            raise InvalidProblem(
                f"{name} belongs to another run: a claim, model, seed or format differs. Name another file."
            )
        if state is not None and reproduces(state):
            return state
        self.carried = found
        logging.getLogger("lpmdp").warning(
            "%s was written by other code, and cannot be continued. Starting afresh%s.",
            name,
            ", with its counterexamples evaluated again" * bool(found),
        )
        return None

    def tick(self) -> None:
        if time.monotonic() >= self._due:
            self._write()

    def _write(self) -> None:
        if self._path is not None:
            start, carried = time.monotonic(), [found.to_document() for found in self.carried]
            write_atomically(
                self._path, json.dumps(self._heading | {"state": self._state(), "carried": carried})
            )
            self._due = start + max(2.0, 30 * (time.monotonic() - start))

    def __enter__(self) -> Self:
        self._write()  # a path that cannot be written should fail now, not after an hour
        return self

    def __exit__(self, *error: object) -> None:
        self._write()


def _counterexamples(part: Any) -> Iterator[Counterexample]:
    """Wherever they stand, in this format or an earlier one."""
    if isinstance(part, dict) and part.get("kind") == "counterexample":
        yield counterexample.from_document(part)
    elif isinstance(part, dict | list):
        for one in part.values() if isinstance(part, dict) else part:
            yield from _counterexamples(one)
