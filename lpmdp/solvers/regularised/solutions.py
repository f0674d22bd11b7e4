"""When a REPS or Q-REPS solver stops, and the solution that its last point makes."""

from typing import Any

import numpy as np

from lpmdp.losses.logistic import Loss
from lpmdp.model import policies
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS, Floats


def finest_tolerance(discount: float) -> float:
    """The residual to reach. One of ε can misplace a share ε/(1−γ) of the mass."""
    return min(max(1e-11 * (1 - discount), 8 * EPS), 1e-13)


def tabular_solution(
    problem: Regularised, objective: float, prices: Floats, values: Floats, log_ratios: Floats, **fields: Any
) -> Solution:
    """``values`` is V up to a constant, and ``log_ratios`` is log(π/π_ref). The rest are a solution's."""
    flow, level = problem.mdp.flow, _level(problem, objective, prices)
    if flow.has_gain:
        fields["gains"] = np.full(flow.n_states, level)
    else:  # the constant under which Σ μ_ref e^{ηΔ} = 1
        values = values + (level / (1 - flow.discount) - flow.initial.dot(values))
    if problem.q_form:
        fields["q"] = values.take(flow.pair_state) + log_ratios / problem.alpha
    return Solution(problem, objective=objective, values=values, shadow_prices=prices, **fields)


def featured_solution(
    problem: Regularised,
    objective: float,
    prices: Floats,
    loss: Loss,
    log_mu: Floats,
    log_policy: Floats,
    **fields: Any,
) -> Solution:
    """``loss`` gives θ, Q and V. The masses come apart, since a solver may know them better than θ does."""
    flow = problem.mdp.flow
    if problem.q_form:
        fields |= {"q": loss.q, "log_d": flow.log_inflow(log_mu)[flow.pair_state] + log_policy}
    else:
        log_policy = policies.log_conditional(problem.mdp, log_mu, problem.log_ref_policy)
    if flow.has_gain:
        fields["gains"] = np.full(flow.n_states, _level(problem, objective, prices))
    fields |= {"log_mu": log_mu, "theta": loss.theta, "shadow_prices": prices}
    return Solution(problem, objective=objective, values=loss.values, log_policy=log_policy, **fields)


def _level(problem: Regularised, objective: float, prices: Floats) -> float:
    """The optimum for the priced rewards r − λc."""
    return objective - prices.dot(problem.budgets) if problem.constraints else objective
