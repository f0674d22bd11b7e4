"""REPS and Q-REPS by balance equations in log space, which resolve any mass, rate and discount.

The problem is first rewritten about a feasible reference (μ₀, π₀): D(μ‖μ_ref) = D(μ‖μ₀) − ⟨μ, log μ_ref/μ₀⟩,
and likewise for H, so a change of reference is a change of reward. That reference solves the problem with no
reward, and ``newton.follow`` carries it to the optimum.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.losses.logistic import Loss
from lpmdp.model import structure
from lpmdp.model.entries import Entries
from lpmdp.model.flow import bellman_error
from lpmdp.model.interior_point import interior_point
from lpmdp.model.loss_terms import exact_terms
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS, Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.arrays import EPS, Bools, Floats, Ints, span
from lpmdp.numerics.logspace import finite_or_zero, spread, tilt
from lpmdp.solvers.regularised.continuation import Move, P, follow
from lpmdp.solvers.regularised.featured_solution import featured_solution
from lpmdp.solvers.regularised.nearly_decomposable import flow_systems, misplaced_mass
from lpmdp.solvers.regularised.tabular_balance import TabularPoint


def solve_in_logs(problem: Regularised, tolerance: float, bounder: Bounder) -> Solution:
    with np.errstate(all="ignore"):  # a trial point may overflow, and is then rejected by its residual
        log_mu, log_policy = interior_point(problem)
        if problem.constraints:
            from lpmdp.solvers.linear.highs import require_feasible

            require_feasible(problem)
        route = _solve_tabular if problem.basis is None else _solve_featured
        solution, failure = route(problem, log_mu, log_policy, tolerance)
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


def _optimum(problem: Regularised, point: P, drift: Move, used: Bools) -> tuple[P, Floats, str | None]:
    """The last point reached, the constraints' prices, and why it is not the optimum if it is not."""
    prices = np.zeros(len(problem.budgets))
    try:
        if not problem.constraints:
            return follow(point, drift), prices, None
        from lpmdp.solvers.regularised.budgets import follow_within

        return *follow_within(point, drift, problem.costs[:, used], problem.budgets), None
    except NotConverged as failure:
        return failure.partial, prices, str(failure)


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
    mdp, eta = problem.mdp, problem.eta
    alpha = problem.alpha if isinstance(problem, QREPS) else np.inf
    rewards = mdp.rewards
    if not problem.on_policy:
        rewards, log_ratios = _reference_change(problem, log_mu, log_start)
        rewards = rewards + log_ratios / alpha if problem.q_form else rewards
    used = np.isfinite(log_mu)
    part, visited = _restricted(mdp, used)
    log_mu, rewards = log_mu[used], rewards[used]
    depth = eta * span(rewards) / max(1 - mdp.discount, 1e-9) - log_mu.min()
    for system in flow_systems(part, eta, 1 / (1 / eta + 1 / alpha), tolerance, depth):
        point = TabularPoint.start(system, log_mu, log_start[used])
        point, prices, failure = _optimum(problem, point, point.drift(rewards), used)
        if (failure := failure or misplaced_mass(system, point.at)) is None:
            break

    objective, values = point.value, point.theta
    if mdp.discount < 1:  # V is free up to a constant: take the one under which Σ μ_ref e^{ηΔ} = 1
        values = values + (
            (objective - prices @ problem.budgets) / (1 - mdp.discount) - part.initial @ values
        )
    log_mu, log_policy = point.log_mu, point.at.log_pi
    if part is not mdp:
        values, log_mu = _filled(values, visited, values.mean()), _filled(log_mu, used, -np.inf)
        log_policy = np.where(
            visited[mdp.pair_state], _filled(log_policy, used, -np.inf), problem.log_ref_policy
        )
    q = None
    if problem.q_form:
        log_ratios = finite_or_zero(log_policy - problem.log_ref_policy)
        if problem.on_policy and np.abs(log_ratios).max() < 1e-3:  # mostly rounding, which δ is free of
            tilts = system.beta * bellman_error(part, point.theta, problem.priced_rewards(prices)[used])
            log_means = tilt(log_start[used], tilts, part.pair_offsets)[1]
            log_ratios[used] = tilts - log_means[part.pair_state]
        q = values[mdp.pair_state] + log_ratios / alpha
    solution = Solution(
        problem,
        "newton",
        objective,
        values,
        log_policy,
        q=q,
        log_mu=log_mu,
        shadow_prices=prices,
        gains=None if mdp.discount < 1 else np.full(mdp.n_states, objective - prices @ problem.budgets),
        iterations=point.steps,
        residual=point.residual,
    )
    return solution, failure


def _restricted(mdp: MDP, used: Bools) -> tuple[MDP, Bools]:
    """The model on the support of a flow, and that support's states."""
    if used.all():
        return mdp, np.ones(mdp.n_states, bool)
    visited = structure.states_of(mdp, used)
    number = (visited.cumsum() - 1).clip(0)  # with γ = 0 a successor may lie outside, and does not matter
    (x, a, y, p, r, _, _), kept = mdp.entries, used[mdp.entry_pair]
    objective = {"discount": mdp.discount, "initial": mdp.initial[visited]}
    shape = int(visited.sum()), mdp.n_actions
    entries = Entries(number[x[kept]], a[kept], number[y[kept]], p[kept], r[kept])
    return MDP.from_entries(
        entries, shape, **objective if mdp.discount < 1 else {"criterion": "average"}
    ), visited


def _filled(values: Floats, where: Bools, otherwise: float) -> Floats:
    full = np.full(len(where), otherwise)
    full[where] = values
    return full


def _solve_featured(
    problem: Regularised, log_mu: Floats, log_start: Floats, tolerance: float
) -> tuple[Solution, str | None]:
    from lpmdp.solvers.regularised.feature_balance import FeaturePoint

    mdp, terms, used = problem.mdp, exact_terms(problem), np.isfinite(log_mu)
    rewards, log_ratios = mdp.rewards, None
    if not problem.on_policy:
        rewards, log_ratios = _reference_change(problem, log_mu, log_start)
    start = replace(
        terms,
        log_weights=log_mu[used],
        rewards=rewards[used],
        successors=terms.successors if used.all() else terms.successors[used],
        taken=terms.taken[used],
        log_policy=log_start if problem.q_form else terms.log_policy,
    )
    point = FeaturePoint.start(start, tolerance)
    drift = point.drift(start.rewards, log_ratios if problem.q_form else None)
    point, prices, failure = _optimum(problem, point, drift, used)

    loss = Loss(replace(terms, rewards=problem.priced_rewards(prices)), point.theta)
    log_mu = _filled(point.log_mu, used, -np.inf)
    record: dict[str, Any] = {"iterations": point.steps, "residual": point.residual, "shadow_prices": prices}
    solution = featured_solution(problem, "newton", loss, log_mu, point.log_pi, point.value, **record)
    return solution, failure or point.doubt() or _drifted(solution, loss, tolerance)


def _drifted(solution: Solution, loss: Loss, tolerance: float) -> str | None:
    """The masses were moved by increments. Why θ does not give them, if it should."""
    problem, log_mu, terms = solution.problem, solution.log_occupancy, loss.terms
    assert terms.features is not None
    pairs = [(log_mu, terms.log_weights), *[(solution.log_policy, terms.log_policy)] * problem.q_form]
    if any((np.isfinite(found) != np.isfinite(given)).any() for found, given in pairs):
        return None  # the dual is not attained
    size = (abs(terms.features) @ np.abs(loss.theta)).max() + np.abs(terms.rewards).max()
    gap = abs(loss.value + solution.shadow_prices @ problem.budgets - solution.objective)
    scale = max(problem.mdp.reward_scale, abs(solution.objective))
    # At extreme rates rounding can part either the masses or the objectives, but not both.
    same_masses = np.abs(loss.mu - np.exp(log_mu)).max() <= max(1e-6, 1e3 * tolerance)
    if same_masses or gap <= max(1e-7, tolerance) * scale + 100 * EPS * size:
        return None
    return "Where the mass lies, the features are too nearly dependent for floats. Use fewer, or local ones."
