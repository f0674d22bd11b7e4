"""A lower bound on the optimum: the objective at a feasible point.

Without features, that point is always a policy's true occupancy. Two weakly coupled regions balance whatever
share of the mass they hold, so a point that merely meets the flow equations to rounding error bounds nothing.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model import graphs, policies
from lpmdp.model.conditioning import conditioned
from lpmdp.model.criteria.chains import chain_of
from lpmdp.model.mdp import typical_reward
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Frequencies, Solution
from lpmdp.model.support import is_multichain, support_of
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.numerics.logspace import finite_or_zero, log, segment_log_sum
from lpmdp.numerics.rescaling import FEASIBLE
from lpmdp.numerics.visits import log_visits
from lpmdp.routes.repair import repaired
from lpmdp.routes.tangents import gradient
from lpmdp.routes.upper import priced_errors

_TINY = -600.0  # the logarithm of a mass that changes no sum
OCCUPANCY_ERROR = 1e-10  # the most that a computed occupancy is off, as a share of each mass


class FeasiblePoint(NamedTuple):
    """A feasible point, and what its rounding errors could add to the objective."""

    log_mu: Floats
    log_d: Floats
    charge: float


def lower_bound(solution: Solution, enough: float = np.inf) -> float:
    """A bound that reaches ``enough`` is not improved on."""
    solution = solution.unmasked or solution
    problem, flow, best = solution.problem, solution.problem.flow, -np.inf
    if problem.is_plain and flow.is_distribution:  # a policy earns at least its least Bellman error
        base, errors, rounding = priced_errors(problem, solution.values, solution.shadow_prices)
        best = max(best, base + flow.outflow(np.exp(solution.log_policy) * (errors - 2 * rounding)).min())
    for point in feasible_points(solution) if best < enough else ():
        best = max(best, objective_at(problem, point))
        if best >= enough:
            break
    return float(best)


def objective_at(problem: Problem, point: FeasiblePoint) -> float:
    """⟨μ, r⟩ less the penalties, less the rounding error. A user's CVXPY penalties are left out."""
    flow, mu = problem.flow, np.exp(point.log_mu)
    mass_error = np.abs(flow.totals @ mu - flow.masses).max(initial=0)
    value = mu @ flow.rewards - (64 * EPS + 2 * mass_error) * (mu @ np.abs(flow.rewards))
    for term in problem.penalties:
        logs = point.log_d if term.acts_on_policy else point.log_mu
        sizes = (np.exp(logs) * np.abs(gradient(problem, term, logs))) @ (1 + np.abs(finite_or_zero(logs)))
        value -= term.value(logs) * (1 + 8 * EPS) + 32 * EPS * sizes
    return float(value + problem.constant - EPS * abs(problem.constant) - point.charge)


def feasible_points(solution: Solution) -> Iterator[FeasiblePoint]:
    problem, mu = solution.problem, np.exp(solution.log_occupancy)
    if not _is_tabular(problem):
        with suppress(NotConverged):  # features that floats cannot resolve are still met by a true occupancy
            yield from _by_repair(solution, mu)
    for log_mu in _true_occupancies(solution):
        yield from _within_budgets(solution, log_mu)
    if problem.basis is None and problem.constraints and not problem.flow.has_fixed_mass:
        yield from _by_repair(solution, mu)  # the run may stop with a probability, as no policy here does


def _is_tabular(problem: Problem) -> bool:
    """Whether there are no features, or they are known to relax nothing."""
    with suppress(NotConverged):
        return problem.basis is None or conditioned(problem).complete
    return False


def _true_occupancies(solution: Solution) -> Iterator[Floats]:
    flow = solution.problem.flow
    if isinstance(solution, Frequencies) and solution.mixture:
        parts = [log(weight) + flow.log_occupancy(log_policy) for weight, log_policy in solution.mixture]
        yield np.logaddexp.reduce(parts)
    yield from _occupancies_of(solution, solution.log_policy, solution.log_occupancy)


def _occupancies_of(solution: Solution, log_policy: Floats, log_mu: Floats) -> Iterator[Floats]:
    """The policy's occupancy from the start. Under average reward, also from where μ says that it settles."""
    problem, mdp, flow = solution.problem, solution.problem.mdp, solution.problem.flow
    if problem.is_linear or not (flow.source.any() or flow.has_gain):  # the run may be over at the start
        yield flow.log_occupancy(log_policy)
    elif (
        pairs := flow.support(problem.allowed if problem.basis is not None else support_of(problem).mu)
    ).any():
        inside = flow.states_of(pairs)
        started = mdp.replace(initial=inside / inside.sum()) if flow.has_gain and not inside.all() else mdp
        positive = np.where(pairs, np.nan_to_num(log_policy, neginf=_TINY), -np.inf)
        yield started.flow.log_occupancy(policies.log_conditional(mdp, positive))
    if flow.has_gain and (start := _settling(solution, log_mu)) is not None:
        yield mdp.replace(initial=start).flow.log_occupancy(policies.log_conditional(mdp, log_mu, log_policy))


def _settling(solution: Solution, log_mu: Floats) -> Floats | None:
    """A distribution over states that some policy can bring about, near the one that μ has.

    Within one end component any can be. Otherwise the policy of the transient visits y is followed, and
    given up in each state with the probability μ/(μ + y).
    """
    problem, mdp = solution.problem, solution.problem.mdp
    log_nu = segment_log_sum(log_mu, mdp.pair_offsets)
    if not is_multichain(problem):
        start = np.exp(log_nu) * graphs.states_of(mdp, support_of(problem).mu)
        return start / start.sum() if 0 < start.sum() < np.inf else None
    if not isinstance(solution, Frequencies) or solution.transient is None:
        return None
    log_y = log(solution.transient.clip(0))
    log_all = np.logaddexp(log_nu, segment_log_sum(log_y, mdp.pair_offsets))
    leak = np.where(np.isfinite(log_all), log_nu - finite_or_zero(log_all), 0.0)
    chain = chain_of(mdp, log_y - finite_or_zero(log_all)[mdp.pair_state])._replace(leak=leak)
    start = np.exp(log_visits(chain, log(mdp.initial)) + leak)
    return start / start.sum() if abs(start.sum() - 1) < 1e-12 else None


def _within_budgets(solution: Solution, log_mu: Floats) -> Iterator[FeasiblePoint]:
    """The true occupancy, of a policy that is changed a little if it does not keep to the budgets."""
    problem, flow, (excess, allowance) = solution.problem, solution.problem.flow, solution.problem.excess
    margin = np.zeros(len(allowance))
    for attempt in range(4):
        if not (mu := np.exp(log_mu)).sum() < np.inf:
            return
        overspent = excess @ mu - allowance
        if (overspent <= FEASIBLE * mu.sum() * np.abs(excess).max(axis=1)).all():
            charge = 2 * solution.shadow_prices.clip(0) @ (overspent + 32 * EPS * np.abs(excess) @ mu).clip(0)
            yield FeasiblePoint(log_mu, log_mu, float(charge) + _occupancy_error(solution, mu))
            return
        if attempt == 3 or not _is_tabular(problem):
            return
        margin = 2 * (margin + overspent.clip(0)) if attempt else margin
        log_mu = log(repaired(solution, mu, margin).mu)
        log_policy = policies.log_conditional(problem.mdp, log_mu, solution.log_policy)
        if not np.isfinite(flow.outflow(np.exp(log_policy))).all():
            return
        *_, log_mu = _occupancies_of(solution, log_policy, log_mu)


def _occupancy_error(solution: Solution, mu: Floats) -> float:
    """An occupancy is computed less accurately than it is summed, by as much as it fails to be a flow."""
    flow, values = solution.problem.flow, finite_or_zero(solution.state_values)
    values = values - mu @ values[flow.pair_state] * flow.is_distribution
    unmet = 2 * np.abs(flow.outflow(mu) - flow.inflow(mu)) @ np.abs(values)
    return float(np.fmin(unmet, OCCUPANCY_ERROR * mu @ np.abs(flow.rewards)))


def _by_repair(solution: Solution, mu: Floats) -> Iterator[FeasiblePoint]:
    problem, flow = solution.problem, solution.problem.flow
    point = repaired(solution, mu)
    if not point.is_feasible:
        return
    # What is left unmet is charged at the largest multiplier, with a margin in case the dual point is poor.
    duration = max(point.mu.sum(), 1 / max(1 - flow.discount, 1e-2) * flow.is_distribution)
    scores = solution.pair_q if problem.q_form else solution.state_values
    sizes = [np.ptp(finite_or_zero(scores)), duration * typical_reward(problem.mdp), abs(solution.objective)]
    sizes += [*(np.abs(solution.shadow_prices) * np.abs(problem.excess[0]).max(axis=1))]
    charge, growth = max(sizes) * point.unmet, 0.0
    if solution.theta is not None:  # weights that cancel each other are far larger than the scores
        weights = np.abs(conditioned(problem).coordinates @ solution.theta.ravel())
        charge += weights @ point.unmet_features
        growth = weights.max(initial=0) / max(duration * typical_reward(problem.mdp), abs(solution.objective))
    # A cone solver stops long before the weights that only rare states decide have reached their size. The
    # further they have grown already, the further they may have to go.
    margin = max(100, growth) if solution.by_cvxpy and not problem.is_linear else 2
    yield FeasiblePoint(log(point.mu), log(point.d), float(margin * charge))
