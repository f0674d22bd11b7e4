"""The loops of the tabular solver, over the entries of P.

The share of entry e, from pair i to state y, in y's inflow is sent[i] × carried[e] × per_inflow[y]. Unless
some state is very rare, ``carried`` is P's own numbers, so a large model is not written out at each step.
"""

import math

import numpy as np

from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.jit import FLOAT, FLOATS, INT, INTS, kernel, u32

_GRAPH = INTS, INTS, INTS, FLOATS, FLOAT  # pair offsets, entry offsets, next states, probabilities, γ
_SHARES = FLOATS, FLOATS, FLOATS  # sent, carried, per_inflow


@kernel(takes=(*_GRAPH, FLOATS, FLOATS))
def in_own_units(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, log_start: Floats, log_mu: Floats
) -> tuple[Floats, Floats]:
    """The logarithm of the largest term of each state's inflow, and each entry's flow as a share of that."""
    level, carried = log_start.copy(), np.empty(len(p))
    for i in range(len(log_mu)):
        for e in range(u32(entries[i]), u32(entries[i + 1])):
            carried[e] = log_mu[i] + math.log(gamma * p[e])
            level[u32(to[e])] = max(level[u32(to[e])], carried[e])
    for e in range(len(p)):
        carried[e] = math.exp(carried[e] - level[u32(to[e])])
    return level, carried


@kernel(takes=(INTS, INTS, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS), fastmath={"contract"})
def balance(
    entries: Ints,
    to: Ints,
    sent: Floats,
    carried: Floats,
    start: Floats,
    level: Floats,
    log_nu: Floats,
    owed: Floats,
) -> tuple[Floats, Floats, float]:
    """1/inflow in units of e^level, log(inflow/ν), and the residual."""
    inflow, imbalance, worst = start.copy(), np.empty(len(start)), 0.0
    for i in range(len(sent)):
        for e in range(u32(entries[i]), u32(entries[i + 1])):
            inflow[u32(to[e])] += sent[i] * carried[e]
    for x in range(len(start)):
        miss = (level[x] - log_nu[x]) + math.log(inflow[x])
        relative = abs(miss) / (1 + abs(log_nu[x]))
        imbalance[x] = 0.0 if relative < 4 * EPS else miss  # correcting rounding error would only add to it
        relative += abs(owed[x]) / (1 + abs(log_nu[x]))
        worst = max(worst, relative) if relative == relative else np.inf
        inflow[x] = 1 / inflow[x]
    return inflow, imbalance, worst


@kernel(takes=(*_GRAPH, FLOATS, FLOATS, FLOATS), fastmath={"contract"})
def split_errors(
    pairs: Ints, entries: Ints, to: Ints, p: Floats, gamma: float, pi: Floats, rewards: Floats, values: Floats
) -> tuple[Floats, Floats]:
    """δ = r + γPV − EV, as each state's mean under π and what is left by pair. ``rewards`` may be empty."""
    means, rest = np.empty(len(values)), np.empty(len(pi))
    for x in range(len(values)):
        mean = 0.0
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            ahead = 0.0
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                ahead += p[e] * (values[u32(to[e])] - values[x])
            rest[i] = gamma * ahead + (rewards[i] if len(rewards) else 0.0)
            mean += pi[i] * rest[i]
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            rest[i] -= mean
        means[x] = mean - (1 - gamma) * values[x]
    return means, rest


@kernel(takes=(INTS, INTS, INTS, *_SHARES, FLOAT, FLOATS, FLOAT, FLOATS), fastmath={"contract"})
def response(
    pairs: Ints,
    entries: Ints,
    to: Ints,
    sent: Floats,
    carried: Floats,
    per_inflow: Floats,
    eta: float,
    means: Floats,
    beta: float,
    rest: Floats,
) -> Floats:
    """The change in log(inflow/ν) when log ν moves by η·means and log π by β·rest, which may be empty."""
    change = np.zeros(len(means))
    for x in range(len(means)):
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            moved = sent[i] * (eta * means[x] + (beta * rest[i] if len(rest) else 0.0))
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                change[u32(to[e])] += moved * carried[e]
    for x in range(len(means)):
        change[x] = change[x] * per_inflow[x] - eta * means[x]
    return change


@kernel(takes=(*_GRAPH, FLOATS, *_SHARES, FLOAT, FLOAT, INTS, INT), fastmath={"contract"})
def jacobian(
    pairs: Ints,
    entries: Ints,
    to: Ints,
    p: Floats,
    gamma: float,
    pi: Floats,
    sent: Floats,
    carried: Floats,
    per_inflow: Floats,
    eta: float,
    beta: float,
    column: Ints,
    width: int,
) -> Floats:
    """``response`` to each state's value, in the given column. States that share one must be far apart."""
    S = len(column)
    matrix, mean, moved = np.zeros((S, width)), np.empty(width), np.empty(width)
    for x in range(S):
        for k in range(width):
            mean[k] = 0.0
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                mean[u32(column[u32(to[e])])] += gamma * pi[i] * p[e]
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            for k in range(width):
                moved[k] = (eta - beta) * mean[k]
            moved[column[x]] -= eta
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                moved[u32(column[u32(to[e])])] += beta * gamma * p[e]
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                row, share = matrix[u32(to[e])], sent[i] * carried[e] * per_inflow[u32(to[e])]
                for k in range(width):
                    row[k] += share * moved[k]
        mean[column[x]] -= 1
        for k in range(width):
            matrix[x, k] -= eta * mean[k]
    return matrix


@kernel(takes=(INTS, FLOATS, FLOATS, FLOAT, FLOATS, FLOAT, FLOATS))
def largest_change(
    pairs: Ints, log_nu: Floats, log_pi: Floats, eta: float, means: Floats, beta: float, rest: Floats
) -> float:
    largest, total = 0.0, 0.0
    for x in range(len(means)):
        largest = max(largest, eta * abs(means[x]) / (1 - log_nu[x]))
        total += means[x]
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            largest = max(largest, beta * abs(rest[i]) / (1 - log_nu[x] - log_pi[i]))
    return largest if math.isfinite(total) else np.inf
