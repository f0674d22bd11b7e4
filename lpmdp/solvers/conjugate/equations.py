"""A penalised problem as: maximise ⟨c, x⟩ − penalties, subject to Ax = b and x > 0.

x holds μ on the pairs that can have mass; then d, in a Q-form with features; then each budget's slack. The
rows are the flow by state, the features, the total masses and the budgets, as far as a problem has them.
"""

import math
from functools import cached_property

import numpy as np
from scipy import sparse

from lpmdp.model.criteria import Flow
from lpmdp.model.problems import Problem
from lpmdp.model.support import support_of
from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix, dense
from lpmdp.solvers.conjugate.penalty_terms import objective_at, slope_at_zero, terms_of, typical_size
from lpmdp.solvers.conjugate.weights import Combinations, combinations, fitted_to


def net_outflow(flow: Flow) -> sparse.csr_array:
    """E − M. The chance of leaving a state is summed from the ways to leave, so that nothing cancels."""
    moves = sparse.coo_array(flow.M)
    away = moves.col != flow.pair_state[moves.row]
    pair, state, weight = moves.row[away], moves.col[away], moves.data[away]
    ending = -flow.bellman_error(np.ones(flow.n_states), np.zeros(flow.n_pairs))
    leaving = ending + np.bincount(pair, weight, flow.n_pairs)
    cells = np.append(pair, np.arange(flow.n_pairs)), np.append(state, flow.pair_state)
    return sparse.csr_array((np.append(-weight, leaving), cells), moves.shape)


class Equations:
    """The constraints, and what their variables and multipliers mean."""

    pairs: Ints  # those of μ
    choices: Ints  # those of d, which is μ itself unless the problem is mirrored
    states: Ints  # those with a row of their own
    features: Combinations | None = None

    def __init__(
        self, problem: Problem, masks: tuple[Bools, Bools] | None = None, features: Combinations | None = None
    ) -> None:
        """``masks`` are the pairs of μ and of d, by default all that the penalties and the flow allow."""
        flow, basis = problem.flow, problem.basis
        self.problem, self.flow, self.scale = problem, flow, typical_size(problem)
        self.divergence, self.policy_penalty = terms_of(problem)
        self.slope_at_zero = slope_at_zero(self.divergence)
        self.mirrored = problem.q_form and basis is not None
        used, chosen = self.masks = masks or self._masks()
        self.pairs, self.choices = np.flatnonzero(used), np.flatnonzero(chosen)
        n, k = len(self.pairs), len(problem.budgets)
        self.mu = slice(0, n)
        self.d = slice(n, n + len(self.choices)) if self.mirrored else self.mu
        self.size = self.d.stop + k

        touched = (flow.inflow(1.0 * used) > 0) | (flow.outflow(1.0 * chosen) > 0)
        self.states = np.flatnonzero(touched & (basis is None or self.mirrored))
        if basis is not None:
            active = used | chosen if self.mirrored else touched
            self.features = features or combinations(basis, active, len(flow.stages), flow.has_fixed_mass)
        # The flow implies the totals of a finite horizon. Elsewhere they pin down what γ near 1 barely does.
        totals = np.arange(len(flow.masses) if basis is not None or flow.is_distribution else 0)
        costs = problem.costs[:, self.pairs] if k else np.zeros((0, n))
        self.cost_units = np.maximum(np.abs(costs).max(axis=1, initial=0), np.abs(problem.budgets)).clip(
            1e-300
        )
        balance, right = self._balance()
        rest = sparse.vstack([flow.totals[totals][:, self.pairs], costs / self.cost_units[:, None]])
        rest.resize((len(totals) + k, self.d.stop))
        slack = sparse.eye_array(len(right) + len(totals) + k, k, k=-len(right) - len(totals))
        self.matrix = sparse.csr_array(sparse.hstack([sparse.vstack([balance, rest]), slack]))
        self.matrix.eliminate_zeros()
        self.right = np.concatenate([right, flow.masses[totals], problem.budgets / self.cost_units])
        self.rewards = np.append(flow.rewards[self.pairs], np.zeros(self.size - n))
        self.feature_rows = slice(len(self.states), len(right))
        self.total_rows = slice(len(right), len(right) + len(totals))
        self.budget_rows = slice(self.total_rows.stop, len(self.right))

    @property
    def is_steep(self) -> bool:
        """Whether the divergence's slope falls as a power of 1/μ, as those with a finite limit do."""
        return self.divergence is not None and self.divergence.limit < math.inf == -self.slope_at_zero

    @property
    def is_entropic(self) -> bool:
        """Whether the divergence's slope is unbounded both ways, as the relative entropy's is."""
        return self.divergence is not None and self.divergence.limit == math.inf == -self.slope_at_zero

    @property
    def has_plain_dual(self) -> bool:
        """Whether the divergence is the only penalty on μ."""
        return self.mirrored or self.policy_penalty is None

    def _masks(self) -> tuple[Bools, Bools]:
        problem, flow, divergence = self.problem, self.flow, self.divergence
        used = chosen = flow.usable & ~flow.terminal[flow.pair_state]
        if divergence is not None:
            used = used & divergence.allowed
        if self.policy_penalty is not None:
            chosen = chosen & self.policy_penalty.allowed
        if self.mirrored:
            return used, chosen & (flow.inflow(1.0 * used) > 0)[flow.pair_state]
        # Pairs that no flow uses stay in if some finite V leaves them empty, so that V attains the dual.
        attained = divergence is not None and divergence.limit == math.inf > -self.slope_at_zero
        attained &= flow.has_fixed_mass  # otherwise mass could circle where the start never leads
        used = used & chosen if attained or problem.basis is not None else support_of(problem).mu
        return used, used

    def by_pair(self, log_x: Floats) -> tuple[Floats, Floats]:
        """log μ and log d over all the flow's pairs."""
        log_mu, log_d = np.full((2, self.flow.n_pairs), -np.inf)
        log_mu[self.pairs], log_d[self.choices] = log_x[self.mu], log_x[self.d]
        return log_mu, log_d

    def fitted_to(self, log_x: Floats) -> "Equations":
        """The same constraints, with the features' rows orthonormal under these masses."""
        assert self.features is not None
        flow, (mu, d) = self.flow, map(np.exp, self.by_pair(log_x))
        masses = mu + d if self.mirrored else flow.outflow(mu) + flow.inflow(mu)
        features = fitted_to(masses, self.problem.basis, self.features, len(flow.stages), flow.has_fixed_mass)
        return Equations(self.problem, self.masks, features)

    def objective(self, log_x: Floats) -> float:
        return objective_at(self.problem, *self.by_pair(log_x))

    def _balance(self) -> tuple[Matrix, Floats]:
        """The rows of the states and of the features."""
        flow, states = self.flow, self.states
        if self.features is None:
            return net_outflow(flow)[self.pairs][:, states].T, flow.source[states]
        columns = self.features.columns
        if not self.mirrored and not flow.has_fixed_mass and columns.shape[1]:
            # A long run multiplies the rounding of these rows, so they are summed as differences.
            errors = (flow.bellman_error(column, np.zeros(flow.n_pairs)) for column in dense(columns).T)
            rows = [sparse.csr_array(-error[None, self.pairs]) for error in errors]
            return sparse.vstack(rows), flow.source @ columns
        if not self.mirrored:
            return (net_outflow(flow)[self.pairs] @ columns).T, flow.source @ columns
        blocks = [
            [-sparse.csr_array(flow.M)[self.pairs][:, states].T, flow.E[self.choices][:, states].T],
            [columns[self.pairs].T, -columns[self.choices].T],
        ]
        return sparse.block_array(blocks), np.append(flow.source[states], np.zeros(columns.shape[1]))

    @cached_property
    def _constants(self) -> list[tuple[Ints, Floats]]:
        """For each total, the rows that add up to it, and the logarithms of their weights in that sum."""
        if self.features is None:
            return [(np.arange(len(self.states)), np.zeros(len(self.states)))] * self.flow.is_distribution
        constant, step = np.abs(self.features.constant), self.features.step
        members = np.flatnonzero(constant > 1e-8)
        groups = np.split(members, np.flatnonzero(np.diff(step[members])) + 1) if len(members) else []
        return [(len(self.states) + group, np.log(constant[group])) for group in groups]

    def implied_rows(self, log_sizes: Floats) -> Ints:
        """Rows that the others imply. The heaviest are chosen, since rounding would drown a lighter one."""
        empty = np.flatnonzero(log_sizes == -np.inf)
        heaviest = [rows[(log_sizes[rows] + weights).argmax()] for rows, weights in self._constants]
        return np.append(empty, heaviest).astype(int)
