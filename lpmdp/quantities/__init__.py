"""The vocabulary of claims: the standard quantities of MDP theory, from plain arrays to plain arrays.

A vector over states is [S], and a table or a policy is [S, A]. A policy may also be given as [S] actions.
Under a finite horizon each has a leading axis for the step. Q-values are −∞ at unavailable pairs.

Each function is written once, in the same plain NumPy as a claim, and so runs in floats, in exact numbers and
on symbols. None may turn a number into a ``float`` or store one in an array of floats.
"""

from lpmdp.model.policies import expected_return, occupancy
from lpmdp.quantities.algorithms import policy_iteration, policy_mirror_descent, value_iteration
from lpmdp.quantities.approximation import best_fit, project_on_simplex, projection, td_fixed_point
from lpmdp.quantities.average_reward import bias, diameter, gain, stationary_distribution
from lpmdp.quantities.backups import (
    backup,
    bellman,
    bellman_error,
    greedy,
    greedy_in,
    next_values,
    next_variance,
)
from lpmdp.quantities.entropies import conditional_entropy, entropy, relative_entropy
from lpmdp.quantities.norms import inner, mean, norm, span, total_variation, variance
from lpmdp.quantities.policies import (
    flow_residual,
    policy_of,
    policy_table,
    state_occupancy,
    transition_matrix,
    uniform_policy,
)
from lpmdp.quantities.soft import soft_greedy, soft_maximum, soft_values
from lpmdp.quantities.values import advantages, optimal_policy, optimal_return, optimal_values, q_values
from lpmdp.solvers.dynamic.evaluation import policy_values

__all__ = [
    "advantages",
    "backup",
    "bellman",
    "bellman_error",
    "best_fit",
    "bias",
    "conditional_entropy",
    "diameter",
    "entropy",
    "expected_return",
    "flow_residual",
    "gain",
    "greedy",
    "greedy_in",
    "inner",
    "mean",
    "next_values",
    "next_variance",
    "norm",
    "occupancy",
    "optimal_policy",
    "optimal_return",
    "optimal_values",
    "policy_iteration",
    "policy_mirror_descent",
    "policy_of",
    "policy_table",
    "policy_values",
    "project_on_simplex",
    "projection",
    "q_values",
    "relative_entropy",
    "soft_greedy",
    "soft_maximum",
    "soft_values",
    "span",
    "state_occupancy",
    "stationary_distribution",
    "td_fixed_point",
    "total_variation",
    "transition_matrix",
    "uniform_policy",
    "value_iteration",
    "variance",
]
