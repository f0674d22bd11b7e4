"""The default check on every solver of the two zoos, on ten seeds."""

import warnings
from collections import Counter
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from solver_kinds import KINDS
from solver_zoo import FAULTY, SOUND, TEXTBOOK
from study import BLUE, run, table

from lpmdp import testing
from lpmdp.instances.cases import model_of


def reports(solver, options: dict, seeds: range) -> list[testing.Report]:
    # None of these hangs or takes the process down, so they need no worker.
    with np.errstate(all="ignore"):
        return [
            testing.check_solver(solver, seed=seed, timeout=None, exit_first=True, **options)
            for seed in seeds
        ]


def textbook_row(name: str, seeds: range) -> list:
    """Each report's own suggestion is followed, on the same seed."""
    at_once, afterwards, suggestions = 0, 0, Counter()
    for seed in seeds:
        with warnings.catch_warnings(action="ignore"):
            check = partial(testing.check_solver, TEXTBOOK[name], seed=seed, timeout=None)
            at_once += (first := check()).passed
            if first.advice:
                suggestions[f"`{first.advice.keywords}`"] += 1
                afterwards += check(**first.advice.options).passed
    return [name, at_once, afterwards, max(suggestions, key=suggestions.get, default="")]


def study(quick: bool) -> tuple[Figure, str]:
    seeds, names, both = (
        range(1 if quick else 10),
        slice(1 if quick else None),
        {"provides": {"values", "policy"}},
    )
    kinds = {
        "discounted": [{name: (x, both) for name, x in group.items()} for group in (SOUND, FAULTY)]
    } | KINDS
    sound, faulty = (
        {
            (kind, name): reports(*trial, seeds)
            for kind in list(kinds)[names]
            for name, trial in list(kinds[kind][i].items())[names]
        }
        for i in (0, 1)
    )
    figure = Figure((9, 1 + 0.2 * len(faulty)), layout="constrained")
    axes, rows = figure.subplots(), []
    for y, (key, runs) in enumerate(faulty.items()):
        failures = [report.failures[0] for report in runs if report.failures]
        tried = [1 + sum(result.instances for result in report.results) for report in runs if report.failures]
        axes.plot(tried, [y] * len(tried), "o", color=BLUE, alpha=0.35)
        usual = Counter(failure.check for failure in failures).most_common(1)
        states = max((model_of(failure.instance).n_states for failure in failures), default="")
        rows.append([*key, len(failures), usual[0][0] if usual else "", states])
    axes.set_yticks(range(len(faulty)), list(map(": ".join, faulty)), fontsize=7)
    axes.set(xlabel="instances up to the first failure, one dot a seed", xscale="log", ylim=(len(faulty), -1))
    axes.grid(alpha=0.25)
    flagged = [[*key, sum(not report.passed for report in runs)] for key, runs in sound.items()]
    textbook = [textbook_row(name, seeds) for name in ([] if quick else TEXTBOOK)]
    return figure, "\n\n".join(
        [
            "# The kit on solvers with planted faults",
            f"The {len(faulty)} faulty solvers of `solver_zoo.py` and `solver_kinds.py` were caught in "
            f"{sum(row[2] for row in rows)} of {len(faulty) * len(seeds)} runs, on {len(seeds)} seeds with "
            f"the default budget and tolerance. The {len(sound)} sound ones were flagged in "
            f"{sum(row[2] for row in flagged)} of {len(sound) * len(seeds)}. The solvers were written "
            "together with the kit, so this is no blind test. The solvers for budgets and relaxed LPs meet "
            "only the checks of their kind.",
            table(["kind", "fault", "seeds caught", "usually first by", "most states after shrinking"], rows),
            table(["kind", "sound solver", "seeds flagged"], flagged),
            table(
                ["textbook solver", "seeds passed at once", "passed with the suggestion", "usual suggestion"],
                textbook,
            ),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
