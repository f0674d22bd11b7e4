"""Running a chain until it settles, which is the quickest way to the occupancy of one that mixes fast."""

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import FLOAT, FLOATS, INTS, kernel

u32 = np.uint32  # an unsigned index needs no check for wrapping round


@kernel(takes=(INTS, INTS, INTS, FLOATS, FLOAT, FLOATS, FLOATS), fastmath={"contract"})
def settled(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, pi: Floats, initial: Floats
) -> Floats:
    """ν = γPᵀ(νπ) + (1−γ)ν₀ to rounding error at every state, or nothing once that proves slow.

    Starting from a distribution leaves out the total mass, which would settle only at the rate γ.
    """
    S = len(initial)
    nu, inflow = np.full(S, 1 / S), np.empty(S)
    earlier = last = np.inf
    for step in range(200):
        for x in range(S):
            inflow[x] = (1 - gamma) * initial[x]
        for x in range(S):
            for i in range(u32(pairs[x]), u32(pairs[x + 1])):
                mass = gamma * nu[x] * pi[i]
                for e in range(u32(entries[i]), u32(entries[i + 1])):
                    inflow[u32(to[e])] += mass * p[e]
        change = 0.0
        for x in range(S):
            change = max(change, abs(inflow[x] - nu[x]) / inflow[x] if inflow[x] > 1e-280 else np.inf)
        nu, inflow = inflow, nu
        if change < 1e-15 or 0.6 * earlier <= change < 1e-14:
            return nu
        if step > 5 and not change < 0.6 * earlier:
            break
        earlier, last = last, change
    return nu[:0]
