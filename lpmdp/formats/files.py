"""``load`` and ``save``. A file's ending chooses its format."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lpmdp.formats.documents import from_document, to_document
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem

PathLike = str | os.PathLike[str]


def load(path: PathLike, discount: Any = None, *, criterion: str | None = None, outcome: Any = None) -> Any:
    return from_document(json.loads(Path(path).read_bytes()))


def save(instance: MDP | Problem, path: PathLike) -> None:
    write_atomically(path, json.dumps(to_document(instance)))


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
