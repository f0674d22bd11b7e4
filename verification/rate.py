"""The α = η = 1/√K schedule: does Regret/K fall like 1/√K under the limit, simulator and pooled losses?"""

import numpy as np
from matplotlib.figure import Figure
from study import BLUE, GREEN, GREY, ORANGE, PINK, panels, run, table, two_state

import lpmdp

SAMPLES = 10_000
METHODS = [
    ("exact", "on-policy", GREY),
    ("limit", "on-policy", ORANGE),
    ("limit", "mirror", BLUE),
    ("simulator", "on-policy", GREEN),
    ("pooled", "on-policy", PINK),
]


def one_run(K: int, loss: str, reference: str, seed: int) -> tuple[float, float, np.ndarray]:
    """Regret/K, the mean of ε_k/η over 20 evenly spaced steps, and the right action's probability by step."""
    eta = K**-0.5
    samples = SAMPLES if loss in ("simulator", "pooled") else None
    problem, errors, path = lpmdp.QREPS(two_state(), eta, eta), [], []
    for step in lpmdp.iterate(problem, K, reference, loss, samples=samples, seed=seed):
        path.append(step.policy[0, 0])
        if step.number % (K // 20) == 0:
            errors.append(step.error / eta)
    return step.regret / K, float(np.mean(errors)), np.array(path)


def study(quick: bool) -> tuple[Figure, str]:
    horizons = [20, 40] if quick else [100, 1000, 10_000, 40_000]
    figure, (rates, paths) = panels(1, 2)
    rows, endings = [], []
    for loss, reference, colour in METHODS:
        label, means, cells = f"{loss}, {reference}", [], []
        for K in horizons:
            seeds = 3 if loss in ("simulator", "pooled") and K <= 10_000 else 1
            runs = [one_run(K, loss, reference, seed) for seed in range(seeds)]
            regrets = [regret for regret, _, _ in runs]
            means.append(np.mean(regrets))
            cells.append(f"{means[-1]:.4f}" + f" ({min(regrets):.4f} to {max(regrets):.4f})" * (seeds > 1))
        _, error, path = runs[0]
        rows.append([loss, reference, *cells])
        endings.append([loss, reference, error, float(path[-1])])
        style = {"lw": 5, "alpha": 0.35} if loss == "exact" else {"lw": 1.3}
        rates.loglog(horizons, means, "o-", color=colour, ms=4, label=label, **style)
        paths.plot(np.arange(1, K + 1), path, color=colour, **style)
    first = next(lpmdp.iterate(lpmdp.QREPS(two_state()), 1))
    rates.loglog(horizons, first.initial_bound / np.sqrt(horizons), "k:", label="B₀/K")
    rates.set(xlabel="K", ylabel="Regret / K", title="α = η = 1/√K")
    rates.legend(fontsize=8)
    paths.set(xlabel="step", ylabel="probability of the optimal action", title=f"The runs with K = {K:,}")
    return figure, "\n\n".join(
        [
            "# The α = η = 1/√K schedule",
            "The stochastic two-state model, with rewards in [0, 1] and γ = 0.9, from the uniform policy. "
            f"The simulator and pooled losses draw {SAMPLES:,} transitions a step. The table gives "
            "Regret/K; where there is a range, it is over three seeds.",
            table(["loss", "reference", *(f"K = {K:,}" for K in horizons)], rows),
            "A sampled run is a random walk about the exact one, so a single seed may land "
            "well above or below it.",
            f"In the runs with K = {K:,}:",
            table(["loss", "reference", "mean ε/η", "last probability of the optimal action"], endings),
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
