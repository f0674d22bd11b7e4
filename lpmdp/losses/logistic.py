"""The logistic Bellman error, the closed-form dual of Q-REPS and of REPS.

V = (1/α) log Σ_a π_ref e^{αQ}      Δ = r + γPV − Q
G = (1/η) log Σ μ_ref e^{ηΔ} + (1−γ)⟨ν₀, V⟩

Under a horizon or total reward the first term of G changes, as ``EpisodicTerms`` explains.
"""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.loss_terms import Terms, exact_terms
from lpmdp.model.problems import Regularised
from lpmdp.numerics.arrays import Floats, Frozen, Matrix, dense
from lpmdp.numerics.logspace import tilt
from lpmdp.numerics.thresholds import DENSE_CELLS


class Loss(Frozen):
    """A logistic loss at one θ, with the quantities that it is made of."""

    terms: Terms
    theta: Floats
    value: float
    q: Floats  # Q_θ, by choice
    values: Floats  # V_θ, by state
    errors: Floats  # Δ_θ, by term
    log_policy: Floats  # π_θ, by choice
    log_mu: Floats  # μ_θ, by term

    def __init__(self, terms: Terms, theta: Floats) -> None:
        theta = np.array(theta, float)
        q = theta if terms.features is None else terms.features @ theta
        log_policy, values = terms.log_policy, q
        if terms.has_choices:
            log_policy, log_means = tilt(log_policy, terms.alpha * q, terms.offsets)
            values = log_means / terms.alpha
        errors = terms.rewards + terms.discount * (terms.successors @ values) - q[terms.taken]
        log_mu, log_mean = terms.tilted(terms.eta * errors)
        value = float((log_mean + terms.log_mass) / terms.eta + terms.source.dot(values))
        self.__dict__.update(terms=terms, value=value)
        self._set(theta=theta, q=q, values=values, errors=errors, log_policy=log_policy, log_mu=log_mu)

    @cached_property
    def mu(self) -> Floats:
        return np.exp(self.log_mu)

    @cached_property
    def pi(self) -> Floats:
        return np.exp(self.log_policy)

    @cached_property
    def d(self) -> Floats:
        """d_θ = π_θ · E(γPᵀμ_θ + (1−γ)ν₀), by choice."""
        terms = self.terms
        inflow = terms.discount * (terms.arrivals @ self.mu) + terms.source
        return self.pi * inflow.take(terms.owners) if terms.has_choices else inflow

    @cached_property
    def taken_mass(self) -> Floats:
        """μ_θ, by choice."""
        return np.asarray(np.bincount(self.terms.taken, self.mu, len(self.q)), float)

    @cached_property
    def gradient(self) -> Floats:
        """∇G = Φᵀ(d_θ − μ_θ)."""
        return self._to_theta(self.d - self.taken_mass)

    def hessian_product(self, direction: ArrayLike) -> Floats:
        """∇²G · direction, without forming the Hessian."""
        terms, u = self.terms, np.asarray(direction, float)
        dq = u if terms.features is None else terms.features @ u
        dv = np.add.reduceat(self.pi * dq, terms.offsets[:-1])
        d_errors = terms.successors @ (terms.discount * dv) - dq[terms.taken]
        d_mu = self.mu * (terms.eta * terms.centred(self.mu, d_errors))
        d_d = self.pi * (terms.discount * (terms.arrivals @ d_mu))[terms.owners]
        d_d += terms.alpha * self.d * (dq - dv[terms.owners])
        return self._to_theta(d_d - np.bincount(terms.taken, d_mu, len(dq)))

    def jacobians(self) -> tuple[Matrix, Matrix]:
        """∂Δ/∂θ = γPΦ̄ − Φ by term, and ∂(Q − V)/∂θ = φ − φ̄ by choice."""
        terms, choices = self.terms, len(self.q)
        Phi = sparse.eye_array(choices, format="csr") if terms.features is None else terms.features
        if not terms.has_choices:
            mean = Phi
        elif isinstance(Phi, np.ndarray) and Phi.size <= DENSE_CELLS:
            mean = np.add.reduceat(self.pi[:, None] * Phi, terms.offsets[:-1])
        else:
            mean = sparse.csr_array((self.pi, np.arange(choices), terms.offsets)) @ Phi
        return terms.successors @ (terms.discount * mean) - Phi[terms.taken], Phi - mean[terms.owners]

    def hessian(self) -> Floats:
        """η Cov_μ(γPΦ̄ − Φ) + α Σ d (φ − φ̄)(φ − φ̄)ᵀ, dense."""
        terms, (errors, advantages) = self.terms, map(dense, self.jacobians())
        errors = terms.centred(self.mu, errors) * np.sqrt(terms.eta * self.mu)[:, None]
        advantages *= np.sqrt(terms.alpha * self.d)[:, None]
        return errors.T @ errors + advantages.T @ advantages

    def _to_theta(self, by_choice: Floats) -> Floats:
        return by_choice if self.terms.features is None else self.terms.features.T @ by_choice

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"Loss({self.value:.12g}, at {len(self.theta)} weights)"


def checked_theta(problem: Regularised, theta: ArrayLike) -> Floats:
    """A user's θ: a weight per feature; if tabular, V [S] for REPS, and Q [S, A] or by pair for Q-REPS.

    Under a horizon each of these has a leading axis of steps.
    """
    if not isinstance(problem, Regularised):
        raise InvalidProblem(f"The logistic losses belong to REPS and QREPS, not {type(problem).__name__}.")
    flow, weights = problem.mdp.flow, checks.as_numbers(theta, "theta", InvalidProblem)[0]
    if problem.basis is not None:
        size = problem.basis.shape[1]
    else:
        size = flow.n_pairs if problem.q_form else flow.n_states
        table = (*flow.steps, *problem.mdp.available.shape)
        if problem.q_form and weights.shape in (table, (math.prod(table),)):
            weights = flow.to_pairs(weights.reshape(table))
    if weights.shape not in ((size,), (*flow.steps, size // math.prod(flow.steps))):
        raise InvalidProblem(f"theta has shape {weights.shape}. This problem takes {size} weights.")
    checks.check_finite(weights.ravel(), lambda i: f"theta[{i}]", InvalidProblem)
    return weights.ravel()


def distribution_terms(problem: Regularised, what: str) -> Terms:
    """The exact terms of a problem whose occupancy is one distribution, which ``what`` needs."""
    if not isinstance(problem, Regularised):
        raise InvalidProblem(f"{what} belong to REPS and QREPS, not {type(problem).__name__}.")
    if not problem.mdp.flow.is_distribution:
        raise InvalidProblem(
            f"{what} are defined for discounted and average reward, and this model has "
            f"{problem.mdp.flow.description}. Use lpmdp.logistic_bellman_error, or a discount."
        )
    return exact_terms(problem)


def logistic_bellman_error(problem: Regularised, theta: ArrayLike) -> Loss:
    """G(θ), as ``.value``, with ``.gradient`` and ``.hessian_product(u)``. Constraints do not enter."""
    weights = checked_theta(problem, theta)
    return Loss(exact_terms(problem), weights)
