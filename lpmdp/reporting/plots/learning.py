"""The losses of one step, and the regret of a run."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.losses import logistic_bellman_error, squared_bellman_error
from lpmdp.losses.logistic import checked_theta
from lpmdp.model.checks import checked_rate
from lpmdp.model.problems import Regularised
from lpmdp.reporting.plots.style import BLUE, ORANGE, axes
from lpmdp.solvers.steps import Step


def losses(
    problem: Regularised,
    theta: ArrayLike | None = None,
    direction: ArrayLike | None = None,
    *,
    reach: float = 2.0,
    ax: Axes | None = None,
) -> Axes:
    """The logistic and the squared Bellman error along θ + t·direction, each less its value at t = 0.

    By default θ is 0 and the direction is (1, −1, 1, …), along which the greedy action changes.
    """
    if not isinstance(problem, Regularised):
        raise InvalidProblem(f"The losses belong to REPS and QREPS, not {type(problem).__name__}.")
    flow = problem.mdp.flow
    tabular = flow.n_pairs if problem.q_form else flow.n_states
    size = tabular if problem.basis is None else problem.basis.shape[1]
    centre = checked_theta(problem, np.zeros(size) if theta is None else theta)
    along = checked_theta(problem, np.resize([1, -1], size) if direction is None else direction)
    ts, ax = checked_rate(reach, "reach") * np.linspace(-1, 1, 121), axes(ax)
    for name, loss, colour in (
        ("logistic", logistic_bellman_error, BLUE),
        ("squared", squared_bellman_error, ORANGE),
    ):
        values = np.array([float(loss(problem, centre + t * along)) for t in ts])
        ax.plot(ts, values - values[len(ts) // 2], color=colour, label=name)
    ax.set(xlabel="t", ylabel="loss, less its value at t = 0")
    ax.legend()
    return ax


def regret(steps: Iterable[Step], *, ax: Axes | None = None) -> Axes:
    """The regret of a run of ``lpmdp.iterate``, against B₀ and the bound that counts errors and drift."""
    run = list(steps)
    if not run:
        raise InvalidProblem(
            "There are no steps. A run can be read only once: keep list(lpmdp.iterate(...))."
        )
    ax, numbers = axes(ax), [step.number for step in run]
    ax.plot(numbers, [step.regret for step in run], ".-", color=BLUE, label="regret")
    caveat = "" if run[0].bound_applies else " (not a bound for these features)"
    bounds = [step.bound for step in run]
    if not np.allclose(bounds, run[0].initial_bound, rtol=1e-3, atol=0):  # or the two lines would coincide
        ax.plot(numbers, bounds, "--", color=ORANGE, label="B₀ + errors + drift" + caveat)
    ax.axhline(run[0].initial_bound, color="black", ls=":", label="B₀" + caveat)
    formula = "D(d*‖μ₀)/η" + " + H(d*‖π₀)/α" * run[0].problem.q_form
    ax.set_title(f"B₀ = {formula} = {run[0].initial_bound:.4g}", size=10)
    ax.set(xlabel="steps K", ylabel="Σ (R* − R(πₖ))")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend()
    return ax
