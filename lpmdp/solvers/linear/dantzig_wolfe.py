"""LPs with a few budgets, by Dantzig and Wolfe's decomposition.

The optimum is a mixture of deterministic policies' occupancies. A small LP mixes those found so far, and
dynamic programming on the priced rewards finds the next. Every point is a true occupancy, so weakly coupled
regions cannot be given the wrong share of the mass.
"""

from typing import NamedTuple

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.conditioning import column_scales
from lpmdp.model.point import Point
from lpmdp.model.policies import log_choice
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Bools, Floats, Ints
from lpmdp.numerics.linear import solve_dense
from lpmdp.numerics.logspace import log
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.dynamic.solve import PLANNERS
from lpmdp.solvers.linear.iterative_refinement import maximise

_MAX_POLICIES = 500
_TOLERANCE = 1e-13  # of the terms of a priced return


class Column(NamedTuple):
    """A deterministic policy, as the small LP sees it."""

    log_policy: Floats
    log_mu: Floats
    totals: Floats  # each budget's overspend, the weight 1, and the return


def priced_plan(problem: Problem, rewards: Floats) -> Plan:
    """The optimal plan for other rewards on the problem's flow."""
    plan = PLANNERS[type(problem.flow)](problem.flow.with_rewards(rewards), "auto", None)
    if not plan.converged:
        raise NotConverged(f"On the priced rewards, {plan.method} left an error of up to {plan.error:.3g}.")
    return plan


def best_mixture(problem: Problem, *, feasible_only: bool = False) -> Point:
    """The optimum or, if the budgets cannot be met, the closest point. ``feasible_only`` ignores rewards."""
    flow, (excess, allowance), unit = problem.flow, problem.excess, problem.mdp.reward_scale
    scales, k = column_scales(excess.T), len(allowance)
    excess, allowance, rewards = excess / scales[:, None], allowance / scales, flow.rewards / unit
    columns: list[Column] = []
    mixed = np.zeros(0)
    # The first policy ignores the budgets, and is the answer if it happens to keep to them.
    prices, value, rewarded = np.full(k, 1.0 * feasible_only), -np.inf, not feasible_only
    for _ in range(_MAX_POLICIES):
        plan = priced_plan(problem, rewarded * rewards - prices @ excess)
        log_mu = flow.log_occupancy(log_policy := log_choice(flow, plan.choice))
        if not (mu := np.exp(log_mu)).sum() < np.inf:
            raise NotConverged("No policy ends the run from the start.")
        overspent, earned = excess @ mu - allowance, rewards @ mu
        size = mu @ (rewarded * np.abs(rewards) + prices @ np.abs(excess)) + prices @ np.abs(allowance)
        totals = np.append(overspent, [1.0, earned])
        if rewarded * earned - prices @ overspent <= value + _TOLERANCE * size:
            break
        if totals.tobytes() in (column.totals.tobytes() for column in columns):
            break
        columns.append(Column(log_policy, log_mu, totals))
        table = np.transpose([column.totals for column in columns])
        was_feasible = rewarded and len(columns) > 1
        mixed, prices, value = _mix(table, was_feasible, mixed)
        if not was_feasible and (rewarded := value >= -_TOLERANCE):
            if feasible_only:
                break
            mixed, prices, value = _mix(table, True, mixed)
            if len(columns) == 1 and not prices.any():
                break
    else:
        raise NotConverged(f"A mixture of {_MAX_POLICIES} policies did not reach the constrained optimum.")
    used = [(weight, column) for weight, column in zip(mixed[k + 1 :], columns, strict=True) if weight > 0]
    log_mu = np.logaddexp.reduce([log(weight) + column.log_mu for weight, column in used])
    prices = prices * unit / scales
    if rewarded and not feasible_only:  # V* for r − λc itself, without the constant that the budgets added
        plan = priced_plan(problem, problem.priced_rewards(prices))
    return Point(
        float(np.exp(log_mu) @ flow.rewards),
        np.exp(log_mu),
        plan.values,
        plan.gains,
        prices,
        log_occupancy=log_mu,
        elsewhere=log_policy,
        mixture=tuple((weight, column.log_policy) for weight, column in used),
    )


def _mix(totals: Floats, is_feasible: bool, last: Floats) -> tuple[Floats, Floats, float]:
    """The best mixture or, until budgets are met, the one with the least overspend; λ; and the value.

    A mixture lists each budget's slack, the overspend, and then the weights. ``last`` is an earlier one.
    """
    k = len(totals) - 2
    matrix = np.hstack([np.eye(k + 1, k), np.append(-np.ones(k), 0)[:, None], totals[:-1]])
    gains = np.concatenate([np.zeros(k), [-1], is_feasible * totals[-1]])
    usable, right = (np.arange(len(gains)) != k) | (not is_feasible), np.eye(k + 1)[k]
    basis = np.flatnonzero((last > 0) & usable[: len(last)])
    x, y = _by_pivots(gains, matrix, right, usable, basis) or maximise(gains, matrix, right, usable)
    return x, y[:k].clip(0), float(gains @ x)


def _by_pivots(
    gains: Floats, matrix: Floats, right: Floats, usable: Bools, basis: Ints
) -> tuple[Floats, Floats] | None:
    """The simplex method, which needs a pivot or two after a new column. A degenerate case gives None."""
    for _ in range(4 * len(basis) if len(basis) == len(right) else 0):
        x, y = np.zeros(len(gains)), solve_dense(matrix[:, basis].T, gains[basis])
        reduced = np.where(usable, gains - y @ matrix, -np.inf)
        entering = reduced.argmax()
        x[basis], direction = solve_dense(matrix[:, basis], np.column_stack([right, matrix[:, entering]])).T
        if not (x[basis].min() > 1e-9 and np.abs(y).max() < 1e3):
            break
        if reduced[entering] <= 1e-14 * (1 + np.abs(y).max()):
            return x, y
        basis[(direction / x[basis]).argmax()] = entering
    return None
