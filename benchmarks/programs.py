"""Our CVXPY routes beside the same programs written by hand, each built and solved. There is no target."""

from functools import partial

import by_hand
import numpy as np
from harness import Comparison, Entry, measure

import lpmdp

ACCURACY = 1e-6
_PROGRAMS = (
    ("LP", lpmdp.LP, "primal", partial(by_hand.lp_primal, solver="HIGHS")),
    ("LP", lpmdp.LP, "dual", partial(by_hand.lp_dual, solver="HIGHS")),
    ("Q-REPS", lpmdp.QREPS, "primal", lambda step: by_hand.primal(step, "CLARABEL", eliminate=False)[0]),
    (
        "Q-REPS, against d = μ eliminated:",
        lpmdp.QREPS,
        "primal",
        lambda step: by_hand.primal(step, "CLARABEL")[0],
    ),
    ("Q-REPS", lpmdp.QREPS, "dual", partial(by_hand.dual, solver="CLARABEL")),
)


def routes(options):
    table = Comparison("The CVXPY routes", "Program", "States", "Models")
    for program in _PROGRAMS:
        # Clarabel's number of steps varies by half from one model to the next, so no case is a single model.
        for states, count in options.pick([(4, 2)], [(5, 20), (50, 3), (200, 3)]):
            _compare(table, *program, states, count)


def _compare(table, name, kind, side, written, states, count):
    def draw(seeds):
        return [lpmdp.models.garnet(states, 5, 5, seed) for seed in seeds]

    def ours(mdps):
        return lambda: [lpmdp.solve(kind(mdp), side).objective for mdp in mdps]

    def theirs(mdps):
        steps = [by_hand.Step.of(mdp, 1.0, 1.0) for mdp in mdps]
        return lambda: [written(step) for step in steps]

    optima = np.array([lpmdp.solve(kind(mdp)).objective for mdp in draw(range(count))])

    def entry(title, solve):
        def prepare():
            warm = lpmdp.models.garnet(12, 2, 2)
            solve([warm])(), lpmdp.solve(lpmdp.REPS(warm))  # finishes the imports
            return solve(draw(range(count)))

        return Entry(title, prepare, lambda values: np.abs(values - optima).max())

    timings = [
        min((measure(entry(title, solve), repeat=False) for _ in range(3)), key=lambda timing: timing.seconds)
        for title, solve in (("lpmdp", ours), ("by hand", theirs))
    ]
    table.compare((f"{name} {side}", states, count), *timings, None, ACCURACY)
