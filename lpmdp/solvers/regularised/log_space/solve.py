"""Solves REPS and Q-REPS in log space, which resolves any mass, rate and discount.

The problem is first rewritten about a feasible reference (μ₀, π₀): D(μ‖μ_ref) = D(μ‖μ₀) − ⟨μ, log μ_ref/μ₀⟩,
and likewise for H, so a change of reference is a change of reward. That reference solves the problem with no
reward, and continuation carries it to the optimum.
"""

import math
from dataclasses import replace
from typing import cast

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.losses.logistic import Loss
from lpmdp.model import graphs
from lpmdp.model.conditioning import NEARLY_DEPENDENT
from lpmdp.model.entries import Entries
from lpmdp.model.interior_point import interior_point
from lpmdp.model.loss_terms import exact_terms
from lpmdp.model.mdp import MDP, typical_reward
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.arrays import EPS, NO_FLOATS, Bools, Floats, Ints, span
from lpmdp.numerics.logspace import finite_or_zero, spread, tilt
from lpmdp.numerics.thresholds import WEAK_COUPLING
from lpmdp.solvers import thresholds
from lpmdp.solvers.linear.feasibility import require_feasible
from lpmdp.solvers.regularised.budgets import TOLERANCE, fit_prices, scaled_excess
from lpmdp.solvers.regularised.log_space.continuation import Move, P, correct, follow, follow_within
from lpmdp.solvers.regularised.log_space.featured import LogFeaturePoint
from lpmdp.solvers.regularised.log_space.nearly_decomposable import OccupancyEquations, equations_to_try
from lpmdp.solvers.regularised.log_space.tabular import LogTabularPoint
from lpmdp.solvers.regularised.smooth_features import suits_barrier
from lpmdp.solvers.regularised.solutions import featured_solution, tabular_solution

_NEARLY_DECOMPOSABLE = (
    "The optimal policy's chain is nearly decomposable, and the model is too large to resolve how its "
    "separate parts share the mass. Use a smaller eta, or a discount below 0.9999."
)


def solve_in_log_space(problem: Regularised, tolerance: float, bounder: Bounder) -> Solution:
    with np.errstate(all="ignore"):  # a trial point may overflow, and is then rejected by its residual
        route = _solve_tabular if problem.basis is None else _solve_featured
        solution, failure = route(problem, *interior_point(problem), tolerance)
    solution = replace(solution, bounder=bounder)
    if failure is not None:
        raise NotConverged(failure, solution)
    return solution if problem.on_policy else _revalued(solution)


def _revalued(solution: Solution) -> Solution:
    """A change of reference leaves rounding of size 1/η and 1/α in the objective. G(θ) may carry less."""
    problem = solution.problem
    assert isinstance(problem, Regularised)
    terms, prices = exact_terms(problem), solution.shadow_prices
    q = solution.pair_q if problem.q_form else solution.values
    theta = q - q.mean() if solution.theta is None else solution.theta
    kept = np.isfinite(solution.log_occupancy)
    log_kept = math.log1p(-min(np.exp(terms.log_weights[~kept]).sum(), 0.5))
    terms = replace(
        terms,
        rewards=problem.priced_rewards(prices),
        log_weights=np.where(kept, terms.log_weights - log_kept, -np.inf),
        log_mass=terms.log_mass + log_kept,
    )
    # Mass that the optimum must drop costs far more than rounding does, unless there is very little of it.
    attained = log_kept > -0.1
    if problem.q_form:
        attained &= bool((np.isfinite(solution.log_policy) == np.isfinite(terms.log_policy)).all())
    size = np.abs(terms.rewards).max() + (span(q) if solution.theta is None else np.abs(q).max())
    if not attained or size * (min(terms.eta, terms.alpha) if problem.q_form else terms.eta) > 0.01:
        return solution
    return replace(solution, objective=Loss(terms, theta).value + float(prices @ problem.budgets))


def _optimum(problem: Regularised, point: P, change: Move, used: Bools) -> tuple[P, Floats, str | None]:
    """The last point reached, the budgets' prices, and why it is not the optimum if it is not."""
    prices, failure = np.zeros(len(problem.budgets)), None
    try:
        found = follow(point, change)
    except NotConverged as error:
        found, failure = error.partial, str(error)
    if not problem.constraints:
        return found, NO_FLOATS, failure
    excess, scales = scaled_excess(problem)
    if failure is None and (excess[:, used] @ np.exp(found.log_mu)).max() <= TOLERANCE:
        return found, prices, None
    require_feasible(problem)
    if failure is not None and point.last_step < np.inf:
        return found, prices, failure
    try:
        found, prices = follow_within(point, change, excess[:, used])
    except NotConverged as error:
        return error.partial, prices, str(error)
    return found, prices / scales, None


def _log_ratio(log_wanted: Floats, log_start: Floats, offsets: Ints) -> Floats:
    """log(wanted/start) on the start's support, for two normalised distributions on each segment."""
    used = np.isfinite(log_start)
    ratio = np.where(used, log_wanted - log_start, 0.0)
    # E e^ratio is the mass that is kept. What rounding adds to that would be divided by η.
    dropped = np.add.reduceat(np.where(used, 0.0, np.exp(log_wanted)), offsets[:-1])
    rounding = tilt(log_start, ratio, offsets)[1] - np.log1p(-dropped)
    return ratio - spread(np.where(dropped < 0.5, rounding, 0.0), offsets)


def _reference_change(problem: Regularised, log_mu: Floats, log_policy: Floats) -> tuple[Floats, Floats]:
    """The rewards with the change of μ_ref added, and log(π_ref/π₀)."""
    mdp = problem.mdp
    log_wanted = problem.log_ref_occupancy - problem.log_ref_mass
    ratio = _log_ratio(log_wanted, log_mu, np.array([0, mdp.n_pairs])) + problem.log_ref_mass
    return mdp.rewards + ratio / problem.eta, _log_ratio(problem.log_ref_policy, log_policy, mdp.pair_offsets)


def _solve_tabular(
    problem: Regularised, log_mu: Floats, log_start: Floats, tolerance: float
) -> tuple[Solution, str | None]:
    mdp, rewards, used = problem.mdp, problem.mdp.rewards, np.isfinite(log_mu)
    if not problem.on_policy:
        rewards, log_ratios = _reference_change(problem, log_mu, log_start)
        rewards = rewards + log_ratios / problem.alpha if problem.q_form else rewards
    part, visited = _restricted(mdp, used)
    log_mu, rewards = log_mu[used], rewards[used]
    # Rounding in log masses this deep can hide a leak of 1 − γ, as weak coupling does.
    depth = problem.eta * span(rewards) / max(1 - mdp.discount, 1e-9) - log_mu.min()
    may_decompose = 1 - mdp.discount < max(WEAK_COUPLING, 1e-11 * depth)
    beta = 1 / (1 / problem.eta + 1 / problem.alpha)
    for equations in equations_to_try(part, problem.eta, beta, tolerance, may_decompose):
        point = LogTabularPoint.start(equations, log_mu, log_start[used])
        point, prices, failure = _optimum(problem, point, point.reward_change(rewards), used)
        if failure is None and may_decompose and not equations.checks_occupancy:
            try:
                point, prices = _against_occupancy(problem, point, prices, used)
            except NotConverged:
                failure = _NEARLY_DECOMPOSABLE
        if failure is None:
            break

    log_policy = _filled(point.at.log_pi, used, -np.inf)
    log_policy = np.where(visited[mdp.pair_state], log_policy, problem.log_ref_policy)
    log_ratios = finite_or_zero(log_policy - problem.log_ref_policy)
    if problem.on_policy and np.abs(log_ratios).max() < 1e-3:  # mostly rounding, which δ is free of
        tilts = beta * part.flow.bellman_error(point.theta, problem.priced_rewards(prices)[used])
        log_ratios[used] = tilts - tilt(log_start[used], tilts, part.pair_offsets)[1][part.pair_state]
    solution = tabular_solution(
        problem,
        point.value,
        prices,
        _filled(point.theta, visited, point.theta.mean()),
        log_ratios,
        method="newton",
        log_policy=log_policy,
        log_mu=_filled(point.log_mu, used, -np.inf),
        iterations=point.steps,
        residual=point.residual,
    )
    return solution, failure


def _against_occupancy(
    problem: Regularised, point: LogTabularPoint, prices: Floats, used: Bools
) -> tuple[LogTabularPoint, Floats]:
    """Correct a point whose flows balance until its masses are also its policy's occupancy."""
    local = point.equations
    stricter = OccupancyEquations(local.mdp, local.eta, local.beta, local.tolerance)
    point, converged = correct(point.under(stricter))
    if not converged:
        raise NotConverged(_NEARLY_DECOMPOSABLE)
    if not problem.constraints:
        return point, prices
    excess, scales = scaled_excess(problem)
    point, prices = fit_prices(point, prices * scales, excess[:, used], 1e-12)
    return point, prices / scales


def _restricted(mdp: MDP, used: Bools) -> tuple[MDP, Bools]:
    """The model on the support of a flow, and that support's states."""
    if used.all():
        return mdp, np.ones(mdp.n_states, bool)
    visited = graphs.states_of(mdp, used)
    number = (visited.cumsum() - 1).clip(0)  # with γ = 0 a successor may lie outside, and does not matter
    (x, a, y, p, r, _, _), kept = mdp.entries, used[mdp.entry_pair]
    entries = Entries(number[x[kept]], a[kept], number[y[kept]], p[kept], r[kept])
    shape, initial = (int(visited.sum()), mdp.n_actions), None if mdp.flow.has_gain else mdp.initial[visited]
    part = MDP.from_entries(entries, shape, criterion=mdp.criterion, initial=initial, **mdp.flow.options)
    return part, visited


def _filled(values: Floats, where: Bools, otherwise: float) -> Floats:
    full = np.full(len(where), otherwise)
    full[where] = values
    return full


def _solve_featured(
    problem: Regularised, log_mu: Floats, log_start: Floats, tolerance: float
) -> tuple[Solution, str | None]:
    mdp, terms, used = problem.mdp, exact_terms(problem), np.isfinite(log_mu)
    rewards, log_ratios = mdp.rewards, None
    if not problem.on_policy:
        rewards, log_ratios = _reference_change(problem, log_mu, log_start)
    log_policy = log_start if problem.q_form else terms.log_policy
    start = replace(terms, log_weights=log_mu, rewards=rewards, log_policy=log_policy).restricted(used)
    patience = (
        thresholds.CONTINUATION_STEPS * (1 + len(problem.budgets)) if suits_barrier(problem) else np.inf
    )
    point = LogFeaturePoint.start(start, tolerance, patience)
    change = point.reward_change(start.rewards, log_ratios if problem.q_form else None)
    point, prices, failure = _optimum(problem, point, change, used)

    loss = Loss(replace(terms, rewards=problem.priced_rewards(prices)), point.theta)
    log_mu = _filled(point.log_mu, used, -np.inf)
    record = {"method": "newton", "iterations": point.steps, "residual": point.residual}
    solution = featured_solution(problem, point.value, prices, loss, log_mu, point.log_pi, **record)
    if patience < np.inf and (
        failure or point.feature_rounding() > 1e-9 * max(mdp.reward_scale, abs(point.value))
    ):
        failure = NEARLY_DEPENDENT
    return solution, failure or point.failure() or _inconsistency(solution, loss, tolerance)


def _inconsistency(solution: Solution, loss: Loss, tolerance: float) -> str | None:
    """The masses were moved by increments. Why θ does not give them, if it should."""
    problem, log_mu, terms = solution.problem, solution.log_occupancy, loss.terms
    assert terms.features is not None
    pairs = [(log_mu, terms.log_weights), *[(solution.log_policy, terms.log_policy)] * problem.q_form]
    if any((np.isfinite(found) != np.isfinite(given)).any() for found, given in pairs):
        return None  # the dual is not attained
    size = (abs(terms.features) @ np.abs(loss.theta)).max() + np.abs(terms.rewards).max()
    gap = abs(loss.value + solution.shadow_prices @ problem.budgets - solution.objective)
    if suits_barrier(cast(Regularised, problem)):  # that method does not drift, so little is tolerated
        scale = max(typical_reward(problem.mdp), abs(solution.objective))
        return None if gap <= max(1e-9, tolerance) * scale + 100 * EPS * size else NEARLY_DEPENDENT
    scale = max(problem.mdp.reward_scale, abs(solution.objective))
    # At extreme rates rounding can part either the masses or the objectives, but not both.
    same_masses = np.abs(loss.mu - np.exp(log_mu)).max() <= max(1e-6, 1e3 * tolerance)
    if same_masses or gap <= max(1e-7, tolerance) * scale + 100 * EPS * size:
        return None
    return NEARLY_DEPENDENT
