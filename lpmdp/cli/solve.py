"""``lpmdp solve``."""

from collections.abc import Callable

import click
from rich.console import Console

import lpmdp
from lpmdp.cli.inputs import MODEL_HELP, ModelArgument, model_argument
from lpmdp.cli.outputs import FILE_OR_STDOUT, check_outputs, write, write_json
from lpmdp.errors import InvalidProblem
from lpmdp.formats import numbers
from lpmdp.model.convex import Convex
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem
from lpmdp.model.terms import PENALTIES
from lpmdp.reporting import solutions
from lpmdp.routes.solve import METHODS, solve

_PROBLEMS: dict[str, Callable[..., Problem]] = {"lp": LP, "qlp": QLP, "reps": REPS, "qreps": QREPS}
# By kind of problem, the rates that it takes. The name of a penalty stands for Convex with that penalty.
_RATES: dict[str, tuple[str, ...]] = {"lp": (), "qlp": (), "reps": ("eta",), "qreps": ("eta", "alpha")}
_RATES |= {name: ("alpha" if kind.acts_on_policy else "eta",) for name, kind in PENALTIES.items()}


@click.command(epilog=MODEL_HELP)
@model_argument()
@click.option(
    "--problem",
    "kind",
    type=click.Choice(list(_RATES), case_sensitive=False),
    help="Or a penalty on the LP. Default: lp.",
)
@click.option("--eta", metavar="η", help="The rate of a penalty on the occupancy. Default: 1.")
@click.option("--alpha", metavar="α", help="The rate of a penalty on the policy. Default: 1.")
@click.option(
    "--method", type=click.Choice(METHODS), default=METHODS[0], help="primal and dual go through CVXPY."
)
@click.option("--certify", is_flag=True, help="Enclose the optimum in exact or ball arithmetic.")
@click.option(
    "--states", type=click.IntRange(0), default=20, metavar="N", help="How many to print. Default: 20."
)
@click.option(
    "--json", "json_path", type=FILE_OR_STDOUT, help="Write the whole solution; - is standard output."
)
@click.option("--csv", "csv_path", type=FILE_OR_STDOUT, help="Write a row for each state and action.")
def command(
    model: ModelArgument,
    kind: str | None,
    eta: str | None,
    alpha: str | None,
    method: str,
    certify: bool,
    states: int,
    json_path: str | None,
    csv_path: str | None,
) -> None:
    """Solve a model, or a problem that lpmdp.save wrote."""
    check_outputs(model.files, [json_path, csv_path])
    problem = _problem(model.instance(), kind, eta=eta, alpha=alpha)
    solution = solve(problem, method=method)
    certificate = lpmdp.certify_solution(problem, solution) if certify else None
    if json_path is not None:
        write_json(json_path, solutions.to_json(solution, certificate))
    if csv_path is not None:
        write(csv_path, solutions.to_csv(solution))
    Console(stderr="-" in (json_path, csv_path)).print(solutions.summary(solution, certificate, states))


def _problem(instance: MDP | Problem, kind: str | None, **rates: str | None) -> Problem:
    stored = None if isinstance(instance, MDP) else type(instance).__name__.lower()
    if stored and kind not in (None, stored):
        raise InvalidProblem(f"The file holds a problem of the kind {stored}. Leave out --problem.")
    kind = kind or stored or "lp"
    given = {
        name: numbers.nearest_float(text, f"--{name}") for name, text in rates.items() if text is not None
    }
    for name in given.keys() - _RATES.get(kind, ()):
        takers = " or ".join(other for other, taken in _RATES.items() if name in taken)
        cure = "Leave it out." if stored else f"Add --problem {takers}."
        raise InvalidProblem(f"{kind} has no --{name}. {cure}")
    if not isinstance(instance, MDP):
        return instance.replace(**given) if given else instance
    if kind in PENALTIES:
        return Convex(instance, PENALTIES[kind](*given.values() or [1.0]))
    return _PROBLEMS[kind](instance, **given)
