"""The closed-form duals. ``NAME_loss`` evaluates one at a θ, and ``NAME_terms`` is what a minimiser takes."""

from lpmdp.losses.arrays import array_terms
from lpmdp.losses.logistic import Loss, logistic_bellman_error
from lpmdp.losses.sampled import (
    empirical_loss,
    empirical_terms,
    limit_loss,
    limit_terms,
    pooled_loss,
    pooled_terms,
    simulator_loss,
    simulator_terms,
)
from lpmdp.losses.squared import SquaredLoss, squared_bellman_error, squared_estimate
from lpmdp.model.loss_terms import exact_terms

__all__ = [
    "Loss",
    "SquaredLoss",
    "array_terms",
    "empirical_loss",
    "empirical_terms",
    "exact_terms",
    "limit_loss",
    "limit_terms",
    "logistic_bellman_error",
    "pooled_loss",
    "pooled_terms",
    "simulator_loss",
    "simulator_terms",
    "squared_bellman_error",
    "squared_estimate",
]
