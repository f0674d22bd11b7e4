"""Approximation by linear features Ψ [S, m], which may be dependent. Results are vectors, not weights."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities.average_reward import stationary_distribution
from lpmdp.quantities.floats import column_basis, linear_program
from lpmdp.quantities.norms import mean
from lpmdp.quantities.policies import policy_table


def projection(features: ArrayLike, V: ArrayLike, weights: ArrayLike | None = None) -> Floats:
    """The point of span Ψ that is nearest to V in the weighted ℓ₂ norm."""
    weights = np.ones(np.shape(V)) if weights is None else np.asanyarray(weights)
    basis = column_basis(features, weights)
    tests = basis.T * weights
    return basis @ np.linalg.solve(tests @ basis, tests @ V)


def best_fit(features: ArrayLike, V: ArrayLike) -> Floats:
    """A point of span Ψ that is nearest to V in the sup norm."""
    values = np.asanyarray(V)
    basis = column_basis(features, np.ones(len(values)))
    # The dual is max ⟨w, V⟩ with Ψᵀw = 0 and ‖w‖₁ = 1. Its multipliers are the weights, and the distance.
    matrix = np.vstack([np.hstack([basis.T, -basis.T]), np.ones(2 * len(values))])
    multipliers = linear_program(np.concatenate([values, -values]), matrix, np.eye(len(matrix))[-1])[1]
    return basis @ multipliers[:-1]


def td_fixed_point(
    mdp: MDP, policy: ArrayLike, features: ArrayLike, weights: ArrayLike | None = None
) -> Floats:
    """The V in span Ψ that is the projection of T^π V. The weights are by default the stationary ones."""
    pi = policy_table(mdp, policy)
    weights = stationary_distribution(mdp, pi) if weights is None else np.asanyarray(weights)
    basis = column_basis(features, weights)
    ahead = (pi[..., None] * mdp.to_table(mdp.transitions @ basis)).sum(axis=1)
    tests, rewards = basis.T * weights, mean(pi, mdp.to_table(mdp.rewards))
    return basis @ np.linalg.solve(tests @ (basis - mdp.discount * ahead), tests @ rewards)


def project_on_simplex(rows: ArrayLike) -> Any:
    """The nearest distribution in the ℓ₂ norm, along the last axis. An entry of −∞ gets no mass."""
    centred = rows - np.max(rows, axis=-1, keepdims=True)
    sums = np.sort(centred, axis=-1)[..., ::-1].cumsum(axis=-1)
    thresholds = (sums - 1) / np.arange(1, sums.shape[-1] + 1)
    return np.maximum(centred - thresholds.max(axis=-1, keepdims=True), 0)
