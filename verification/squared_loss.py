"""The logistic Bellman error against the squared one: shape, gradients, bias, and where descent ends."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from study import BLUE, GREEN, ORANGE, panels, run, table, two_state

import lpmdp
from lpmdp import losses

LOSSES = ("squared", losses.squared_bellman_error, ORANGE), ("logistic", lpmdp.logistic_bellman_error, BLUE)


def shape(axes: Any) -> list[Any]:
    """One state whose two actions pay −2, with γ = 1/2, along a line where the greedy action changes."""
    problem = lpmdp.QREPS(lpmdp.MDP(np.ones((1, 2, 1)), [[-2, -2]], 0.5))
    ts, row = np.linspace(-2, 2, 121), ["least second difference along Q = (t, −t), one state"]
    lpmdp.plots.losses(problem, ax=axes).set(title="One state, along Q = (t, −t)")
    return row + [np.diff([loss(problem, [t, -t]).value for t in ts], 2).min() for _, loss, _ in LOSSES]


def gradients(axes: Any, problem: lpmdp.QREPS, draws: int) -> list[Any]:
    sizes, row = np.logspace(-1, 3, 13), ["largest ‖∇‖₁ over Q of size 1,000"]
    directions = np.random.default_rng(0).uniform(-1, 1, (draws, 4))
    for name, loss, colour in LOSSES:
        norms = [max(np.abs(loss(problem, size * u).gradient).sum() for u in directions) for size in sizes]
        axes.loglog(sizes, norms, color=colour, label=name)
        row.append(norms[-1])
    axes.axhline(2, color="k", ls="--", lw=1, label="2")
    axes.set(xlabel="max |Q|", ylabel="largest ‖∇‖₁", title=f"Gradients at {draws} random Q")
    return row


def bias(axes: Any, problem: lpmdp.QREPS, q: np.ndarray) -> list[Any]:
    etas = np.logspace(-3, 1, 13)
    squared = losses.squared_estimate(problem, q).value - losses.squared_bellman_error(problem, q).value
    problems = [problem.replace(eta=eta) for eta in etas]
    logistic = [losses.limit_loss(p, q).value - lpmdp.logistic_bellman_error(p, q).value for p in problems]
    axes.loglog(etas, np.full(len(etas), squared), color=ORANGE, label="squared")
    axes.loglog(etas, logistic, color=BLUE, label="logistic")
    axes.set(xlabel="η", ylabel="bias", title="The one-sample estimate at Q*")
    return ["bias of the estimate at Q*, η = 0.001", squared, logistic[0]]


def descent(axes: Any, problem: lpmdp.QREPS, q: np.ndarray, counts: list[int]) -> str:
    exact, one_sample, rows = losses.exact_terms(problem), losses.limit_terms(problem), []
    methods = (
        ("descent, exact", lpmdp.descend_squared, exact, BLUE),
        ("descent, one sample", lpmdp.descend_squared, one_sample, ORANGE),
        ("fitted Q, one sample", lpmdp.fitted_q_iteration, one_sample, GREEN),
    )
    for name, method, terms, colour in methods:
        theta, errors = np.zeros(4), []
        for steps in np.diff([0, *counts]):
            theta = method(terms, steps, start=theta).theta
            errors.append(np.abs(theta - q.ravel()).max())
        axes.semilogx(counts, errors, color=colour, label=name)
        rows.append([name, errors[-1], "optimal" if theta[0] > theta[1] else "wrong"])
    axes.set(xlabel="steps", ylabel="max |Q − Q*|", title="Minimising the squared error")
    return table([f"after {counts[-1]:,} steps", "max abs(Q − Q*)", "greedy action"], rows)


def study(quick: bool) -> tuple[Figure, str]:
    problem = lpmdp.QREPS(two_state())
    q = lpmdp.solve(lpmdp.LP(problem.mdp)).q_values
    figure, axes = panels(2, 2)
    rows = [
        shape(axes[0]),
        gradients(axes[1], problem, 3 if quick else 50),
        bias(axes[2], problem, q),
    ]
    ends = descent(axes[3], problem, q, [2**k for k in range(4 if quick else 17)])
    for one, place in zip(axes, ("upper center", "upper left", "lower right", "upper right"), strict=True):
        one.legend(fontsize=8, loc=place)
    return figure, "\n\n".join(
        [
            "# The logistic loss against the squared loss",
            "The stochastic two-state model, with rewards in [0, 1], γ = 0.9, α = η = 1 and the uniform "
            "policy's occupancy as weights. A negative second difference shows that a loss is not convex.",
            table(["", "squared", "logistic"], rows),
            "Gradient descent and fitted Q-iteration on the squared error, from Q = 0. The one-sample "
            "estimate is averaged over infinitely many transitions, so what is left is its bias.",
            ends,
        ]
    )


if __name__ == "__main__":
    run(__file__, __doc__, study)
