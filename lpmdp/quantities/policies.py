"""Policies as tables, and the chains and flows that go with them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import occupancy, pair_policy
from lpmdp.numerics.arrays import Bools, Floats


def available(mdp: MDP) -> Bools:
    """Which pairs exist, in the shape of a policy."""
    return mdp.flow.to_table(np.ones(mdp.flow.n_pairs, bool), False)


def uniform_policy(mdp: MDP) -> Floats:
    """Each available action with the same probability."""
    return np.divide(available(mdp), available(mdp).sum(axis=-1, keepdims=True))


def policy_table(mdp: MDP, policy: ArrayLike) -> Floats:
    """A policy as checked probabilities [S, A], whether it was given so or as [S] actions."""
    return mdp.flow.to_table(pair_policy(mdp, policy))


def policy_of(mdp: MDP, mu: ArrayLike) -> Floats:
    """π_μ, the conditional of a table of masses. It is uniform in the states that have no mass."""
    masses = np.sum(mu, axis=-1, keepdims=True)
    visited = masses > 0
    return np.where(visited, mu / np.where(visited, masses, 1), uniform_policy(mdp))


def state_occupancy(mdp: MDP, policy: ArrayLike) -> Floats:
    """ν^π, the state marginal of d^π, [S]."""
    return occupancy(mdp, policy).sum(axis=-1)


def flow_residual(mdp: MDP, mu: ArrayLike) -> Floats:
    """Eᵀμ − γPᵀμ − (1−γ)ν₀ for any table μ, [S]. It is 0 exactly where μ is a flow."""
    flow = mdp.flow
    masses = flow.to_pairs(mu)
    return flow.to_state_table(flow.outflow(masses) - flow.inflow(masses))


def transition_matrix(mdp: MDP, policy: ArrayLike) -> Any:
    """P^π, dense [S, S]. Row x is the distribution of the next state."""
    return np.einsum("...xa,...xay->...xy", policy_table(mdp, policy), mdp.to_arrays()[0])


def checked_shape(given: Any, name: str, shape: tuple[int, ...]) -> Any:
    """``given`` as an array, if it has the shape."""
    array = np.asanyarray(given)
    if array.shape != shape:
        raise InvalidProblem(f"{name} has shape {array.shape}. For this model it must be {shape}.")
    return array
