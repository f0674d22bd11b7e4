"""``load`` and ``save``. A file's ending chooses its format."""

import json
import mmap
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import archives, objective
from lpmdp.formats.cassandra import reader as cassandra
from lpmdp.formats.documents import from_document, to_document, to_record
from lpmdp.model.checks import quoted
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem

PathLike = str | os.PathLike[str]

MAX_BYTES = 32_000_000_000
_LISTS, _CASSANDRA, _OWN = (".csv", ".tsv", ".txt"), (".mdp", ".pomdp"), (".json", ".npz")


def load(path: PathLike, discount: Any = None, *, criterion: str | None = None, outcome: Any = None) -> Any:
    """The ``MDP`` in a .csv, .tsv, .txt, .mdp, .pomdp, .json or .npz file, or the problem saved there.

    Args:
        discount: replaces the file's own. Text such as "0.9" is exact.
        criterion: "average" replaces the discount.
        outcome: the model to take from a CSV file that holds several.
    """
    try:
        return _load(Path(path), discount, criterion, outcome)
    except InvalidModel as error:
        joint = ", " if str(error).startswith("line ") else ": "
        raise type(error)(f"{_shown(path)}{joint}{error}") from None


def _shown(path: PathLike) -> str:
    return str(path) if str(path).isprintable() else quoted(str(path))


def _load(path: Path, discount: Any, criterion: str | None, outcome: Any) -> MDP | Problem:
    ending, size = path.suffix.lower(), path.stat().st_size
    if ending not in _LISTS + _CASSANDRA + _OWN:
        raise InvalidModel(
            f"The name must end in one of {', '.join(_LISTS + _CASSANDRA + _OWN)}, which tells the format. "
            'Save a spreadsheet as "CSV UTF-8".'
        )
    if size > MAX_BYTES:
        raise InvalidModel(f"The file has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    if ending in _LISTS:
        from lpmdp.formats.csv import reader  # imports pyarrow

        with path.open("rb") as file:  # mapping a large file spares a copy of it
            data: Any = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size > 1e6 else file.read()
        is_ascii = np.frombuffer(data, np.uint8).max(initial=0) < 128
        if not is_ascii:
            _text(data[:])  # to refuse what is not UTF-8
        return reader.read(data, bool(is_ascii), discount, criterion, outcome)
    if outcome is not None:
        raise InvalidModel("Only a CSV file holds several outcomes. Leave out --outcome.")
    if ending in _CASSANDRA:
        return cassandra.read(_text(path.read_bytes()), discount, criterion)
    if ending == ".npz":
        with path.open("rb") as file:
            document = archives.read(file)
    else:
        document = _json(_text(path.read_bytes()))
    model = document.get("mdp", document) if isinstance(document, dict) else None
    if isinstance(model, dict) and "transitions" in model:
        model |= objective.choose(discount, criterion, model.get("discount"), model.get("criterion"))
    return from_document(document)


def _text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidModel(
            f'line {line}: the text is not UTF-8. Save the file again as UTF-8 ("CSV UTF-8" in a '
            "spreadsheet)."
        ) from None


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidModel(
            f"line {error.lineno}: this is not JSON. {error.msg}, in column {error.colno}."
        ) from None
    except (ValueError, RecursionError):
        raise InvalidModel("The JSON is nested too deeply, or has a number of thousands of digits.") from None


def save(instance: MDP | Problem, path: PathLike) -> None:
    """Write a model or a problem, with nothing lost, as .json, or as .npz if it is large."""
    ending = Path(path).suffix.lower()
    if ending not in _OWN:
        raise InvalidModel(
            f"{_shown(path)}: only .json and .npz hold a whole model. End the name in one of them."
        )
    if ending == ".json":
        write_atomically(path, json.dumps(to_document(instance), ensure_ascii=False, allow_nan=False) + "\n")
    else:
        with _replacing(path) as file:
            archives.write(to_record(instance), file)


def write_atomically(path: PathLike, content: str | bytes) -> None:
    """Write a whole file or leave the old one as it was. Text is written as UTF-8."""
    with _replacing(path) as file:
        file.write(content.encode(errors="backslashreplace") if isinstance(content, str) else content)


@contextmanager
def _replacing(path: PathLike) -> Iterator[IO[bytes]]:
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe must not be replaced
        with Path(path).open("wb") as file:
            yield file
        return
    target = Path(path).resolve()
    draft = target.with_name(f".lpmdp-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
