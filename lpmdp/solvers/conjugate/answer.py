"""Turns the solver's variables into a ``Solution`` whose values and policy are right at every state."""

import math
from contextlib import suppress

import numpy as np

from lpmdp.errors import Infeasible, NotConverged, Unbounded
from lpmdp.model import graphs, policies
from lpmdp.model.criteria import Flow
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS, Bools, Floats
from lpmdp.solvers.conjugate.conditions import Conditions
from lpmdp.solvers.conjugate.equations import Equations, objective_at, reward_scale, terms_of
from lpmdp.solvers.conjugate.path import Outcome
from lpmdp.solvers.conjugate.soft import best_actions, soft_values


def soft_solution(problem: Problem, prices: Floats | None = None) -> Solution:
    """The optimum of a penalty on the policy alone, for the rewards at these ``prices``."""
    flow, term, allowed = problem.flow, terms_of(problem)[1], problem.allowed
    free = ~flow.terminal
    if not len(flow.masses):  # the run must end
        allowed = graphs.surely_reaching(flow.model, flow.terminal, allowed & free[flow.pair_state])
        free = graphs.states_of(flow.model, allowed)
        if not free[flow.source > 0].all():
            raise Infeasible(
                "From this start, no policy at a finite penalty ends the run with probability 1. Change the "
                "reference policy or the start, or use lpmdp.LP."
            )
    rewards = flow.rewards if prices is None else problem.priced_rewards(prices)
    values, log_policy, gain, iterations = soft_values(
        flow, term, np.where(allowed, rewards, -np.inf), np.zeros(flow.n_states), free, reward_scale(problem)
    )
    return Solution(
        problem,
        "backward-induction" if flow.steps else "soft-policy-iteration",
        gain + flow.objective(values),
        np.where(free | flow.terminal, values, -np.inf),
        log_policy,
        gains=np.full(flow.n_states, gain) if flow.has_gain else None,
        iterations=iterations,
    )


def path_solution(conditions: Conditions, outcome: Outcome) -> Solution:
    equations, point = conditions.equations, outcome.point
    problem, flow, term = equations.problem, equations.flow, equations.policy_penalty
    log_x = conditions.log_start + point.log_ratio
    prices = (point.multipliers[equations.budget_rows] / equations.cost_units).clip(0)
    prices[~outcome.vanishing[equations.d.stop :] & (log_x[equations.d.stop :] > -20)] = 0.0
    values, theta, gain = _dual_point(equations, point.multipliers, point.errors, log_x, prices)

    log_mu, log_d = equations.by_pair(np.where(outcome.vanishing, -np.inf, log_x))
    held = flow.outflow(1.0 * np.isfinite(log_d)) > 0
    if equations.mirrored:
        q = problem.basis @ theta
        values, log_greedy = best_actions(flow, term, np.where(flow.usable, q, -np.inf))
        values = np.where(flow.terminal, 0.0, values)
    else:
        slopes = conditions.divergence_slopes(point.log_ratio)[0][equations.mu]
        rewards = _marginal_rewards(equations, prices, slopes) - gain
        if theta is None:
            values = _completed(equations, rewards, values, held)
        advantages = flow.bellman_error(values, rewards)
        log_greedy = best_actions(flow, term, advantages)[1]
        idle = flow.outflow(1.0 * np.isfinite(rewards)) == 0
        q = values[flow.pair_state] + np.where(idle[flow.pair_state], 0.0, advantages)
        if hasattr(problem, "log_ref_policy"):
            log_greedy = np.where(idle[flow.pair_state], problem.log_ref_policy, log_greedy)

    log_policy = policies.log_conditional(problem.mdp, log_d, log_greedy)
    if term is not None:  # the closed form also knows the probabilities that are too small for the path
        differences = flow.outflow(np.abs(np.exp(log_policy) - np.exp(log_greedy)))
        closed = (differences < 1e-12) & (flow.outflow(1.0 * np.isinf(log_policy)) > 0)
        log_policy = np.where(closed[flow.pair_state], log_greedy, log_policy)
    # The Lagrangian is reported, so that an equation which is missed by rounding costs only the square.
    if theta is None:
        found, log_mu = log_mu, flow.log_occupancy(log_policy)
        misplaced = np.abs(np.exp(found) - np.exp(log_mu)).sum() / max(np.exp(found).sum(), 1e-300)
        objective = objective_at(problem, log_mu, log_mu) + prices @ (
            problem.budgets - problem.costs @ np.exp(log_mu)
        )
    else:
        shifts = conditions.shift_signs * np.exp(conditions.log_shifts(point.log_tau))
        misplaced, stray = 0.0, np.isinf(conditions.log_reference) & (log_x < math.log(8 * EPS))
        objective = equations.objective(np.where(stray, -np.inf, log_x)) - point.multipliers @ shifts
    solution = Solution(
        problem,
        "path-following",
        float(objective),
        values,
        log_policy,
        q=q if term is not None or equations.mirrored else None,
        log_mu=log_mu,
        log_d=log_d if equations.mirrored else None,
        theta=theta,
        shadow_prices=prices,
        gains=np.full(flow.n_states, gain) if flow.has_gain else None,
        iterations=outcome.iterations,
        residual=outcome.gap,
    )
    if outcome.finished and not misplaced < 1e-7:
        raise NotConverged(
            "The optimal policy's chain nearly falls into separate parts, or takes very long to end. Floats "
            "cannot resolve where its mass lies. Use a smaller eta, or a discount below 0.9999.",
            solution,
        )
    return solution


def _dual_point(
    equations: Equations, multipliers: Floats, errors: Floats, log_x: Floats, prices: Floats
) -> tuple[Floats, Floats | None, float]:
    """V, θ and the gain. The multipliers of the total masses move into V wherever that is possible."""
    flow, features, problem = equations.flow, equations.features, equations.problem
    values, totals = np.zeros(flow.n_states), multipliers[equations.total_rows]
    values[equations.states] = multipliers[: len(equations.states)]
    if features is None:
        if flow.has_gain:
            return values, None, float(totals[0])
        return values + totals.sum() / (1 - flow.discount) if len(totals) else values, None, 0.0
    weights, steps = multipliers[equations.feature_rows], len(flow.stages)
    theta = features.weights @ weights
    # Each step's columns are the features less a constant. V in the same units is higher by that much.
    raised = (problem.basis @ theta - features.columns @ weights).reshape(steps, -1).mean(axis=1)
    shifts = _level_shifts(flow, totals) - raised
    theta = theta + features.one * np.repeat(shifts, len(theta) // steps)
    values = np.zeros(flow.n_states) if equations.mirrored else problem.basis @ theta
    return np.where(flow.terminal, 0.0, values), theta, float(totals[0]) if flow.has_gain else 0.0


def _level_shifts(flow: Flow, totals: Floats) -> Floats:
    """The constant at each step whose Bellman error is minus that step's multiplier."""
    if flow.has_gain or not len(totals):
        return np.zeros(1)
    if not flow.steps:
        return totals / (1 - flow.discount)
    shifts = totals.copy()
    for step in reversed(range(len(shifts) - 1)):
        shifts[step] += flow.discount * shifts[step + 1]
    return shifts


def _marginal_rewards(equations: Equations, prices: Floats, slopes: Floats) -> Floats:
    """r − λc less the divergence's slope: what one more unit of mass earns. It is −∞ where none can go."""
    problem, divergence = equations.problem, equations.divergence
    marginal = np.zeros(equations.flow.n_pairs)
    if divergence is not None:
        marginal = np.where(
            np.isfinite(divergence.log_reference), math.inf, divergence.limit / divergence.eta
        )
    marginal[equations.pairs] = slopes
    return np.where(problem.allowed, problem.priced_rewards(prices) - marginal, -np.inf)


def _completed(equations: Equations, rewards: Floats, values: Floats, held: Bools) -> Floats:
    """At a state without mass, many values are multipliers. The one to report is that of its first visit."""
    flow = equations.flow
    free = ~held & ~flow.terminal & (flow.outflow(1.0 * np.isfinite(rewards)) > 0)
    if free.any():
        with suppress(NotConverged, Unbounded):  # a part that no flow can enter need not have finite values
            return soft_values(flow, equations.policy_penalty, rewards, values, free, equations.scale)[0]
    return values
