"""Soft maxima, and the values of the entropy-regularised problem.

α is a number, or one for each state. The reference policy is uniform over the available actions by default.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities.backups import bellman_error, state_shape
from lpmdp.quantities.floats import newton_root
from lpmdp.quantities.policies import policy_table, uniform_policy


def soft_maximum(Q: ArrayLike, alpha: ArrayLike = 1.0, ref_policy: ArrayLike | None = None) -> Any:
    """(1/α) log Σ_a π_ref e^{αQ}, along the last axis."""
    reference, top, exponents = _shifted(Q, alpha, ref_policy)
    total = (reference * np.exp(exponents)).sum(axis=-1)
    # For a small α the total is near 1, and only its distance from 1 survives the division by α.
    distance = np.maximum((reference * np.expm1(exponents)).sum(axis=-1), -0.9)
    return top + np.where(total > 0.618, np.log1p(distance), np.log(total)) / alpha


def soft_greedy(Q: ArrayLike, alpha: ArrayLike = 1.0, ref_policy: ArrayLike | None = None) -> Floats:
    """The policy that is proportional to π_ref e^{αQ}, and so attains the soft maximum."""
    reference, _, exponents = _shifted(Q, alpha, ref_policy)
    weights = reference * np.exp(exponents)
    return weights / weights.sum(axis=-1, keepdims=True)


def _shifted(Q: Any, alpha: Any, ref_policy: Any) -> tuple[Any, Any, Any]:
    """π_ref, the largest Q on its support, and α(Q − that), whose exponential cannot overflow."""
    weights = np.isfinite(Q) if ref_policy is None else np.asanyarray(ref_policy)
    scores = np.where(weights > 0, Q, -np.inf)
    top = scores.max(axis=-1)
    reference = np.divide(weights, weights.sum(axis=-1, keepdims=True))
    return reference, top, np.expand_dims(alpha, -1) * (scores - np.expand_dims(top, -1))


def soft_values(mdp: MDP, alpha: ArrayLike = 1.0, ref_policy: ArrayLike | None = None) -> Floats:
    """The fixed point of V = soft_maximum(r + γPV), by soft policy iteration."""
    flow, reference = mdp.flow, uniform_policy(mdp) if ref_policy is None else policy_table(mdp, ref_policy)

    def residual(V: Floats) -> Floats:
        return soft_maximum(bellman_error(mdp, V), alpha, reference)

    def step(V: Floats) -> Floats:
        policy = soft_greedy(bellman_error(mdp, V), alpha, reference)
        rewards = residual(V).ravel()[flow.pair_state]
        return flow.to_state_table(flow.evaluate(flow.to_pairs(policy), rewards))

    return newton_root(mdp, residual, step, np.zeros(state_shape(mdp)))
