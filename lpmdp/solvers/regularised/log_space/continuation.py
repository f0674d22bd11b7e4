"""Newton's method with continuation, on balance equations in log space.

The optimum of a regularised problem is where every flow balances. Each equation is written
log(what comes in) = log(what goes out), so a state of mass e⁻¹⁰⁰⁰ counts as much as one of mass 1/2. With no
reward the reference itself balances. The reward is then turned up to its full size, in strides as long as
Newton's method can follow.

A point holds its masses and is moved by increments. It is never recomputed from V, whose rounding error,
times a large η, would drown the equations. The second-order change of the soft maximum reaches μ magnified by
η/α. So that change is not applied at once: it is *deferred*, and the next Newton step takes it up.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self, TypeVar

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.solvers.regularised.budgets import TOLERANCE, fit_prices

_MAX_STEPS = 5000
_LONGEST, _REFUSED = 3.0, 500.0  # a longer Newton step is cut to the first size, and refused past the second
_ACCEPTED = 1e-11  # a residual that rounding error keeps above the point's tolerance may not exceed this


class Move(NamedTuple):
    """A direction, by its first-order effects."""

    errors: Floats  # on the Bellman errors, less their mean under μ
    advantages: Floats  # on Q − V
    theta: Floats
    objective: float
    takes_up_deferred: bool = False  # whether the errors include the point's deferred change

    def __add__(self, other: "Move") -> "Move":  # type: ignore[override]
        errors, advantages = self.errors + other.errors, self.advantages + other.advantages
        return Move(errors, advantages, self.theta + other.theta, self.objective + other.objective)

    def scaled(self, by: float) -> "Move":
        return Move(by * self.errors, by * self.advantages, by * self.theta, by * self.objective)


def ridge(eta: float, log_masses: Floats) -> Floats:
    """For the Jacobian's diagonal: a very large logarithm leaves its equation mostly rounding error."""
    return (0.01 * EPS * eta) * (1 + np.abs(log_masses))


class LogPoint(ABC):
    """Masses that may not balance yet. Once they do, this is a ``budgets.PricedOptimum``."""

    log_mu: Floats
    theta: Floats
    objective: float  # the dual's value, without the deferred change
    residual: float  # the worst imbalance, as a share of the logarithm of its mass
    tolerance: float
    steps: int
    last_step = np.inf  # after which the solve gives way to another method

    @abstractmethod
    def reward_change(self, rewards: Floats) -> Move:
        """The direction that adds ``rewards`` and leaves θ alone."""

    @abstractmethod
    def tangent(self, change: Move) -> Move:
        """``change``, plus the change of θ that keeps the balance to first order."""

    @abstractmethod
    def newton_step(self) -> Move: ...

    @abstractmethod
    def moved(self, move: Move, length: float) -> Self: ...

    @abstractmethod
    def size(self, move: Move) -> float:
        """The largest change in a log mass, as a share of 1 + |log mass|."""

    @abstractmethod
    def slope(self, move: Move) -> Floats:
        """The change of log μ along a move."""

    def with_rewards_added(self, rewards: Floats) -> Self:
        return follow(self, self.reward_change(rewards))

    def sensitivity(self, rewards: Floats) -> Floats:
        return self.slope(self.tangent(self.reward_change(rewards)))


P = TypeVar("P", bound=LogPoint)


def follow(point: P, change: Move) -> P:
    """From a balanced point to the balanced point with the whole of ``change`` applied."""
    if point.residual > _ACCEPTED:
        point = correct(point)[0]
    change, size = _tangent(point, change, 1.0)
    path = [(point, change, 1.0)]  # the last points passed, each with its direction and the share still to go
    stride, closeness, failures = 20 / max(size, 1e-300), 0.05, 0
    steps, limit = point.steps, min(point.steps + _MAX_STEPS, point.last_step)
    while steps < limit:
        point, change, remaining = path[-1]
        stride = remaining if stride > remaining / 1.5 else stride
        point.steps = steps
        trial, converged = correct(point.moved(change, stride), 0.0 if stride == remaining else closeness)
        effort, steps = trial.steps - steps, trial.steps
        if converged and stride == remaining:
            return trial
        if converged:
            remaining, failures = remaining - stride, 0
            stride *= 100 if effort <= 2 else 8 if effort <= 3 else 3 if effort <= 5 else 1.5
            path = [*path[-3:], (trial, _tangent(trial, change, min(stride, remaining))[0], remaining)]
            continue
        stride, failures = stride / 4, failures + 1
        if failures % 6 == 0 and len(path) > 1:  # the last point was further from the path than it seemed
            path.pop()
            stride, closeness = (path[-1][2] - remaining) / 4, max(closeness / 30, 1e-7)
    raise NotConverged(
        f"Newton's method stalled with {1 - path[-1][2]:.3g} of the reward applied: the problem is too "
        "ill-conditioned for floats. Try a smaller eta or alpha, or a discount further from 1.",
        path[-1][0],
    )


def follow_within(point: P, change: Move, excess: Floats) -> tuple[P, Floats]:
    """``follow`` under the budgets ⟨μ, excess⟩ ≤ 0, whose prices are returned too."""
    prices, done, stride = np.zeros(len(excess)), 0.0, 1 / max(point.size(change), 1.0)
    rates = np.zeros(len(excess))  # how the prices grew with the reward, over the last stride
    point, prices = fit_prices(point, prices, excess, 1e-6)
    while done < 1:
        stride, before = min(stride, 1 - done), prices
        point = follow(point, change.scaled(stride))
        done = 1.0 if stride == 1 - done else done + stride
        point, prices = fit_prices(point, prices + stride * rates, excess, TOLERANCE if done == 1 else 1e-6)
        revision = np.maximum((prices - before) / stride - rates, -rates)
        change, rates = point.tangent(change + point.reward_change(-revision @ excess)), rates + revision
        stride *= 8
    return point, prices


def _tangent(point: LogPoint, change: Move, stride: float) -> tuple[Move, float]:
    """A long stride magnifies the error of the linear solve, which solving again removes."""
    for _ in range(4):
        change = point.tangent(change)
        size = point.size(change)
        if size * stride < 1e3:
            break
    return change, size


def correct(point: P, closeness: float = 0.0) -> tuple[P, bool]:
    """Take Newton steps while they shrink, until the point balances or a step is shorter than ``closeness``.

    Steps, not residuals, are compared: with γ near 1, mass far from its place leaves only a small residual.
    """
    last = _REFUSED
    for count in range(25):
        if point.residual <= point.tolerance:
            return point, True
        if not point.residual < np.inf:
            return point, False
        move = point.newton_step()
        size = point.size(move)
        if not size < last * (2 if count <= 2 else 1.5 if size > 1e-4 else 1):
            break
        point, last = point.moved(move, _LONGEST / max(size, _LONGEST)), size
        if size < closeness and point.residual < 0.1:
            return point, True
    return point, point.residual <= _ACCEPTED and size < 1e-4
