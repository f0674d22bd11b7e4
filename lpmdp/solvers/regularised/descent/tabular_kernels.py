"""The loops of ``tabular.py``, which explains the symbols.

State x owns the pairs from ``pairs[x]``. Pair i leads to the states ``to``, with the probabilities ``p``,
from ``entries[i]``. The loops over a row are ``while`` loops because unrolling would slow short rows.
"""

import math

import numpy as np

from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.jit import kernel, u32

LOG_NU, NU, GRADIENT, DIAGONAL = range(4)  # the rows of ``by_state``


@kernel
def evaluate(
    pairs: Ints,
    entries: Ints,
    to: Ints,
    p: Floats,
    gamma: float,
    source: Floats,
    kappa: float,
    before: Floats,
    step: Floats,
    log_w: Floats,
    mu: Floats,
    by_state: Floats,
) -> tuple[float, float]:
    """Fill in the last three arrays after a step in u from log w = ``before``, and rescale w so that Σν = 1.

    Returns the rise of the loss and the residual.
    """
    size, largest, total, rise, residual = len(step), -np.inf, 0.0, 0.0, 0.0
    for x in range(size):
        first, last, top, z = u32(pairs[x]), u32(pairs[x + 1]), -np.inf, 0.0
        for i in range(first, last):
            ahead, e, end = 0.0, u32(entries[i]), u32(entries[i + 1])
            while e != end:
                ahead, e = ahead + p[e] * step[u32(to[e])], u32(e + 1)
            log_w[i] = before[i] + (gamma * ahead - step[x])
            top = max(top, log_w[i])
        for i in range(first, last):
            mu[i] = math.exp(log_w[i] - top)
            z += mu[i]
        by_state[LOG_NU, x], by_state[DIAGONAL, x] = kappa * (top + math.log(z)), z
        largest, rise = max(largest, by_state[LOG_NU, x]), rise + source[x] * step[x]
    for x in range(size):
        by_state[NU, x], by_state[GRADIENT, x] = math.exp(by_state[LOG_NU, x] - largest), source[x]
        total += by_state[NU, x]
    log_total = largest + math.log(total)
    shift = log_total / kappa
    for x in range(size):
        by_state[LOG_NU, x], by_state[NU, x] = by_state[LOG_NU, x] - log_total, by_state[NU, x] / total
        share = by_state[NU, x] / by_state[DIAGONAL, x]
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            log_w[i], mu[i] = log_w[i] - shift, mu[i] * share
            sent, e, end = gamma * mu[i], u32(entries[i]), u32(entries[i + 1])
            while e != end:
                by_state[GRADIENT, u32(to[e])] += sent * p[e]
                e = u32(e + 1)
    for x in range(size):
        inflow, nu = by_state[GRADIENT, x], by_state[NU, x]
        ratio = (inflow - nu) / nu
        imbalance = math.log(inflow / nu) if abs(ratio) > 1e-3 else ratio
        relative = abs(imbalance) / (1 - by_state[LOG_NU, x])
        residual = max(residual, relative) if min(inflow, nu) > 1e-260 and relative < np.inf else np.inf
        by_state[GRADIENT, x] = 0.0 if relative < 2 * EPS else inflow - nu  # correcting rounding adds to it
        # With the logarithmic mean of the inflow and the mass, a step corrects log(inflow/ν).
        by_state[DIAGONAL, x] = 1.3 * kappa * ((inflow - nu) / imbalance if abs(ratio) > 1e-3 else nu)
    return rise + shift, residual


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
