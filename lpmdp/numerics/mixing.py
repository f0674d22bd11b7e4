"""A policy's occupancy in plain floats. Neither method subtracts, so a rare state keeps all its digits."""

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.bands import narrow_band
from lpmdp.numerics.elementary import exponentiate, take_logs
from lpmdp.numerics.jit import FLOAT, FLOATS, INTS, kernel, u32, u64
from lpmdp.numerics.products import Packed, largest_size, multiply_left, scale_segments, total_of
from lpmdp.numerics.streaming import stream

_SMALL = 250  # states up to which elimination is cheap on any graph
_MANY = 64  # entries a state from which plain sweeps mix faster than those of Gauss and Seidel
_LEAST = 1e-270  # a mass below this may have lost digits to underflow


@kernel(fastmath={"contract"})
def _settle(pairs: Ints, P: Packed, moving: Floats, source: Floats, nu: Floats) -> bool:
    """Sweeps, to rounding error at every state, unless that proves slow.

    The source is scaled with the total mass, which on its own would settle only at the rate γ.
    """
    entries, to, p = P
    size, mass, earlier, last = len(nu), 1.0, np.inf, np.inf
    inflow, changes = np.empty(size), np.empty(size)  # what has arrived since a state's last turn
    plain = len(p) > _MANY * size
    sent = np.empty(len(moving) if plain else len(p))  # by pair, or a share of the state's by entry
    if not plain:
        scale_segments(p, entries, moving, sent)
    for x in range(size):
        inflow[x], nu[x] = 0.5 / size, 1 / size
    for sweep in range(300):
        if plain:
            scale_segments(moving, pairs, nu, sent)
            multiply_left(sent, P, inflow)
        e = u64(0)
        for x in range(size):
            held, inflow[x] = inflow[x] + mass * source[x], 0.0
            changes[x], nu[x], end = nu[x], held, e if plain else u64(entries[u32(pairs[x + 1])])
            while e != end:
                stream(sent, e), stream(to, e)
                inflow[u32(to[e])] += held * sent[e]
                e += u64(1)
        for x in range(size):
            changes[x] = (changes[x] - nu[x]) / nu[x]
        mass, change = total_of(nu), largest_size(changes)
        if change < 1e-14 and (change < 2e-15 or change < 0.25 * last or 0.75 * earlier <= change):
            return True
        if sweep > 10 and not change < 0.75 * earlier:
            break
        earlier, last = last, change
    return False


@kernel(fastmath={"contract"})
def _eliminate(
    pairs: Ints, P: Packed, moving: Floats, gamma: float, source: Floats, reach: int, nu: Floats
) -> None:
    """Each pivot is summed from what leaves its state (Grassmann, Taksar and Heyman)."""
    entries, to, p = P
    size, centre, one = u64(len(nu)), u64(reach), u64(1)
    band, leak = np.zeros((len(nu), 2 * reach + 1)), np.empty(len(nu))  # x → y is at [x, centre + y − x]
    for x in range(size):
        leak[x], nu[x] = 1 - gamma, source[x]
        for i in range(u32(pairs[x]), u32(pairs[x + one])):
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                band[x, centre + u64(to[e]) - x] += moving[i] * p[e]
    for x in range(size):
        later, leaving = min(centre, size - x - one), leak[x]
        for j in range(later):
            leaving += band[x, centre + one + j]
        band[x, centre] = stay = 1 / leaving
        for i in range(one, later + one):
            nu[x + i] += nu[x] * stay * band[x, centre + i]
            share = band[x + i, centre - i] * stay
            if share > 0:
                leak[x + i] += share * leak[x]
                for j in range(later):
                    band[x + i, centre - i + one + j] += share * band[x, centre + one + j]
    for back in range(size):
        x = size - one - back
        arriving = nu[x]
        for i in range(one, min(centre, back) + one):
            arriving += nu[x + i] * band[x + i, centre - i]
        nu[x] = arriving * band[x, centre]


@kernel(takes=(INTS, INTS, INTS, FLOATS, FLOAT, FLOATS, FLOATS))
def log_occupancy(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, log_pi: Floats, initial: Floats
) -> Floats:
    """log νπ by pair, where ν = γPᵀ(νπ) + (1−γ)ν₀; or nothing, if that is slow or a state is too rare."""
    size, P, by_pair = len(initial), (entries, to, p), log_pi.copy()
    nu, source = np.empty(size), np.empty(size)
    exponentiate(by_pair)
    for i in range(len(by_pair)):
        by_pair[i] *= gamma
    for x in range(size):
        source[x] = (1 - gamma) * initial[x]
    narrow, reach, _ = narrow_band(pairs, P)
    if narrow or not _settle(pairs, P, by_pair, source, nu):
        if not narrow and size > _SMALL:
            return by_pair[:0]
        _eliminate(pairs, P, by_pair, gamma, source, reach, nu)
    share = 1 / total_of(nu)
    for x in range(size):
        nu[x] *= share
        if not nu[x] > _LEAST:
            return by_pair[:0]
    take_logs(nu)
    for x in range(size):
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            by_pair[i] = nu[x] + log_pi[i]
    return by_pair
