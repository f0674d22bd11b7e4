"""Where a model's start distribution can lead."""

import numpy as np

from lpmdp.model.graphs import reached_from
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Bools


def reachable(mdp: MDP, pairs: Bools | None = None) -> Bools:
    """The states that can be visited from the start distribution by way of ``pairs`` (default: all)."""
    pairs = np.full(mdp.n_pairs, True) if pairs is None else pairs
    return reached_from(mdp, mdp.initial > 0, pairs & (mdp.discount > 0))
