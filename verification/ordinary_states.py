"""Judges values and policies state by state, because the objective sees little of a rarely visited state.

The default route's answer must meet each state's optimality condition, computed in balls. Another route's is
compared with it, and may be NaN where that route cannot tell. With features or budgets, values and policies
need not be unique, and only the certificate judges them.
"""

from typing import Any

import numpy as np

import lpmdp
from lpmdp.certify.balls import balls, conditional, from_logs, group_maximum, logs, zeros
from lpmdp.certify.dual.objective import evaluate
from lpmdp.certify.dual.sharpening import unrounded_bias
from lpmdp.certify.policy import exact_evaluation
from lpmdp.certify.primal.flows import policy_flow
from lpmdp.certify.problem.flow import BallFlow
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.solution import working_precision
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import EPS
from lpmdp.numerics.logspace import finite_or_zero

_EXACT = 150  # states up to which a policy is evaluated in rationals, where being greedy does not suffice
Errors = dict[str, tuple[Any, float]]  # what is measured: its size in each state, and how much is allowed


class CannotTell(Exception):
    """The judge's own error is larger than the one that it looks for."""


def state_faults(problem: Problem, answer: lpmdp.Solution, default: Any) -> str:
    """What is wrong at some state, or nothing."""
    if problem.basis is not None or problem.constraints or not isinstance(default, lpmdp.Solution):
        return ""
    if default.by_cvxpy:  # such as for two divergences
        return ""
    if answer is default and (np.isnan(answer.values).any() or np.isnan(answer.policy).any()):
        return "The default route's answer holds NaN."
    with working_precision(problem, default.values, default.log_policy), np.errstate(invalid="ignore"):
        errors = (_of_plain if problem.is_plain else _of_regularised)(problem, answer, default)
    for name, (sizes, allowed) in errors.items():
        if (sizes := np.nan_to_num(np.abs(np.ravel(sizes).astype(float)))).max() > allowed:
            return f"{name} is {sizes.max():.2g} in state {problem.mdp.flow.state_name(sizes.argmax())}."
    return ""


def _of_plain(problem: Problem, answer: lpmdp.Solution, default: lpmdp.Solution) -> Errors:
    mdp, flow, errors = problem.mdp, problem.mdp.flow, {}
    best, policy = default.gains if flow.has_gain else default.state_values, np.exp(answer.log_policy)
    scale = max(mdp.reward_scale, np.abs(finite_or_zero(best)).max())
    if answer is not default:
        found = answer.gains if flow.has_gain else answer.state_values
        errors["The error of V, or of the gain,"] = found - best, 1e-4 * scale
    if not flow.has_gain:
        exact, values = BallFlow(mdp), balls(finite_or_zero(best))
        gaps = exact.rewards + exact.ahead(values) - values[flow.pair_state]
        residuals = group_maximum(gaps, flow.usable, flow.pair_state, flow.n_states)[0]
        finite = exact.states_of(flow.usable)
        errors["The Bellman residual"] = (
            np.where(finite == np.isfinite(best), residuals, np.inf),
            1e-9 * scale,
        )
        lost = np.where(flow.usable, gaps.astype(float), -scale) * policy
        errors["The policy's disadvantage"] = flow.outflow(lost) * finite, 1e-6 * scale
    if (flow.has_gain or not len(flow.masses)) and mdp.n_states <= _EXACT:
        filled = np.where(np.isnan(answer.policy), default.policy, answer.policy)
        worth = exact_evaluation(mdp, filled)
        attained = worth.gains if flow.has_gain else worth.values
        errors["The policy's loss"] = best - attained.astype(float), 1e-6 * scale
        if answer is default:
            optimum = lpmdp.exact_optimum(mdp)
            ideal = optimum.gains if flow.has_gain else optimum.values
            errors["The distance from the exact optimum"] = best - ideal.astype(float), 1e-6 * scale
    return errors


def _of_regularised(problem: Problem, answer: lpmdp.Solution, default: lpmdp.Solution) -> Errors:
    flow, policy = problem.mdp.flow, np.exp(answer.log_policy)
    visited = flow.outflow(1.0 * np.isfinite(default.log_occupancy)) > 0
    if answer is not default:
        distances = flow.outflow(np.abs(policy - np.exp(default.log_policy))) / 2
        return {"The policy's error": (distances * visited, 0.01)}
    exact = BallProblem(problem)
    if not all(one.is_relative_entropy or one.on_policy for one in exact.penalties):
        return {}  # where another divergence is flat or infinite, V in floats does not pin the masses down
    stated = conditional(from_logs(answer.log_policy), flow.pair_state)
    mu = policy_flow(exact, stated, from_logs(answer.log_occupancy))
    dual = evaluate(exact, balls(finite_or_zero(answer.state_values)), False, zeros(0), (mu, stated))
    if flow.has_gain:
        dual = unrounded_bias(exact, dual, mu, stated, np.zeros(0))
    distances = flow.outflow(np.abs(policy - dual.policy.astype(float))) * visited
    rounding = EPS * np.abs(finite_or_zero(answer.state_values)).max()
    if distances.max() > 1e-4 and rounding > 1e-4 * problem.mdp.reward_scale:
        raise CannotTell(f"The last digit of the values is {rounding:.0e}, so they determine no policy.")
    errors = {"The policy's error": (distances, 1e-4)}
    if not all(one.on_policy for one in exact.penalties):
        true, implied = logs(exact.flow.outflow(mu)), logs(exact.flow.outflow(dual.mu))
        errors["The relative error of the log mass that V implies"] = (
            (true - implied) / (1 + np.abs(true)),
            1e-4,
        )
    return errors
