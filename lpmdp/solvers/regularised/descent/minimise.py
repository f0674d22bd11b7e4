"""A line search along Newton's direction or that of L-BFGS (Nocedal, 1980).

SciPy's L-BFGS takes no preconditioner, and spends longer between two evaluations than ours do in one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import kernel

_BACKTRACKS = 8  # times that one step may be shortened
_MEMORY = 5  # steps that L-BFGS remembers


class DescentPoint(ABC):
    """A convex loss at one point. Once minimised, it is a ``budgets.PricedOptimum``."""

    value: float  # in the units of a log mass
    gradient: Floats
    residual: float  # the imbalance of the flows, as a share of their own masses
    step: Floats  # the one that led here
    steps: int
    eta: float
    tolerance: float

    @property
    @abstractmethod
    def log_mu(self) -> Floats: ...

    @property
    @abstractmethod
    def diagonal(self) -> Floats:
        """An estimate of the Hessian's diagonal, up to a factor."""

    @abstractmethod
    def moved(self, step: Floats) -> Self: ...

    @abstractmethod
    def shifted(self, rewards: Floats) -> Self:
        """The same point of the loss that has these added to its rewards."""

    @abstractmethod
    def minimised(self, tolerance: float) -> Self:
        """The minimum, from here. Raises ``NotConverged`` unless it is right at every state."""

    def with_rewards_added(self, rewards: Floats) -> Self:
        return self.shifted(rewards).minimised(self.tolerance)

    def sensitivity(self, rewards: Floats) -> Floats:
        """By a finite difference, to about four digits."""
        length = 1e-6 / (self.eta * np.abs(rewards).max())
        nearby = self.shifted(length * rewards).minimised(1e-10).log_mu
        return np.where(np.isfinite(nearby), (nearby - self.log_mu) / length, 0.0)


P = TypeVar("P", bound=DescentPoint)


def descend(point: P, direction: Callable[[P], Floats], tolerance: float, patience: int) -> P:
    """Step until the residual meets the tolerance. Give up if it fails to halve in ``patience`` steps."""
    goal, deadline = np.inf, 0
    while tolerance < point.residual < np.inf:
        if point.residual <= goal:
            goal, deadline = point.residual / 2, point.steps + patience
        elif point.steps >= deadline:
            break
        step, ceiling = direction(point), point.value + 1e-9 * (1 + abs(point.value))
        trial = point.moved(step)
        for _ in range(_BACKTRACKS):
            if trial.value <= ceiling and trial.residual < np.inf:
                break
            slope = point.gradient.dot(step)
            share = slope / (2 * (slope - (trial.value - point.value)))  # the minimum of a parabola
            step = step * (min(share, 0.5) if share > 0.1 else 0.1)
            trial = point.moved(step)
        else:
            break
        point = trial
    if not point.residual <= tolerance:
        raise NotConverged("The descent stalled.")
    return point


class LBFGS:
    """The direction of L-BFGS, preconditioned by each point's ``diagonal``. One serves one descent."""

    def __init__(self, size: int) -> None:
        self._steps, self._changes = np.empty((_MEMORY, size)), np.empty((_MEMORY, size))
        self._curvatures, self._count = np.empty(_MEMORY), 0
        self._gradient: Any = None

    def __call__(self, point: DescentPoint) -> Floats:
        if self._gradient is not None:
            change, k = point.gradient - self._gradient, self._count % _MEMORY
            if (curvature := change.dot(point.step)) > 0:
                self._steps[k], self._changes[k], self._curvatures[k] = point.step, change, curvature
                self._count += 1
        self._gradient, direction = point.gradient, -point.gradient
        _two_loops(self._steps, self._changes, self._curvatures, self._count, point.diagonal, direction)
        return direction


@kernel
def _two_loops(
    steps: Floats, changes: Floats, curvatures: Floats, count: int, diagonal: Floats, vector: Floats
) -> None:
    """Multiply ``vector`` by the inverse Hessian that the last steps and changes of gradient suggest."""
    size, oldest, weights, scale = len(vector), max(count - _MEMORY, 0), np.empty(_MEMORY), 1.0
    for number in range(count - 1, oldest - 1, -1):
        k, along = number % _MEMORY, 0.0
        for i in range(size):
            along += steps[k, i] * vector[i]
        weights[k] = weight = along / curvatures[k]
        for i in range(size):
            vector[i] -= weight * changes[k, i]
    if count:
        k, along = (count - 1) % _MEMORY, 0.0
        for i in range(size):
            along += changes[k, i] * (changes[k, i] / diagonal[i])
        scale = curvatures[k] / along
    for i in range(size):
        vector[i] *= scale / diagonal[i]
    for number in range(oldest, count):
        k, along = number % _MEMORY, 0.0
        for i in range(size):
            along += changes[k, i] * vector[i]
        weight = weights[k] - along / curvatures[k]
        for i in range(size):
            vector[i] += weight * steps[k, i]
