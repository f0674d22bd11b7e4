"""Budgets ⟨μ, c⟩ ≤ b: Newton's method on their prices λ ≥ 0, around warm-started solves for r − λc."""

from typing import Protocol, Self, TypeVar

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import NO_FLOATS, Floats
from lpmdp.solvers import thresholds

TOLERANCE, _ACCEPTED = 1e-14, 1e-10  # on an overspend, as a share of the largest cost
_LONGEST = 10.0  # the most that a first trial changes a log mass by, as a share of 1 + its size


class PricedOptimum(Protocol):
    """The optimum of a problem whose budgets are replaced by fixed prices."""

    @property
    def log_mu(self) -> Floats: ...

    def with_rewards_added(self, rewards: Floats) -> Self:
        """The optimum once these are added to the rewards."""

    def sensitivity(self, rewards: Floats) -> Floats:
        """The derivative of the optimal log μ along a change of the rewards."""


P = TypeVar("P", bound=PricedOptimum)


def scaled_excess(problem: Problem) -> tuple[Floats, Floats]:
    """(c − b)/scale for each budget, and the scales. As Σμ = 1, the budgets say ⟨μ, excess⟩ ≤ 0."""
    scales = np.maximum(np.abs(problem.costs).max(axis=1), np.abs(problem.budgets)).clip(1e-300)
    return problem.excess[0] / scales[:, None], scales


def within_budgets(problem: Problem, point: P, rate: float) -> tuple[P, Floats]:
    """From the optimum without budgets to that with them, and their prices, as far as plain floats go."""
    if not problem.constraints:
        return point, NO_FLOATS
    excess, scales = scaled_excess(problem)
    largest = thresholds.LARGEST_EXPONENT / rate
    point, prices = fit_prices(point, np.zeros(len(scales)), excess, largest=largest)
    return point, prices / scales


def fit_prices(
    point: P, prices: Floats, excess: Floats, tolerance: float = TOLERANCE, largest: float = np.inf
) -> tuple[P, Floats]:
    """Minimise the dual over the prices, from the optimum for the given ones. Its gradient is the slack.

    Gives up once a price passes ``largest``, as one does if the budgets cannot be met.
    """
    best, active, slopes = np.inf, prices > 0, np.zeros((0, 0))
    for _ in range(200):
        log_mu = np.maximum(point.log_mu, -1e300)
        mu = np.exp(log_mu)
        slack = -excess @ mu
        miss = np.where(prices > 0, np.abs(slack), -slack).max()
        if prices.max() > largest:
            break
        if miss <= tolerance or best / 2 < miss <= _ACCEPTED:
            return point, prices
        active |= slack < 0  # a budget that has never been exceeded needs no derivative
        if len(slopes) < active.sum() or miss > best / 4:  # otherwise the secant updates are doing well
            slopes = np.array([point.sensitivity(row) for row in excess[active]])
        best, step, hessian = min(best, miss), np.zeros(len(prices)), (excess[active] * mu) @ slopes.T
        step[active] = _newton_step(hessian, slack[active], prices[active], np.abs(slopes).max())
        size = (np.abs(step[active] @ slopes) / (1 - log_mu)).max()
        point, length = _line_search(point, -step @ excess, slack.dot(step), _LONGEST / max(size, _LONGEST))
        prices, taken = np.maximum(prices + length * step, 0.0), length * step[active]
        surprise = log_mu - np.maximum(point.log_mu, -1e300) - taken @ slopes
        slopes += np.outer(taken, surprise) / max(taken.dot(taken), 1e-300)  # Broyden's update
    raise NotConverged(
        f"The constraints' prices did not settle: a budget is missed by {miss:.2g} of its cost.", point
    )


def _newton_step(hessian: Floats, slack: Floats, prices: Floats, largest_slope: float) -> Floats:
    """The minimiser of the quadratic model over prices + step ≥ 0."""
    if not np.isfinite(hessian).all():
        return np.zeros(len(prices))
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    roots = np.sqrt(np.maximum(values, 1e-13 * max(values.max(), largest_slope, 1e-150)))
    root, at_zero = roots[:, None] * vectors.T, np.zeros(len(prices), bool)
    if len(prices) > 1:
        from scipy.optimize import nnls

        at_zero = nnls(root, root @ prices - vectors.T @ slack / roots)[0] == 0
        at_zero &= (prices == 0) | (slack > 0)
    # Solved again for the step itself, which may be far below the last digit of the prices.
    step, model = np.where(at_zero, -prices, 0.0), root.T @ root
    step[~at_zero] = np.linalg.solve(model[~at_zero][:, ~at_zero], -(slack + model @ step)[~at_zero])
    falling = (step < -prices) & (prices > 0)
    step *= (prices[falling] / -step[falling]).min(initial=1.0)
    return np.where(step < -prices * (1 - 1e-15), -prices, step)


def _line_search(point: P, rewards: Floats, slope: float, length: float) -> tuple[P, float]:
    """Go along a change of rewards, at most the whole way, until the dual's slope has mostly gone."""
    low, high = 0.0, np.inf
    for _ in range(80):
        trial = point.with_rewards_added((length - low) * rewards)
        now = np.exp(trial.log_mu) @ rewards
        if abs(now) <= 0.7 * abs(slope) or (now < 0 and length == 1) or high - low < 1e-12 * high:
            return trial, length
        if now < 0:
            point, low = trial, length
        else:
            high = length
        length = min(1.0, 4 * length) if high == np.inf else (low + high) / 2
    return point, low
