"""Values and a policy at every state, also where the optimum has no mass and so does not decide them."""

import math
from contextlib import suppress

import numpy as np

from lpmdp.errors import NotConverged, Unbounded
from lpmdp.model import graphs, policies
from lpmdp.model.criteria import Flow
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.solvers.conjugate.penalty_terms import terms_of, typical_size
from lpmdp.solvers.conjugate.soft import best_actions, soft_values


def level_shifts(flow: Flow, totals: Floats) -> Floats:
    """The constant to add to V at each step, in place of the multipliers of the total masses."""
    if flow.has_gain or not len(totals):
        return np.zeros(1)
    if not flow.steps:
        return totals / (1 - flow.discount)
    shifts = totals.copy()
    for step in reversed(range(len(shifts) - 1)):
        shifts[step] += flow.discount * shifts[step + 1]
    return shifts


def own_occupancy(problem: Problem, log_mu: Floats, log_policy: Floats | None = None) -> Floats:
    """The occupancy of μ's policy, from a start that gives each closed class the mass that it has in μ.

    Without a discount, an optimum may keep mass in a class that no policy both enters and stays in. Policies
    that enter it ever more rarely come as close as one likes.
    """
    mdp, flow = problem.mdp, problem.flow
    log_policy = policies.log_conditional(mdp, log_mu) if log_policy is None else log_policy
    if flow.has_gain:
        masses = flow.outflow(np.exp(log_mu - log_mu.max()))
        return mdp.replace(initial=masses / masses.sum()).flow.log_occupancy(log_policy)
    found = flow.log_occupancy(log_policy)
    if flow.has_fixed_mass:
        return found
    circling = graphs.closed_classes(flow.model, np.isfinite(log_mu)) >= 0
    return np.where(circling[flow.pair_state] & (found == -np.inf), log_mu, found)


def marginal_rewards(problem: Problem, prices: Floats, known: Bools, slopes: Floats) -> Floats:
    """r − λc less the divergence's slope: what one more unit of mass earns. It is −∞ where none can go.

    ``slopes`` are those at the ``known`` pairs. The others cannot have mass.
    """
    divergence, tolls = terms_of(problem)[0], np.zeros(len(known))
    if divergence is not None:
        tolls = np.where(np.isfinite(divergence.log_reference), math.inf, divergence.limit / divergence.eta)
    tolls[known] = slopes
    return np.where(problem.allowed, problem.priced_rewards(prices) - tolls, -np.inf)


def completed(
    problem: Problem, rewards: Floats, values: Floats, log_mu: Floats
) -> tuple[Floats, Floats, Floats]:
    """V, Q and the log policy, from the ``marginal_rewards`` less any gain.

    At a state without mass, many values are multipliers. The one reported is that of a first visit, which is
    the limit as the state's mass tends to zero. Where none has a finite penalty, the reference stands.
    """
    flow, term = problem.flow, terms_of(problem)[1]
    possible = flow.outflow(1.0 * np.isfinite(rewards)) > 0
    free = possible & ~flow.terminal & (flow.outflow(1.0 * np.isfinite(log_mu)) == 0)
    if free.any() and problem.basis is None:
        with suppress(NotConverged, Unbounded):  # a part that no flow can enter need not have finite values
            values = soft_values(flow, term, rewards, values, free, typical_size(problem))[0]
    advantages, possible = flow.bellman_error(values, rewards), possible[flow.pair_state]
    log_greedy = best_actions(flow, term, advantages)[1]
    log_greedy = np.where(possible, log_greedy, getattr(problem, "log_ref_policy", log_greedy))
    return (
        values,
        values[flow.pair_state] + np.where(possible, advantages, 0.0),
        merged(problem, log_mu, log_greedy),
    )


def merged(problem: Problem, log_d: Floats, log_greedy: Floats) -> Floats:
    """The policy of d where it has mass, and elsewhere the one that is greedy for Q.

    Under a penalty on the policy, the second also knows the probabilities that d has rounded to zero.
    """
    flow, log_policy = problem.flow, policies.log_conditional(problem.mdp, log_d, log_greedy)
    if terms_of(problem)[1] is None:
        return log_policy
    agree = flow.outflow(np.abs(np.exp(log_policy) - np.exp(log_greedy))) < 1e-12
    rounded = flow.outflow(1.0 * np.isinf(log_policy)) > 0
    return np.where((agree & rounded)[flow.pair_state], log_greedy, log_policy)
