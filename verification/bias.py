"""The bias of the sampled losses against η, and their error against N, with the bounds drawn in."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from study import BLUE, GREEN, GREY, ORANGE, PINK, panels, run, table, two_state

import lpmdp
from lpmdp import losses

DELTA = 0.05


def against_eta(axes: Any, theta: np.ndarray, etas: np.ndarray) -> str:
    mdp, rows = two_state(), []
    P, gamma = mdp.to_arrays()[0], mdp.discount
    for eta in etas:
        problem = lpmdp.QREPS(mdp, eta, alpha=1.0)
        exact, best = lpmdp.logistic_bellman_error(problem, theta), lpmdp.solve(problem)
        V = exact.values
        variance = (problem.ref_occupancy * (P @ V**2 - (P @ V) ** 2)).sum()
        biased = lpmdp.minimise(losses.limit_terms(problem)).theta
        rows.append(
            [
                eta,
                losses.limit_loss(problem, theta).value - exact.value,
                eta * gamma**2 * variance / 2,
                eta * (gamma * np.ptp(V)) ** 2 / 8,
                lpmdp.logistic_bellman_error(problem, biased).value - best.objective,
                eta * (gamma * np.ptp(best.values)) ** 2 / 8,
            ]
        )
    _, bias, leading, bound, error, error_bound = np.transpose(rows)
    axes[0].loglog(etas, bias, "o-", color=ORANGE, ms=3, label="limit loss − exact loss")
    axes[0].loglog(etas, leading, ":", color=GREY, label="(η/2) γ² E Var V(x′)")
    axes[0].loglog(etas, bound, "k--", label="η γ² span(V)² / 8")
    axes[0].set(xlabel="η", title="The double-sampling bias at one θ")
    axes[1].loglog(etas, error, "o-", color=ORANGE, ms=3, label="ε of the limit loss's minimiser")
    axes[1].loglog(etas, error_bound, "k--", label="η γ² span(V*)² / 8")
    axes[1].set(xlabel="η", title="What the bias costs the minimiser")
    header = ["η", "G̃ − G", "leading order", "its bound", "ε of argmin G̃", "its bound"]
    return table(header, rows[::4])


def against_size(axes: Any, theta: np.ndarray, sizes: list[int], repeats: int) -> str:
    problem, rng, rows = lpmdp.QREPS(two_state()), np.random.default_rng(0), []
    exact, limit = lpmdp.logistic_bellman_error(problem, theta).value, losses.limit_loss(problem, theta)
    for N in sizes:
        values = []
        for _ in range(repeats):
            samples = lpmdp.sample_transitions(problem.mdp, problem.ref_occupancy, N, seed=rng)
            estimates = (
                losses.empirical_loss(problem, theta, samples),
                losses.simulator_loss(problem, theta, samples, 4, seed=rng),
                losses.simulator_loss(problem, theta, samples),
                losses.pooled_loss(problem, theta, samples),
            )
            values.append([estimate.value for estimate in estimates])
        found = np.array(values)
        bound = np.expm1(np.ptp(limit.errors)) * np.sqrt(np.log(2 / DELTA) / (2 * N))
        quantile = np.quantile(np.abs(found[:, 0] - limit.value), 1 - DELTA)
        rows.append([N, quantile, bound, *np.sqrt(((found - exact) ** 2).mean(axis=0))])
    _, quantiles, bounds, *errors = np.transpose(rows)
    axes[0].loglog(sizes, quantiles, "o-", color=ORANGE, ms=3, label="|empirical − limit|, 95% quantile")
    axes[0].loglog(sizes, bounds, "k--", label="the bound at δ = 0.05")
    axes[0].set(xlabel="N", title="Concentration about the limit loss, η = 1")
    names = ["empirical", "simulator, j = 4", "simulator, j = ∞", "pooled"]
    for name, error, colour in zip(names, errors, (ORANGE, BLUE, GREEN, PINK), strict=True):
        axes[1].loglog(sizes, error, "o-", color=colour, ms=3, label=name)
    axes[1].axhline(limit.value - exact, color="k", ls=":", label="the limit loss's bias")
    axes[1].set(xlabel="N", title="Root mean square distance from G, η = 1")
    return table(["N", "95% quantile of abs(Ĝ − G̃)", "its bound", *names], rows)


def study(quick: bool) -> tuple[Figure, str]:
    theta = lpmdp.solve(lpmdp.LP(two_state())).q_values
    sizes, repeats = ([10, 100], 5) if quick else ([10, 100, 1000, 10_000, 100_000], 200)
    figure, axes = panels(2, 2)
    by_eta = against_eta(axes[:2], theta, np.logspace(-3, 2, 2 if quick else 21))
    by_size = against_size(axes[2:], theta, sizes, repeats)
    for one in axes:
        one.legend(fontsize=8)
    return figure, "\n\n".join(
        [
            "# Bias against η and N",
            "The stochastic two-state model, with rewards in [0, 1], γ = 0.9, α = 1 and the uniform "
            "reference. The losses are taken at θ = Q*.",
            by_eta,
            f"With η = 1 and {repeats} draws of each size. The last four columns are root mean square "
            "distances from G.",
            by_size,
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
