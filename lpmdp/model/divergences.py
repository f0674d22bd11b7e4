"""The two regularisers, on vectors of logarithms over pairs."""

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.model.policies import log_conditional
from lpmdp.numerics.arrays import Floats


def _expected_log_ratio(log_weights: Floats, log_p: Floats, log_q: Floats) -> float:
    present = np.isfinite(log_weights)
    if np.isinf(log_q[present]).any():
        return np.inf
    return float(np.exp(log_weights[present]) @ (log_p[present] - log_q[present]))


def relative_entropy(log_mu: Floats, log_reference: Floats) -> float:
    """D(μ‖μ') = Σ μ log(μ/μ')."""
    return _expected_log_ratio(log_mu, log_mu, log_reference)


def conditional_entropy(mdp: MDP, log_d: Floats, log_policy: Floats) -> float:
    """H(d‖π) = Σ d(x,a) log(π_d(a|x)/π(a|x))."""
    return _expected_log_ratio(log_d, log_conditional(mdp, log_d), log_policy)
