"""The equations log(inflow/ν) = 0 of a tabular problem, and the linear system of their Newton step.

Their Jacobian in V is a sparse local part L, plus a rank-one term from keeping Σν = 1. It is blind to
constants, which a second rank-one term pins down.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Floats, Matrix, dense
from lpmdp.numerics.linear import bandwidth, is_planar_width, solve_dense, solve_factored
from lpmdp.numerics.logspace import log
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised.log_space.continuation import ridge


class Flows(NamedTuple):
    """How the masses of one point flow."""

    log_nu: Floats
    log_pi: Floats
    nu: Floats
    pi: Floats
    log_mu: Floats
    shares: Matrix  # S×n: the share of each pair in each state's inflow
    source_shares: Floats  # the share of the start distribution in each inflow
    imbalance: Floats  # log(inflow/ν)
    residual: float


class FlowEquations:
    checks_occupancy = False  # whether ν must equal the policy's occupancy, and not only its inflow
    last_step = np.inf  # after which a solve gives up

    def __init__(self, mdp: MDP, eta: float, beta: float, tolerance: float) -> None:
        self.mdp, self.flow, self.eta, self.beta, self.tolerance = mdp, mdp.flow, eta, beta, tolerance
        self.origin, self.target = mdp.pair_state[mdp.entry_pair], mdp.successors.states
        self.log_moves = log(mdp.discount * mdp.successors.probabilities)
        self.log_source = log(mdp.flow.source)
        self.is_dense, S = isinstance(mdp.transitions, np.ndarray), mdp.n_states
        self.errors = mdp.flow.M - (dense(mdp.flow.E) if self.is_dense else mdp.flow.E)  # ∂δ/∂V
        may_mix_fast = not is_planar_width(bandwidth(self.origin, self.target), S)
        self.uses_krylov = S > thresholds.KRYLOV_STATES and may_mix_fast

    def flows(self, log_nu: Floats, log_pi: Floats, deferred: Floats) -> Flows:
        mdp, log_mu = self.mdp, log_nu.take(self.mdp.pair_state) + log_pi
        arriving, level = log_mu.take(mdp.entry_pair) + self.log_moves, self.log_source.copy()
        np.maximum.at(level, self.target, arriving)  # each inflow is counted in units of its largest term
        parts, start = np.exp(arriving - level.take(self.target)), np.exp(self.log_source - level)
        inflow = start + np.bincount(self.target, parts, len(level))
        imbalance = (level - log_nu) + np.log(inflow)
        relative = np.abs(imbalance) / (1 - log_nu)
        imbalance[relative < 4 * EPS] = 0.0  # correcting rounding error would only add to it
        residual = (relative + self.eta * np.abs(deferred) / (1 - log_nu)).max()
        shares = self._by_entry(parts / inflow.take(self.target))
        masses = log_nu, log_pi, np.exp(log_nu), np.exp(log_pi), log_mu
        return Flows(*masses, shares, start / inflow, imbalance, float(residual))

    def _by_entry(self, numbers: Floats) -> Matrix:
        """The matrix shaped like Pᵀ that has these entries."""
        mdp = self.mdp
        if not self.is_dense:
            return sparse.csc_array((numbers, self.target, mdp.successors.offsets), self.errors.shape[::-1])
        matrix = np.zeros(self.errors.shape[::-1])
        matrix[self.target, mdp.entry_pair] = numbers
        return matrix

    def state_means(self, at: Flows, by_pair: Matrix) -> Matrix:
        """The mean under π in each state, of a vector or of each column of a matrix."""
        if isinstance(by_pair, np.ndarray):
            return np.add.reduceat((at.pi * by_pair.T).T, self.mdp.pair_offsets[:-1])
        return sparse.csr_array((at.pi, np.arange(len(at.pi)), self.mdp.pair_offsets)) @ by_pair

    def policy_change(self, at: Flows, advantages: Floats) -> Floats:
        """How far a step moves each log π, for judging its length."""
        return self.beta * np.abs(advantages)

    def response(self, at: Flows, means: Matrix, advantages: Matrix) -> Matrix:
        """The change in log(inflow/ν) when log ν moves by η·means and log π by β·advantages."""
        return at.shares @ (self.eta * means[self.mdp.pair_state] + self.beta * advantages) - self.eta * means

    def cancel(self, at: Flows, imbalance: Floats, accuracy: float) -> tuple[Floats, Floats, Floats]:
        """The change of V that cancels an imbalance, to at least this relative accuracy.

        Also returns what it adds to δ: the mean in each state, and the rest by pair.
        """
        mdp, values = self.mdp, self._solve(at, -imbalance, accuracy)
        ahead = self._by_pair(values.take(self.target) - values.take(self.origin))
        means = self.state_means(at, ahead)
        return values, means - (1 - mdp.discount) * values, ahead - means.take(mdp.pair_state)

    def _by_pair(self, rises: Floats) -> Floats:
        """γ(PV − EV) from the rise of V along each move, which stays accurate when γ is near 1."""
        offsets, _, probabilities, _ = self.mdp.successors
        return self.mdp.discount * np.add.reduceat((probabilities * rises.T).T, offsets[:-1])

    def _solve(self, at: Flows, right: Floats, accuracy: float) -> Floats:
        if self.uses_krylov:
            change, converged = self._solve_iteratively(at, right, accuracy)
            if converged or len(right) > thresholds.FILL_STATES:
                return change
            self.uses_krylov = False  # the chain mixes slowly
        means = self.state_means(at, self.errors)
        local = self.response(at, means, self.errors - means[self.mdp.pair_state])
        # The gradient of log Σν before ν is normalised.
        mass_change = self.eta * (np.exp(at.log_nu + at.imbalance) - at.nu - self.flow.source)
        diagonal = ridge(self.eta, at.log_nu)
        if self.is_dense:
            rank_ones = at.source_shares[:, None] * mass_change + self.eta * at.nu
            return solve_dense(local + rank_ones + np.diag(diagonal), right)
        # Woodbury's identity. L is all but singular, so the heaviest state is pinned first, and then freed.
        anchor, columns = int(at.nu.argmax()), np.zeros((4, len(right)))
        diagonal[anchor] += self.eta
        columns[0], columns[1], columns[2], columns[3, anchor] = right, at.source_shares, self.eta, -self.eta
        solved = solve_factored(local + sparse.diags_array(diagonal), columns.T)
        coupling = np.array([mass_change @ solved, at.nu @ solved, solved[anchor]])
        return solved[:, 0] - solved[:, 1:] @ solve_dense(np.eye(3) + coupling[:, 1:], coupling[:, 0])

    def _solve_iteratively(self, at: Flows, right: Floats, accuracy: float) -> tuple[Floats, bool]:
        def product(values: Floats) -> Floats:
            errors = self.errors @ values
            means = self.state_means(at, errors)
            change = self.response(at, means - at.nu @ means, errors - means.take(self.mdp.pair_state))
            return change + self.eta * (at.nu @ values)

        scale = np.abs(right).max() or 1.0
        jacobian = linalg.LinearOperator((len(right),) * 2, product, dtype=float)
        limit = min(max(thresholds.KRYLOV_STEPS, len(right) // 5), 3000)  # a large LU is dearer still
        change, failed = linalg.bicgstab(jacobian, right / scale, rtol=accuracy, maxiter=limit)
        return scale * change, not failed
