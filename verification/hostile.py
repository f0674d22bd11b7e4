"""Hostile instances: our solver, plain CVXPY and L-BFGS-B, each judged by certificates.

To rebuild instance i in Python, from this folder: from hostile_instances import instance; instance(i, group).
"""

import sys
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from hostile_instances import GROUPS, instance
from hostile_peers import ITERATIONS, by_cvxpy, by_lbfgs
from joblib import Parallel, delayed
from judging import (
    INFEASIBLE,
    TOLERANCE,
    UNBOUNDED,
    certified_optimum,
    judge_objective,
    judge_unbounded,
    kind_of,
    study_options,
)
from matplotlib.figure import Figure
from study import BLUE, GREY, ORANGE, PINK, SKY, panels, run, table

import lpmdp
from lpmdp.errors import Unbounded
from lpmdp.model.problems import Problem, Regularised

COUNTS, GROSS = dict(zip(GROUPS, (10_000, 3_000, 3_000, 3_000), strict=True)), 1e-3
FIRST = 400_000  # the solver was debugged on the instances before this one, so they would flatter it
OURS = "lpmdp"
VERDICTS = {
    "right": BLUE,
    "objective only": SKY,
    "refused": GREY,
    "silently wrong": ORANGE,
    "undecided": PINK,
}

_HEADER = ["instances", *VERDICTS, f"wrong by over {GROSS:g}"]
_INSTANCES = """\
{count:,} instances of the four problems with up to 8 states: rewards from 1e-9 to 1e9, η and α from 1e-6 to
1e6, γ from 0 to 1 − 1e-7 and average reward, unreachable and rarely visited states, zeros in the references,
dependent and badly scaled features, and budgets. {infeasible:,} are infeasible, and the right answer there is
to say so."""
_RULES = """\
An answer is *right* if its objective is proved within {tolerance:g} of the scale (the largest reward, or the
optimum's size if that is more), *silently wrong* if it is given as solved and proved farther off, and
*undecided* if no certificate was narrow enough to say. Ours must also have its policy, occupancy and dual
point accepted, or it counts as *objective only*. A solver *refuses* by raising, or by any status but success,
"inaccurate" included.

The peers get no rescaling and run at their default tolerances, which for SCS and L-BFGS-B are looser than
{tolerance:g}; hence the last column. Their iterations are capped: {caps}.
Those tolerances are partly absolute, so many of their errors come from tiny rewards. L-BFGS-B minimises the
closed-form dual, so it has no LPs."""


_GROUPS = {
    "horizon": "The same with 1 to 5 steps, which may differ, and a terminal reward.",
    "total": "The same with chances down to 1e-7 that a pair ends the run, cycles that pay nothing, states "
    "worth −∞, and goals. Where a cycle gains, or features let one gain, the right answer is to say so.",
    "penalties": "`Convex` with each of the six penalties, under all four criteria.",
}


class Outcome(NamedTuple):
    index: int
    solver: str
    kind: str
    infeasible: bool
    verdict: str
    error: float  # the least that the objective is off by, as a share of the scale
    note: str


def _answers(problem: Problem, ours_only: bool) -> tuple[dict[str, Any], str]:
    """Each solver's answer, "infeasible" or None; and our solver's message."""
    try:
        answers, message = {OURS: lpmdp.solve(problem)}, ""
    except lpmdp.LpmdpError as error:
        said = {lpmdp.Infeasible: INFEASIBLE, Unbounded: UNBOUNDED}.get(type(error))
        answers, message = {OURS: said}, repr(error)
    if not ours_only:
        answers |= {solver: by_cvxpy(problem, solver) for solver in ("Clarabel", "SCS")}
        answers |= {"L-BFGS-B": by_lbfgs(problem)} if isinstance(problem, Regularised) else {}
    return answers, message


def _other_points(problem: Problem) -> dict[str, Any]:
    """The points of the CVXPY routes, however poor. A wide certificate could hide a wrong answer."""
    points = {}
    for route in "primal", "dual":
        try:
            points[route] = lpmdp.solve(problem, route)
        except lpmdp.LpmdpError as error:
            points[route] = getattr(error, "partial", None)
    return points


def judge(index: int, group: str, ours_only: bool) -> list[Outcome]:
    problem = instance(index, group)
    answers, message = _answers(problem, ours_only or group != GROUPS[0])
    kind, outcomes = kind_of(problem), []
    if answers[OURS] == UNBOUNDED:
        return [Outcome(index, OURS, kind, False, judge_unbounded(problem), 0.0, message)]
    bounds, certificates = certified_optimum(problem, answers)
    if judge_objective(problem, answers[OURS], bounds)[0] == "undecided":
        bounds, certificates = certified_optimum(problem, answers | _other_points(problem))
    certificate = certificates.get(OURS)
    for solver, answer in answers.items():
        verdict, error = judge_objective(problem, answer, bounds)
        if solver == OURS and verdict == "right" and certificate and not certificate.accepts(TOLERANCE):
            verdict = "objective only"
        outcomes.append(
            Outcome(index, solver, kind, bounds is None, verdict, error, message or repr(certificate))
        )
    return outcomes


def _figure(by_solver: dict[str, list[Outcome]]) -> Figure:
    figure, (shares, errors) = panels(1, 2)
    names, left = list(by_solver), np.zeros(len(by_solver))
    for verdict, colour in VERDICTS.items():
        widths = np.array(
            [100 * np.mean([o.verdict == verdict for o in some]) for some in by_solver.values()]
        )
        if widths.any():
            shares.barh(names, widths, left=left, color=colour, label=verdict)
        left += widths
    shares.set(xlabel="% of instances", xlim=(0, 100), title="What each solver did")
    shares.invert_yaxis()
    figure.legend(loc="outside lower left", ncols=3, fontsize=8, frameon=False)
    levels = np.logspace(-15, 0, 61)
    for (name, some), style in zip(by_solver.items(), ("k-", "k--", "k:", "k-."), strict=False):
        sizes = np.array([o.error for o in some if o.verdict != "refused"])
        errors.semilogx(levels, 100 * (sizes[:, None] > levels).mean(axis=0), style, lw=1.2, label=name)
    errors.axvline(TOLERANCE, color=ORANGE, lw=1)
    errors.set(
        xlabel="error, as a share of the scale",
        ylabel="% of answers proved worse",
        title="Answers given as solved",
    )
    errors.set_xticks(levels[::12])
    errors.legend(fontsize=8)
    return figure


def _row(name: str, some: list[Outcome]) -> list[Any]:
    tally = Counter(outcome.verdict for outcome in some)
    return [name, len(some), *(tally[verdict] for verdict in VERDICTS), sum(o.error > GROSS for o in some)]


def _our_results(ours: list[Outcome]) -> list[str]:
    kinds = [_row(kind, [o for o in ours if o.kind == kind]) for kind in sorted({o.kind for o in ours})]
    misses = [f"- {o.index}, {o.kind}: {o.verdict}. `{o.note}`" for o in ours if o.verdict != "right"]
    return [
        table([OURS, *_HEADER], [*kinds, _row("all", ours)]),
        *(["Our misses, each shown by `--show INDEX`:", "\n".join(misses)] if misses else []),
    ]


def study(indices: dict[str, range], jobs: int, ours_only: bool) -> tuple[Figure, str]:
    figure, parts = Figure(), ["# Hostile instances, judged by certificates"]
    for group, some in indices.items():
        by_solver: dict[str, list[Outcome]] = {}
        for batch in Parallel(jobs)(delayed(judge)(index, group, ours_only) for index in some):
            for outcome in batch:
                by_solver.setdefault(outcome.solver, []).append(outcome)
        ours = by_solver[OURS]
        parts.append(f"## {group.capitalize()}")
        if group == GROUPS[0]:
            figure, caps = (
                _figure(by_solver),
                ", ".join(f"{solver} at {n:,}" for solver, n in ITERATIONS.items()),
            )
            parts += [
                _INSTANCES.format(count=len(some), infeasible=sum(o.infeasible for o in ours)),
                table(["solver", *_HEADER], [_row(*item) for item in by_solver.items()]),
                _RULES.format(tolerance=TOLERANCE, caps=caps),
            ]
        else:
            parts.append(f"{_GROUPS[group]} {sum(o.infeasible for o in ours):,} are infeasible.")
        parts += _our_results(ours)
    return figure, "\n\n".join(parts)


def main() -> None:
    parser = study_options(__doc__)
    parser.add_argument("--ours-only", action="store_true", help="leave the peers out, and write nothing")
    parser.add_argument("--quick", action="store_true", help="run a tiny version and write nothing")
    options = parser.parse_args()
    groups = options.group or GROUPS
    if options.show is not None:
        outcomes = judge(options.show, groups[0], options.ours_only)
        verdicts = (f"{o.solver}: {o.verdict}" for o in outcomes)
        print(instance(options.show, groups[0]), outcomes[0].note, *verdicts, sep="\n")
        return
    count, jobs = (12, 1) if options.quick else (options.instances, options.jobs)
    first = options.first if count else FIRST
    indices = {group: range(first, first + (count or COUNTS[group])) for group in groups}
    sys.argv[1:] = ["--quick"] if count or options.group or options.ours_only else []
    run(__file__, __doc__, lambda _: study(indices, jobs, options.ours_only))


if __name__ == "__main__":
    main()
