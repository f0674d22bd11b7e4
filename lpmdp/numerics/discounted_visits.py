"""A policy's discounted visits ν = γPᵀ(νπ) + (1−γ)ν₀, in plain floats.

Neither method subtracts, so a rarely visited state keeps all its digits until it underflows. State x owns
the pairs from ``pairs[x]``. Pair i leads to the states ``to``, with the probabilities ``p``, from
``entries[i]``.
"""

import numpy as np

from lpmdp.numerics import thresholds
from lpmdp.numerics.absorption import flushed
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.numerics.linear import is_planar_width

LEAST = 1e-270  # a mass below this may have lost digits to underflow
_SLOW, _GRACE = 0.87, 14  # sweeps give up once they are behind this rate of convergence by so many
_SWEEPS = 300
_LONG = 32  # entries in a row, from which the chain mixes so fast that Jacobi's sweeps beat Gauss-Seidel's


def discounted_visits(
    rows: tuple[Ints, Ints, Ints, Floats], width: int, gamma: float, pi: Floats, initial: Floats
) -> Floats | None:
    """It is None if the chain mixes slowly, and its longest move, ``width``, is too long for elimination."""
    size, nu = len(initial), np.empty(len(initial))
    is_affordable = size * width**2 <= thresholds.BAND_WORK
    is_narrow = is_affordable and is_planar_width(width, size)
    leaks_well = 1 - gamma >= 0.99 * thresholds.WEAK_COUPLING
    if leaks_well and not is_narrow and _sweep_until_stable(*rows, gamma, pi, initial, nu):
        return nu / nu.sum()
    if not is_affordable:
        return None
    np.multiply(1 - gamma, initial, out=nu)
    _eliminate(*rows, gamma, pi, np.zeros((size, 2 * width + 2)), nu)
    return nu


@kernel(work=lambda *given: given[-2].size * given[-2].shape[1] / 4 + len(given[2]))
def _eliminate(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, pi: Floats, band: Floats, nu: Floats
) -> None:
    """Overwrite the source ``nu`` with the visits. Each pivot is summed from what leaves its state.

    The move from x to y is at ``band[x, width + y − x]``, and the last column is the chance of ending.
    """
    size, width, leak, one = u64(len(nu)), u64(band.shape[1] // 2 - 1), u64(band.shape[1] - 1), u64(1)
    for x in range(size):
        band[x, leak] = 1 - gamma
        for i in range(u32(pairs[x]), u32(pairs[x + one])):
            if pi[i]:
                for e in range(u32(entries[i]), u32(entries[i + 1])):
                    band[x, width + u64(to[e]) - x] += gamma * pi[i] * p[e]
    for x in range(size):
        reach, pivot = min(width, size - one - x), band[x, leak]
        for j in range(reach):
            pivot += band[x, width + one + j]
        stays = 1 / pivot
        band[x, width] = stays
        for i in range(one, reach + one):
            nu[x + i] += flushed(nu[x] * stays * band[x, width + i])
            share = flushed(band[x + i, width - i] * stays)
            if share:
                band[x + i, leak] += share * band[x, leak]
                for j in range(reach):
                    band[x + i, width - i + one + j] += share * band[x, width + one + j]
    for back in range(size):
        x = size - one - back
        total = nu[x]
        for i in range(one, min(width, back) + one):
            total += nu[x + i] * band[x + i, width - i]
        nu[x] = flushed(total * band[x, width])


@kernel(work=lambda pairs, entries, to, *_: 10 * len(to))
def _sweep_until_stable(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, pi: Floats, initial: Floats, nu: Floats
) -> bool:
    """Sweeps on the chain that restarts when it ends. Says whether they converged quickly.

    The restart keeps the total mass, which sweeps would otherwise find only at the rate γ.
    """
    size, one, count = len(nu), u64(1), u64(0)
    used, ends, inflow = np.empty(len(pi) + 1, u32), np.empty(size, u32), np.zeros(size)
    arrived = inflow if len(to) < _LONG * len(pi) else np.zeros(size)
    for x in range(size):
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            used[count], count = i, count + u64(pi[i] != 0)
        ends[x], nu[x] = count, 0.0
    last, allowed, total, reached = np.inf, np.inf, 1.0, 0
    for sweep in range(_SWEEPS):
        restarts, total, change, seen, k = (1 - gamma) * total, 0.0, 0.0, 0, u64(0)
        for x in range(size):
            mass = arrived[x] + restarts * initial[x] if sweep else initial[x]
            change, seen = max(change, abs(mass - nu[x]) / max(mass, nu[x], LEAST)), seen + (mass > 0)
            nu[x], arrived[x], total = mass, 0.0, total + mass
            while k != ends[x]:  # a `for` would be unrolled, which slows short rows
                i, k = u64(used[k]), k + one
                sent, e, end = gamma * mass * pi[i], u64(entries[i]), u64(entries[i + one])
                while e != end:
                    inflow[u32(to[e])] += sent * p[e]
                    e += one
        arrived, inflow = inflow, arrived
        if seen > reached and sweep < 2 * _GRACE:  # the chain is still spreading from its start
            reached, allowed = seen, 1 / _SLOW**_GRACE
        if change < 1e-14 and (change < 2e-15 or change < 0.25 * last or change >= last):
            return True
        if not change < allowed:
            break
        last, allowed = change, allowed * _SLOW
    return False
