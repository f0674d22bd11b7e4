"""The squared Bellman error, the logistic one's baseline: E_μ (r + γP max Q − Q)², with μ the reference.

Under average reward the errors are measured from their mean, the best guess of the gain.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.losses.logistic import checked_theta, distribution_terms
from lpmdp.losses.sampled import empirical_terms, limit_terms
from lpmdp.model.loss_terms import Terms
from lpmdp.model.problems import Regularised
from lpmdp.model.samples import Samples
from lpmdp.numerics.arrays import Floats, Frozen
from lpmdp.numerics.logspace import spread


class SquaredLoss(Frozen):
    """The mean squared error of some terms at one θ. Neither η, α nor the reference policy enters."""

    terms: Terms
    theta: Floats
    value: float
    q: Floats  # by choice
    values: Floats  # max Q, by state
    errors: Floats  # by term
    weights: Floats  # by term

    def __init__(self, terms: Terms, theta: Floats) -> None:
        theta, weights = np.array(theta, float), np.exp(terms.log_weights)
        q = theta if terms.features is None else terms.features @ theta
        values = np.maximum.reduceat(q, terms.offsets[:-1])
        errors = terms.rewards + terms.discount * (terms.successors @ values) - q[terms.taken]
        if terms.has_gain:
            errors -= weights @ errors
        self._set(terms=terms, theta=theta, q=q, values=values, errors=errors, weights=weights)
        self._set(value=float(weights @ errors**2))

    @cached_property
    def pi(self) -> Floats:
        """The greedy policy, by choice. Tied choices share equally."""
        offsets = self.terms.offsets
        best = 1.0 * (self.q == spread(self.values, offsets))
        return best / spread(np.add.reduceat(best, offsets[:-1]), offsets)

    @cached_property
    def gradient(self) -> Floats:
        """Through both Q and max Q. At a tie the loss has a kink, and this averages its sides."""
        terms, pull = self.terms, 2 * self.weights * self.errors
        by_choice = self.pi * spread(terms.discount * (terms.successors.T @ pull), terms.offsets)
        by_choice -= np.bincount(terms.taken, pull, len(self.q))
        return by_choice if terms.features is None else terms.features.T @ by_choice

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"SquaredLoss({self.value:.12g}, at {len(self.theta)} weights)"


def squared_bellman_error(problem: Regularised, theta: ArrayLike) -> SquaredLoss:
    """E_μ (r + γP max Q − Q)²."""
    return SquaredLoss(distribution_terms(problem, "The squared losses"), checked_theta(problem, theta))


def squared_estimate(problem: Regularised, theta: ArrayLike, samples: Samples | None = None) -> SquaredLoss:
    """The mean of (r + γ max Q(x') − Q)² over the samples. Without samples, its expectation."""
    terms = limit_terms(problem) if samples is None else empirical_terms(problem, samples)
    return SquaredLoss(terms, checked_theta(problem, theta))
