"""Gives an undiscounted model the structure that a solver has declared.

No discount bounds the time to converge here, so rare moves and tiny costs would stall an honest iteration.
Coarse numbers prevent that.
"""

import numpy as np

from lpmdp.instances.record import normalised
from lpmdp.model import graphs
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.testing.contract import Accepts


def with_declared_structure(mdp: MDP, accepts: Accepts, coarse: bool) -> MDP:
    weights, rewards = mdp.to_arrays()
    if mdp.successors.rewards is not None:
        rewards = np.zeros(weights.shape)
        rewards[mdp.entries[:3]] = mdp.successors.rewards
    unit, low = 10.0 ** np.ceil(np.log10(mdp.reward_scale)), accepts.rewards[0]
    if coarse:
        weights = np.ceil(3.999 * weights) / 4
        rewards = np.where(
            rewards == 0, 0.0, np.clip(np.round(20 * rewards / unit) * unit / 20, *accepts.rewards)
        )
    if mdp.flow.has_gain and accepts.chains in ("aperiodic", "unichain"):
        weights[~_always_reach_first(weights, mdp.available), :, 0] += 0.25
    if mdp.flow.has_gain and accepts.chains == "aperiodic":
        weights[0, weights[0, :, 0] == 0, 0] = 0.25
    if not mdp.flow.has_gain and accepts.episodes == "shortest-path":
        repeatable = mdp.to_table(graphs.end_components(mdp, mdp.pair_state < mdp.n_states - 1)[1], False)
        rewards[repeatable] = np.minimum(rewards[repeatable], max(-unit / 20, low))
    goal = mdp.goal if accepts.goals else None
    return MDP(
        normalised(weights), rewards, None, mdp.initial, mdp.available, criterion=mdp.criterion, goal=goal
    )


def _always_reach_first(weights: Floats, available: Bools) -> Bools:
    """The states from which every policy can reach state 0."""
    reach = np.arange(len(weights)) == 0
    for _ in weights:
        reach |= ((weights @ reach > 0) | ~available).all(axis=1)
    return reach
