"""What a descent is given of a problem, and which problems plain floats can resolve."""

import math
from typing import Any, TypeAlias

import numba
import numpy as np

from lpmdp.model.problems import QREPS, Regularised
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import FLOAT, FLOATS, INTS, kernel
from lpmdp.numerics.products import PACKED, largest_size

Given: TypeAlias = tuple[Any, ...]
GIVEN = numba.types.Tuple((INTS, INTS, PACKED, FLOAT, FLOATS, FLOATS, FLOATS, FLOATS, FLOAT, FLOAT))


def given_of(problem: Regularised) -> Given:
    """The pairs' offsets and states, P, γ, ν₀, r, log μ_ref, log π_ref, η, and α, which is ∞ for REPS."""
    mdp, alpha = problem.mdp, problem.alpha if isinstance(problem, QREPS) else math.inf
    model = mdp.pair_offsets, mdp.pair_state, mdp.successors[:3], mdp.discount, mdp.initial, mdp.rewards
    return *model, problem.log_ref_occupancy, problem.log_ref_policy, problem.eta, alpha


@kernel
def suits_floats(
    rewards: Floats, log_ref_mu: Floats, log_ref_pi: Floats, eta: float, gentlest: float
) -> bool:
    """Whether the reference is positive, and the rates moderate.

    A logarithm's rounding error is divided by the ``gentlest`` rate, and then multiplied by η.
    """
    low = high = rewards[0]
    for reward in rewards:
        low, high = reward if reward < low else low, reward if reward > high else high
    positive = largest_size(log_ref_mu) + largest_size(log_ref_pi) < np.inf
    return (
        positive and gentlest * (high - low) > 0.01 and eta * max(high, -low) < 1e3 and eta < 100 * gentlest
    )
