"""Descent on tabular REPS and Q-REPS, in the S unknowns u = βV.

With β = 1/(1/η + 1/α), κ = η/β and δ = r + γPV − EV, for any reference:

    w = μ_ref^{β/η} π_ref^{β/α} e^{βδ}      Z = Σ_a w      π = w/Z      ν ∝ Z^κ
    βG = (1/κ) log Σ Z^κ + (1−γ)⟨ν₀, u⟩,    whose gradient is each state's inflow less its mass.

log w is moved by increments, since recomputing it would bring in the rounding error of a large V.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lpmdp.model.flow import bellman_error
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.bands import factor_band, narrow_band, solve_band
from lpmdp.numerics.elementary import exp, exponentiate, take_logs
from lpmdp.numerics.jit import FLOAT, kernel, u32
from lpmdp.numerics.logspace import tilt
from lpmdp.numerics.products import (
    Packed,
    dot,
    largest_size,
    multiply,
    multiply_left,
    scale_segments,
    sum_segments,
    total_of,
)
from lpmdp.solvers.regularised.descent.hessian import fill_hessian
from lpmdp.solvers.regularised.descent.lbfgs import descent
from lpmdp.solvers.regularised.descent.scope import GIVEN, Given, given_of, suits_floats

_SMALL = 100  # states up to which Newton's method is tried on any graph, after L-BFGS
_WIDE, _STALE = 30, 0.4  # a band this wide is kept until the log masses have moved this far
_LONGEST = 200.0  # the most that one Newton step changes ηV by


class _State(NamedTuple):
    pairs: Ints
    owner: Ints
    P: Packed
    gamma: float
    start: Floats  # (1−γ)ν₀
    kappa: float
    u: Floats
    log_w: Floats  # less the level, which keeps it near 0
    mu: Floats
    nu: Floats
    log_nu: Floats
    inflow: Floats
    spare: Floats
    levels: Floats  # what has been taken off log w, what is still to be, and how far the band is out of date
    band: Floats  # empty unless the step is Newton's


def descend_tabular(problem: Regularised, tolerance: float, bounder: Bounder) -> Solution | None:
    """The optimum of a discounted problem without constraints, or None if in doubt."""
    mdp, given = problem.mdp, given_of(problem)
    objective, noise, values, log_policy, advantages, log_mu, steps, residual = _solve(given, tolerance)
    if not residual <= tolerance:
        return None
    if abs(objective) < 1e10 * noise:
        if not problem.on_policy:
            return None
        objective = _small_objective(problem, 1 / (1 / problem.eta + 1 / given[-1]), values)
    values += objective / (1 - mdp.discount) - mdp.initial.dot(values)  # so that Σ μ_ref e^{ηΔ} = 1
    q = values.take(mdp.pair_state) + advantages if problem.q_form else None
    record: dict[str, Any] = {"iterations": steps, "residual": residual, "bounder": bounder}
    return Solution(problem, "descent", objective, values, log_policy, q=q, log_mu=log_mu, **record)


def _small_objective(problem: Regularised, beta: float, values: Floats) -> float:
    """G(V) to its own last digits, which a sum of masses near 1 does not have. The reference is on-policy."""
    mdp, eta = problem.mdp, problem.eta
    gains = tilt(problem.log_ref_policy, beta * bellman_error(mdp, values), mdp.pair_offsets)[1] / beta
    whole = np.array([0, mdp.n_pairs])
    log_mean = tilt(problem.log_ref_occupancy, eta * gains.take(mdp.pair_state), whole)[1]
    return float(log_mean[0] / eta + (1 - mdp.discount) * mdp.initial.dot(values))


@kernel(fastmath={"contract"})
def _move(state: _State, step: Floats, gradient: Floats) -> tuple[float, float]:
    pairs, owner, P, gamma, start, kappa, u, log_w, mu, nu, log_nu, inflow, spare, levels, band = state
    multiply(P, step, mu)
    level = levels[1]
    for i in range(len(mu)):
        mu[i] = gamma * mu[i] - step[u32(owner[i])]
    if band.shape[1] >= _WIDE and len(band):
        levels[2] += kappa * largest_size(mu)
    for i in range(len(mu)):
        log_w[i] += mu[i] - level
        mu[i] = exp(log_w[i])
    sum_segments(mu, pairs, spare)
    for x in range(len(u)):
        u[x] += step[x]
        log_nu[x] = spare[x]
    take_logs(log_nu)
    for x in range(len(u)):
        nu[x] = log_nu[x] = kappa * log_nu[x]
    exponentiate(nu)
    total = total_of(nu)
    log_total = math.log(total)
    levels[0], levels[1] = levels[0] + level, log_total / kappa if abs(log_total) < 200 else 0.0
    for x in range(len(u)):
        nu[x] *= 1 / total
        spare[x] = nu[x] / spare[x]
    scale_segments(mu, pairs, spare, mu)
    multiply_left(mu, P, inflow)
    for x in range(len(u)):
        inflow[x] = gamma * inflow[x] + start[x]
        gradient[x], spare[x] = inflow[x] - nu[x], inflow[x] / nu[x]
    take_logs(spare)
    for x in range(len(u)):
        least, log_nu[x] = min(log_nu[x], log_nu[x] - log_total), log_nu[x] - log_total
        # The logarithmic mean of the inflow and the mass, which divides the gradient into log(inflow/ν).
        inflow[x] = gradient[x] / spare[x] if abs(spare[x]) > 1e-3 else nu[x]
        spare[x] = spare[x] / (1 - log_nu[x]) if least > -600 else np.inf  # near underflow
        gradient[x] = 0.0 if abs(spare[x]) < 2 * EPS else gradient[x]  # correcting rounding would add to it
    return levels[0] + log_total / kappa + dot(start, u), largest_size(spare)


@kernel(fastmath={"contract"})
def _precondition(state: _State, vector: Floats) -> None:
    kappa, masses = state.kappa, state.inflow
    if not len(state.band):
        for x in range(len(vector)):
            vector[x] /= 1.3 * kappa * masses[x]
        return
    if state.band.shape[1] < _WIDE or not state.levels[2] < _STALE:
        fill_hessian(state.pairs, state.P, state.gamma, kappa, state.mu, state.band)
        factor_band(state.band)
        state.levels[2] = 0.0
    solve_band(state.band, vector)
    mean = dot(state.nu, vector)  # the band leaves out that ν is normalised, which only adds a constant
    for x in range(len(vector)):
        vector[x] -= mean
    shrink = min(1.0, _LONGEST / (kappa * largest_size(vector)))
    for x in range(len(vector)):
        vector[x] *= shrink


_descend = descent(_move, _precondition)


@kernel(takes=(GIVEN, FLOAT))
def _solve(given: Given, tolerance: float) -> tuple[Any, ...]:
    """The objective and its rounding error, V, log π, Q − V, log μ, the steps and the residual."""
    pairs, owner, P, gamma, initial, rewards, log_ref_mu, log_ref_pi, eta, alpha = given
    size, beta = len(initial), 1 / (1 / eta + 1 / alpha)
    kappa, vectors = eta / beta, np.empty((5, size))
    values, log_w, mu, q = np.empty(size), np.empty(len(owner)), np.empty(len(owner)), np.empty(len(owner))
    start, nu, log_nu, inflow, spare = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    narrow, _, width = narrow_band(pairs, P)
    steps, value, residual, levels = 0, 0.0, np.inf, np.zeros(3)
    attempts = (
        1 + (narrow or size <= _SMALL) if suits_floats(rewards, log_ref_mu, log_ref_pi, eta, beta) else 0
    )
    for attempt in range(int(narrow), attempts):
        newton, top = attempt == 1, -np.inf
        for i in range(len(owner)):
            log_w[i] = beta * (log_ref_mu[i] / eta + log_ref_pi[i] / alpha + rewards[i])
            top = log_w[i] if log_w[i] > top else top
        for x in range(size):
            start[x], values[x] = (1 - gamma) * initial[x], 0.0
        levels[0], levels[1], levels[2], band = 0.0, top, np.inf, np.empty((size * newton, width + 1))
        state = _State(
            pairs, owner, P, gamma, start, kappa, values, log_w, mu, nu, log_nu, inflow, spare, levels, band
        )
        steps, value, residual = _descend(state, size, tolerance, 0 if newton else 4, 100 if newton else 200)
        if residual <= tolerance:
            break
    log_total = kappa * (value - dot(start, values) - levels[0])
    for x in range(size):
        values[x], spare[x] = values[x] / beta, (log_nu[x] + log_total) / kappa
    for i in range(len(owner)):
        x = u32(owner[i])
        log_w[i] -= spare[x]
        mu[i], q[i] = log_nu[x] + log_w[i], (log_w[i] - log_ref_pi[i]) / alpha
    return value / beta, EPS * (1 + abs(levels[0])) / beta, values, log_w, q, mu, steps - 1, residual
