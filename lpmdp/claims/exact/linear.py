"""Exact solutions of the linear problems."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import each, exact, nonzero, objects
from lpmdp.arithmetic.functions import least_squares, null_space
from lpmdp.arithmetic.obstacles import NotRunnable, spend, stop
from lpmdp.arithmetic.reals import ZERO, Real, midpoint, radius, real, widened
from lpmdp.certify.policy import exact_optimum
from lpmdp.certify.rational.simplex import dual_simplex
from lpmdp.claims.exact.generic import first_symbol, is_rational
from lpmdp.claims.exact.models import GenericMDP
from lpmdp.claims.exact.solutions import GenericSolution
from lpmdp.model import graphs
from lpmdp.model.problems import LP
from lpmdp.routes.solve import solve

_NEWTON_STEPS = 100
_MAX_LP_CELLS = 20_000


def _by_policy_iteration(flow: Any, policy: Any) -> Any:
    """V* in rationals. The first policy is only a guess, though one found in floats is seldom wrong."""
    while ((errors := flow.bellman_error(values := flow.evaluate(policy))) > 0).any():
        policy = greedy(flow, errors)
    return values


class Optimal(GenericSolution):
    """V* and a deterministic optimal policy. A tie goes to the first action where that is optimal."""

    @cached_property
    def _certified(self) -> Any:
        mdp = self.problem.mdp
        spend(mdp.n_states**3)
        return exact_optimum(mdp.in_fractions())

    @cached_property
    def state_values(self) -> Any:
        flow, mdp = self.flow, self.problem.mdp

        def operator(V: Any) -> Any:
            return np.maximum.reduceat(flow.backup(V), flow.pair_offsets[:-1])

        def step(V: Any) -> Any:
            errors = each(midpoint, flow.bellman_error(V))
            return flow.evaluate(greedy(flow, errors), errors)

        if flow.steps:
            values = np.zeros(flow.n_states)
            for _ in range(mdp.horizon):
                values = operator(values)
            return values
        if (symbol := first_symbol(flow.M, flow.rewards)) is not None:
            return symbol.system.optimal_values(flow)
        if not flow.contracts:
            return exact(self._certified.values)
        if is_rational(flow.M, flow.rewards):
            return _by_policy_iteration(flow, exact(np.exp(solve(LP(mdp.shadow)).log_policy)))
        return newton_root(mdp, lambda V: operator(V) - V, step, np.zeros(flow.n_states))

    @cached_property
    def gains(self) -> Any:
        return exact(self._certified.gains) if self.flow.has_gain else None

    @cached_property
    def objective(self) -> Any:
        if self.gains is None:
            return self.flow.objective(self.state_values)
        return self.problem.mdp.initial @ self.gains

    @cached_property
    def pi(self) -> Any:
        flow, mdp, V = self.flow, self.problem.mdp, self.state_values
        if not flow.contracts:
            return exact(mdp.pair_action == self._certified.policy[mdp.pair_state])
        policy = greedy(flow, self.pair_q)
        if not flow.steps and (symbol := first_symbol(V)) is not None:
            symbol.system.determine(V, flow.outflow(policy * flow.bellman_error(V)))
        return policy


def greedy(flow: Any, scores: Any) -> Any:
    """The policy, by pair, that takes the first of the highest scores in each state."""
    best = flow.to_table(scores, -np.inf).argmax(axis=-1)
    return flow.to_pairs(np.eye(flow.mdp.n_actions)[best])


def newton_root(mdp: GenericMDP, residual: Callable[[Any], Any], step: Callable[[Any], Any], V: Any) -> Any:
    """Balls around the V at which a Bellman residual is 0. Any V is within ‖residual‖/(1−γ) of it."""
    if not mdp.flow.contracts or first_symbol(residual(V)) is not None:
        stop(NotRunnable("this fixed point is enclosed only for real numbers, and a discount or a horizon"))
    for _ in range(_NEWTON_STEPS):
        V = each(midpoint, V + step(V))
        errors = residual(V)
        size, noise = np.abs(each(midpoint, errors)).max(), each(radius, errors + V).max()
        if size <= midpoint(1000 * noise):
            break
    return each(widened, V, np.abs(errors).max() * mdp.flow.effective_horizon)


def linear_program(rewards: Any, matrix: Any, right: Any, free: int = 0) -> tuple[Any, Any]:
    """The x in [0, 1] that maximises ⟨rewards, x⟩ with matrix·x = right, and the rows' multipliers.

    The constraints must keep x in that range, except for its last ``free`` entries, which have no reward.
    """
    if not is_rational(rewards, matrix, right) or np.size(matrix) > _MAX_LP_CELLS:
        stop(NotRunnable("a linear program is solved exactly only if it is small and rational"))
    spend(np.size(matrix) * len(matrix))
    costs, A, b = (np.frompyfunc(lambda x: x.value, 1, 1)(objects(x)) for x in (-rewards, matrix, right))
    caps = [real(2).value] * (len(costs) - free) + [None] * free  # never reached, so they take no multiplier
    x, multipliers = (exact(np.frompyfunc(Real, 1, 1)(part)) for part in dual_simplex(costs, A, b, caps))
    return x, -multipliers


def column_basis(features: Any, weights: Any) -> Any:
    """The first columns that are independent on the rows with weight."""
    return exact(features)[:, null_space(exact(features)[exact(weights) > 0])[0]]


def constant_weights(basis: Any) -> Any:
    """The θ with basis·θ = 1, or None if there is none."""
    theta = least_squares(basis, np.ones(len(basis)))
    return None if nonzero(basis @ theta - 1).any() else theta


class Vertex(GenericSolution):
    """An optimal vertex of a linear program with features or budgets, by the rational simplex method."""

    def __init__(self, problem: Any) -> None:
        super().__init__(problem)
        flow, basis, k = self.flow, problem.basis, len(problem.budgets)
        several = flow.has_gain and basis is None and graphs.end_components(problem.mdp.shadow)[0].max() > 0
        if not flow.is_distribution or several:
            reason = "features and budgets are exact only under a discount, or with one class of states"
            stop(NotRunnable(reason))
        n, S = flow.n_pairs, flow.n_states
        mirrored = problem.q_form and basis is not None  # so that the variables are μ and d
        if mirrored:
            rows, right = np.block([[-flow.M.T, flow.E.T], [basis.T, -basis.T]]), flow.source
        else:
            tests = np.eye(S) if basis is None else basis.T
            rows, right = tests @ (flow.E - flow.M).T, tests @ flow.source
        on_mu = np.eye(n, rows.shape[1])
        rows = np.vstack([rows, np.ones(n) @ on_mu, problem.costs @ on_mu])
        right = np.concatenate([right, np.zeros(len(rows) - len(right) - k - 1), [1], problem.budgets])
        matrix = np.hstack([rows, np.eye(len(rows))[:, len(rows) - k :]])
        x, y = linear_program(np.append(flow.rewards @ on_mu, np.zeros(k)), matrix, right, k)

        self.mu, self.d = x[:n], x[n : 2 * n] if mirrored else x[:n]
        self.objective, self.shadow_prices = self.mu @ flow.rewards, y[len(y) - k :]
        weights, gain = y[S * mirrored : -k - 1], y[-k - 1]
        if flow.has_gain:
            self.gains, shift = exact([gain] * S), ZERO
        else:  # the multiplier of Σμ = 1 moves into V if the features allow
            shift = gain / (1 - flow.discount)
        if basis is None:
            self.state_values = weights + shift
            return
        one = constant_weights(basis)
        self.theta = weights if one is None else weights + shift * one
        self.state_values = y[:S] + (0 if one is None else shift) if mirrored else basis @ self.theta
        if mirrored:
            self.pair_q = basis @ self.theta

    @cached_property
    def pi(self) -> Any:
        return self.flow.policy_of(self.d, greedy(self.flow, self.pair_q))
