"""A policy's values, as the optimal values of the model that offers nothing else."""

from numpy.typing import ArrayLike

from lpmdp.model.criteria import Discounted, Flow
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import pair_policy
from lpmdp.numerics.arrays import Floats
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.discounted import solve_automatically


def policy_values(mdp: MDP, policy: ArrayLike) -> Floats:
    """V^π: [S], or [H, S] under a horizon. Under total reward it is −∞ where the policy loses for ever."""
    flow, pi = mdp.flow, pair_policy(mdp, policy)
    values = discounted_values(flow, pi)
    return flow.to_state_table(flow.evaluate(pi)) if values is None else values


def discounted_values(
    flow: Flow, pi: Floats, rewards: Floats | None = None, tolerance: float | None = None
) -> Floats | None:
    """V^π, or the same for other ``rewards`` by state. It is None where a linear solve suits better."""
    if not isinstance(flow, Discounted) or flow.n_states <= thresholds.SMALL_MODEL:
        return None
    chain = Discounted((flow.model.under_policy(pi),), flow.initial, flow.initial, flow.discount)
    plan = solve_automatically(chain if rewards is None else chain.with_rewards(rewards), tolerance)
    return plan.values if plan.converged else None
