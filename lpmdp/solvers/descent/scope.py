"""Which problems plain floats can resolve."""

import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.jit import kernel
from lpmdp.numerics.products import largest_size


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
