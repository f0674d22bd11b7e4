"""LPs with a few budgets, by Dantzig and Wolfe's decomposition.

The optimum is a mixture of deterministic policies' occupancies. A small LP mixes those found so far, and
dynamic programming on the priced rewards finds the next. Every point is a true occupancy, so weakly coupled
regions cannot be given the wrong share of the mass.
"""

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.conditioning import column_scales
from lpmdp.model.point import Point
from lpmdp.model.policies import log_choice
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.logspace import log
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.dynamic.solve import PLANNERS
from lpmdp.solvers.linear.master import Master

_MAX_POLICIES = 500
_TOLERANCE = 1e-13  # of the terms of a priced return
_SMOOTHING = 0.4  # the weight of the best prices so far, which keeps the next from swinging (Wentges)


def priced_plan(problem: Problem, rewards: Floats) -> Plan:
    """The optimal plan for other rewards on the problem's flow."""
    plan = PLANNERS[type(problem.flow)](problem.flow.with_rewards(rewards), "auto", None)
    if not plan.converged:
        raise NotConverged(f"On the priced rewards, {plan.method} left an error of up to {plan.error:.3g}.")
    return plan


def overspend_scales(problem: Problem, mu: Floats) -> Floats:
    """What an overspend of each budget is measured against, at the occupancy μ."""
    return np.maximum(column_scales(problem.excess[0].T) * max(mu.sum(), 1), np.abs(problem.budgets))


def best_mixture(problem: Problem, *, feasible_only: bool = False) -> Point:
    """The optimum or, if the budgets cannot be met, the closest point. ``feasible_only`` ignores rewards."""
    flow, (excess, allowance), unit = problem.flow, problem.excess, problem.mdp.reward_scale
    scales = column_scales(excess.T)
    terms = np.vstack([excess / scales[:, None], flow.rewards / unit])
    master, choices, plan = _generate_columns(problem, terms, allowance / scales, feasible_only)
    mixture = tuple((w, log_choice(flow, c)) for w, c in zip(master.weights, choices, strict=True) if w > 0)
    log_mu = np.logaddexp.reduce([log(weight) + flow.log_occupancy(policy) for weight, policy in mixture])
    mu, prices, elsewhere = np.exp(log_mu), master.prices * unit / scales, log_choice(flow, plan.choice)
    overspent = (excess @ mu - allowance) / overspend_scales(problem, mu)
    if (master.is_feasible or master.value >= -_TOLERANCE) and overspent.max() > _TOLERANCE:
        raise NotConverged("Rounding error takes the best mixture of policies past a budget.")
    if master.is_feasible:  # V* for r − λc itself, without the constant that the budgets added
        plan = priced_plan(problem, problem.priced_rewards(prices))
    return Point(
        float(mu @ flow.rewards),
        mu,
        plan.values,
        plan.gains,
        prices,
        log_occupancy=log_mu,
        elsewhere=elsewhere,
        mixture=mixture,
    )


def _generate_columns(
    problem: Problem, terms: Floats, allowance: Floats, feasible_only: bool
) -> tuple[Master, list[Ints], Plan]:
    """Add policies until none improves the mixture. Also returns them, and the plan at the last prices.

    The rows of ``terms`` are the costs and then the rewards. A pricing weighs them: −λ, and then 1 or 0.
    """
    master, sizes, limits = Master(len(allowance), _MAX_POLICIES), np.abs(terms), np.append(allowance, 0.0)
    # The first policy ignores the budgets, and is the answer if it happens to keep to them.
    pricing = tried = np.append(np.full(len(allowance), -1.0 * feasible_only), not feasible_only)
    choices: list[Ints] = []
    seen, best, bound = set(), pricing, np.inf
    for _ in range(_MAX_POLICIES):
        plan = priced_plan(problem, tried.dot(terms))
        mu = _occupancy(problem, plan.choice)
        totals = terms.dot(mu) - limits
        if master.is_feasible and tried.dot(totals) < bound:
            best, bound = tried, tried.dot(totals)
        rounding = _TOLERANCE * np.abs(pricing).dot(sizes.dot(mu) + np.abs(limits))
        if pricing.dot(totals) <= master.value + rounding or totals.tobytes() in seen:
            if tried is pricing:
                return master, choices, plan
            tried = pricing
            continue
        choices.append(plan.choice)
        seen.add(totals.tobytes())
        master.add(totals[:-1], totals[-1])
        if not master.is_feasible and master.value >= -_TOLERANCE:
            if not feasible_only:
                master.turn_to_returns()
            if feasible_only or (len(choices) == 1 and not master.prices.any()):
                return master, choices, plan
        pricing = np.concatenate([-master.prices, [master.is_feasible]])
        tried = pricing if bound == np.inf else pricing + _SMOOTHING * (best - pricing)
    raise NotConverged(f"A mixture of {_MAX_POLICIES} policies did not reach the constrained optimum.")


def _occupancy(problem: Problem, choice: Ints) -> Floats:
    pi = np.zeros(problem.flow.n_pairs)
    pi.put(choice, 1.0)
    if not (mu := problem.flow.occupancy(pi)).sum() < np.inf:
        raise NotConverged("No policy ends the run from the start.")
    return mu
