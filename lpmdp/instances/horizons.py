"""How many steps' rewards a value adds up, which sets the size of values."""

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.model.policies import log_uniform_policy


def effective_horizon(mdp: MDP) -> float:
    """1/(1−γ) or the horizon; otherwise the number of states, or a longer run of the uniform policy."""
    flow = mdp.flow
    if flow.steps:
        return float(flow.masses.sum())
    if mdp.discount < 1:
        return 1 / (1 - mdp.discount)
    visits = 0.0 if flow.is_distribution else np.exp(flow.log_occupancy(log_uniform_policy(mdp))).sum()
    return float(max(mdp.n_states, visits if np.isfinite(visits) else 0))
