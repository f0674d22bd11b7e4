"""The long run. These quantities ignore the model's discount."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.model.graphs import end_components
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities.norms import mean
from lpmdp.quantities.policies import policy_table, state_occupancy, transition_matrix
from lpmdp.quantities.values import optimal_values
from lpmdp.routes.solve import solve


def stationary_distribution(mdp: MDP, policy: ArrayLike) -> Floats:
    """The long-run share of time in each state, [S]. The start decides among several recurrent classes."""
    return state_occupancy(mdp.replace(criterion="average"), policy)


def gain(mdp: MDP, policy: ArrayLike | None = None) -> Any:
    """The long-run reward per step from each state, [S], of a policy or at best."""
    return solve(LP(_average(mdp, policy))).gains


def bias(mdp: MDP, policy: ArrayLike | None = None) -> Floats:
    """A policy's h, [S]: g + h = r^π + P^π h, with mean 0 in each recurrent class.

    Without a policy it is one of the solutions of the optimality equation.
    """
    model = _average(mdp, policy)
    h = optimal_values(model)
    return h if policy is None else h - gain(model.replace(rewards=h[:, None]))


def _average(mdp: MDP, policy: ArrayLike | None) -> MDP:
    """The model under average reward. A policy makes it a chain, which has one action."""
    model = mdp.replace(criterion="average")
    if policy is None:
        return model
    rewards = mean(policy_table(model, policy), model.to_table(model.rewards))
    return MDP(transition_matrix(model, policy)[:, None], rewards[:, None], criterion="average")


def diameter(mdp: MDP) -> Any:
    """The largest, over two states, of the fewest expected steps from one to the other. It may be ∞."""
    if end_components(mdp)[0].any():
        return np.inf
    steps = -np.ones((mdp.n_states, mdp.n_actions))
    journeys = (mdp.replace(rewards=steps, criterion="total", goal=[x]) for x in range(mdp.n_states))
    return np.max([0 - optimal_values(journey).min() for journey in journeys])
