"""Solves the linear system of a tabular Newton step, in the way that suits the model's graph.

The Jacobian of log(inflow/ν) in V is a sparse local part L, plus a rank-one term from keeping Σν = 1. It is
blind to constants, which a second rank-one term pins down.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import csgraph

from lpmdp.model.flow import copy_matrix
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Ints, read_only
from lpmdp.numerics.linear import DENSE_SIZE, is_planar_width, solve_dense, solve_factored
from lpmdp.numerics.logspace import log
from lpmdp.solvers.regularised import flow_kernels as kernels
from lpmdp.solvers.regularised.continuation import ridge

_BAND_WORK = 3e7  # states × bandwidth², up to which a band beats a general sparse LU
_KRYLOV_SIZE, _KRYLOV_STEPS = 40, 60
_FILL_SIZE = 20_000  # states up to which an LU is tried on any graph


class Flows(NamedTuple):
    """How the masses of one point flow."""

    log_nu: Floats
    log_pi: Floats
    nu: Floats
    pi: Floats
    log_mu: Floats
    shares: tuple[Floats, Floats, Floats]  # of each entry of P in an inflow, as ``flow_kernels`` explains
    fresh: Floats  # the share of the start distribution in each inflow
    imbalance: Floats  # log(inflow/ν)
    residual: float


class FlowSystem:
    def __init__(self, mdp: MDP, eta: float, beta: float, tolerance: float) -> None:
        self.mdp, self.eta, self.beta = mdp, eta, beta
        self.graph = (mdp.pair_offsets, *mdp.successors[:3], mdp.discount)
        self.start = (1 - mdp.discount) * mdp.initial
        self.zeros = np.zeros(mdp.n_states)
        self.whole = np.array([0, mdp.n_states], np.int32)
        self.tolerance = tolerance
        self._rank: Ints = np.arange(mdp.n_states, dtype=np.int32)
        self._width = mdp.n_states if mdp.n_states <= _KRYLOV_SIZE else _width(mdp, self._rank)
        self._krylov_steps = _KRYLOV_STEPS * (mdp.n_states > _KRYLOV_SIZE and not self._is_planar)

    @property
    def _is_planar(self) -> bool:
        return is_planar_width(self._width // 2, self.mdp.n_states) and 4 * self._width < self.mdp.n_states

    def flows(self, log_nu: Floats, log_pi: Floats, owed: Floats) -> Flows:
        owner, nu, pi = self.mdp.pair_state, np.exp(log_nu), np.exp(log_pi)
        log_mu = log_nu.take(owner) + log_pi
        if log_nu.min() > -500:
            sent, carried, start, level = (
                (self.mdp.discount * nu).take(owner) * pi,
                self.graph[3],
                self.start,
                self.zeros,
            )
        else:
            level, carried = kernels.in_own_units(*self.graph, log(self.start), log_mu)
            sent, start = np.ones(len(pi)), np.exp(log(self.start) - level)
        per_inflow, imbalance, residual = kernels.balance(
            *self.graph[1:3], sent, carried, start, level, log_nu, self.eta * owed
        )
        shares = sent, carried, per_inflow
        return Flows(log_nu, log_pi, nu, pi, log_mu, shares, start * per_inflow, imbalance, residual)

    def response(self, at: Flows, means: Floats, rest: Floats) -> Floats:
        return kernels.response(*self.graph[:3], *at.shares, self.eta, means, self.beta, rest)

    def solve(self, at: Flows, right: Floats, accuracy: float) -> Floats:
        """The change of V that changes log(inflow/ν) by ``right``, to at least this relative accuracy."""
        S = len(right)
        if self._krylov_steps:
            change, converged = self._solve_iteratively(at, right, accuracy)
            if converged or self._krylov_steps > _KRYLOV_STEPS:
                return change
            self._reorder()  # the chain mixes slowly, perhaps because it is a line or a grid in disguise
            self._krylov_steps = 0 if self._is_planar or S <= _FILL_SIZE else 50 * _KRYLOV_STEPS
            return self.solve(at, right, accuracy)
        if 4 * self._width < S and S * self._width**2 <= _BAND_WORK:
            return self._with_rank_ones(at, right, self._solve_band)
        if S > DENSE_SIZE and not isinstance(self.mdp.transitions, np.ndarray):
            return self._with_rank_ones(at, right, self._solve_sparse)
        matrix = self._local(at, np.arange(S, dtype=np.int32), S)
        matrix += at.fresh[:, None] * self._mass_change(at) + self.eta * at.nu
        matrix.ravel()[:: len(right) + 1] += ridge(self.eta, at.log_nu)
        return solve_dense(matrix, right)

    def _reorder(self) -> None:
        (offsets, states, _, _), S = self.mdp.successors, self.mdp.n_states
        graph = sparse.csr_array((np.ones(len(states), bool), states, offsets[self.mdp.pair_offsets]), (S, S))
        rank = np.argsort(csgraph.reverse_cuthill_mckee(graph))
        if (width := _width(self.mdp, rank)) < self._width:
            self._rank, self._width = rank, width

    def _mass_change(self, at: Flows) -> Floats:
        """The gradient of log Σν before ν is normalised."""
        return self.eta * (np.exp(at.log_nu + at.imbalance) - at.nu - self.start)

    def _local(self, at: Flows, column: Ints, width: int) -> Floats:
        return kernels.jacobian(*self.graph, at.pi, *at.shares, self.eta, self.beta, column, width)

    def _solve_iteratively(self, at: Flows, right: Floats, accuracy: float) -> tuple[Floats, bool]:
        from lpmdp.solvers.regularised.flow_krylov import bicgstab

        scale, shares = (
            np.abs(right).max() or 1.0,
            tuple(map(read_only, at.shares)),
        )  # so it has one signature
        change, converged = bicgstab(
            self.graph, shares, at.pi, at.nu, self.eta, self.beta, right / scale, accuracy, self._krylov_steps
        )
        return scale * change, converged

    def _with_rank_ones(self, at: Flows, right: Floats, solve_local: Callable[..., Floats]) -> Floats:
        """Woodbury's identity. L is all but singular, so it is stiffened at the heaviest state first."""
        S, anchor = len(right), int(at.nu.argmax())
        diagonal = ridge(self.eta, at.log_nu)
        diagonal[anchor] += self.eta
        columns = np.zeros((4, S))
        columns[0], columns[1], columns[2], columns[3, anchor] = right, at.fresh, self.eta, -self.eta
        solved = solve_local(at, diagonal, columns.T)
        coupling = np.array([self._mass_change(at) @ solved, at.nu @ solved, solved[anchor]])
        return solved[:, 0] - solved[:, 1:] @ solve_dense(np.eye(3) + coupling[:, 1:], coupling[:, 0])

    @cached_property
    def _band_layout(self) -> tuple[Ints, Ints, Ints]:
        """Each state's column, the states by rank, and where LAPACK's band reads each of its entries."""
        S, width, span = self.mdp.n_states, self._width, 2 * self._width + 1
        order, j = np.argsort(self._rank), np.arange(S)[:, None]
        rows = order[(j + np.arange(-width, width + 1)).clip(0, S - 1)]
        return (self._rank % span).astype(np.int32), order, rows * span + j % span

    def _solve_band(self, at: Flows, diagonal: Floats, right: Floats) -> Floats:
        (column, order, places), width = self._band_layout, self._width
        band = np.empty((len(order), 3 * width + 1))
        band[:, width:] = self._local(at, column, 2 * width + 1).ravel()[places]
        band[:, 2 * width] += diagonal[order]
        _, _, solved, info = lapack.dgbsv(width, width, band.T, right[order], overwrite_ab=True)
        return solved[self._rank] if info == 0 else np.full(right.shape, np.nan)

    def _solve_sparse(self, at: Flows, diagonal: Floats, right: Floats) -> Floats:
        mdp = self.mdp
        errors = mdp.discount * mdp.sparse_transitions - copy_matrix(mdp)
        means = sparse.csr_array((at.pi, np.arange(mdp.n_pairs), mdp.pair_offsets)) @ errors
        sent, carried, per_inflow = at.shares
        weights = sent[mdp.entry_pair] * carried * per_inflow[self.graph[2]]
        shares = sparse.csr_array((weights, self.graph[2], self.graph[1]), errors.shape)
        d_log_mu = self.beta * errors + (self.eta - self.beta) * means[mdp.pair_state]
        return solve_factored(shares.T @ d_log_mu - self.eta * means + sparse.diags_array(diagonal), right)


def _width(mdp: MDP, rank: Ints) -> int:
    """The furthest apart, by ``rank``, that any two of a state and its successors lie: the bandwidth of L."""
    ahead, starts = rank.take(mdp.successors.states), mdp.successors.offsets[mdp.pair_offsets[:-1]]
    high, low = np.maximum.reduceat(ahead, starts), np.minimum.reduceat(ahead, starts)
    return int((np.maximum(high, rank) - np.minimum(low, rank)).max())
