"""One step of lookahead: backups, the Bellman operators and greedy policies."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities.norms import mean
from lpmdp.quantities.policies import available, checked_shape, policy_table


def backup(mdp: MDP, V: Any) -> Any:
    """r + γPV, [S, A]. Under a finite horizon V is [H, S], and each step looks ahead to the next one's V.

    V may be a CVXPY vector. An unavailable pair then reads V(x) and not −∞, so that it constrains nothing.
    """
    if hasattr(V, "is_affine"):
        return _backup_of_expression(mdp, V)
    flow = mdp.flow
    return flow.to_table(flow.backup(_by_state(mdp, V)), -np.inf)


def _backup_of_expression(mdp: MDP, V: Any) -> Any:
    flow, exists = mdp.flow, available(mdp)
    V = V.flatten(order="C")
    table = flow.backup(V)
    if not exists.all():
        cells = sparse.eye_array(exists.size, format="csc")
        missing = np.flatnonzero(~exists)
        table = cells[:, np.flatnonzero(exists)] @ table + cells[:, missing] @ V[missing // mdp.n_actions]
    return table.reshape(exists.shape, order="C")


def bellman(mdp: MDP, V: ArrayLike, policy: ArrayLike | None = None) -> Floats:
    """TV = max_a (r + γPV), or with a policy T^π V = r^π + γP^π V."""
    Q = backup(mdp, V)
    return Q.max(axis=-1) if policy is None else mean(policy_table(mdp, policy), Q)


def bellman_error(mdp: MDP, V: ArrayLike) -> Floats:
    """δ = r + γPV − EV, [S, A]."""
    return mdp.flow.to_table(mdp.flow.bellman_error(_by_state(mdp, V)), -np.inf)


def greedy(mdp: MDP, V: ArrayLike) -> Floats:
    """The deterministic policy that maximises r + γPV, as a table. A tie goes to the first action."""
    return greedy_in(mdp, backup(mdp, V))


def greedy_in(mdp: MDP, Q: ArrayLike) -> Floats:
    """The deterministic policy that maximises Q among the available actions, as a table."""
    exists = available(mdp)
    best = np.where(exists, checked_shape(Q, "Q", exists.shape), -np.inf).argmax(axis=-1)
    # Where every action is worth −∞, the first of them may be unavailable.
    found = np.take_along_axis(exists, best[..., None], axis=-1)[..., 0]
    return np.eye(mdp.n_actions)[np.where(found, best, exists.argmax(axis=-1))]


def next_values(mdp: MDP, V: ArrayLike) -> Floats:
    """PV, the expectation of V [S] at the next state, [S, A]. It is 0 at unavailable pairs."""
    return mdp.to_table(mdp.transitions @ checked_shape(V, "V", (mdp.n_states,)))


def next_variance(mdp: MDP, V: ArrayLike) -> Floats:
    """The variance of V [S] at the next state, [S, A]. It is 0 at unavailable pairs."""
    values = checked_shape(V, "V", (mdp.n_states,))
    offsets, states, probabilities, _ = mdp.successors
    deviations = values[states] - (mdp.transitions @ values)[mdp.entry_pair]
    return mdp.to_table(np.add.reduceat(probabilities * deviations**2, offsets[:-1]))


def state_shape(mdp: MDP) -> tuple[int, ...]:
    """The shape of a value function."""
    return (mdp.n_states,) if mdp.horizon is None else (mdp.horizon, mdp.n_states)


def _by_state(mdp: MDP, V: ArrayLike) -> Floats:
    return checked_shape(V, "V", state_shape(mdp)).ravel()
