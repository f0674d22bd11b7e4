"""``lpmdp check``: test a user's solver."""

from typing import Any

import click
from rich.console import Console
from rich.table import Table

from lpmdp.claims.loading import load_named
from lpmdp.cli.main import Exit
from lpmdp.cli.running import progress_bar
from lpmdp.reporting.text import terminal
from lpmdp.testing.api import suite
from lpmdp.testing.contract import CHAINS, SOLVES, Accepts
from lpmdp.testing.report import Report, Status

_STYLES = {Status.PASSED: "green", Status.FAILED: "bold red", Status.SKIPPED: "yellow"}


@click.command(short_help="Test your solver.")
@click.argument("target", metavar="FILE.py:NAME")
@click.option(
    "--provides",
    multiple=True,
    metavar="LIST",
    help="With commas: policy, values, values_up_to_constant, q_values, occupancy, objective, gain; or loss, "
    "gradient, update.  [default: what the first answer holds]",
)
@click.option("--tolerance", default=1e-6, show_default=True, help="As a share of max |r| / (1−γ).")
@click.option("--solves", type=click.Choice(SOLVES, case_sensitive=False), default="MDP", show_default=True)
@click.option("--criterion", type=click.Choice(["discounted", "average"]), default="discounted")
@click.option(
    "--discount", nargs=2, default=(0.0, 1.0), metavar="LOW HIGH", help="The range of γ it accepts."
)
@click.option("--chains", type=click.Choice(CHAINS), default="multichain", help="For average reward.")
@click.option("--max-states", type=int, help="The most states it accepts.")
@click.option("--no-masks", is_flag=True, help="It needs every action available.")
@click.option("--no-sparse", is_flag=True, help="It needs dense transitions.")
@click.option("--no-unreachable", is_flag=True, help="It needs a full start.")
@click.option("--no-features", is_flag=True, help="It needs tabular problems.")
@click.option("--seed", default=0, show_default=True)
@click.option("--timeout", default=10.0, show_default=True, help="Seconds after which a call has hung.")
@click.option("--effort", default=1.0, show_default=True, help="Multiplies the number of instances.")
@click.option("--only", default="*", metavar="GLOB", help="The checks to run.")
@click.option("-x", "--exit-first", is_flag=True, help="Stop at the first failure.")
def command(
    target: str,
    provides: tuple[str, ...],
    tolerance: float,
    solves: str,
    criterion: str,
    seed: int,
    timeout: float,
    effort: float,
    only: str,
    exit_first: bool,
    **accepted: Any,
) -> None:
    """Test the function NAME of FILE.py, which takes an lpmdp.MDP and returns an lpmdp.testing.Answer.

    Exit status: 0 it passed, 1 it failed or no check ran, 2 bad input.
    """
    taken = {name: not accepted.pop(f"no_{name}") for name in ("masks", "sparse", "unreachable", "features")}
    checks = suite(
        load_named(target),
        ",".join(provides).replace(",", " ").split() if provides else None,
        tolerance,
        seed,
        solves=SOLVES[solves],
        criterion=criterion,
        accepts=Accepts(**accepted, **taken),
        timeout=timeout,
        effort=effort,
        only=only,
        exit_first=exit_first,
    )
    with progress_bar() as progress:
        task = progress.add_task("Checking", total=len(checks.plans))
        report = checks.report(lambda _: progress.advance(task))
    _show(report)
    raise SystemExit(Exit.AS_EXPECTED if report.passed else Exit.CONTRADICTED)


def _show(report: Report) -> None:
    console, table = Console(highlight=False), Table("check", "result", "", box=None, pad_edge=False)
    for result in report.results:
        table.add_row(result.name, terminal(result.status, _STYLES[result.status]), terminal(result.note))
    console.print(table)
    for failure in report.failures:
        for index, line in enumerate(["", *str(failure).split("\n")]):
            console.print(terminal(line, "bold red" * (index == 1)), soft_wrap=True)
    console.print()
    console.print(terminal(report.summary, "green" if report.passed else "bold red"), soft_wrap=True)
