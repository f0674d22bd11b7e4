"""An upper bound on the optimum from any dual point, by weak duality.

With the Bellman errors δ = r − λc + MV − EV, every feasible μ has

    ⟨μ, r⟩ − penalties ≤ ⟨λ, b⟩ + ⟨source, V⟩ + ⟨μ, δ⟩ − penalties,

and the last two terms are at most the penalties' conjugates at δ. Without a penalty, that is max δ. Only the
pairs where a feasible point can have mass count.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from lpmdp.errors import NotConverged, Unbounded
from lpmdp.model.conditioning import conditioned, rows_with_mass, with_constants
from lpmdp.model.policies import log_choice
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.model.structure import reachable
from lpmdp.model.support import Support, support_of
from lpmdp.numerics.arrays import EPS, Bools, Floats, dense
from lpmdp.numerics.logspace import finite_or_zero
from lpmdp.routes.tangents import conjugate_at_fixed_mass, gradient

_SAME_GAIN = 1e-12  # of the largest gain or reward: closer gains differ by rounding alone
_TIGHT = 1e-12  # of the largest reward: a bound this close to the objective is not improved on


class BellmanErrors(NamedTuple):
    """Every feasible μ has ⟨μ, r⟩ ≤ base + ⟨μ, by_pair + rounding⟩."""

    base: float
    by_pair: Floats
    rounding: Floats


def upper_bound(solution: Solution) -> float:
    solution = solution.unmasked or solution
    problem, least = solution.problem, np.inf
    support = support_of(problem)
    if not support.mu.any() and problem.flow.source[~problem.may_stop].any():
        return -np.inf
    for scores, rounding in _dual_variables(solution):
        bound = _bound(solution, support, scores, rounding) + problem.constant
        least = min(least, bound)  # in this order, NaN is passed over
        if least <= solution.objective + _TIGHT * problem.mdp.reward_scale:
            break
    return float(least + (4 if problem.is_linear else 64) * EPS * abs(least))


def priced_errors(problem: Problem, values: Floats, prices: Floats) -> BellmanErrors:
    flow, (excess, allowance) = problem.flow, problem.excess
    values = finite_or_zero(values)
    if flow.is_distribution:  # a constant then changes nothing, and would cost digits
        values = values - flow.initial @ values
    errors = flow.bellman_error(values, flow.rewards - prices @ excess)
    rounding = 8 * EPS * (np.abs(flow.rewards) + prices @ np.abs(excess) + flow.bellman_sizes(values))
    base = float(flow.source @ values + prices @ allowance)
    base += 8 * EPS * float(flow.source @ np.abs(values) + prices @ np.abs(allowance))
    return BellmanErrors(base, errors, rounding)


def _dual_variables(solution: Solution) -> Iterator[tuple[Floats, Floats]]:
    """Choices of Q in a Q-form that needs it, and otherwise of V, each with its rounding error."""
    problem, basis = solution.problem, solution.problem.basis
    reported = solution.pair_q if _is_q_form(problem) else solution.state_values
    if basis is None:
        yield reported, np.zeros(len(reported))
        if not problem.flow.has_fixed_mass and all(term.acts_on_policy for term in problem.penalties):
            with suppress(Unbounded):
                yield _by_policy_iteration(solution), np.zeros(len(reported))
        return
    if solution.theta is not None:
        yield basis @ solution.theta, 4 * EPS * (abs(basis) @ np.abs(solution.theta))
    with suppress(NotConverged):  # θ may be too large for floats to state Φθ, which is then projected instead
        columns, used = conditioned(problem).basis, rows_with_mass(problem)
        if np.prod(columns.shape) < 2e7:
            columns = with_constants(problem, dense(columns))
            weights = np.linalg.lstsq(columns[used], finite_or_zero(reported)[used], rcond=1e-10)[0]
            yield columns @ weights, 4 * EPS * (np.abs(columns) @ np.abs(weights))


def _is_q_form(problem: Problem) -> bool:
    """Whether Q is a free variable, and not simply r + MV."""
    kinds = {term.acts_on_policy for term in problem.penalties}
    return problem.q_form and (problem.basis is not None or len(kinds) == 2)


def _bound(solution: Solution, support: Support, scores: Floats, rounding: Floats) -> float:
    """The bound from one choice of Q or V. ``more`` gathers the rounding error of each Bellman error."""
    problem, flow, prices = solution.problem, solution.problem.flow, solution.shadow_prices.clip(0)
    divergences = [term for term in problem.penalties if not term.acts_on_policy]
    if _is_q_form(problem):
        scores = finite_or_zero(scores)
        level = flow.best_values(scores)[flow.initial.argmax()] * flow.has_fixed_mass
        scores, rounding = scores - level, rounding + EPS * np.abs(scores - level)
        values = finite_or_zero(_soft_values(solution, scores + rounding, support.d))
        values = np.where(problem.may_stop, values.clip(0), values)
        base, errors, more = priced_errors(problem, values, prices)
        errors, sizes = errors - (scores - values[flow.pair_state]), 16 * EPS * np.abs(values)
        at_start = flow.initial @ sizes[: len(flow.initial)]
        more = more + rounding + 4 * EPS * np.abs(scores) + flow.ahead(sizes) + at_start
    else:
        if problem.basis is None:
            scores = np.where(problem.may_stop, scores.clip(0), scores)
        elif (scores[problem.may_stop] < -1e3 * rounding.max()).any():
            return np.inf
        base, errors, more = priced_errors(problem, scores, prices)
        rounding = rounding + flow.initial @ rounding[: len(flow.initial)]  # V is centred on the start
        base, more = base + flow.objective(rounding), more + flow.ahead(rounding) + rounding[flow.pair_state]
        if len(divergences) < len(problem.penalties):
            # The policy's penalties pay for a part of δ: all of it, or else what their slopes ask for.
            part = _policy_slopes(solution) if divergences else errors
            errors = errors - part + _soft_values(solution, part, support.d)[flow.pair_state]
    errors, more = np.where(support.mu, errors, -np.inf), np.where(support.mu, more, 0.0)
    for term in divergences[1:]:
        slopes = gradient(problem, term, solution.log_occupancy)
        base, errors = base + term.pair_conjugates(slopes).sum(), errors - slopes  # type: ignore[attr-defined]
    if not flow.has_fixed_mass:
        return base + _with_free_mass(solution, divergences, errors, more)
    if divergences:
        return base + conjugate_at_fixed_mass(divergences[0], flow, errors + more)
    if flow.is_distribution and problem.is_linear and problem.basis is None:
        errors = base + errors + more
        return (
            _with_gains(solution, errors, support.mu) if flow.has_gain else _largest_error(solution, errors)
        )
    tops = np.maximum.reduceat(errors + more, flow.mass_offsets[:-1])
    return float(base + flow.masses @ np.where(flow.masses > 0, tops, 0.0))


def _policy_slopes(solution: Solution, first: int = 0) -> Any:
    problem, log_d = solution.problem, solution.log_policy
    terms = [term for term in problem.penalties if term.acts_on_policy]
    return sum(gradient(problem, term, log_d) for term in terms[first:])


def _soft_values(solution: Solution, q: Floats, usable: Bools) -> Floats:
    """At least the largest ⟨π, Q⟩ less the policy's penalties, by state. With none, it is max Q."""
    problem, q = solution.problem, np.where(usable, q, -np.inf)
    terms: list[Any] = [term for term in problem.penalties if term.acts_on_policy]
    if not terms:
        return problem.flow.best_values(q)
    others = sum(term.soft_maximum(gradient(problem, term, solution.log_policy))[0] for term in terms[1:])
    return terms[0].soft_maximum(q - _policy_slopes(solution, 1))[0] + others


def _with_free_mass(solution: Solution, divergences: list[Any], errors: Floats, rounding: Floats) -> float:
    """Under total reward, a positive δ could be collected without end. Only rounding error is let pass."""
    mu = finite_or_zero(np.exp(solution.log_occupancy))
    allowance = 2 * mu @ rounding + 4 * _TIGHT * mu @ np.abs(solution.problem.flow.rewards)
    tolerated = 100 * rounding + _TIGHT * solution.problem.mdp.reward_scale
    if divergences:  # ``_bound`` has charged all but the first
        term = divergences[0]
        edge = term.limit * (1 - 4 * EPS) / term.eta
        errors = np.where(errors <= edge + tolerated, errors.clip(None, edge), errors)
        return term.pair_conjugates(errors).sum() + allowance
    if (errors > tolerated).any():
        return np.inf
    return float(allowance + 2 * max(mu.sum(), 1) * errors.max(initial=0))


def _by_policy_iteration(solution: Solution) -> Floats:
    """V, improved until its Bellman errors are down to rounding, as a bound on a total reward needs."""
    problem, flow = solution.problem, solution.problem.flow
    rewards, values = problem.priced_rewards(solution.shadow_prices.clip(0)), solution.state_values
    errors = flow.bellman_error(values, rewards)
    choice = flow.attaining_pairs(errors, 1e-7 * problem.mdp.reward_scale)
    for _ in range(30 if problem.is_linear else 6):
        if problem.is_linear:
            values = flow.evaluate(np.exp(log_choice(flow, choice)), rewards)
            _, errors, rounding = priced_errors(problem, values, solution.shadow_prices.clip(0))
            best = flow.best_pairs(gains := np.where(flow.usable, errors - 10 * rounding, -np.inf))
            if not (gains[best] > 0).any():
                break
            choice = np.where(gains[best] > 0, best, choice)
        else:
            usable = support_of(problem).mu
            soft, log_policy = problem.penalties[0].soft_maximum(np.where(usable, errors, -np.inf))  # type: ignore[attr-defined]
            values = values + finite_or_zero(
                flow.evaluate(np.exp(log_policy), finite_or_zero(soft)[flow.pair_state])
            )
            errors = flow.bellman_error(values, rewards)
    return values


def _largest_error(solution: Solution, errors: Floats) -> float:
    """max δ. Near γ = 1 a float V is too coarse, and the values of its own errors add the digits it lacks."""
    flow, top, seen = solution.problem.flow, errors.max(), errors > -np.inf
    if top - solution.objective > _TIGHT * solution.problem.mdp.reward_scale:
        rest = np.where(seen, errors - solution.objective, 0.0)
        finer = flow.evaluate(np.exp(solution.log_policy), rest)
        rest = flow.bellman_error(finer, rest) + 32 * EPS * (np.abs(finer).max() + np.abs(rest))
        top = min(top, solution.objective + flow.objective(finer) + rest[seen].max())
    return float(top)


def _with_gains(solution: Solution, errors: Floats, staying: Bools) -> float:
    """In the long run only pairs that stay in an end component count. Gains with g ≥ Pg weigh them."""
    problem, mdp = solution.problem, solution.problem.mdp
    top = min(errors.max(), mdp.rewards[staying].max(), key=lambda bound: bound if bound == bound else np.inf)
    if solution.gains is None:
        return top
    gains = solution.gains + solution.shadow_prices.clip(0) @ problem.budgets
    offsets, states, probabilities, _ = mdp.successors
    rounding = _SAME_GAIN * max(mdp.reward_scale, np.abs(gains).max())
    rises = gains[states] - gains[mdp.pair_state][mdp.entry_pair]
    drift = np.add.reduceat(probabilities * (rises - rounding) * (np.abs(rises) > rounding), offsets[:-1])
    if (drift[reachable(mdp)[mdp.pair_state]] > 0).any():
        return top
    return min(top, mdp.initial @ gains + (errors - gains[mdp.pair_state]).max() + rounding)
