"""What the commands that run claims share: options, checkpoints, the progress bar and the exit status."""

import functools
import itertools
import os
import re
import shlex
import signal
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from lpmdp.claims.search.result import Result, Verdict
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.storage.counterexample import Counterexample, relative
from lpmdp.cli.main import Exit
from lpmdp.cli.outputs import FILE
from lpmdp.model.checks import printable
from lpmdp.reporting.verdicts import lines
from lpmdp.theorems.lookup import find

Command = Callable[..., Any]

claim_argument = click.argument("target", metavar="ID|FILE.py:NAME")
trials_option = click.option(
    "--trials", type=click.IntRange(1), metavar="N", help="A budget that makes the result repeatable."
)
show_option = click.option(
    "--show", type=click.Choice(["latex", "python"]), multiple=True, help="Print the counterexample so too."
)
seed_option = click.option("--seed", type=click.IntRange(0), default=0, metavar="N", help="Default: 0.")
timeout_option = click.option(
    "--timeout", type=float, metavar="SECONDS", help="Stop a claim that takes longer on one instance."
)
drop_option = click.option("--drop", multiple=True, metavar="ASSUMPTION", help="Go without this assumption.")


def run_options(command: Command) -> Command:
    """Gives a command the parameters seed, timeout, jobs, scheduler and checkpoint."""
    options = (
        seed_option,
        timeout_option,
        click.option("--jobs", type=int, metavar="N", help="Workers. Default: one for each core."),
        click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster."),
        click.option("--checkpoint", type=FILE, help="Keep the work done in this file, and resume from it."),
    )
    for option in reversed(options):
        command = option(command)
    return command


def chosen_claim(target: str, drop: Iterable[str]) -> Claim:
    return functools.reduce(Claim.without, drop, find(target))


def file_of(address: str) -> str:
    """The file in FILE.py:NAME, which no output may overwrite. It is empty for an id of the catalogue."""
    return address.rpartition(":")[0]


def progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


@contextmanager
def resumable(checkpoint: str | None, key: str) -> Iterator[Path | None]:
    """The checkpoint to use. Unless the user names one, it lives in the cache until the run has finished."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lpmdp"
    path: Path | None = Path(checkpoint) if checkpoint else cache / f"{key}.checkpoint"
    if checkpoint is None:
        with suppress(OSError):
            cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        path = path if os.access(cache, os.W_OK) else None
    if path is not None and path.exists():
        click.echo(f"Reading the work kept in {printable(str(path))}.", err=True)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield path
    except KeyboardInterrupt:
        advice = "Name a --checkpoint to keep the work." if path is None else "The same command resumes it."
        click.echo(f"\nInterrupted. {advice}", err=True)
        raise SystemExit(Exit.INTERRUPTED) from None
    finally:
        signal.signal(signal.SIGTERM, before)
    if checkpoint is None and path is not None:
        path.unlink(missing_ok=True)


def exit_status(results: Iterable[Result]) -> Exit:
    """A claim that was never evaluated settles nothing, unless it is the user's model that rules it out."""
    surprises = {result.verdict for result in results if not result.as_expected}
    if surprises & {Verdict.HELD, Verdict.REFUTED}:
        return Exit.CONTRADICTED
    return Exit.INCONCLUSIVE if surprises else Exit.AS_EXPECTED


def print_result(result: Result, show: tuple[str, ...], err: bool = False) -> None:
    Console(stderr=err, highlight=False).print(lines(str(result)), soft_wrap=True)
    if found := result.counterexample:
        print_forms(found, show, err)


def print_forms(found: Counterexample, forms: Iterable[str], err: bool = False) -> None:
    for form in forms:
        click.echo("\n" + (found.to_latex() if form == "latex" else found.to_python()), err=err)


def save_counterexample(
    found: Counterexample, output: str | None, others: Iterable[str | None] = (), err: bool = False
) -> None:
    """To ``output``, or by default to a new file in the current folder that is none of the ``others``."""
    stem = re.sub(r"[^\w.-]+", "_", found.claim).lstrip(".-")[:100]
    taken = {Path(name).resolve() for name in others if name}
    names = (f"{stem}{f'-{n}' * (n > 1)}.counterexample.json" for n in itertools.count(1))
    output = output or next(x for x in names if not Path(x).exists() and Path(x).resolve() not in taken)
    found.save(output)
    own = ["--claim", relative(found.address)] if ":" in found.address else []
    click.echo(
        printable(f"Saved. Check it again with: {shlex.join(['lpmdp', 'replay', output, *own])}"), err=err
    )
