"""The Markov chain that a policy makes of a model."""

import math

import numpy as np

from lpmdp.model.dynamics import Dynamics
from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.numerics.logspace import group_log_sum, log
from lpmdp.numerics.visits import Chain


def chain_of(model: Dynamics, log_policy: Floats, discount: float = 1.0) -> Chain:
    """The policy's moves. At each step the chain ends with probability 1 − ``discount``."""
    _, states, probabilities, _ = model.successors
    pair = model.entry_pair
    if log_policy.min() == -np.inf:
        used = np.isfinite(log_policy)[pair]
        pair, states, probabilities = pair[used], states[used], probabilities[used]
    leak = np.full(model.n_states, math.log1p(-discount) if discount < 1 else -np.inf)
    return Chain(model.pair_state[pair], states, log_policy[pair] + log(discount * probabilities), leak)


def stopped(chain: Chain, stops: Bools) -> Chain:
    """The undiscounted chain that ends where it would enter one of the states ``stops``."""
    ends = stops[chain.target]
    leak = group_log_sum(chain.moves[ends], chain.origin[ends], len(stops))
    return Chain(chain.origin[~ends], chain.target[~ends], chain.moves[~ends], leak)
