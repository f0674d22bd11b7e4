"""How far an answer is from the optimality conditions of its problem, by formulas that no program shares.

These are backward errors. On a slowly mixing chain an accurate solve can be far from the optimum, but it
still meets these conditions. An accurate solve that misses them has solved another problem.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lpmdp.model.conditioning import column_scales
from lpmdp.model.mdp import typical_reward
from lpmdp.model.solution import Frequencies, Solution
from lpmdp.model.support import is_multichain
from lpmdp.numerics.logspace import finite_or_zero
from lpmdp.programs.size import temperature
from lpmdp.routes.bounds import objective_scale
from lpmdp.routes.conic_bounds import has_closed_dual
from lpmdp.routes.tangents import gradient
from lpmdp.routes.upper import upper_bound

FAULT = 1e-6  # a smaller miss, as a share of the objective's scale, is never called a fault
SAFETY = 100  # how many times the solver's own error a miss must be
_MODERATE = 1e6  # multipliers up to this many times the objective's scale leave floats digits to spare


class Miss(NamedTuple):
    """What is wrong in words, and the value that the objective should have had if there is one."""

    description: str
    expected: float | None = None


def first_miss(solution: Solution, error: float = 0.0) -> Miss | None:
    """A condition that the answer misses by far more than ``error``, its solver's estimate, allows."""
    with np.errstate(all="ignore"):  # a poor point may overflow, and then shows nothing
        return next(_misses(solution, error), None)


def _misses(solution: Solution, error: float) -> Iterator[Miss]:
    problem, flow, objective = solution.problem, solution.problem.flow, solution.objective
    log_mu = solution.log_occupancy
    mass = max(float(np.exp(log_mu).sum()), 1.0)
    if not np.isfinite(mass + objective):
        return
    mass_error = SAFETY * error / typical_reward(problem.mdp)
    if (miss := infeasibility(solution)) > FAULT * mass + mass_error:
        yield Miss(f"its occupancy misses a constraint by {miss:.2g}")
    d = np.exp(solution.log_mirror)
    miss = np.abs(flow.outflow(d)[flow.pair_state] * np.exp(solution.log_policy) - d).sum()
    if miss > FAULT * mass + mass_error:
        yield Miss(f"its policy differs from its occupancy's by {miss:.2g}")
    allowed = FAULT * objective_scale(solution) + SAFETY * error * mass
    earned, rounding = np.exp(log_mu) @ flow.rewards + problem.constant, 1e-12 * mass * temperature(problem)
    for term in problem.penalties:
        logs = solution.log_mirror if term.acts_on_policy else log_mu
        earned -= term.value(logs)
        slopes = gradient(problem, term, logs)  # a stray mass on a tiny reference has a huge penalty
        rounding += float(1e-12 * np.exp(logs) @ np.abs(slopes) + mass_error * slopes.max(initial=0))
    if problem.functions:
        from lpmdp.programs.expressions import penalty_function

        earned -= penalty_function(problem)(np.exp(log_mu))
    if allowed + rounding < abs(earned - objective) < np.inf:
        yield Miss(f"the objective at its own occupancy is {earned:.12g}", float(earned))
    # In the other cases the upper bound is not continuous in the dual point.
    continuous = flow.has_fixed_mass and has_closed_dual(problem) and not is_multichain(problem)
    if (
        continuous
        and not _empties_steep_pair(solution)
        and is_moderate(solution)
        and allowed + rounding < (dual := upper_bound(solution)) - objective < np.inf
    ):
        yield Miss(f"the dual function at its own values is {dual:.12g}", dual)


def _empties_steep_pair(solution: Solution) -> bool:
    """Whether a pair is empty under a divergence whose conjugate is finite only below a limit.

    The dual function then jumps with that pair's Bellman error, which nothing in the solve determines.
    """
    problem, empty = solution.problem, np.isinf(solution.log_occupancy)
    steep = (term for term in problem.penalties if getattr(term, "limit", np.inf) < np.inf)
    return any(np.isfinite(term.log_reference[empty]).any() for term in steep)


def is_moderate(solution: Solution) -> bool:
    """Whether the dual point is small enough for rounding errors not to matter."""
    problem, values = solution.problem, finite_or_zero(solution.state_values)
    sizes = [np.ptp(values) if problem.flow.is_distribution else np.abs(values).max()]
    sizes += [*(solution.shadow_prices * column_scales(problem.costs.T))]
    if problem.basis is not None and solution.theta is not None:
        sizes.append((abs(problem.basis) @ np.abs(solution.theta)).max())
    return bool(max(sizes) <= _MODERATE * objective_scale(solution))


def infeasibility(solution: Solution) -> float:
    """The worst miss of a primal constraint, with each feature and cost scaled to at most 1."""
    problem, basis, flow = solution.problem, solution.problem.basis, solution.problem.flow
    mu = finite_or_zero(np.exp(solution.log_occupancy))
    d = mu if solution.log_d is None else np.exp(solution.log_d)
    parts = [flow.outflow(d) - flow.inflow(mu), mu - d]
    if basis is None or problem.q_form:
        parts[0] = np.where(problem.may_stop, parts[0].clip(0), parts[0])
    elif problem.may_stop.any():  # the mass that stops is not kept, so the relaxed flow cannot be checked
        parts[0] = 0 * parts[0]
    if basis is not None:
        parts[problem.q_form] = basis.T @ parts[problem.q_form] / column_scales(basis)
    if isinstance(solution, Frequencies) and solution.transient is not None:
        y = solution.transient.clip(0)
        parts.append((flow.outflow(mu + y) - flow.arrivals(y) - flow.initial) / max(y.sum(), 1))
    overspent = (problem.costs @ mu - problem.budgets).clip(0) / column_scales(problem.costs.T)
    return float(np.abs(np.concatenate([*parts, overspent, flow.totals @ mu - flow.masses])).max())
