"""The ``lpmdp`` command. Each subcommand is the ``command`` of the module with its name."""

import importlib
import io
import sys
from enum import IntEnum
from typing import Any

import click

from lpmdp.errors import LpmdpError, NotConverged

SUMMARIES = {
    "verify": "Run the catalogue of claims, on built-in families or on your model.",
    "solve": "Solve a model.",
    "explain": "Write out a small model's primal and dual LPs in fractions.",
    "claims": "List the catalogue, or explain one claim.",
    "falsify": "Search for a counterexample and save it.",
    "replay": "Re-check a saved counterexample.",
    "check": "Test your solver.",
    "lessons": "Open the interactive lessons.",
}


class Exit(IntEnum):
    AS_EXPECTED = 0
    CONTRADICTED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3


class Commands(click.Group):
    """Imports a command only to run it, and turns our errors into one line and an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"lpmdp.cli.{cmd_name}").command if cmd_name in SUMMARIES else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUMMARIES.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader has gone
        except (LpmdpError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(Exit.INCONCLUSIVE if isinstance(error, NotConverged) else Exit.BAD_INPUT)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="lpmdp")
def main() -> None:
    """Check the linear-programming theory of MDPs numerically.

    Exit status: 0 every verdict is as expected, 1 one is contradicted, 2 bad input, 3 inconclusive.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # labels and formulas may be outside its encoding
        sys.stdout.reconfigure(errors="backslashreplace")
