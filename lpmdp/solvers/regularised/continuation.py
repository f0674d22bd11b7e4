"""Newton's method with continuation, on balance equations in log space.

The optimum of a regularised problem is where every flow balances. Each equation is written
log(what comes in) = log(what goes out), so a state of mass e⁻¹⁰⁰⁰ counts as much as one of mass 1/2. With no
reward the reference itself balances. The reward is then turned up to its full size, in strides as long as
Newton's method can follow.

A point holds its masses and is moved by increments. It is never recomputed from V, whose rounding error,
times a large η, would drown the equations. For the same reason the curvature of the soft maximum, which
reaches μ magnified by η/α, is not applied at once: the point owes it, and the next Newton step pays.
"""

from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import EPS, Floats

STICKY = 1e-4  # 1 − γ, below which balanced flows no longer pin the occupancy down
_MAX_STEPS = 5000
_LONGEST, _WILD = 3.0, 500.0  # a longer Newton step is cut to the first size, and refused past the second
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


def finest_tolerance(discount: float) -> float:
    """The residual to reach. One of ε can misplace a share ε/(1−γ) of the mass."""
    return min(max(1e-11 * (1 - discount), 8 * EPS), 1e-13)


def ridge(eta: float, log_masses: Floats) -> Floats:
    """For the Jacobian's diagonal: a very large logarithm leaves its equation mostly rounding error."""
    return (0.01 * EPS * eta) * (1 + np.abs(log_masses))


class Point(Protocol):
    """Masses that may not balance yet."""

    log_mu: Floats
    theta: Floats
    objective: float  # the dual's value, less what the point owes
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
    if point.residual > _ACCEPTED:
        point = settle(point)[0]
    drift, size = _tangent(point, drift, 1.0)
    path = [(point, drift, 1.0)]  # the last points passed, each with its direction and the share still to go
    stride, closeness, failures, limit = 20 / max(size, 1e-300), 0.05, 0, point.steps + _MAX_STEPS
    steps = point.steps
    while steps < limit:
        point, drift, remaining = path[-1]
        stride = remaining if stride > remaining / 1.5 else stride
        point.steps = steps
        trial, settled = settle(point.moved(drift, stride), 0.0 if stride == remaining else closeness)
        effort, steps = trial.steps - steps, trial.steps
        if settled and stride == remaining:
            return trial
        if settled:
            remaining, failures = remaining - stride, 0
            stride *= 100 if effort <= 2 else 8 if effort <= 3 else 3 if effort <= 5 else 1.5
            path = [*path[-3:], (trial, _tangent(trial, drift, min(stride, remaining))[0], remaining)]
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


def _tangent(point: Point, drift: Move, stride: float) -> tuple[Move, float]:
    """A long stride magnifies the error of the linear solve, which solving again removes."""
    for _ in range(4):
        drift = point.tangent(drift)
        size = point.size(drift)
        if size * stride < 1e3:
            break
    return drift, size


def settle(point: P, closeness: float = 0.0) -> tuple[P, bool]:
    """Take Newton steps while they shrink, until the point balances or a step is shorter than ``closeness``.

    Steps, not residuals, are compared: with γ near 1, mass far from its place leaves only a small residual.
    """
    last = _WILD
    for count in range(25):
        if point.residual <= point.tolerance:
            return point, True
        if not point.residual < np.inf:
            return point, False
        move = point.correction()
        size = point.size(move)
        if not size < last * (2 if count <= 2 else 1.5 if size > 1e-4 else 1):
            break
        point, last = point.moved(move, _LONGEST / max(size, _LONGEST)), size
        if size < closeness and point.residual < 0.1:
            return point, True
    return point, point.residual <= _ACCEPTED and size < 1e-4
