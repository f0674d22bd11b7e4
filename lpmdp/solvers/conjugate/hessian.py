"""Conjugate gradients on the Hessian of the dual in ``descent.py``."""

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64

_STEPS = 150  # after so many, an LU would have been quicker


@kernel(work=lambda pairs, entries, to, *rest: 30 * len(to))
def solve_hessian(
    pairs: Ints,
    entries: Ints,
    to: Ints,
    p: Floats,
    gamma: float,
    weights: Floats,
    right: Floats,
    accuracy: float,
    step: Floats,
    rises: Floats,
) -> bool:
    """Solve Jᵀ diag(weights) J step = right, where J maps (V, ρ) to γPV − EV − ρ. ρ may be absent.

    ``step`` and ``rises`` = J step start at zero. A state whose pairs have no weight keeps a step of zero.
    Returns whether the residual, scaled by the diagonal, fell by the factor ``accuracy``.
    """
    states, size = len(pairs) - 1, len(right)
    inverse, left, direction = np.zeros(size), right.copy(), np.zeros(size)
    product, errors, total = np.empty(size), np.empty(len(weights)), 0.0
    for x in range(states):
        own = 0.0
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            own += weights[i]
        inverse[x], total = 1 / own if own > 0 else 0.0, total + own
    if size > states:
        inverse[states] = 1 / total
    first = earlier = 0.0
    for count in range(_STEPS):
        energy = largest = 0.0
        for x in range(size):
            energy, largest = energy + left[x] * left[x] * inverse[x], max(largest, abs(left[x] * inverse[x]))
        first = first if count else largest
        if largest <= accuracy * first:
            return True
        kept, earlier = energy / earlier if count else 0.0, energy
        for x in range(size):
            direction[x], product[x] = left[x] * inverse[x] + kept * direction[x], 0.0
        level, curvature, total, e = direction[states] if size > states else 0.0, 0.0, 0.0, u64(0)
        for x in range(states):
            i, last, here, own = u64(pairs[x]), u64(pairs[x + 1]), direction[x] + level, 0.0
            while i != last:
                begin, end, ahead = e, u64(entries[i + u64(1)]), 0.0
                while e != end:
                    ahead, e = ahead + p[e] * direction[u32(to[e])], e + u64(1)
                errors[i] = error = gamma * ahead - here
                sent, e = weights[i] * error, begin
                own, curvature, sent, i = own + sent, curvature + sent * error, gamma * sent, i + u64(1)
                while e != end:
                    product[u32(to[e])] += sent * p[e]
                    e += u64(1)
            product[x], total = product[x] - own, total + own
        if size > states:
            product[states] = -total
        if not curvature > 0:
            return False
        length = energy / curvature
        for x in range(size):
            step[x], left[x] = step[x] + length * direction[x], left[x] - length * product[x]
        for k in range(len(rises)):
            rises[k] += length * errors[k]
    return False
