"""The kit on QuantEcon, pymdptoolbox and mdpsolver, which the "peers" extra installs."""

from functools import partial
from importlib.metadata import version

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from study import ORANGE, SKY, run, table

from lpmdp import testing
from lpmdp.testing import Accepts, adapters

BOTH = {"values", "policy"}
POSITIVE = {"accepts": Accepts(masks=False, discount=(0.01, 1.0))}
APERIODIC = {"criterion": "average", "accepts": Accepts(masks=False, chains="aperiodic")}
UNICHAIN = {"criterion": "average", "accepts": Accepts(masks=False, chains="unichain")}
quantecon, toolbox, mdpsolver = (
    partial(partial, adapter) for adapter in (adapters.quantecon, adapters.mdptoolbox, adapters.mdpsolver)
)
SOLVERS = {
    "quantecon, policy iteration": (quantecon(), BOTH, {}),
    "quantecon, value iteration": (quantecon(method="value_iteration"), BOTH, {}),
    "quantecon, linear programming": (quantecon(method="linear_programming"), BOTH, {}),
    "quantecon, backward induction": (adapters.quantecon_backward_induction, BOTH, {"criterion": "horizon"}),
    "pymdptoolbox, ValueIteration": (toolbox(), BOTH, POSITIVE),
    "pymdptoolbox, ValueIterationGS": (toolbox(method="ValueIterationGS"), {"policy"}, POSITIVE),
    "pymdptoolbox, RelativeValueIteration": (toolbox(method="RelativeValueIteration"), {"gain"}, UNICHAIN),
    "mdpsolver, average reward": (mdpsolver(parallel=False), {"policy"}, APERIODIC),
    'mdpsolver, average reward, update="gs"': (mdpsolver(update="gs"), {"policy"}, APERIODIC),
}


def numbers(array) -> str:
    return f"`{np.asarray(array).tolist()}`"


def described(failure: testing.Failure) -> str:
    mdp, (P, r) = failure.instance, failure.instance.to_arrays()
    lines = failure.message.splitlines()
    what = lines[-1].strip() if failure.kind is testing.Fault.CRASH else lines[0]
    parts = [f"- **{failure.kind.capitalize()}** in `{failure.check}`. {what.removesuffix('.')}."]
    parts += [f"Likely cause: {failure.cause}."] if failure.cause else []
    parts += [f"It fits {' and '.join(failure.fits)}."] if failure.fits else []
    if mdp.n_pairs <= 12:
        parts.append(
            f"P = {numbers(P)}, r = {numbers(r)}" + f", γ = {mdp.discount:g}" * (mdp.discount < 1) + "."
        )
        if failure.expected is not None:
            parts.append(f"Expected {numbers(failure.expected)}, got {numbers(failure.actual)}.")
    else:
        parts.append(f"The model has {mdp.n_states} states and {mdp.n_actions} actions.")
    return "\n  ".join(parts)


def grid(reports: dict[str, testing.Report]) -> Figure:
    checks = list(dict.fromkeys(result.name for report in reports.values() for result in report.results))
    codes = [
        {r.name: ["skipped", "passed", "failed"].index(r.status) for r in x.results} for x in reports.values()
    ]
    figure, colours = Figure((13, 5), layout="constrained"), ["#eeeeee", SKY, ORANGE]
    axes = figure.subplots()
    cells = [[row.get(check, 0) for check in checks] for row in codes]
    axes.pcolormesh(cells, cmap=ListedColormap(colours), vmin=0, vmax=2, edgecolors="white")
    axes.set_xticks(np.arange(len(checks)) + 0.5, checks, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(reports)) + 0.5, list(reports))
    axes.invert_yaxis()
    labels = ["not run", "passed", "failed"]
    figure.legend([Patch(color=colour) for colour in colours], labels, loc="outside upper right", ncols=3)
    return figure


def study(quick: bool) -> tuple[Figure, str]:
    chosen = list(SOLVERS.items())[4:5] if quick else SOLVERS.items()
    only = "correct.plain" if quick else "*"
    reports = {
        name: testing.check_solver(solver, provides, only=only, **options)
        for name, (solver, provides, options) in chosen
    }
    rows = [
        [name, ", ".join(sorted(SOLVERS[name][1])), f"`{SOLVERS[name][2].get('accepts', Accepts())}`"]
        + [
            sum(result.status == status for result in report.results)
            for status in ("passed", "failed", "skipped")
        ]
        for name, report in reports.items()
    ]
    versions = ", ".join(
        f"{name} {version(name)}" for name in ("quantecon", "pymdptoolbox", "mdpsolver", "numpy")
    )
    parts = [
        "# Other libraries' solvers under the kit",
        f"{versions}; seed 0.",
        "Each solver runs through `lpmdp.testing.adapters`, which asks it for an error of 1e-6 × max |r| "
        "/ (1−γ) wherever it takes a tolerance. Iteration limits are the libraries' defaults. The kit's "
        "models are chosen to be hard, so the counts say nothing about how often a fault shows in practice, "
        "and some of what follows is documented behaviour that a caller has to check for.",
        table(["solver", "judged on", "declared", "checks passed", "failed", "skipped"], rows),
        "Each distinct failure has its shrunk model, as P[state][action][next state] and r[state][action].",
    ]
    for name, report in reports.items():
        if report.failures:
            parts += [f"## {name}", "\n".join(map(described, report.failures))]
    return grid(reports), "\n\n".join(parts)


if __name__ == "__main__":
    run(__file__, __doc__, study)
