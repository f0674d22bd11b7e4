"""Newton's method with continuation, on balance equations in log space.

The optimum of a regularised problem is where every flow balances. Each equation is written
log(what comes in) = log(what goes out), so a state of mass e⁻¹⁰⁰⁰ counts as much as one of mass 1/2. With no
reward the reference itself balances. The reward is then turned up to its full size, in strides as long as
Newton's method can follow.

A point holds its masses and is moved by increments. It is never recomputed from V, whose rounding error,
times a large η, would drown the equations.
"""

from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import Floats

_MAX_STEPS = 3000
_ACCEPTED = 1e-11  # a residual that rounding error keeps above the point's tolerance may not exceed this


class Move(NamedTuple):
    """A direction, by its first-order effects."""

    errors: Floats  # on the Bellman errors, less their mean under μ
    advantages: Floats  # on Q − V
    theta: Floats
    objective: float
    pays: bool = False  # whether the errors include what the point owes

    def __add__(self, other: "Move") -> "Move":  # type: ignore[override]
        errors, advantages = self.errors + other.errors, self.advantages + other.advantages
        return Move(errors, advantages, self.theta + other.theta, self.objective + other.objective)

    def scaled(self, by: float) -> "Move":
        return Move(by * self.errors, by * self.advantages, by * self.theta, by * self.objective)


class Point(Protocol):
    """Masses that may not balance yet."""

    log_mu: Floats
    theta: Floats
    objective: float
    residual: float  # the worst imbalance, as a share of the logarithm of its mass
    tolerance: float
    steps: int

    def drift(self, rewards: Floats) -> Move:
        """The direction that adds ``rewards`` and leaves θ alone."""

    def tangent(self, drift: Move) -> Move:
        """``drift``, plus the change of θ that keeps the balance to first order."""

    def correction(self) -> Move:
        """Newton's step."""

    def moved(self, move: Move, length: float) -> Self: ...

    def size(self, move: Move) -> float:
        """The largest change in a log mass, as a share of 1 + |log mass|."""

    def slope(self, move: Move) -> Floats:
        """The change of log μ along a move."""


P = TypeVar("P", bound=Point)


def follow(point: P, drift: Move) -> P:
    """From a balanced point to the balanced point with the whole of ``drift`` applied."""
    done, remaining, stride, first = 0.0, 1.0, np.inf, point.steps
    while remaining > 0:
        drift = point.tangent(drift)
        for _ in range(3):
            # A long stride magnifies the error of the linear solve, which solving again removes.
            size = point.size(drift)
            if size * min(stride, remaining) < 1e3:
                break
            drift = point.tangent(drift)
        if stride == np.inf:
            stride = 20 / max(size, 1e-300)
        for _ in range(40):
            stride = remaining if stride > remaining / 1.5 else stride
            trial = point.moved(drift, stride)
            trial, settled = settle(trial, final=stride == remaining)
            effort, point.steps = trial.steps - point.steps, trial.steps
            if settled or point.steps > first + _MAX_STEPS:
                break
            stride /= 4
        if not settled:
            raise NotConverged(
                f"Newton's method stalled with {done:.3g} of the reward applied: the problem is too "
                "ill-conditioned for floats. Try a smaller eta or alpha, or a discount further from 1.",
                point,
            )
        point, done, remaining = trial, done + stride, remaining - stride
        stride *= 100 if effort <= 2 else 8 if effort <= 3 else 3 if effort <= 5 else 1.5
    return point


def settle(point: P, final: bool) -> tuple[P, bool]:
    """Take Newton steps while they shrink: to the tolerance if ``final``, and otherwise until they are short."""
    last = np.inf
    for count in range(25):
        if point.residual <= point.tolerance:
            return point, True
        move = point.correction()
        size = point.size(move)
        if not size < (last if count > 2 else 2 * last):
            break
        point, last = point.moved(move, 1.0), size
        if size < 0.05 and not final:
            return point, True
    return point, point.residual <= _ACCEPTED and size < 1e-6
