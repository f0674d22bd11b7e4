"""Newton's method on any logistic loss, over the box max |θ| ≤ B.

A sampled loss often has no minimum, and its Hessian is always singular. The barrier −τ Σ log(B² − θ²) cures
both, and keeps a weight that no term mentions at 0. τ falls until the gap over the box is down to rounding.
"""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from lpmdp.errors import NotConverged, TooLarge
from lpmdp.losses.logistic import Loss
from lpmdp.model.loss_terms import Terms
from lpmdp.numerics.arrays import EPS, Floats, dense
from lpmdp.numerics.linear import solve_dense
from lpmdp.numerics.thresholds import DENSE_CELLS
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised.log_space.featured import balance_terms
from lpmdp.solvers.sampled.minimum import Minimum, box_gap, default_bound

_TOLERANCE = 1e-12  # of the gap, as a share of the range of Q over the box
_LOOSEST = 1e-6  # what rounding error, which η magnifies, may relax that to
_MAX_STEPS = 1000


def newton(terms: Terms, bound: float | None = None) -> Minimum:
    """Over the given box. Without one: the true minimum if there is one, or else over the default box."""
    if bound is None and terms.size <= thresholds.LOG_SPACE_WEIGHTS and _is_flow(terms):
        with contextlib.suppress(NotConverged, TooLarge):
            return Minimum(terms, balance_terms(terms).theta, np.inf, "newton")
    return over_box(_barrier_method, terms, bound)


def _is_flow(terms: Terms) -> bool:
    """Whether θ = 0 is the minimum once the rewards are taken away."""
    idle = Loss(replace(terms, rewards=0 * terms.rewards), np.zeros(terms.size))
    return bool(
        np.abs(idle.gradient).max() <= 1e-9 * (1 if terms.features is None else abs(terms.features).max())
    )


def over_box(minimiser: Callable[[Terms, float], Minimum], terms: Terms, bound: float | None) -> Minimum:
    """Run a minimiser. The default box is widened while it cuts off a minimum that exists."""
    found = minimiser(terms, default_bound(terms) if bound is None else bound)
    for _ in range(8 if bound is None else 0):
        if not (found.touches and found.attained):
            break
        found = minimiser(terms, 10 * found.bound)
    return found


def _barrier_method(given: Terms, bound: float) -> Minimum:
    terms, m = _densified(given), given.size
    q_range = bound * (1.0 if terms.features is None else abs(terms.features).sum(axis=1).max())
    sharpness = max(terms.eta, terms.alpha)
    loss = Loss(terms, np.zeros(m))
    room = np.full((2, m), bound)  # B + θ and B − θ, which θ itself would lose to rounding
    tau = max(box_gap(loss, bound), 1e-300) / m / 100
    prices, sides = tau / room, np.array([[1.0], [-1.0]])
    for step in range(_MAX_STEPS):
        smooth = _smoothed(terms, tau)
        if (smooth.eta, smooth.alpha) != (loss.terms.eta, loss.terms.alpha):
            loss = Loss(smooth, loss.theta)
        noise = 16 * EPS * (np.abs(loss.q).max() + np.abs(terms.rewards).max())
        tolerance = q_range * min(_TOLERANCE + sharpness * noise, _LOOSEST)
        gap = box_gap(loss, bound)
        if gap <= tolerance and smooth is terms:
            return Minimum(given, loss.theta.clip(-bound, bound), bound, "newton", step)
        tau = max(tau, min(tolerance / (10 * m), 1 / sharpness))
        slope = loss.gradient - tau * (sides / room).sum(axis=0)
        move = -_solve(loss, (prices / room).sum(axis=0), slope)
        change, fall = sides * move, -slope @ move
        length = _longest(room, change)
        while True:
            trial = Loss(smooth, loss.theta + length * move)
            rise = trial.value - loss.value - tau * np.log1p(length * change / room).sum()
            if not rise > noise - 0.1 * length * fall or length < 1e-30:
                break
            length /= 3
        repricing = (tau - prices * change) / room - prices
        prices = prices + _longest(prices, repricing) * repricing
        loss, room = trial, room + length * change
        if fall < m * tau:  # near the barrier's minimum
            tau = min(tau, box_gap(loss, bound) / m) / 20
    raise NotConverged(
        f"Newton's method left a gap of {gap:.3g} over the box {bound:g}. Lower bound, eta or alpha.",
        Minimum(given, loss.theta, bound, "newton", _MAX_STEPS),
    )


def _smoothed(terms: Terms, tau: float) -> Terms:
    """A soft maximum sharper than the barrier would stall the steps at its kinks, so η and α wait for τ."""
    if max(terms.eta, terms.alpha) * tau <= 1.5:
        return terms
    return replace(terms, eta=min(terms.eta, 1 / tau), alpha=min(terms.alpha, 1 / tau))


def _longest(positive: Floats, change: Floats) -> float:
    """The share of a step, up to all of it, that keeps some numbers well above 0."""
    return 0.995 / max(float((-change / positive).max()), 0.995)


def _solve(loss: Loss, diagonal: Floats, right: Floats) -> Floats:
    """(∇²L + diag)⁻¹ · right. A ridge outweighs the rounding error in the Hessian's flat directions."""
    terms, m = loss.terms, len(right)
    if m <= thresholds.DENSE_HESSIAN_WEIGHTS or isinstance(terms.features, np.ndarray):
        hessian = loss.hessian()
        return solve_dense(hessian + np.diag(diagonal + 16 * EPS * hessian.diagonal()), right)
    errors, advantages = loss.jacobians()
    own = terms.eta * (loss.mu @ errors**2) + terms.alpha * (loss.d @ advantages**2)
    diagonal = diagonal + 16 * EPS * own
    system = linalg.LinearOperator((m, m), lambda u: loss.hessian_product(u) + diagonal * u, dtype=float)
    return linalg.cg(system, right, rtol=1e-4, maxiter=2000, M=sparse.diags_array(1 / (own + diagonal)))[0]


def _densified(terms: Terms) -> Terms:
    if max(len(terms.rewards), len(terms.log_policy)) * max(terms.size, len(terms.initial)) > DENSE_CELLS:
        return terms
    features = np.eye(terms.size) if terms.features is None else dense(terms.features)
    return replace(terms, features=features, successors=dense(terms.successors))
