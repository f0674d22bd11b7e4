"""The tabular problems that need no path: by soft dynamic programming, or by descent on the dual."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np

from lpmdp.errors import Infeasible, NotConverged, UnsupportedChain
from lpmdp.model import graphs, policies
from lpmdp.model.convex import Convex
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import NO_FLOATS, Bools, Floats
from lpmdp.numerics.logspace import finite_or_zero, log
from lpmdp.numerics.thresholds import WEAK_COUPLING
from lpmdp.solvers import thresholds
from lpmdp.solvers.conjugate.completion import completed, level_shifts, marginal_rewards
from lpmdp.solvers.conjugate.descent import ConjugateDual
from lpmdp.solvers.conjugate.penalty_terms import slope_at_zero, terms_of, typical_size
from lpmdp.solvers.conjugate.soft import soft_values
from lpmdp.solvers.regularised.budgets import P, within_budgets

_PRICED_SOLVES = 40
_RUN_ERROR = 1e-8  # of the largest value


class SoftOptimum:
    """The optimum of a penalty on the policy alone, for some rewards. It is a ``budgets.PricedOptimum``."""

    def __init__(self, problem: Problem, rewards: Floats, start: Floats) -> None:
        flow, self.term, allowed = problem.flow, terms_of(problem)[1], problem.allowed
        assert self.term is not None
        self.problem, self.rewards, self.free = problem, rewards, ~flow.terminal
        if not flow.has_fixed_mass:
            allowed = _ending_pairs(problem)
            self.free = graphs.states_of(flow.model, allowed)
        rewards, scale = np.where(allowed, rewards, -np.inf), typical_size(problem)
        try:
            found = soft_values(flow, self.term, rewards, start, self.free, scale)
        except NotConverged:
            if flow.has_fixed_mass:
                raise
            # From the values of a policy that ends the run, every later policy ends it too.
            start = self._values_of(policies.log_conditional(problem.mdp, log(1.0 * allowed)), rewards)
            found = soft_values(flow, self.term, rewards, finite_or_zero(start), self.free, scale)
        self.values, self.log_policy, self.gain, self.iterations = found
        if not flow.has_fixed_mass:  # an error below rounding at each step can add up over a long run
            misses = np.abs(self._values_of(self.log_policy, rewards) - self.values)[self.free]
            if not misses.max(initial=0) <= _RUN_ERROR * np.abs(self.values).max(initial=scale):
                raise NotConverged("The best policy takes too long to end for floats. Use a discount.")

    def _values_of(self, log_policy: Floats, rewards: Floats) -> Floats:
        """A policy's values less its penalties, for rewards that are −∞ at the pairs that it avoids."""
        assert self.term is not None
        flow = self.problem.flow
        costs = flow.outflow(self.term.pair_costs(log_policy))[flow.pair_state]
        return flow.evaluate(np.exp(log_policy), np.where(rewards > -np.inf, rewards - costs, 0.0))

    @cached_property
    def log_mu(self) -> Floats:
        return self.problem.flow.log_occupancy(self.log_policy)

    def with_rewards_added(self, rewards: Floats) -> Self:
        return type(self)(self.problem, self.rewards + rewards, self.values)

    def sensitivity(self, rewards: Floats) -> Floats:
        """By a finite difference."""
        assert self.term is not None
        length = 1e-6 / (self.term.rates.max() * np.abs(rewards).max())
        return finite_or_zero((self.with_rewards_added(length * rewards).log_mu - self.log_mu) / length)


def _ending_pairs(problem: Problem) -> Bools:
    """Under total reward, the pairs after which a policy with a finite penalty can still end the run."""
    flow, (term,) = problem.flow, problem.penalties
    pairs = graphs.surely_reaching(
        flow.model, flow.terminal, problem.allowed & ~flow.terminal[flow.pair_state]
    )
    ending = graphs.states_of(flow.model, pairs)
    if not ending[flow.source > 0].all():
        raise Infeasible(
            "From this start, no policy at a finite penalty ends the run with probability 1. Change the "
            "reference policy or the start, or use lpmdp.LP."
        )
    followed = np.isfinite(term.log_reference) & ending[flow.pair_state]
    component = graphs.closed_classes(flow.model, followed)
    unpaid = (component >= 0) & ~np.isin(
        component, component[flow.pair_state[followed & (flow.rewards != 0)]]
    )
    if unpaid.any():
        raise UnsupportedChain(
            f"From state {flow.state_name(int(unpaid.argmax()))} the reference policy never ends or pays. "
            "Leaving ever more slowly costs ever less, so no policy is best. Give the reference a way out."
        )
    return pairs


class _Counted:
    """A ``PricedOptimum`` that gives up after so many solves, as it must where the dual has a kink."""

    def __init__(self, optimum: Any, solves: Iterator[int]) -> None:
        self.optimum, self.solves, self.log_mu = optimum, solves, optimum.log_mu

    def with_rewards_added(self, rewards: Floats) -> Self:
        if next(self.solves, None) is None:
            raise NotConverged("The prices did not settle.")
        return type(self)(self.optimum.with_rewards_added(rewards), self.solves)

    def sensitivity(self, rewards: Floats) -> Floats:
        return self.optimum.sensitivity(rewards)


def _priced(problem: Problem, point: P, rate: float) -> tuple[P, Floats]:
    if not problem.constraints:
        return point, NO_FLOATS
    if not problem.flow.has_fixed_mass:
        raise NotConverged("These prices are fitted only where the total mass is fixed.")
    counted, prices = within_budgets(problem, _Counted(point, iter(range(_PRICED_SOLVES))), rate)
    return counted.optimum, prices


def solve_softly(problem: Problem) -> Solution:
    """A penalty on the policy alone."""
    flow, term = problem.flow, terms_of(problem)[1]
    assert term is not None
    if problem.constraints:
        _require_moderate(problem, term.rates.min(), term.rates.max())
    point = SoftOptimum(problem, flow.rewards, np.zeros(flow.n_states))
    point, prices = _priced(problem, point, term.rates.max())
    # The prices were charged on each cost less its budget, which raised every reward by a constant.
    spent = prices @ problem.budgets
    raised = np.full(len(flow.masses), spent / flow.masses.sum()) if len(prices) else NO_FLOATS
    values = point.values - np.repeat(shifts := level_shifts(flow, raised), flow.n_states // len(shifts))
    return Solution(
        problem,
        "backward-induction" if flow.steps else "soft-policy-iteration",
        point.gain + flow.objective(point.values),
        np.where(point.free | flow.terminal, values, -np.inf),
        point.log_policy,
        shadow_prices=prices,
        gains=np.full(flow.n_states, point.gain - spent) if flow.has_gain else None,
        iterations=point.iterations,
    )


def solve_by_dual_descent(problem: Problem, tolerance: float) -> Solution:
    """A divergence, and perhaps a penalty on the policy. Raises ``NotConverged`` unless it is accurate."""
    flow, (divergence, term) = problem.flow, terms_of(problem)
    assert divergence is not None
    eta = divergence.eta
    rates = [eta] if term is None else [eta, term.rates.min(), term.rates.max()]
    _require_moderate(problem, min(rates), max(rates))
    dual = ConjugateDual(problem, tolerance)
    own = isinstance(problem, Convex) and divergence.is_default
    if not problem.allowed[~dual.empty].all() or (
        divergence.limit < math.inf and dual.empty.any() and not own
    ):
        raise NotConverged("The reference does not tell where the mass can be.")
    point, prices = _priced(problem, dual.start().minimised(tolerance), eta)

    levels = point.levels / eta - (prices @ problem.budgets / flow.masses.sum() if len(prices) else 0.0)
    values = point.values / eta + np.repeat(
        shifts := level_shifts(flow, levels), flow.n_states // len(shifts)
    )
    gain, q = float(levels[0]) if flow.has_gain else 0.0, None
    log_mu = np.where(
        point.ratio > 10 * tolerance * (slope_at_zero(divergence) > -math.inf), point.log_mu, -np.inf
    )
    if term is None and np.maximum.reduceat(log_mu, flow.pair_offsets[:-1]).min() > -np.inf:
        log_policy = policies.log_conditional(problem.mdp, log_mu, log_mu)
    else:
        slopes = np.maximum(point.y / eta, slope_at_zero(divergence))[~dual.empty]
        rewards = marginal_rewards(problem, prices, ~dual.empty, slopes) - gain
        values, q, log_policy = completed(problem, rewards, values, log_mu)
    if not flow.steps and 1 - flow.discount < 100 * WEAK_COUPLING:
        misplaced = np.abs(np.exp(flow.log_occupancy(log_policy)) - point.mu).sum()
        if not misplaced <= 1e3 * tolerance * point.mu.sum():
            raise NotConverged("The flows balance, but weakly coupled regions hold the wrong mass.")
    return Solution(
        problem,
        "descent",
        point.value / eta + problem.constant,
        values,
        log_policy,
        q=None if term is None else q,
        log_mu=log_mu,
        shadow_prices=prices,
        gains=np.full(flow.n_states, gain) if flow.has_gain else None,
        iterations=point.steps,
        residual=point.residual,
    )


def _require_moderate(problem: Problem, gentlest: float, sharpest: float) -> None:
    low, high = gentlest * typical_size(problem), sharpest * problem.flow.largest_reward
    if low < thresholds.SMALLEST_EXPONENT or high > thresholds.LARGEST_EXPONENT:
        raise NotConverged("Plain floats need moderate rates.")
