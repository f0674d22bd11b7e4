"""A primal-dual interior-point method for REPS and Q-REPS with smooth features.

On a long queue, cosines or polynomials are nearly dependent on the few states that hold the mass, so the best
weights are huge. The other pairs then act as hard constraints, which Newton's method on the loss cannot see
until it runs into one. The barrier τ Σ log μ + τ Σ log d keeps each of them in view.

After every step the features are made orthonormal under the Hessian, by a product that keeps their span.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from lpmdp.errors import NotConverged
from lpmdp.losses.logistic import Loss
from lpmdp.model.interior_point import interior_point
from lpmdp.model.loss_terms import Terms, exact_terms
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats, Matrix, dense, span
from lpmdp.numerics.compensated import accurate_product
from lpmdp.numerics.linear import solve_factored
from lpmdp.numerics.logspace import log_sum
from lpmdp.numerics.rank import orthonormal_basis
from lpmdp.numerics.thresholds import DENSE_CELLS
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised.budgets import scaled_excess
from lpmdp.solvers.regularised.solutions import featured_solution

_MAX_STEPS = 400
_GAP = 1e-16  # the duality gap to reach, as a share of the span of the rewards


class _Iterate(NamedTuple):
    """A point, or a step from one. The prices are the last entries of z."""

    x: Floats  # μ, d and the budgets' slack
    z: Floats  # their multipliers
    values: Floats
    gain: float  # the multiplier of Σμ = 1

    def moved(self, step: Any, length: float) -> "_Iterate":
        return _Iterate(*(now + length * change for now, change in zip(self, step, strict=True)))


def suits_barrier(problem: Regularised) -> bool:
    """Whether the problem has features, and rates that plain floats resolve."""
    low, high = sorted([problem.eta, problem.alpha if problem.q_form else problem.eta])
    size = span(problem.mdp.rewards)
    moderate = thresholds.SMALLEST_FEATURE_EXPONENT < low * size <= high * size < thresholds.BARRIER_EXPONENT
    return problem.basis is not None and moderate


@np.errstate(all="ignore")  # a step that overflows ends the method
def solve_by_barrier(problem: Regularised) -> Solution:
    """The optimum to a gap of rounding error. A weight that only far rarer pairs decide is not resolved."""
    terms, (log_mu, log_policy) = exact_terms(problem), interior_point(problem)
    used, (excess, scales) = np.isfinite(log_mu), scaled_excess(problem)
    if problem.q_form:
        terms = replace(terms, log_policy=np.where(np.isfinite(log_policy), terms.log_policy, -np.inf))
    path = _CentralPath(terms.restricted(used), excess[:, used])
    point, steps = path.follow()
    mu, prices = point.x[: used.sum()], point.z[len(point.z) - len(scales) :]
    prices = np.where(prices > point.x[len(point.x) - len(scales) :] * span(terms.rewards), prices, 0.0)

    # The loss is taken at Q itself, on the pairs that can have mass, since θ in floats gives fewer digits.
    heaviest, log_kept = terms.taken[used][mu.argmax()], log_sum(terms.log_weights[used])
    kept = replace(
        terms,
        features=None,
        rewards=terms.rewards - prices @ excess,
        log_weights=np.where(used, terms.log_weights - log_kept, -np.inf),
        log_mass=terms.log_mass + log_kept,
    )
    loss = Loss(kept, path.q - path.q[heaviest])
    features = dense(terms.features)
    theta, level = _levelled(features, path.theta[:-1, 0] / path.units, heaviest)
    by_theta = Loss(kept, accurate_product(features, theta[:, None]).ravel() - level).value
    scale = max(problem.mdp.reward_scale, abs(loss.value))
    if not (np.abs(loss.mu[used] - mu).sum() < 1e-6 and abs(by_theta - loss.value) < 1e-7 * scale):
        raise NotConverged("The weights are so large that no θ in floats is a minimiser.")
    dual, masses = Loss(kept, loss.q + level), (loss.log_mu, loss.log_policy)
    solution = featured_solution(problem, loss.value, prices / scales, dual, *masses, method="interior-point")
    return replace(solution, theta=theta, iterations=steps, residual=float(point.x @ point.z))


def _levelled(features: Floats, theta: Floats, row: int) -> tuple[Floats, float]:
    """θ, and Φθ at a row. That may be a huge constant, which is taken out if the features span it."""
    level = accurate_product(features[[row]], theta[:, None]).item()
    one = linalg.lstsq(features, np.ones(len(features)))[0].round(6)  # exact weights, or none
    return (theta - level * one, 0.0) if (features @ one == 1).all() else (theta, level)


class _CentralPath:
    """The problem, on the choices and states where d can have mass, and the current basis of its features."""

    def __init__(self, terms: Terms, excess: Floats) -> None:
        self.terms, self.excess, self.offered = terms, excess, np.flatnonzero(terms.offered)
        states, self.starts, self.owner = np.unique(terms.owners[self.offered], True, True)
        moves = terms.discount * sparse.csr_array(terms.successors)[:, states]
        self.M: Matrix = dense(moves) if np.prod(moves.shape) <= DENSE_CELLS else moves
        self.source, self.log_policy = terms.source[states], terms.log_policy[self.offered]
        self.parts = np.cumsum([len(terms.rewards), len(self.offered)])  # of x
        # The basis is ``columns @ weights``. The last column is the constant, which centres it.
        features = dense(terms.features)
        self.units = np.ldexp(1.0, np.frexp(np.abs(features).max(axis=0))[1])
        self.columns = np.column_stack([features / self.units, np.ones(len(features))])
        weights = orthonormal_basis(self.columns[:, :-1], terms.with_mass)[1]
        self.weights = np.vstack([weights, np.zeros(weights.shape[1])])
        # θ is the sum of two floats, since it can pass 10²⁰ on the way. Q is recomputed from it.
        self.theta, self.q = np.zeros((len(self.weights), 2)), np.zeros(len(features))

    def follow(self) -> tuple[_Iterate, int]:
        """τ falls only after a nearly full step. Otherwise the gap outruns the constraints, and steps jam."""
        terms, n, choices = self.terms, len(self.terms.rewards), len(self.offered)
        x = np.concatenate([np.full(n, 1 / n), np.full(choices, 1 / choices), np.ones(len(self.excess))])
        tau, least = 10 * (span(terms.rewards) + 10 / terms.eta) / n, _GAP * span(terms.rewards) / len(x)
        point = _Iterate(x, tau / x, np.zeros(len(self.source)), 0.0)
        for steps in range(_MAX_STEPS):
            step, combination, change_of_basis = self._newton_step(point, tau)
            if tau <= least and np.abs(step.x / point.x).max() < 1e-3:
                return point, steps
            length = 0.9 / max((-step.x / point.x).max(), (-step.z / point.z).max(), 0.9)
            point = point.moved(step, length)
            self._add_to_theta(length * combination)
            self.weights = self.weights @ change_of_basis
            tau = max(tau / 10, least) if length > 0.9 else tau
        raise NotConverged("The interior-point method stalled.")

    def _add_to_theta(self, combination: Floats) -> None:
        """Add a combination of the basis's columns to Q."""
        parts, amounts = np.hstack([self.weights, self.theta]), np.append(combination, [1, 1])[:, None]
        high = accurate_product(parts, amounts)
        self.theta = np.hstack([high, accurate_product(np.hstack([parts, high]), np.vstack([amounts, -1]))])
        self.q = accurate_product(np.repeat(self.columns, 2, axis=1), self.theta.reshape(-1, 1)).ravel()

    def _by_state(self, by_choice: Floats) -> Floats:
        return np.add.reduceat(by_choice, self.starts)

    def _newton_step(self, point: _Iterate, tau: float) -> tuple[_Iterate, Floats, Floats]:
        """The step, its combination of the basis's columns, and the matrix that makes them orthonormal."""
        terms, M, owner, by_state, m = self.terms, self.M, self.owner, self._by_state, self.weights.shape[1]
        (mu, d, slack), (z_mu, z_d, prices) = np.split(point.x, self.parts), np.split(point.z, self.parts)
        self.weights[-1] -= (d / d.sum()) @ accurate_product(self.columns[self.offered], self.weights)
        basis, nu = accurate_product(self.columns, self.weights), by_state(d)
        offered, taken = basis[self.offered], basis[terms.taken]

        # How far the point is from being stationary in μ and in d, and from balancing the flow.
        errors = terms.rewards - prices @ self.excess + M @ point.values - self.q[terms.taken] - point.gain
        miss_mu = errors - (np.log(mu) - terms.log_weights) / terms.eta + tau / mu
        log_ratios = np.log(d / nu[owner]) - self.log_policy
        miss_d = self.q[self.offered] - point.values[owner] - log_ratios / terms.alpha + tau / d
        miss_nu = M.T @ mu + self.source - nu

        # Eliminating d, V and μ leaves the Hessian of the loss, softened by the barrier, in (θ, gain, λ).
        by_d = d / (1 / terms.alpha + z_d)
        pi = by_d / by_state(by_d)[owner]
        slope = by_state(pi * z_d) / nu
        means, mean_miss = by_state(pi[:, None] * offered), by_state(pi * miss_d)
        advantages, miss_d = offered - means[owner], miss_d - mean_miss[owner]
        jacobian = np.column_stack([M @ means - taken, -np.ones(len(mu)), -self.excess.T])
        right = np.column_stack([miss_mu + M @ (mean_miss - slope * miss_nu), jacobian])
        responses = _solve_woodbury(mu / (1 / terms.eta + z_mu), M, slope, right)
        hessian = jacobian.T @ responses[:, 1:] + np.diag(np.append(np.zeros(m + 1), slack / prices))
        hessian[:m, :m] += (advantages.T * by_d) @ advantages
        imbalance = d @ offered - mu @ taken + miss_nu @ means + (by_d * miss_d) @ advantages
        gradient = np.concatenate([imbalance, [1 - mu.sum()], -self.excess @ mu - tau / prices])
        sizes = np.sqrt(hessian.diagonal())
        try:
            factor = linalg.cholesky(hessian / sizes / sizes[:, None] + 1e-14 * np.eye(len(sizes)))
            step = -linalg.cho_solve((factor, False), (gradient + responses[:, 0] @ jacobian) / sizes) / sizes
        except ValueError as error:  # not positive, or not finite
            raise NotConverged("The interior-point method's Hessian is singular in floats.") from error

        d_mu, w, d_prices = responses[:, 0] + responses[:, 1:] @ step, step[:m], step[m + 1 :]
        d_nu = miss_nu + M.T @ d_mu
        d_d = by_d * (miss_d + advantages @ w) + pi * d_nu[owner]
        d_x = np.concatenate([d_mu, d_d, (tau - slack * d_prices) / prices - slack])
        d_z, d_values = (tau - point.z * d_x) / point.x - point.z, mean_miss + means @ w - slope * d_nu
        inverse = linalg.solve_triangular(factor[:m, :m], np.eye(m)) / sizes[:m, None]
        return _Iterate(d_x, d_z, d_values, step[m]), w, inverse


def _solve_woodbury(weights: Floats, M: Matrix, inner: Floats, right: Floats) -> Floats:
    """(diag(1/weights) + M diag(inner) Mᵀ)⁻¹ · right."""
    roots = np.sqrt(weights)[:, None]
    G = M * roots * np.sqrt(inner)
    system = G.T @ G + (np.eye if isinstance(G, np.ndarray) else sparse.eye_array)(len(inner))
    return roots * (roots * right - G @ solve_factored(system, G.T @ (roots * right)))
