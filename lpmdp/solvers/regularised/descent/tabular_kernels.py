"""The loops of ``tabular.py``, which explains the symbols.

State x owns the pairs from ``pairs[x]``. Pair i leads to the states ``to``, with the probabilities ``p``,
from ``entries[i]``. The loops over a row are ``while`` loops because unrolling would slow short rows.
"""

import math

import numpy as np

from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64

LOG_NU, NU, GRADIENT, DIAGONAL = range(4)  # the rows of ``by_state``


@kernel
def add_errors(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, step: Floats, before: Floats, log_w: Floats
) -> None:
    """log w = ``before`` + (γP − E)·step."""
    e = u64(0)
    for x in range(len(step)):
        i, last, here = u64(pairs[x]), u64(pairs[x + 1]), step[x]
        while i != last:
            ahead, end = 0.0, u64(entries[i + u64(1)])
            while e != end:
                ahead, e = ahead + p[e] * step[u32(to[e])], e + u64(1)
            log_w[i], i = before[i] + (gamma * ahead - here), i + u64(1)


@kernel
def balance(
    pairs: Ints,
    entries: Ints,
    to: Ints,
    p: Floats,
    gamma: float,
    source: Floats,
    kappa: float,
    log_w: Floats,
    mu: Floats,
    by_state: Floats,
) -> tuple[float, float]:
    """Turn ``mu`` from w into μ, fill in ``by_state``, and lower log w by the shift that makes ΣZ^κ = 1.

    Returns that shift, and the residual.
    """
    size, largest, total, residual = len(source), -np.inf, 0.0, 0.0
    log_nu, nu, inflow, z = by_state[LOG_NU], by_state[NU], by_state[GRADIENT], by_state[DIAGONAL]
    for x in range(size):
        mass, i, last = 0.0, u64(pairs[x]), u64(pairs[x + 1])
        while i != last:
            mass, i = mass + mu[i], i + u64(1)
        z[x], inflow[x] = mass, source[x]
    for x in range(size):
        log_nu[x] = kappa * math.log(z[x])
        largest = max(largest, log_nu[x])
    for x in range(size):
        nu[x] = math.exp(log_nu[x] - largest)
        total += nu[x]
    log_total, e = largest + math.log(total), u64(0)
    shift = log_total / kappa
    for x in range(size):
        log_nu[x], nu[x] = log_nu[x] - log_total, nu[x] / total
        share, i, last = nu[x] / z[x], u64(pairs[x]), u64(pairs[x + 1])
        while i != last:
            log_w[i], mu[i] = log_w[i] - shift, mu[i] * share
            sent, i = gamma * mu[i], i + u64(1)
            end = u64(entries[i])
            while e != end:
                inflow[u32(to[e])] += sent * p[e]
                e += u64(1)
    for x in range(size):
        excess, has_digits = inflow[x] - nu[x], min(inflow[x], nu[x], z[x]) > 1e-260
        is_far = abs(excess) > 1e-3 * nu[x]
        imbalance = math.log(inflow[x] / nu[x]) if is_far else excess / nu[x]
        relative = abs(imbalance) / (1 - log_nu[x])
        residual = max(residual, relative) if has_digits and relative < np.inf else np.inf
        by_state[GRADIENT, x] = 0.0 if relative < 2 * EPS else excess  # correcting rounding would add to it
        # With the logarithmic mean of the inflow and the mass, a step corrects log(inflow/ν).
        by_state[DIAGONAL, x] = 1.3 * kappa * (excess / imbalance if is_far else nu[x])
    return shift, residual


@kernel(work=lambda pairs, entries, to, *_: len(to) * (4 + len(to) / len(pairs)))
def add_hessian(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, kappa: float, mu: Floats, band: Floats
) -> None:
    """Add Σ μ aaᵀ + (κ − 1) Σ ν āāᵀ, where a is a pair's row of γP − E, and ā its mean in a state.

    Row x of ``band`` holds H[x, x:]. Each state's part is summed over its own neighbours first.
    """
    size, width = band.shape
    place, neighbours = np.empty(size, np.int32), np.empty(width, np.int32)
    local, row, mean = np.empty((width, width)), np.empty(width), np.empty(width)
    for x in range(size):
        place[x] = -1
    for x in range(size):
        first, last, count, nu = u32(pairs[x]), u32(pairs[x + 1]), 1, 0.0
        place[x], neighbours[0] = 0, x
        for e in range(u32(entries[first]), u32(entries[last])):
            if place[u32(to[e])] < 0:
                place[u32(to[e])], neighbours[count], count = count, to[e], count + 1
        for j in range(count):
            row[j] = mean[j] = 0.0
            for k in range(j + 1):
                local[j, k] = 0.0
        for i in range(first, last):
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                row[u32(place[u32(to[e])])] = gamma * p[e]
            row[0], nu = row[0] - 1, nu + mu[i]
            for j in range(count - 1, -1, -1):
                if row[u32(j)] != 0:
                    weighted = mu[i] * row[u32(j)]
                    for k in range(j + 1):
                        local[u32(j), k] += weighted * row[k]
                    mean[u32(j)], row[u32(j)] = mean[u32(j)] + weighted, 0.0
        for j in range(count):
            weighted, y, place[u32(neighbours[j])] = (kappa - 1) * (mean[j] / nu), neighbours[j], -1
            for k in range(j + 1):
                z = neighbours[k]
                band[u32(min(y, z)), u32(abs(y - z))] += local[j, k] + weighted * mean[k]


@kernel
def centre_and_limit(step: Floats, nu: Floats, longest: float) -> None:
    """Take the mean under ν off a step, and shorten it until no entry exceeds ``longest``."""
    mean, largest = 0.0, longest
    for x in range(len(step)):
        mean += nu[x] * step[x]
    for x in range(len(step)):
        largest = max(largest, abs(step[x] - mean))
    for x in range(len(step)):
        step[x] = (step[x] - mean) * (longest / largest)
