"""Points that meet every constraint but the budgets: a policy's occupancy, or with features a projection."""

import numpy as np
from scipy import optimize

from lpmdp.certify.balls import ONE, ZERO, Balls, balls, conditional, distance, nonzero, total
from lpmdp.certify.primal.projection import projected
from lpmdp.certify.problem.occupancy import occupancy
from lpmdp.certify.problem.problem import BallProblem

Masses = tuple[Balls, Balls]  # μ and d


def policy_flow(problem: BallProblem, weights: Balls, mu: Balls | None = None) -> Balls:
    """The occupancy of the policy that is proportional to ``weights``, as far as the problem allows it.

    Under average reward a problem with penalties takes any stationary distribution, so ``mu`` is the start.
    """
    flow, support = problem.flow, problem.flow_support
    if flow.has_gain and problem.given.is_linear:
        return occupancy(flow, problem.policy(weights, np.ones(flow.n_pairs, bool)))
    if flow.has_gain:
        return stationary_flow(problem, weights, mu)
    policy = problem.policy(weights, support)
    # Under total reward, a policy that would go round for ever stops if it may, and otherwise wanders on.
    while (
        stuck := ((flow.recurrent_classes(nonzero(policy)) >= 0) & flow.states_of(support))[flow.pair_state]
    ).any():
        instead = np.where(flow.states_of(flow.stops)[flow.pair_state], flow.stops, support)
        policy = conditional(np.where(stuck, np.where(instead, ONE, ZERO), policy), flow.pair_state)
    return occupancy(flow, policy)


def stationary_flow(problem: BallProblem, weights: Balls, mu: Balls | None) -> Balls:
    """The stationary distribution that a policy reaches from ``mu``."""
    flow, support = problem.flow, problem.flow_support
    start = flow.outflow(np.where(support, ONE if mu is None else mu, ZERO))
    if not nonzero(start).any():
        start = flow.outflow(np.where(support, ONE, ZERO))
    return occupancy(flow, problem.policy(weights, support), start / total(start))


def with_stops(
    problem: BallProblem, mu: Balls, policy: Balls | None, d: Balls | None
) -> tuple[Balls, Balls | None]:
    """An answer does not say where its runs stop. They stop where mass enters and does not leave."""
    flow, leaving = problem.flow, d if problem.pair_features else mu
    if leaving is None:
        return mu, policy
    missing = flow.inflow(mu) - flow.outflow(leaving)
    stops = flow.stops & problem.d_support
    stopped = missing[flow.pair_state[stops]]
    if problem.features and not problem.pair_features:  # only the features' sums of it are known
        columns = problem.features[0].columns
        known = columns[flow.pair_state[stops]].T, missing.astype(float) @ columns
        stopped = balls(optimize.nnls(*known)[0]) if known[0].size else stopped
    leaving = leaving.copy()
    leaving[stops] = stopped
    return mu if problem.pair_features else leaving, leaving


def balanced(problem: BallProblem, mu: Balls | None, policy: Balls | None) -> Masses | None:
    """From an occupancy, a policy or both. None if the features need an exact linear program."""
    weights = mu if policy is None else policy
    if problem.features and (mu is not None or not problem.flow_support.any()):
        return projected(problem, weights if mu is None else mu, problem.policy(weights, problem.d_support))
    flow = policy_flow(problem, weights, mu)
    # Under average reward a mixture of two recurrent classes is the occupancy of no policy.
    mixes = problem.flow.has_gain and problem.classes is None and (policy is None or len(problem.budgets))
    if mixes and mu is not None and not distance(flow, mu) < 1e-13:
        flow = min(flow, stationary_flow(problem, mu, mu), key=lambda one: float(distance(one, mu)))
    return flow, flow
