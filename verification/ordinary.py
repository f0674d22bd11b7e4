"""Ordinary problems of 10 to 3,000 states, through every route, judged by certificates.

An interrupted run resumes where it stopped, unless the code has changed. The exit status is 1 if an answer
is wrong, something crashes, or a cross-check disagrees.
"""

import hashlib
import itertools
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from joblib import Memory, Parallel, delayed
from judging import study_options
from ordinary_instances import BANDS, GROUPS
from ordinary_judge import ALWAYS_CROSSCHECKED, DEFAULT, VERDICTS, Outcome, judge
from study import HERE, table

import lpmdp

COUNTS = dict(zip(GROUPS, (5000, 1000, 1000, 1000), strict=True))
FIRST = 1_100_000  # the code was debugged on problems before this one, so they would flatter it

_ABOUT = f"""\
# Ordinary problems, judged by certificates

The models are queues, grids, rivers, forests, Garnets, inventories, weakly coupled clusters, two wells and
Gymnasium's tables, with 10 to 3,000 states and a uniform or a single start. Two in five problems have smooth
or local features, and one in four has budgets. Every problem goes through the default route. Those of up to
{ALWAYS_CROSSCHECKED} states, and every fifth larger one, also go through `crosscheck`, and through the
textbook methods if they are plain LPs. Garnets and clusters do so only up to 1,000 states.

The other groups take the same models with a horizon of up to 50 steps; with total reward, as runs that stop
at random, shortest paths with and without traps, and chances of reaching a state; and as `Convex` with one
or two of the six penalties, under all four criteria.

- *Right*: the objective is proved within 1e-6 of the scale, the bounds meet the certified interval, and no
  state's value or action is at fault. The default route's certificate also accepts every part of its answer.
  On an infeasible problem, the route says so.
- *Wrong*: the objective, the bounds, or a state's value or action is off.
- *Undecided*: no certificate was narrow enough to say.
- *Crashed*: an exception that is not one of lpmdp's own.
- *Refused*: one of lpmdp's errors, other than the next two.
- *Stated limit*: `TooLarge`.
- *Ill-posed*: a problem that cannot be stated, such as a regularised one on a multichain model; a total
  reward that features make unbounded; or a refusal of features with a singular value between 1e-15 and
  1e-12 of the largest."""


def _source_digest() -> str:
    files = [*Path(lpmdp.__file__).parent.rglob("*.py"), *HERE.glob("ordinary*.py"), HERE / "judging.py"]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]


def misses(outcome: Outcome) -> list[str]:
    """What the outcome has that the project aims never to have."""
    found = [
        f"{route}: {verdict.name}. {verdict.note}"
        for route, verdict in outcome.routes.items()
        if verdict.name in ("wrong", "crashed", "undecided") or (route, verdict.name) == (DEFAULT, "refused")
    ]
    return found + [f"crosscheck: {outcome.crosscheck}."] * (outcome.crosscheck in ("disagree", "crashed"))


def is_faulty(outcome: Outcome) -> bool:
    names = {outcome.crosscheck, *(verdict.name for verdict in outcome.routes.values())}
    return bool(names & {"wrong", "crashed", "disagree"})


def _row(name: str, outcomes: Iterable[Outcome], route: str = DEFAULT) -> list[object]:
    tally = Counter(outcome.routes[route].name for outcome in outcomes if route in outcome.routes)
    return [name, tally.total(), *(tally[verdict] for verdict in VERDICTS)]


def section(group: str, outcomes: list[Outcome]) -> str:
    header, kinds = ["problems", *VERDICTS], sorted({outcome.kind for outcome in outcomes})
    routes = dict.fromkeys(route for outcome in outcomes for route in outcome.routes)
    rows = [_row(kind, (o for o in outcomes if o.kind == kind)) for kind in kinds]
    for low, high in itertools.pairwise([*BANDS[:-1], BANDS[-1] + 1]):
        rows.append(_row(f"{low:,} to {high - 1:,} states", (o for o in outcomes if low <= o.states < high)))
    checks = ", ".join(f"{name} {n:,}" for name, n in Counter(o.crosscheck for o in outcomes).most_common())
    lines = [f"- {o.index}, {o.about}. `{' '.join(miss.split())}`" for o in outcomes for miss in misses(o)]
    return "\n\n".join(
        [
            f"## {group.capitalize()}",
            f"Problems {outcomes[0].index:,} to {outcomes[-1].index:,}, of which "
            f"{sum(o.infeasible for o in outcomes):,} are infeasible. `crosscheck`: {checks}.",
            table(["route", *header], [_row(route, outcomes, route) for route in routes]),
            table(["default route", *header], rows),
            *(["The misses, each shown by `--show INDEX`:", "\n".join(lines)] if lines else []),
        ]
    )


def main() -> None:
    parser = study_options(__doc__)
    parser.add_argument("--default-only", action="store_true", help="leave the other routes out")
    options = parser.parse_args()
    groups = options.group or GROUPS
    if options.show is not None:
        outcome = judge(options.show, groups[0], options.default_only)
        verdicts = (f"{route}: {verdict.name}. {verdict.note}" for route, verdict in outcome.routes.items())
        print(outcome.about, *verdicts, f"crosscheck: {outcome.crosscheck}.", sep="\n")
        return
    first = options.first if options.instances else FIRST
    remembered = Memory(HERE / "__pycache__" / f"ordinary-{_source_digest()}", verbose=0).cache(judge)
    sections, faulty = [_ABOUT], False
    for group in groups:
        indices = range(first, first + (options.instances or COUNTS[group]))
        outcomes = Parallel(options.jobs)(
            delayed(remembered)(i, group, options.default_only) for i in indices
        )
        sections.append(section(group, outcomes))
        print(sections[-1], end="\n\n", flush=True)
        faulty |= any(map(is_faulty, outcomes))
    if not (options.instances or options.default_only):
        chosen = "".join(f' --group "{group}"' for group in options.group or ())
        page = "\n\n".join([*sections, f"Written by `python verification/ordinary.py{chosen}`.\n"])
        (HERE / "results" / "ordinary.md").write_text(page, encoding="utf-8")
    sys.exit(faulty)


if __name__ == "__main__":
    main()
