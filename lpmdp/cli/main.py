"""The ``lpmdp`` command. Each subcommand is the ``command`` of the module with its name."""

import importlib
import io
import os
import sys
import traceback
from enum import IntEnum
from typing import Any

import click

from lpmdp.errors import LpmdpError, NotConverged, WrongAnswer

SUMMARIES = {
    "verify": "Run the catalogue of claims, on built-in families or on your model.",
    "solve": "Solve a model.",
    "explain": "Write out a small model's primal and dual LPs in fractions.",
    "claims": "List the catalogue, or explain one claim.",
    "falsify": "Search for a counterexample and save it.",
    "sharpen": "Find the best constant in an inequality.",
    "prove": "Prove a claim for every small model.",
    "replay": "Re-check a saved counterexample.",
    "check": "Test your solver.",
    "lessons": "Open the interactive lessons.",
}


class Exit(IntEnum):
    AS_EXPECTED = 0
    CONTRADICTED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    INTERNAL_ERROR = 4
    INTERRUPTED = 130  # the shell's numbers for SIGINT and SIGPIPE
    BROKEN_PIPE = 141


class Commands(click.Group):
    """Imports a command only to run it, and turns every failure into an exit status that is not a verdict."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"lpmdp.cli.{cmd_name}").command if cmd_name in SUMMARIES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def main(self, *arguments: Any, **options: Any) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a terminal's encoding may lack a label or a formula
                stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
        return super().main(*arguments, **options)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, click.UsageError):
            raise
        except BaseException as error:
            ctx.exit(_report(error))


def _report(error: BaseException) -> Any:
    """Say what went wrong, and return the exit status."""
    # rich raises another error while it handles a broken pipe.
    if isinstance(error, BrokenPipeError) or isinstance(error.__context__, BrokenPipeError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python fails again as it flushes the output
        return Exit.BROKEN_PIPE
    if isinstance(error, SystemExit):
        return error.code
    if isinstance(error, KeyboardInterrupt | click.Abort):
        return Exit.INTERRUPTED
    if isinstance(error, LpmdpError | OSError | click.ClickException):
        click.echo(f"Error: {error}", err=True)
        if isinstance(error, WrongAnswer):
            return Exit.CONTRADICTED
        return Exit.INCONCLUSIVE if isinstance(error, NotConverged) else Exit.BAD_INPUT
    traceback.print_exception(error)
    click.echo("Error: lpmdp failed unexpectedly. This is no verdict.", err=True)
    return Exit.INTERNAL_ERROR


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lpmdp")
def main() -> None:
    """Check the linear-programming theory of MDPs numerically.

    Exit status: 0 every verdict is as expected, 1 one is contradicted, 2 bad input, 3 inconclusive,
    4 an internal error.
    """
