"""The files that a command writes."""

from collections.abc import Iterable
from pathlib import Path

import click

from lpmdp.formats.files import write_atomically


def check_outputs(inputs: Iterable[str | None], outputs: Iterable[str | None]) -> None:
    """Before the work is done, and before anything is overwritten."""
    taken = {Path(name).resolve() for name in inputs if name and Path(name).exists()}
    for output in (name for name in outputs if name is not None):
        path = Path(output).resolve()
        if path in taken:
            raise click.UsageError(f"{output!r} is an input or another output. Choose another name.")
        if not path.parent.is_dir():
            raise click.UsageError(f"The folder of {output!r} does not exist.")
        taken.add(path)


def write(path: str, text: str) -> None:
    """To a file, or to standard output if it is named "-"."""
    if path == "-":
        click.echo(text, nl=False)
    else:
        write_atomically(path, text)
