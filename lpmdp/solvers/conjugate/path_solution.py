"""Turns the end of a path into a ``Solution``."""

import math

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.conditioning import NEARLY_DEPENDENT
from lpmdp.model.solution import Solution
from lpmdp.model.terms.divergence import LARGEST_LOG_RATIO
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.solvers.conjugate.completion import (
    completed,
    level_shifts,
    marginal_rewards,
    merged,
    own_occupancy,
)
from lpmdp.solvers.conjugate.conditions import Conditions
from lpmdp.solvers.conjugate.equations import Equations
from lpmdp.solvers.conjugate.long_runs import require_resolved_divergence, with_resolved_objective
from lpmdp.solvers.conjugate.path import PathEnd, PathPoint
from lpmdp.solvers.conjugate.penalty_terms import objective_at
from lpmdp.solvers.conjugate.soft import best_actions

_RUN_ERROR = 1e-10  # of the objective's scale: what rounding may add up to over a long run, by default
_SHIFT_ERROR = 1e-6  # of the same scale: what the masses may earn by the shift of the features' equations


def path_solution(conditions: Conditions, outcome: PathEnd, tolerance: float) -> Solution:
    equations, point = conditions.equations, outcome.point
    problem, flow, term = equations.problem, equations.flow, equations.policy_penalty
    log_x = conditions.log_start + point.log_ratio
    prices = (point.multipliers[equations.budget_rows] / equations.cost_units).clip(0)
    prices[~outcome.vanishing[equations.d.stop :] & (log_x[equations.d.stop :] > -20)] = 0.0
    values, theta, gain = _dual_point(equations, point.multipliers)

    log_mu, log_d = equations.by_pair(np.where(outcome.vanishing, -np.inf, log_x))
    if equations.mirrored:
        assert problem.basis is not None and theta is not None
        q = problem.basis @ theta
        values, log_greedy = best_actions(flow, term, np.where(flow.usable, q, -np.inf))
        values, log_policy = np.where(flow.terminal, 0.0, values), merged(problem, log_d, log_greedy)
    else:
        slopes = conditions.divergence_slopes(point.log_ratio)[0][equations.mu]
        rewards = marginal_rewards(problem, prices, equations.masks[0], slopes) - gain
        values, q, log_policy = completed(problem, rewards, values, log_mu)
    # The Lagrangian is reported, so that an equation which is missed by rounding costs only the square.
    if theta is None:
        found, log_mu = log_mu, own_occupancy(problem, log_mu, log_policy)
        misplaced = np.abs(np.exp(found) - np.exp(log_mu)).sum() / max(np.exp(found).sum(), 1e-300)
        objective = objective_at(problem, log_mu, log_mu) + prices @ (
            problem.budgets - problem.costs @ np.exp(log_mu)
        )
    else:
        misplaced, objective = 0.0, _lagrangian(conditions, point, log_x)
        if term is not None:  # at a tiny α, even a negligible state would pay for losing some of its actions
            log_mu, log_d = equations.by_pair(log_x)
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
    _require_within_range(conditions, log_x, solution)
    if conditions.start.keeps_shift:
        _require_small_shift(conditions, point, solution, max(tolerance, _SHIFT_ERROR))
    if not flow.has_fixed_mass:
        require_resolved_divergence(equations, solution)
        if theta is not None:
            return with_resolved_objective(equations, point, log_x, solution, max(tolerance, _RUN_ERROR))
    return solution


def _lagrangian(conditions: Conditions, point: PathPoint, log_x: Floats) -> float:
    """The objective with features, corrected for the equations' shift and for the imbalance that is left."""
    equations = conditions.equations
    if equations.flow.has_fixed_mass and equations.is_steep and equations.has_plain_dual:
        # Mass off the reference costs 1/η, which may be so much that its rounding error would show.
        stray = np.isinf(conditions.log_reference) & (log_x < math.log(8 * EPS))
        stray[equations.mu.stop :] = False
        return equations.objective(np.where(stray, -np.inf, log_x)) - _worth_of_shift(conditions, point)
    unmet = equations.right - equations.matrix @ np.exp(log_x)
    return equations.objective(log_x) + float(point.multipliers @ unmet)


def _worth_of_shift(conditions: Conditions, point: PathPoint) -> float:
    return float(point.multipliers @ (conditions.shift_signs * np.exp(conditions.log_shifts(point.log_tau))))


def _require_small_shift(
    conditions: Conditions, point: PathPoint, solution: Solution, tolerance: float
) -> None:
    """The objective is corrected for the shift, but the masses are not."""
    scale = max(conditions.equations.scale, abs(solution.objective))
    if abs(_worth_of_shift(conditions, point)) > tolerance * scale:
        raise NotConverged(NEARLY_DEPENDENT, solution)


def _require_within_range(conditions: Conditions, log_x: Floats, solution: Solution) -> None:
    log_w = (log_x - conditions.log_reference).min(initial=0)
    if conditions.equations.is_steep and log_w < -LARGEST_LOG_RATIO:
        raise NotConverged(
            f"The reference has e^{-log_w:.0f} times the mass that a pair can be given, so the values are "
            "past the range of floats. Use the occupancy of a policy as the reference.",
            solution,
        )


def _dual_point(equations: Equations, multipliers: Floats) -> tuple[Floats, Floats | None, float]:
    """V, θ and the gain. The multipliers of the total masses move into V wherever that is possible."""
    flow, features, problem = equations.flow, equations.features, equations.problem
    values, totals = np.zeros(flow.n_states), multipliers[equations.total_rows]
    values[equations.states] = multipliers[: len(equations.states)]
    gain = float(totals[0]) if flow.has_gain else 0.0
    if features is None:
        return values + level_shifts(flow, totals), None, gain
    weights, steps = multipliers[equations.feature_rows], len(flow.stages)
    theta = features.weights @ weights
    # Each step's columns are the features less a constant. V in the same units is higher by that much.
    raised = (problem.basis @ theta - features.columns @ weights).reshape(steps, -1).mean(axis=1)
    shifts = level_shifts(flow, totals) - raised
    theta = theta + features.one * np.repeat(shifts, len(theta) // steps)
    values = np.zeros(flow.n_states) if equations.mirrored else problem.basis @ theta
    return np.where(flow.terminal, 0.0, values), theta, gain
