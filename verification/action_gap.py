"""The action gap Q(0, stay) − Q(0, go) against α, beside the Q-REPS authors' figures."""

import numpy as np
from matplotlib.figure import Figure
from study import BLUE, GREEN, ORANGE, panels, run, table

import lpmdp

# α: η and the gap of the authors' exact agent, from github.com/sebascuri/qreps, exps/action_gap
AUTHORS = {0.1: (1, 22.3), 1.0: (1, 4.32), 10.0: (1, 0.758), 100.0: (1, 0.101), 1000.0: (10, 0.0131)}


def gaps(eta: float, alpha: float, steps: int) -> np.ndarray:
    """The gap of each step's Q."""
    problem = lpmdp.QREPS(lpmdp.models.two_state_stochastic(), eta, alpha)
    tables = np.array([step.solution.q_values for step in lpmdp.iterate(problem, steps)])
    return tables[:, 0, 0] - tables[:, 0, 1]


def study(quick: bool) -> tuple[Figure, str]:
    steps, alphas = 2 if quick else 10, np.logspace(-2, 4, 7 if quick else 25)
    found = np.array([gaps(1.0, alpha, steps) for alpha in alphas])
    reps = lpmdp.solve(lpmdp.REPS(lpmdp.models.two_state_stochastic(), eta=1.0)).policy[0]
    log_odds = np.log(reps[0] / reps[1])
    figure, (axes, scaled) = panels(1, 2)
    axes.loglog(alphas, found[:, 0], color=BLUE, label="the first step's Q")
    axes.loglog(alphas, found.sum(axis=1), color=GREEN, label=f"the sum of {steps} steps' Q")
    axes.loglog(alphas, log_odds / alphas, "k--", lw=1, label="REPS's log-odds / α")
    axes.loglog(list(AUTHORS), [gap for _, gap in AUTHORS.values()], "o", color=ORANGE, label="the authors")
    axes.set(xlabel="α", ylabel="Q(0, stay) − Q(0, go)", title="The action gap, η = 1")
    scaled.semilogx(alphas, alphas * found[:, 0], color=BLUE, label="α × the first step's gap")
    scaled.axhline(log_odds, color="k", ls="--", lw=1, label="REPS's log-odds")
    scaled.set(xlabel="α", ylabel="log π(stay) − log π(go)", title="The policy tends to REPS's")
    for one in (axes, scaled):
        one.legend(fontsize=8)
    rows = []
    for alpha, (eta, theirs) in AUTHORS.items():
        ours = gaps(1.0, alpha, steps)
        rows.append([f"{alpha:g}", ours[0], alpha * ours[0], ours.sum(), theirs, eta])
    return figure, "\n\n".join(
        [
            "# The action gap against α",
            "The stochastic two-state model under average reward, with exact steps and η = 1. As α grows, "
            f"α × gap tends to {log_odds:.4f}, the log-odds of REPS's policy, so the gap falls like 1/α.",
            table(
                ["α", "first gap", "α × first gap", f"sum of {steps} gaps", "the authors", "their η"], rows
            ),
            "The authors' figures are not the same quantity. Their agent takes gradient steps, accumulates "
            "Q over updates and has no π_ref in its soft value, and they report the largest gap of a run. "
            "Only the slope can be compared.",
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
