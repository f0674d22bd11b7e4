"""Constraints ⟨μ, c⟩ ≤ b when regularised: Newton on their prices λ ≥ 0, around the solve for r − λc."""

import numpy as np
from scipy.optimize import nnls

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import Floats
from lpmdp.solvers.regularised.continuation import Move, P, follow

_TOLERANCE, _ACCEPTED = 1e-14, 1e-10  # on an overspend, as a share of the largest cost


def follow_within(point: P, drift: Move, costs: Floats, budgets: Floats) -> tuple[P, Floats]:
    """``newton.follow`` under constraints. Returns the prices too."""
    excess = costs - budgets[:, None]  # as Σμ = 1, the constraints are ⟨μ, excess⟩ ≤ 0
    scales = np.maximum(np.abs(costs).max(axis=1), np.abs(budgets)).clip(1e-300)
    excess = np.ascontiguousarray(excess / scales[:, None])
    prices, done, stride = np.zeros(len(budgets)), 0.0, 1 / max(point.size(drift), 1.0)
    rates = np.zeros(len(budgets))  # how the prices grew with the reward, over the last stride
    point, prices = _priced(point, prices, excess, 1e-6)
    while done < 1:
        stride, before = min(stride, 1 - done), prices
        prices = prices + stride * rates
        point = follow(point, drift.scaled(stride))
        done = 1.0 if stride == 1 - done else done + stride
        point, prices = _priced(point, prices, excess, _TOLERANCE if done == 1 else 1e-6)
        change = np.maximum((prices - before) / stride - rates, -rates)
        drift, rates = point.tangent(drift + point.drift(-change @ excess)), rates + change
        stride *= 8
    return point, prices / scales


def _priced(point: P, prices: Floats, excess: Floats, tolerance: float) -> tuple[P, Floats]:
    """Minimise the dual over the prices. Its gradient is the slack in the budgets."""
    best = np.inf
    for _ in range(200):
        mu = np.exp(point.log_mu)
        slack = -excess @ mu
        miss = np.where(prices > 0, np.abs(slack), -slack).max()
        if miss <= tolerance or best / 2 < miss <= _ACCEPTED:
            return point, prices
        best = min(best, miss)
        slopes = np.array([point.slope(point.tangent(point.drift(row))) for row in excess])
        step = _newton_step((excess * mu) @ slopes.T, slack, prices, np.abs(slopes).max(axis=1))
        point, length = _line_search(point, -step @ excess, float(slack @ step))
        prices = np.maximum(prices + length * step, 0.0)
    raise NotConverged(
        f"The constraints' prices did not settle: a budget is missed by {miss:.2g} of its cost.", point
    )


def _newton_step(hessian: Floats, slack: Floats, prices: Floats, slopes: Floats) -> Floats:
    """The minimiser of the quadratic model over prices + step ≥ 0."""
    values, vectors = np.linalg.eigh((hessian + hessian.T) / 2)
    roots = np.sqrt(np.maximum(values, 1e-13 * max(values.max(), slopes.max(), 1e-150)))
    root = roots[:, None] * vectors.T
    held = nnls(root, root @ prices - vectors.T @ slack / roots)[0] == 0
    held &= (prices == 0) | (slack > 0)
    # Solved again for the step itself, which may be far below the last digit of the prices.
    step = np.where(held, -prices, 0.0)
    model = root.T @ root
    step[~held] = np.linalg.solve(model[~held][:, ~held], -(slack + model @ step)[~held])
    falling = (step < -prices) & (prices > 0)
    step *= (prices[falling] / -step[falling]).min(initial=1.0)
    return np.maximum(step, -prices)


def _line_search(point: P, rewards: Floats, slope: float) -> tuple[P, float]:
    """Go along a change of rewards, at most the whole way, until the dual's slope has mostly gone."""
    low, high = 0.0, np.inf
    length = min(1.0, 10 / max(point.size(point.tangent(point.drift(rewards))), 1e-300))
    for _ in range(80):
        trial = follow(point, point.drift((length - low) * rewards))
        now = np.exp(trial.log_mu) @ rewards
        if abs(now) <= 0.7 * abs(slope) or (now < 0 and length == 1) or high - low < 1e-12 * high:
            return trial, length
        if now < 0:
            point, low = trial, length
        else:
            high = length
        length = min(1.0, 4 * length) if high == np.inf else (low + high) / 2
    return point, low
