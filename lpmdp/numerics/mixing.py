"""A policy's discounted occupancy by the power method, which is the quickest where the chain mixes fast.

It never subtracts, so a rarely visited state keeps all its digits.
"""

import numpy as np

from lpmdp.numerics.arrays import NO_FLOATS, Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64

_LEAST = 1e-270  # a mass below this may have lost digits to underflow


def log_occupancy(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, log_pi: Floats, initial: Floats
) -> Floats:
    """log νπ by pair, where ν = γPᵀ(νπ) + (1−γ)ν₀. It is empty if that is slow or a state is too rare.

    State x owns the pairs from ``pairs[x]``. Pair i leads to the states ``to``, with the probabilities ``p``,
    from ``entries[i]``.
    """
    nu = np.empty(len(initial))
    if not _iterate(pairs, entries, to, p, gamma, np.exp(log_pi), initial, nu):
        return NO_FLOATS
    return np.log(nu).repeat(pairs[1:] - pairs[:-1]) + log_pi


@kernel(work=lambda pairs, entries, to, *_: 10 * len(to))
def _iterate(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, pi: Floats, initial: Floats, nu: Floats
) -> bool:
    size, earlier, last = len(nu), np.inf, np.inf
    inflow = np.empty(size)
    for x in range(size):
        nu[x], inflow[x] = 1 / size, 0.0
    for sweep in range(300):
        e = u64(0)
        for x in range(size):
            held, i, last_pair = gamma * nu[x], u64(pairs[x]), u64(pairs[x + 1])
            while i != last_pair:  # a `for` would be unrolled, which slows short rows
                sent, i = held * pi[i], i + u64(1)
                end = u64(entries[i])
                e = e if sent else end
                while e != end:
                    inflow[u32(to[e])] += sent * p[e]
                    e += u64(1)
        change, total, least = 0.0, 0.0, 1.0
        for x in range(size):
            inflow[x] += (1 - gamma) * initial[x]
            total += inflow[x]
        for x in range(size):
            mass = inflow[x] / total
            change, least = max(change, abs(mass - nu[x]) / mass), min(least, mass)
            nu[x], inflow[x] = mass, 0.0
        slow = not change < 0.75 * earlier
        if change < 1e-14 and (change < 2e-15 or change < 0.25 * last or slow):
            return least > _LEAST
        if slow and sweep > 10:
            break
        earlier, last = last, change
    return False
