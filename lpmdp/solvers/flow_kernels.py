"""The loops of the tabular solver, over the entries of P."""

import math

import numpy as np

from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.jit import FLOAT, FLOATS, INT, INTS, kernel

_GRAPH = (INTS, INTS, INTS, FLOATS, FLOAT)  # pair offsets, entry offsets, next states, probabilities, γ
u32 = np.uint32  # an unsigned index needs no check for wrapping round


@kernel(takes=(*_GRAPH, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS, FLOATS))
def balance(
    pairs: Ints,
    entries: Ints,
    to: Ints,
    p: Floats,
    gamma: float,
    start: Floats,
    log_nu: Floats,
    log_pi: Floats,
    nu: Floats,
    pi: Floats,
    owed: Floats,
) -> tuple[Floats, Floats, Floats, Floats, float]:
    """log μ, each entry's and the start's share of an inflow, log(inflow/ν), and the residual."""
    S, n = len(log_nu), len(log_pi)
    log_mu, shares = np.empty(n), np.empty(len(p))
    level, inflow, fresh, residual = np.zeros(S), np.empty(S), np.empty(S), np.empty(S)
    rare = False
    for x in range(S):
        rare |= log_nu[x] < -500
        for i in range(pairs[x], pairs[x + 1]):
            log_mu[i] = log_nu[x] + log_pi[i]
    if rare:  # count each state's inflow in units of its largest term
        for x in range(S):
            level[x] = math.log(start[x]) if start[x] > 0 else -np.inf
        for i in range(n):
            for e in range(entries[i], entries[i + 1]):
                shares[e] = log_mu[i] + math.log(gamma * p[e])
                level[to[e]] = max(level[to[e]], shares[e])
    for x in range(S):
        inflow[x] = fresh[x] = math.exp(math.log(start[x]) - level[x]) if rare else start[x]
    for x in range(S):
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                y = u32(to[e])
                shares[e] = math.exp(shares[e] - level[y]) if rare else gamma * nu[x] * pi[i] * p[e]
                inflow[y] += shares[e]
    worst = 0.0
    for x in range(S):
        miss = (level[x] - log_nu[x]) + math.log(inflow[x])
        relative = abs(miss) / (1 + abs(log_nu[x]))
        residual[x] = 0.0 if relative < 4 * EPS else miss  # correcting rounding error would only add to it
        relative += abs(owed[x]) / (1 + abs(log_nu[x]))
        worst = max(worst, relative) if relative == relative else np.inf
        inflow[x] = 1 / inflow[x]
        fresh[x] *= inflow[x]
    for e in range(len(p)):
        shares[e] *= inflow[u32(to[e])]
    return log_mu, shares, fresh, residual, worst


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


@kernel(takes=(INTS, INTS, INTS, FLOATS, FLOAT, FLOATS, FLOAT, FLOATS), fastmath={"contract"})
def response(
    pairs: Ints, entries: Ints, to: Ints, shares: Floats, eta: float, means: Floats, beta: float, rest: Floats
) -> Floats:
    """The change in log(inflow/ν) when log ν moves by η·means and log π by β·rest."""
    change = np.zeros(len(means))
    for x in range(len(means)):
        change[x] -= eta * means[x]
        for i in range(u32(pairs[x]), u32(pairs[x + 1])):
            d_log_mu = eta * means[x] + (beta * rest[i] if len(rest) else 0.0)
            for e in range(u32(entries[i]), u32(entries[i + 1])):
                change[u32(to[e])] += shares[e] * d_log_mu
    return change


@kernel(takes=(*_GRAPH, FLOATS, FLOATS, FLOAT, FLOAT, INTS, INT), fastmath={"contract"})
def jacobian(
    pairs: Ints,
    entries: Ints,
    to: Ints,
    p: Floats,
    gamma: float,
    pi: Floats,
    shares: Floats,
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
                row, share = matrix[u32(to[e])], shares[e]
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
