"""The logistic and the squared Bellman error in balls, each as its plain definition."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lpmdp import losses
from lpmdp.arithmetic.arrays import exact, nonzero
from lpmdp.claims.exact.generic import Generic, WithMasses, array, floats
from lpmdp.claims.exact.problems import GenericRegularised
from lpmdp.losses.logistic import checked_theta


@dataclass(frozen=True, eq=False)
class GenericTerms:
    """G(θ) = (1/η) log Σ weights·e^{ηΔ} + ⟨source, V⟩, where Δ = rewards + moves·V − Q[taken] and Q = Φθ.

    A state's V is the soft maximum of the Q of its choices. Under REPS each state has one choice.
    """

    weights: Any  # by term
    rewards: Any
    moves: Any  # γP, by term and state
    taken: Any  # each term's choice
    features: Any  # Φ, by choice
    owners: Any  # each choice's state
    policy: Any  # the reference policy, by choice
    source: Any
    eta: Any
    alpha: Any
    in_floats: Callable[[], Any]  # the same terms for a float solver
    slacks: Any = None  # by term and weight: budget − cost where the weight is a price, which Δ then gains

    @cached_property
    def starts(self) -> Any:
        """Each state's first choice."""
        return np.flatnonzero(np.diff(self.owners, prepend=-1))

    @cached_property
    def offered(self) -> Any:
        """The choices where d has mass."""
        entered = nonzero(self.moves[nonzero(self.weights)]).any(axis=0) | nonzero(self.source)
        return entered[self.owners] & nonzero(self.policy)

    def slopes(self, by_state: Any) -> Any:
        """∂Δ/∂θ, given ∂V/∂θ."""
        slopes = self.moves @ by_state - self.features[self.taken]
        return slopes if self.slacks is None else slopes + self.slacks

    def combined(self, matrix: Any) -> "GenericTerms":
        """The same loss as a function of z, where θ = matrix·z."""
        slacks = None if self.slacks is None else self.slacks @ matrix
        return replace(self, features=self.features @ matrix, slacks=slacks)

    def soft_maximum(self, q: Any) -> tuple[Any, Any]:
        """V, and the policy by choice."""
        if len(q) == len(self.source):
            return q, self.policy
        weights = self.policy * np.exp(self.alpha * q)
        sums = np.add.reduceat(weights, self.starts)
        return np.log(sums) / self.alpha, weights / sums[self.owners]


def exact_terms(problem: GenericRegularised) -> GenericTerms:
    flow = problem.mdp.flow
    owners = flow.pair_state if problem.q_form else np.arange(flow.n_states)
    return GenericTerms(
        weights=problem.mu_ref,
        rewards=flow.rewards,
        moves=flow.M,
        taken=np.arange(flow.n_pairs) if problem.q_form else flow.pair_state,
        features=exact(np.eye(len(owners))) if problem.basis is None else problem.basis,
        owners=owners,
        policy=problem.pi_ref if problem.q_form else exact(np.ones(flow.n_states)),
        source=flow.source,
        eta=problem.eta,
        alpha=problem.alpha if problem.q_form else exact(1),
        in_floats=lambda: losses.exact_terms(problem.shadow),
    )


def limit_terms(problem: GenericRegularised) -> GenericTerms:
    terms, mdp = exact_terms(problem), problem.mdp
    pair, (_, states, probabilities, paid) = mdp.entry_pair, mdp.successors
    return replace(
        terms,
        weights=terms.weights[pair] * probabilities,
        rewards=terms.rewards[pair] if paid is None else paid,
        moves=mdp.discount * np.eye(mdp.n_states)[states],
        taken=terms.taken[pair],
        in_floats=lambda: losses.limit_terms(problem.shadow),
    )


class GenericLoss(WithMasses):
    """The counterpart of ``Loss``."""

    def __init__(self, terms: GenericTerms, theta: Any) -> None:
        self.terms, self.theta, self.q = terms, theta, terms.features @ theta
        self.values, self.pi = terms.soft_maximum(self.q)
        self.errors = terms.rewards + terms.moves @ self.values - self.q[terms.taken]
        if terms.slacks is not None:
            self.errors = self.errors + terms.slacks @ theta
        weights = terms.weights * np.exp(terms.eta * self.errors)
        total = weights.sum()
        self.mu, self.value = weights / total, np.log(total) / terms.eta + terms.source @ self.values

    @cached_property
    def d(self) -> Any:
        return self.pi * (self.terms.moves.T @ self.mu + self.terms.source)[self.terms.owners]

    @cached_property
    def gradient(self) -> Any:
        terms = self.terms
        gradient = terms.features.T @ (self.d - np.bincount(terms.taken, self.mu, len(self.q)))
        return gradient if terms.slacks is None else gradient + terms.slacks.T @ self.mu

    def hessian(self) -> Any:
        """η Cov_μ(γPΦ̄ − Φ) + α Σ d (φ − φ̄)(φ − φ̄)ᵀ."""
        terms, Phi = self.terms, self.terms.features
        mean = np.add.reduceat(self.pi[:, None] * Phi, terms.starts)
        slopes = terms.slopes(mean)
        rows = np.vstack([slopes - slopes.T @ self.mu, Phi - mean[terms.owners]])
        return (rows.T * np.append(terms.eta * self.mu, terms.alpha * self.d)) @ rows

    def hessian_product(self, direction: Any) -> Any:
        return self.hessian() @ direction


class GenericSquaredLoss(Generic):
    """The counterpart of ``SquaredLoss``."""

    def __init__(self, terms: GenericTerms, theta: Any) -> None:
        self.terms, self.theta, self.q = terms, theta, terms.features @ theta
        self.values = np.maximum.reduceat(self.q, terms.starts)
        self.weights = terms.weights / terms.weights.sum()
        self.errors = terms.rewards + terms.moves @ self.values - self.q[terms.taken]
        if not nonzero(terms.source).any():  # under average reward the mean error is the gain
            self.errors = self.errors - self.weights @ self.errors
        self.value = self.weights @ self.errors**2


def at_theta(loss: Callable[..., Any], terms: Callable[..., GenericTerms]) -> Callable[..., Any]:
    """The counterpart of a function such as ``logistic_bellman_error``."""

    def evaluate(problem: GenericRegularised, theta: Any) -> Any:
        weights = array(theta)
        size = len(checked_theta(problem.shadow, floats(weights)))
        vector = weights.ravel()
        return loss(terms(problem), vector[problem.mdp.available.ravel()] if vector.size > size else vector)

    return evaluate
