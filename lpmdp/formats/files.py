"""``load`` and ``save``. A file's ending chooses its format."""

import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from lpmdp.errors import InvalidModel
from lpmdp.formats import archives, arrays, course
from lpmdp.formats.cassandra import reader as cassandra
from lpmdp.formats.documents import from_document, to_document, to_record
from lpmdp.formats.limits import MAX_BYTES
from lpmdp.formats.objective import Objective
from lpmdp.formats.storm import reader as storm
from lpmdp.formats.text import decoded
from lpmdp.model.checks import quoted
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem

PathLike = str | os.PathLike[str]


def load(
    path: PathLike,
    discount: Any = None,
    *,
    criterion: str | None = None,
    horizon: int | None = None,
    goal: Any = None,
    minimise: bool = False,
    rewards: PathLike | None = None,
    constants: Any = None,
    outcome: Any = None,
    layout: str | None = None,
) -> Any:
    """The ``MDP`` in a file, or the problem saved there.

    Args:
        discount: replaces the file's own. Text such as "0.9" is exact. Without a horizon, 1 means total
            reward.
        criterion: "average" or "total" replaces the discount.
        horizon: a number of steps.
        goal: under total reward, the states to reach; in Storm's formats, a label or a condition.
        minimise: the file's rewards are costs.
        rewards: a separate file of rewards, or the name of a reward structure in a PRISM, JANI or DRN file.
        constants: values for the constants that a PRISM or JANI file leaves open, by name.
        outcome: the model to take from a CSV file that holds several.
        layout: the axes of P in a plain .npz file: "asn" is action, state, next state.
    """
    given = {"rewards": rewards, "constants": constants, "outcome": outcome, "layout": layout}
    options = {name: value for name, value in given.items() if value is not None}
    try:
        return _load(Path(path), Objective(discount, criterion, horizon, goal, minimise), options)
    except InvalidModel as error:
        joint = ", " if str(error)[:1].islower() else ": "
        raise type(error)(f"{_shown(path)}{joint}{error}") from None
    except MemoryError:
        raise InvalidModel(f"{_shown(path)}: the model does not fit in this computer's memory.") from None


def _shown(path: PathLike) -> str:
    return str(path) if str(path).isprintable() else quoted(str(path))


def _load(path: Path, objective: Objective, options: dict[str, Any]) -> MDP | Problem:
    ending, size = path.suffix.lower(), path.stat().st_size
    if ending not in _READERS:
        raise InvalidModel(
            f"The name must end in one of {', '.join(_READERS)}, which tells the format. "
            'Save a spreadsheet as "CSV UTF-8".'
        )
    if size > MAX_BYTES:
        raise InvalidModel(f"The file has {size:,} bytes, and the limit is {MAX_BYTES:,}.")
    read, taken = _READERS[ending]
    if ending in (".txt", ".mdp") and course.is_course_file(path):
        read, taken = _course, ()
    if unused := sorted(options.keys() - set(taken)):
        raise InvalidModel(f"This format has no use for the option {unused[0]}. Leave out --{unused[0]}.")
    return read(path, objective, **options)


def _transition_list(path: Path, objective: Objective, **options: Any) -> MDP:
    from lpmdp.formats.csv import reader  # imports pyarrow

    return reader.read(path.read_bytes(), **options).model(objective)


def _course(path: Path, objective: Objective) -> MDP:
    return course.read(decoded(path.read_bytes())).model(objective)


def _cassandra(path: Path, objective: Objective) -> MDP:
    return cassandra.read(decoded(path.read_bytes())).model(objective)


def _document(path: Path, objective: Objective) -> MDP | Problem:
    return from_document(_json(decoded(path.read_bytes())), objective)


def _archive(path: Path, objective: Objective, layout: str | None = None) -> MDP | Problem:
    with path.open("rb") as file:
        document, plain = archives.read(file)
    if document is None:
        return arrays.read(plain, layout).model(objective)
    return from_document(document, objective)


# By ending: the reader, and the options that it takes besides the objective.
_READERS: dict[str, tuple[Callable[..., Any], tuple[str, ...]]] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), (_transition_list, ("outcome", "rewards"))),
    **dict.fromkeys((".mdp", ".pomdp"), (_cassandra, ())),
    **dict.fromkeys((".nm", ".pm", ".prism", ".jani"), (storm.read, ("rewards", "constants"))),
    **dict.fromkeys((".drn", ".tra"), (storm.read, ("rewards",))),
    ".json": (_document, ()),
    ".npz": (_archive, ("layout",)),
}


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
    if ending not in (".json", ".npz"):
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
