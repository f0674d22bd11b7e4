"""The files that a command writes."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from lpmdp.formats.files import write_atomically

FILE = click.Path(dir_okay=False, writable=True)
FILE_OR_STDOUT = click.Path(dir_okay=False, writable=True, allow_dash=True)


def check_outputs(inputs: Iterable[str | None], outputs: Iterable[str | None]) -> None:
    """Before the work is done, and before anything is overwritten."""
    taken = [Path(name).resolve() for name in inputs if name and Path(name).exists()]
    for output in (name for name in outputs if name is not None):
        path = Path(output).resolve()
        if any(
            path == other or (path.exists() and other.exists() and path.samefile(other)) for other in taken
        ):
            raise click.UsageError(f"{output!r} is an input or another output. Choose another name.")
        if not path.parent.is_dir():
            raise click.UsageError(f"The folder of {output!r} does not exist.")
        taken.append(path)


def check_reports(reports: Iterable[str | None]) -> None:
    """A report never replaces a saved counterexample, which may have taken hours to find."""
    for name in reports:
        if name is not None and Path(name).is_file():
            with suppress(ValueError, AttributeError, RecursionError):
                if json.loads(Path(name).read_bytes()).get("kind") == "counterexample":
                    raise click.UsageError(f"{name!r} holds a counterexample. Choose another name.")


def write(path: str, text: str) -> None:
    """To a file, or to standard output if it is named "-"."""
    if path == "-":
        click.echo(text, nl=False)
    else:
        write_atomically(path, text)


def write_json(path: str, document: Any) -> None:
    write(path, json.dumps(document, allow_nan=False) + "\n")
