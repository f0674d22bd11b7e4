"""The default check on every solver of the zoo, on ten seeds."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure
from solver_zoo import FAULTY, SOUND
from study import BLUE, run, table

from lpmdp import testing


def study(quick: bool) -> tuple[Figure, str]:
    seeds, names = range(1 if quick else 10), slice(1 if quick else None)

    def reports(solver) -> list[testing.Report]:
        # None of these hangs or takes the process down, so they need no worker.
        with np.errstate(all="ignore"):
            return [
                testing.check_solver(solver, {"values", "policy"}, seed=seed, timeout=None, exit_first=True)
                for seed in seeds
            ]

    faulty = {name: reports(solver) for name, solver in list(FAULTY.items())[names]}
    sound = {name: reports(solver) for name, solver in list(SOUND.items())[names]}
    figure = Figure((8, 1 + 0.22 * len(faulty)), layout="constrained")
    axes, rows = figure.subplots(), []
    for y, (name, runs) in enumerate(faulty.items()):
        failures = [report.failures[0] for report in runs if report.failures]
        tried = [1 + sum(result.instances for result in report.results) for report in runs if report.failures]
        axes.plot(tried, [y] * len(tried), "o", color=BLUE, alpha=0.35)
        usual = Counter(failure.check for failure in failures).most_common(1)
        states = max((failure.instance.n_states for failure in failures), default="")
        rows.append([name, len(failures), usual[0][0] if usual else "", states])
    axes.set_yticks(range(len(faulty)), list(faulty), fontsize=8)
    axes.set(xlabel="instances up to the first failure, one dot a seed", xscale="log", ylim=(len(faulty), -1))
    axes.grid(alpha=0.25)
    caught = sum(row[1] for row in rows)
    flagged = [[name, sum(not report.passed for report in runs)] for name, runs in sound.items()]
    return figure, "\n\n".join(
        [
            "# The kit on solvers with planted faults",
            f"The {len(faulty)} faulty solvers of `solver_zoo.py` were caught in {caught} of "
            f"{len(faulty) * len(seeds)} runs, on {len(seeds)} seeds with the default budget and "
            f"tolerance. The {len(sound)} sound ones were flagged in {sum(row[1] for row in flagged)} of "
            f"{len(sound) * len(seeds)}. The zoo was written together with the kit, so it is no blind test.",
            table(["fault", "seeds caught", "usually first by", "most states after shrinking"], rows),
            table(["sound solver", "seeds flagged"], flagged),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
