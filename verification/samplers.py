"""The two-player game with either sampler and its default step sizes, against Newton's method."""

import numpy as np
from matplotlib.figure import Figure
from study import BLUE, GREY, ORANGE, panels, run, table, two_state

import lpmdp
from lpmdp import losses

SAMPLES = 200
SAMPLERS = ("exponentiated-gradient", "best-response")


def problems() -> dict[str, lpmdp.QREPS]:
    garnet = lpmdp.models.garnet(20, 4, 3)
    return {
        "two states, tabular": lpmdp.QREPS(two_state(), 5.0, 5.0),
        "Garnet 20×4, 8 features": lpmdp.QREPS(garnet, 5.0, 5.0, lpmdp.features.random(80, 8)),
        "Garnet 20×4, tabular": lpmdp.QREPS(garnet, 5.0, 5.0),
    }


def study(quick: bool) -> tuple[Figure, str]:
    counts, seeds = ([10, 100], 2) if quick else ([10, 100, 1000, 10_000, 100_000], 20)
    figure, axes = panels(1, 3)
    rows, newton_rows = [], []
    for one, (name, problem) in zip(axes, problems().items(), strict=True):
        samples = lpmdp.sample_transitions(problem.mdp, problem.ref_occupancy, SAMPLES, seed=0)
        terms = losses.empirical_terms(problem, samples)
        best = lpmdp.minimise(terms)
        start = losses.Loss(terms, np.zeros(terms.size)).value - best.value
        newton_rows.append(
            [name, start, best.iterations, best.gap, best.bound, "yes" if best.at_bound else "no"]
        )
        for sampler, colour in zip(SAMPLERS, (BLUE, ORANGE), strict=True):
            values = [
                [
                    lpmdp.play_game(terms, T, sampler, bound=best.bound, warm_start=False, seed=seed).value
                    for T in counts
                ]
                for seed in range(seeds)
            ]
            low, median, high = np.quantile((np.array(values) - best.value) / start, [0.1, 0.5, 0.9], axis=0)
            one.loglog(counts, median, "o-", color=colour, ms=3, label=sampler)
            one.fill_between(counts, low, high, color=colour, alpha=0.15, lw=0)
            rows.append([name, sampler, *median])
        one.loglog(counts, np.sqrt(counts[0] / np.array(counts)), ":", color=GREY, label="slope of 1/√T")
        one.set(xlabel="rounds T", title=f"{name}\nNewton: {best.iterations} steps")
    axes[0].set_ylabel("share of the gap at θ = 0 that is left")
    axes[0].legend(fontsize=8)
    return figure, "\n\n".join(
        [
            "# The two samplers against Newton",
            f"The empirical loss of {SAMPLES} transitions, with α = η = 5 and γ = 0.9. The table gives the "
            f"share of Ĝ(0) − min Ĝ that the averaged θ leaves, as the median of {seeds} seeds. The "
            "figure's bands run from the 10th to the 90th percentile.",
            table(["problem", "sampler", *(f"T = {T:,}" for T in counts)], rows, 2),
            "Newton's method, over the same box:",
            table(
                ["problem", "Ĝ(0) − min Ĝ", "steps", "gap left, at most", "box", "box active"], newton_rows
            ),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
