"""Regret against K under each kind of error, for both references, with the bounds drawn in."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from study import BLUE, ORANGE, panels, run, table

import lpmdp
from lpmdp.theorems import witnesses
from lpmdp.theorems.inexact import marginal_ratio, run_with, talks_bound

KINDS = ("none", "gaussian", "early stopping", "limit loss", "finite samples", "lazy")
NOISE = 0.05


def draw(axes: Any, title: str, problem: lpmdp.QREPS, error: str, K: int) -> list[list[Any]]:
    weights = problem.mdp.n_pairs if problem.features is None else problem.features.shape[1]
    instance = lpmdp.families.Run(problem, K, np.full((K, weights), NOISE))
    ks, rows = np.arange(1, K + 1), []
    for reference, colour in (("on-policy", ORANGE), ("mirror", BLUE)):
        steps = run_with(instance, reference, error)
        regret, bound = np.array([[step.regret, step.bound] for step in steps]).T
        talk = talks_bound(steps, marginal_ratio(problem.mdp))
        ours = "sharp bound" if reference == "mirror" else "sharp bound + drift"
        width = 1.2 if reference == "mirror" else 2.4  # where the two coincide, both still show
        axes.loglog(ks, regret, color=colour, lw=width, label=f"{reference}: regret")
        axes.loglog(ks, bound, "--", color=colour, lw=width / 1.5, label=f"{reference}: {ours}")
        axes.loglog(ks, talk, ":", color=colour, lw=width, label=f"{reference}: the talk's bound")
        broken = f"from K = {ks[regret > talk][0]}" if (regret > talk).any() else "no"
        rows.append(
            [title, reference, sum(step.error for step in steps), regret[-1], bound[-1], talk[-1], broken]
        )
    axes.set(xlabel="K", title=title)
    return rows


def study(quick: bool) -> tuple[Figure, str]:
    K, factored, lazy = (
        3 if quick else 100,
        witnesses.factored_run().problem,
        witnesses.lazy_run()[0].instance.problem,
    )
    runs = [(f"factored, {'exact steps' if kind == 'none' else kind}", factored, kind) for kind in KINDS]
    runs.append(("one state, lazy", lazy, "lazy"))
    figure, axes = panels(2, 4)
    rows = [row for one, given in zip(axes, runs, strict=False) for row in draw(one, *given, K)]
    axes[-1].axis("off")
    axes[-1].legend(*axes[0].get_legend_handles_labels(), loc="center", frameon=False, fontsize=11)
    header = [
        "model and error",
        "reference",
        "Σ ε",
        "regret",
        "sharp bound + drift",
        "talk's bound",
        "talk's bound broken",
    ]
    return figure, "\n\n".join(
        [
            "# Regret against K under each kind of error",
            f"The two stored counterexamples, after K = {K} steps. The factored model has C_γ = "
            f"{marginal_ratio(factored.mdp):.3g}, and the one-state model has C_γ = 1. Gaussian noise on θ "
            f"has standard deviation {NOISE}, early stopping takes three gradient steps, finite samples are "
            "100 a step, and the lazy choice is θ = 0. The mirror reference has no drift.",
            table(header, rows, 4),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
