"""Where a model's start distribution can lead."""

import numpy as np

from lpmdp.model.graphs import end_components, reached_from, states_of
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Bools

__all__ = ["end_components", "flow_support", "reachable", "states_of"]


def reachable(mdp: MDP, pairs: Bools | None = None) -> Bools:
    """The states that can be visited from the start distribution by way of ``pairs`` (default: all)."""
    pairs = np.full(mdp.n_pairs, True) if pairs is None else pairs
    return reached_from(mdp, mdp.initial > 0, pairs & (mdp.discount > 0))


def flow_support(mdp: MDP, pairs: Bools) -> Bools:
    return mdp.flow.support(pairs)
