"""Comparing the actions of each state, in NumPy. A deterministic policy is the pair that each state takes."""

from typing import Any

import numpy as np

from lpmdp.model.criteria import Flow
from lpmdp.numerics.arrays import Bools, Ints


def improved(flow: Flow, choice: Ints, q: Any, noise: Any, among: Bools | None = None) -> Ints:
    """The greedy policy, where it is better than ``choice`` by more than the rounding error of q."""
    least = q - noise if among is None else np.where(among, q - noise, -np.inf)
    best = flow.best_pairs(least)
    return np.where(least[best] > (q + noise)[choice], best, choice)
