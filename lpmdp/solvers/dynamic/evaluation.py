"""A policy's values, as the optimal values of the model that offers nothing else."""

from numpy.typing import ArrayLike

from lpmdp.model.criteria import Discounted
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import pair_policy
from lpmdp.numerics.arrays import Floats
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.discounted import solve_automatically


def policy_values(mdp: MDP, policy: ArrayLike) -> Floats:
    """V^π: [S], or [H, S] under a horizon. Under total reward it is −∞ where the policy loses for ever."""
    flow, pi = mdp.flow, pair_policy(mdp, policy)
    if isinstance(flow, Discounted) and flow.n_states > thresholds.SMALL_MODEL:
        chain = Discounted((flow.model.under_policy(pi),), flow.initial, flow.initial, flow.discount)
        plan = solve_automatically(chain, None)
        if plan.converged:
            return plan.values
    return flow.to_state_table(flow.evaluate(pi))
