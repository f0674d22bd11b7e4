"""L-BFGS on REPS and Q-REPS with features, whose gradient is Φᵀ(d − μ).

The time goes into reading Φ. So between exact evaluations, a large dense Φ is read from a copy in 16 bits,
for the changes in Q and in the gradient alone.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

from lpmdp.model.problems import Regularised
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.elementary import exp, log, take_logs
from lpmdp.numerics.jit import FLOAT, INT, kernel, u32
from lpmdp.numerics.products import (
    PACKED,
    Packed,
    dot,
    largest_size,
    multiply,
    multiply_left,
    packed,
    scale_segments,
    sum_segments,
    total_of,
)
from lpmdp.solvers.regularised.descent.coarse import (
    LEVELS,
    add_left_product,
    add_product,
    copy_coarsely,
    room_for_copy,
)
from lpmdp.solvers.regularised.descent.columns import multiply_both_ways, weigh
from lpmdp.solvers.regularised.descent.lbfgs import descent
from lpmdp.solvers.regularised.descent.scope import GIVEN, Given, given_of, suits_floats

_BLUR = 0.01  # the copy's rounding, as a share of a feature's typical size, past which it is no use


class Found(NamedTuple):
    """The last point of a descent. For REPS a choice is a state."""

    theta: Floats
    objective: float
    steps: int
    residual: float  # the sum of the features' imbalances, each as a share of its own mass
    gradient: Floats
    scales: Floats  # each feature's root mean square under d + μ
    q: Floats  # by choice
    mass: Floats  # d + μ, by choice
    values: Floats
    log_policy: Floats  # by choice
    log_mu: Floats
    log_d: Floats  # by choice


class _Model(NamedTuple):
    pairs: Ints
    owner: Ints
    P: Packed
    gamma: float
    start: Floats  # (1−γ)ν₀
    eta: float
    alpha: float  # 0 for REPS
    log_ref_pi: Floats
    log_w: Floats  # log μ_ref + ηr


class _State(NamedTuple):
    model: _Model
    Phi: Packed
    coarse: Any  # Φ in 16 bits, or empty
    tolerance: float
    by_weight: Floats  # θ, the gradient, Σ(d + μ)|φ|, Σ(d + μ)φ² and max |φ|
    by_choice: Floats  # Q, d − μ, d + μ, and room
    by_state: Floats  # V, the inflow, and room
    by_pair: Floats  # log μ and μ, before they are normalised
    record: Floats  # the last residual; the next, as expected; the least to trust the copy for; its blur


def descend_featured(problem: Regularised, tolerance: float, budget: int) -> Found:
    """For a discounted problem without constraints. The residual is infinite if floats do not suit it."""
    basis = problem.basis
    assert basis is not None
    features = packed(basis), room_for_copy(basis), basis.shape[1]
    return Found._make(_solve(given_of(problem), *features, tolerance, budget))


@kernel(fastmath={"contract"})
def _evaluate(model: _Model, by_choice: Floats, by_state: Floats, by_pair: Floats) -> float:
    """ηG at Q, which also fills in the masses."""
    pairs, owner, P, gamma, start, eta, alpha, log_ref_pi, log_w = model
    q, excess, mass, log_mu, mu = by_choice[0], by_choice[1], by_choice[2], by_pair[0], by_pair[1]
    values, inflow, totals = by_state[0], by_state[1], by_state[2]
    if alpha:
        for i in range(len(q)):
            excess[i] = exp(log_ref_pi[i] + alpha * q[i])
        sum_segments(excess, pairs, totals)
        for x in range(len(values)):
            values[x] = log(totals[x]) * (1 / alpha)
    else:
        for x in range(len(values)):
            values[x] = q[x]
        for i in range(len(mu)):
            log_mu[i] = q[u32(owner[i])]
    multiply(P, values, mu)
    own = q if alpha else log_mu
    for i in range(len(mu)):
        log_mu[i] = log_w[i] + eta * (gamma * mu[i] - own[i])
    for i in range(len(mu)):
        mu[i] = exp(log_mu[i])
    total = total_of(mu)
    multiply_left(mu, P, inflow)
    for x in range(len(values)):
        inflow[x] = gamma * (1 / total) * inflow[x] + start[x]
        totals[x] = inflow[x] / totals[x] if alpha else inflow[x]
    if alpha:
        scale_segments(excess, pairs, totals, excess)
        for i in range(len(q)):
            excess[i], mass[i] = excess[i] - mu[i] * (1 / total), excess[i] + mu[i] * (1 / total)
    else:
        sum_segments(mu, pairs, mass)
        for x in range(len(q)):
            excess[x], mass[x] = inflow[x] - mass[x] * (1 / total), inflow[x] + mass[x] * (1 / total)
    return math.log(total) + eta * dot(start, values)


@kernel(fastmath={"reassoc", "contract"})
def _imbalance(by_weight: Floats, out: Floats) -> float:
    total = 0.0
    for j in range(len(out)):
        out[j] = by_weight[1, j]
        total += abs(out[j]) / (by_weight[2, j] + 1e-300)
    return total


@kernel
def _move(state: _State, step: Floats, out: Floats) -> tuple[float, float]:
    model, Phi, coarse, tolerance, by_weight, by_choice, by_state, by_pair, record = state
    theta, peaks, q, excess, change = by_weight[0], by_weight[4], by_choice[0], by_choice[1], by_choice[3]
    last, expected, trusted, blur = record[0], record[1], record[2], record[3]
    by_copy = len(coarse) > 0 and blur < _BLUR and last < np.inf  # the gradient is moved, not recomputed
    exact = not (by_copy and expected > trusted)  # Q is recomputed from Φ itself
    for j in range(len(step)):
        theta[j] += step[j]
    if not exact:
        add_product(coarse, peaks, step, q)
    elif by_copy:  # one reading gives the new Q and the last gradient, whose change comes from the copy
        multiply_both_ways(Phi[2], theta, q, excess, by_weight[1])
        by_weight[2].fill(0.0)
        add_left_product(by_choice[2], coarse, peaks, by_weight[2], sizes=exact)
    elif blur < np.inf:  # at first, Q is 0
        multiply(Phi, theta, q)
    for i in range(len(q) * by_copy):
        change[i] = -excess[i]
    value = _evaluate(model, by_choice, by_state, by_pair)
    for i in range(len(q) * by_copy):
        change[i] += excess[i]
    if by_copy:
        add_left_product(change, coarse, peaks, by_weight[1], sizes=not by_copy)
    else:
        weigh(Phi, excess, by_choice[2], by_weight[1:])
    if blur == np.inf and len(coarse):
        copy_coarsely(Phi[2], peaks, coarse)
    residual = _imbalance(by_weight, out)
    residual = residual + (4 * blur * last if by_copy else 0.0) if abs(value) + residual < np.inf else np.inf
    if exact:
        blur = 0.0
        for j in range(len(step)):
            blur = max(blur, peaks[j] / (by_weight[2, j] + 1e-300) / LEVELS)
        record[2], record[3] = max(tolerance, 4 * blur * residual), min(blur, 1.0)
    record[0], record[1] = residual, residual * min(residual / last, 1.0) if last < np.inf else residual
    return value, residual if exact else max(residual, 2 * tolerance)  # only an exact one ends the descent


@kernel
def _precondition(state: _State, vector: Floats) -> None:
    rate, squares = (state.model.eta + state.model.alpha) / 2, state.by_weight[3]
    for j in range(len(vector)):
        vector[j] /= rate * squares[j] + 1e-300


_descend = descent(_move, _precondition)


@kernel(takes=(GIVEN, PACKED, numba.int16[:, ::1], INT, FLOAT, INT))
def _solve(
    given: Given, Phi: Packed, coarse: Any, size: int, tolerance: float, budget: int
) -> tuple[Any, ...]:
    pairs, owner, P, gamma, initial, rewards, log_ref_mu, log_ref_pi, eta, alpha = given
    gentlest, alpha = min(eta, alpha), alpha if alpha < np.inf else 0.0
    S, n = len(initial), len(owner)
    start, log_w, top = np.empty(S), np.empty(n), -np.inf
    for x in range(S):
        start[x] = (1 - gamma) * initial[x]
    for i in range(n):
        log_w[i] = log_ref_mu[i] + eta * rewards[i]
        top = log_w[i] if log_w[i] > top else top
    for i in range(n):
        log_w[i] -= top
    by_weight, by_choice = np.zeros((5, size)), np.zeros((4, n if alpha else S))
    by_state, by_pair, record = np.zeros((3, S)), np.zeros((2, n)), np.full(4, np.inf)
    model = _Model(pairs, owner, P, gamma, start, eta, alpha, log_ref_pi, log_w)
    state = _State(model, Phi, coarse, tolerance, by_weight, by_choice, by_state, by_pair, record)
    steps, value, residual = 1, 0.0, np.inf
    if suits_floats(rewards, log_ref_mu, log_ref_pi, eta, gentlest):
        steps, value, residual = _descend(state, size, tolerance, 8, budget)
    q, log_d, mass, log_pi = by_choice[0], by_choice[1], by_choice[2], by_choice[3]
    values, log_inflow = by_state[0], by_state[1]
    take_logs(log_inflow)
    log_total = math.log(total_of(by_pair[1]))
    for i in range(n):
        by_pair[0, i] -= log_total
    for i in range(n if alpha else 0):
        log_pi[i] = log_ref_pi[i] + alpha * (q[i] - values[u32(owner[i])])
        log_d[i] = log_inflow[u32(owner[i])] + log_pi[i]
    if not max(abs(log_total), alpha * largest_size(values)) < 400:  # a sum may have lost terms to underflow
        residual = np.inf
    theta, gradient, scales = by_weight[0], by_weight[1], np.sqrt(by_weight[3])
    objective = (value + top) / eta
    return theta, objective, steps - 1, residual, gradient, scales, q, mass, values, log_pi, by_pair[0], log_d
