"""L-BFGS (Nocedal, 1980) with a preconditioner. With no memory and the Hessian for that, Newton's method.

SciPy's takes no preconditioner, and spends longer between two evaluations than ours do in one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import kernel
from lpmdp.numerics.products import dot

_RETRIES = 5  # times that one step is shortened
_GRACE = 30.0  # how far the residual may lag behind a steady fall over the budget of evaluations
_QUADRATIC = 0.03  # a fall in the loss over which its gradient is taken to be linear


def descent(move: Callable[..., tuple[float, float]], precondition: Callable[..., None]) -> Any:
    """A kernel that minimises a convex loss, and returns its evaluations, value and residual.

    ``move(state, step, gradient)`` adds a step to the point, fills in the gradient there, and returns the
    value, in units where a change of 1e-7 is negligible, and the residual. ``precondition(state, vector)``
    divides a vector by an estimate of the Hessian at the last point.
    """

    @kernel(cached=False, fastmath={"contract"})
    def descend(state: Any, size: int, tolerance: float, memory: int, budget: int) -> tuple[Any, ...]:
        work, kept = np.zeros((4 + 2 * memory, size)), np.empty((2, memory))
        step, gradient, earlier, whole = work[0], work[1], work[2], work[3]
        steps, changes, curvatures, weights = work[4 : 4 + memory], work[4 + memory :], kept[0], kept[1]
        floor, slope, allowed, rate, stretch, further = np.inf, 0.0, np.inf, 1.0, 1.0, 0.0
        count = stored = failures = 0
        while True:
            value, residual = move(state, step, gradient)
            if count == 0:
                allowed = _GRACE * max(residual, 1.0)
                rate = (1e-16 / allowed) ** (1 / budget)
            count, allowed = count + 1, allowed * rate
            curvature = dot(gradient, whole) - slope
            best = -slope / curvature  # the share of the step at which a linear slope would vanish
            linear = memory > 0 and -slope < _QUADRATIC and 0.3 < best < 3
            good = residual < np.inf and (linear or value <= floor + 1e-7 * (1 + abs(floor)))
            failures = 0 if good else failures + 1
            stalled = residual > allowed if good else failures > _RETRIES
            if residual <= tolerance or stalled or not tolerance < allowed < np.inf:
                return count, value, residual
            if not good:
                share = min(best, 0.5) if best > 0.1 else 0.1
                for i in range(size):
                    step[i], whole[i] = (share - 1) * whole[i], share * whole[i]
                slope *= share
                continue
            # Going on from the best point of the line, whose gradient is interpolated, needs no evaluation
            # there, and makes the steps those of conjugate gradients.
            sound = curvature > 0 and (linear or further == 0)  # or else the last interpolation misled
            further, k = best - 1 if linear else 0.0, stored % max(memory, 1)
            if memory and sound:
                for i in range(size):
                    steps[k, i], step[i] = whole[i], gradient[i] - earlier[i]
                    changes[k, i], gradient[i] = step[i], gradient[i] + further * step[i]
                precondition(state, step)
                curvatures[k], stretch, stored = curvature, curvature / dot(step, changes[k]), stored + 1
            for i in range(size):
                earlier[i], step[i] = gradient[i], -gradient[i]
            for age in range(min(stored, memory)):
                k = (stored - 1 - age) % memory
                weights[k] = dot(steps[k], step) / curvatures[k]
                _add(step, -weights[k], changes[k])
            precondition(state, step)
            for i in range(size):
                step[i] *= stretch
            for age in range(min(stored, memory) - 1, -1, -1):
                k = (stored - 1 - age) % memory
                _add(step, weights[k] - dot(changes[k], step) / curvatures[k], steps[k])
            floor, slope = value, dot(gradient, step)
            for i in range(size):
                whole[i], step[i] = step[i], step[i] + further * whole[i]

    return descend


@kernel(fastmath={"contract"})
def _add(vector: Floats, weight: float, other: Floats) -> None:
    for i in range(len(vector)):
        vector[i] += weight * other[i]
