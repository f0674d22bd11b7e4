"""``lpmdp check``: test a user's solver."""

import shutil
from typing import Any

import click
from rich.console import Console

from lpmdp.claims.loading import load_named
from lpmdp.cli.main import Exit
from lpmdp.cli.outputs import FILE_OR_STDOUT, check_outputs, write_json
from lpmdp.cli.running import file_of, progress_bar
from lpmdp.model.criteria import CRITERIA
from lpmdp.reporting.text import terminal
from lpmdp.testing.api import suite
from lpmdp.testing.contract import CHAINS, EPISODES, SOLVES, Accepts
from lpmdp.testing.programs import FORMATS, program
from lpmdp.testing.report import Report

# The switches of ``Accepts`` that --no-NAME turns off.
_REFUSABLE = {
    "masks": "It needs every action available.",
    "sparse": "It needs dense transitions.",
    "unreachable": "It needs a full start.",
    "features": "It needs tabular problems.",
    "constraints": "It takes no budgets.",
    "goals": "Under total reward, it takes no goal.",
    "terminal_rewards": "Under a horizon, it takes no terminal rewards.",
    "randomised": "It evaluates only deterministic policies.",
}
_ACCEPTED = ("discount", "rewards", "max_states", "chains", "episodes", "time_varying")


def _refusals(command: Any) -> Any:
    for name, about in reversed(_REFUSABLE.items()):
        command = click.option(f"--no-{name.replace('_', '-')}", is_flag=True, help=about)(command)
    return command


@click.command()
@click.argument("target", metavar="[FILE.py:NAME]", required=False)
@click.option(
    "--command", "line", metavar="COMMAND", help="A program to test instead; {} is the model's file."
)
@click.option(
    "--format", "form", type=click.Choice(FORMATS), default="json", help="Of that file. Default: json."
)
@click.option(
    "--provides",
    multiple=True,
    metavar="LIST",
    help="With commas: policy, values, values_up_to_constant, q_values, occupancy, objective, gain, theta, "
    "shadow_prices; or loss, gradient, update.  [default: what the first answer holds]",
)
@click.option("--tolerance", type=float, help="As a share of max |r| × the horizon. Default: 1e-6.")
@click.option("--absolute", default=0.0, help="An error that is allowed besides.")
@click.option("--solves", type=click.Choice(SOLVES, case_sensitive=False), default="MDP", show_default=True)
@click.option("--criterion", type=click.Choice(CRITERIA), default="discounted")
@click.option("--sampling", is_flag=True, help="It draws samples. The tolerance is then 0.05 by default.")
@click.option("--false-alarm", default=1e-3, show_default=True, help="The chance that sampling fails it.")
@click.option("--discount", nargs=2, type=float, metavar="LOW HIGH", help="The range of γ it accepts.")
@click.option("--rewards", nargs=2, type=float, metavar="LOW HIGH", help="The range of rewards it accepts.")
@click.option("--penalties", metavar="LIST", help="With commas: those of Convex that it accepts.")
@click.option("--chains", type=click.Choice(CHAINS), help="For average reward. Default: multichain.")
@click.option("--episodes", type=click.Choice(EPISODES), help="For total reward. Default: finite.")
@click.option("--time-varying", is_flag=True, help="Under a horizon, the model may vary with the step.")
@click.option("--max-states", type=int, help="The most states it accepts.")
@_refusals
@click.option("--seed", default=0, show_default=True)
@click.option("--timeout", default=10.0, show_default=True, help="Seconds after which a call has hung.")
@click.option("--effort", default=1.0, show_default=True, help="Multiplies the number of instances.")
@click.option("--only", default="*", metavar="GLOB", help="The checks to run.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Checks to skip. Repeatable.")
@click.option("-x", "--exit-first", is_flag=True, help="Stop at the first failure.")
@click.option("-v", "--verbose", is_flag=True, help="List every check, and show every failure in full.")
@click.option("--json", "json_path", type=FILE_OR_STDOUT, help="Write the report.")
def command(
    target: str | None,
    line: str | None,
    form: str,
    provides: tuple[str, ...],
    solves: str,
    penalties: str | None,
    verbose: bool,
    json_path: str | None,
    **options: Any,
) -> None:
    """Test the function NAME of FILE.py, which takes an lpmdp.MDP and returns an lpmdp.testing.Answer.

    Exit status: 0 it passed, 1 it failed or no check ran, 2 bad input.
    """
    if (target is None) == (line is None):
        raise click.UsageError("Name either a function, as FILE.py:NAME, or a program, with --command.")
    solver = load_named(target) if target else program(line or "", form)
    if line and shutil.which(solver.words[0]) is None:
        raise click.UsageError(
            f"There is no program {solver.words[0]!r}. Write one in this folder as ./NAME."
        )
    check_outputs(solver.words if line else [file_of(str(target))], [json_path])
    accepted: dict[str, Any] = {name: not options.pop(f"no_{name}") for name in _REFUSABLE}
    accepted |= {name: value for name in _ACCEPTED if (value := options.pop(name)) is not None}
    if penalties:
        accepted["penalties"] = _listed([penalties])
    accepts = Accepts(**accepted)
    selected = suite(
        solver, _listed(provides) if provides else None, solves=SOLVES[solves], accepts=accepts, **options
    )
    with progress_bar() as progress:
        task = progress.add_task("Checking", total=len(selected.checks))
        report = selected.report(lambda _: progress.advance(task))
    _show(Console(stderr=json_path == "-", highlight=False), report, verbose)
    if json_path is not None:
        write_json(json_path, report.to_json())
    raise SystemExit(Exit.AS_EXPECTED if report.passed else Exit.CONTRADICTED)


def _listed(texts: Any) -> list[str]:
    return ",".join(texts).replace(",", " ").split()


def _show(console: Console, report: Report, verbose: bool) -> None:
    for section in report.sections(verbose):
        for line in [*section.split("\n"), ""]:
            console.print(terminal(line), soft_wrap=True)
    if report.advice:
        console.print(
            terminal(report.advice.sentence(report.advice.flags), "yellow"), end="\n\n", soft_wrap=True
        )
    console.print(terminal(report.summary, "green" if report.passed else "bold red"), soft_wrap=True)
