"""Comparing the actions of each state, in NumPy. A deterministic policy is the pair that each state takes."""

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Floats, Ints


def best_values(mdp: MDP, q: Floats) -> Floats:
    return np.maximum.reduceat(q, mdp.pair_offsets[:-1])


def best_pairs(mdp: MDP, q: Floats) -> Ints:
    """The first of the best pairs of each state."""
    best = np.flatnonzero(~(q < best_values(mdp, q)[mdp.pair_state]))
    return best[np.searchsorted(best, mdp.pair_offsets[:-1])]


def improved(mdp: MDP, choice: Ints, q: Floats, noise: Floats) -> Ints:
    """The greedy policy, where it is better than ``choice`` by more than the rounding error of q."""
    best = best_pairs(mdp, q - noise)
    return np.where((q - noise)[best] > (q + noise)[choice], best, choice)


def steps(mdp: MDP, values: Floats) -> Floats:
    """V(x′) − V(x), by transition."""
    return values[mdp.successors.states] - values[mdp.pair_state][mdp.entry_pair]


def expected(mdp: MDP, by_transition: Floats) -> Floats:
    return np.add.reduceat(mdp.successors.probabilities * by_transition, mdp.successors.offsets[:-1])


def rounding(mdp: MDP, values: Floats) -> Floats:
    """The size of the rounding error in ``bellman_error``, by pair."""
    moves = mdp.discount * expected(mdp, np.abs(steps(mdp, values)))
    return 4 * EPS * (np.abs(mdp.rewards) + moves + (1 - mdp.discount) * np.abs(values)[mdp.pair_state])
