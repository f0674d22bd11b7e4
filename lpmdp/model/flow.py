"""The flow constraint Eᵀμ = γPᵀμ + (1−γ)ν₀ and its adjoint. Vectors may be CVXPY expressions.

Average reward is the case γ = 1.
"""

from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import group_log_sum, log


def copy_matrix(mdp: MDP) -> sparse.csr_array:
    """E, n×S, which copies a state's value to its pairs."""
    n = mdp.n_pairs
    return sparse.csr_array((np.ones(n), mdp.pair_state, np.arange(n + 1, dtype=np.int32)), (n, mdp.n_states))


def outflow(mdp: MDP, mu: Any) -> Any:
    """Eᵀμ."""
    if isinstance(mu, np.ndarray):
        return np.add.reduceat(mu, mdp.pair_offsets[:-1])
    return copy_matrix(mdp).T @ mu


def inflow(mdp: MDP, mu: Any) -> Any:
    """γPᵀμ + (1−γ)ν₀."""
    return mdp.discount * (mdp.transitions.T @ mu) + (1 - mdp.discount) * mdp.initial


def log_inflow(mdp: MDP, log_mu: Floats) -> Floats:
    """log ``inflow``, for masses that may be too small for a float."""
    if log_mu.min() > -600:
        return log(inflow(mdp, np.exp(log_mu)))
    _, states, probabilities, _ = mdp.successors
    arriving = group_log_sum(log_mu[mdp.entry_pair] + log(mdp.discount * probabilities), states, mdp.n_states)
    return np.logaddexp(arriving, log((1 - mdp.discount) * mdp.initial))


def backup(mdp: MDP, values: Any, rewards: Any = None) -> Any:
    """r + γPV."""
    return (mdp.rewards if rewards is None else rewards) + mdp.discount * (mdp.transitions @ values)


def bellman_error(mdp: MDP, values: Floats, rewards: Floats | None = None) -> Floats:
    """δ = r + γPV − EV, summed as differences of V so that it stays accurate when γ is near 1."""
    offsets, states, probabilities, _ = mdp.successors
    here = values[mdp.pair_state]
    drift = np.add.reduceat(probabilities * (values[states] - here[mdp.entry_pair]), offsets[:-1])
    return (mdp.rewards if rewards is None else rewards) + mdp.discount * drift - (1 - mdp.discount) * here
