"""``lpmdp lessons``."""

import os
import subprocess
import sys
from importlib import resources
from pathlib import Path

import click

from lpmdp.errors import require
from lpmdp.formats.files import write_atomically
from lpmdp.lessons.jupyter import export


@click.command()
@click.argument("number", type=click.IntRange(1, 8), required=False)
@click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="lpmdp-lessons",
    show_default=True,
    help="Where your copies live. A file that is already there is kept.",
)
@click.option("--jupyter", is_flag=True, help="Write Jupyter notebooks beside your copies, and open nothing.")
@click.option("--port", type=click.IntRange(1, 65535), help="Default: a free one.")
@click.option("--headless", is_flag=True, help="Print the address, and start no browser.")
def command(number: int | None, folder: Path, jupyter: bool, port: int | None, headless: bool) -> None:
    """Copy the lessons into a folder and open them, or lesson NUMBER, in marimo on this computer only."""
    require("marimo", "lessons")
    copies = _copies(folder)
    chosen = copies if number is None else [copies[number - 1]]
    if jupyter:
        for lesson in chosen:
            _export(lesson)
        return
    options = ["--host", "127.0.0.1", "--token", "--skip-update-check", "--no-sandbox"]
    options += ["--config", "runtime.auto_instantiate=true"]  # or a lesson would open with no pictures
    options += ["--port", str(port)] * (port is not None) + ["--headless"] * headless
    opened = (folder if number is None else chosen[0]).resolve()
    arguments = [sys.executable, "-m", "marimo", "edit", *options, str(opened)]
    if os.name == "posix":  # marimo takes our place, so that Ctrl-C and kill reach it alone
        os.execv(sys.executable, arguments)
    raise SystemExit(subprocess.call(arguments))


def _copies(folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    copies = []
    for source in sorted(resources.files("lpmdp.lessons").iterdir(), key=lambda source: source.name):
        if source.name.startswith("lesson_"):
            copies.append(copy := folder / source.name)
            if not os.path.lexists(copy):
                write_atomically(copy, source.read_bytes())
            elif copy.is_file() and copy.read_bytes() != source.read_bytes():
                click.echo(f"Kept {copy}, which is edited or out of date. Move it to get the current lesson.")
    return copies


def _export(lesson: Path) -> None:
    notebook = lesson.with_suffix(".ipynb")
    if os.path.lexists(notebook):
        click.echo(f"Kept {notebook}. Delete it to export the lesson again.")
        return
    write_atomically(notebook, export(lesson))
    click.echo(f"Wrote {notebook}.")
