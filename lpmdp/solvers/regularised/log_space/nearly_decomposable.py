"""The tabular equations for chains that may be nearly decomposable: average reward, or γ very near 1.

Two weakly coupled regions each balance to the last digit whatever share of the mass they hold. So here ν is
compared with the policy's occupancy itself, which is computed with no cancellation.
"""

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Floats, dense
from lpmdp.numerics.elimination import eliminate
from lpmdp.numerics.linear import banded_numbering, bandwidth, solve_dense
from lpmdp.numerics.logspace import log, log_sum, segment_log_sum
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised.log_space.flow_equations import FlowEquations, Flows


class OccupancyEquations(FlowEquations):
    """The residual is that of log(occupancy of π / ν). Steps still take the Jacobian of the flows.

    That serves any size, but only until the coupling is down to rounding error.
    """

    def flows(self, log_nu: Floats, log_pi: Floats, deferred: Floats) -> Flows:
        at = super().flows(log_nu, log_pi, deferred)
        miss = self._log_occupancy(log_pi) - log_nu
        # The occupancy is a ratio of rare flows, so it inherits the rounding of their logarithms.
        relative = np.abs(miss) / (100 * (1 - log_nu) - 10 * at.log_mu.min())
        miss[np.abs(miss) < 4 * EPS * (1 - log_nu)] = 0.0
        residual = float(np.maximum(at.residual, relative.max()))
        return at._replace(imbalance=self._imbalance(at, miss), residual=residual)

    def _log_occupancy(self, log_pi: Floats) -> Floats:
        return segment_log_sum(self.flow.log_occupancy(log_pi), self.mdp.pair_offsets)

    def _imbalance(self, at: Flows, miss: Floats) -> Floats:
        """What log(inflow/ν) would be without rounding error, to first order."""
        return miss - at.shares @ miss.take(self.mdp.pair_state)


class EliminationEquations(OccupancyEquations):
    """Steps take the derivatives of the occupancy itself, from elimination. That resolves any coupling."""

    def __init__(self, mdp: MDP, eta: float, beta: float, tolerance: float) -> None:
        super().__init__(mdp, eta, beta, tolerance)
        S = mdp.n_states
        small = S <= thresholds.NEWTON_FIRST_STATES
        self._rank = np.arange(S) if small else banded_numbering(self.origin, self.target, S)
        self._ends = self._rank[self.origin], self._rank[self.target]
        self._leak = log(np.full(S, 1 - mdp.discount))
        # With no leak, visits are counted per visit to the last state.
        last = log(1.0 * (np.arange(S) == S - 1))
        self._source = last if self.flow.has_gain else self.log_source[np.argsort(self._rank)]

    @property
    def is_affordable(self) -> bool:
        S = self.mdp.n_states
        work = (S * bandwidth(*self._ends)) ** 2
        return S <= thresholds.DERIVATIVE_STATES and work <= thresholds.DERIVATIVE_WORK

    def _occupancy(self, log_pi: Floats, directions: Floats) -> Floats:
        """By state: log ν^π, then its derivative along each column of changes to log π."""
        moves = np.column_stack([log_pi, directions])[self.mdp.entry_pair]
        moves[:, 0] += self.log_moves
        table = eliminate(*self._ends, moves, self._leak, self._source)[self._rank]
        table[:, 0] -= table[:, 0].max()
        table[:, 0] -= log_sum(table[:, 0])
        table[:, 1:] -= np.exp(table[:, 0]) @ table[:, 1:]
        return table

    def _log_occupancy(self, log_pi: Floats) -> Floats:
        return self._occupancy(log_pi, np.zeros((len(log_pi), 0)))[:, 0]

    def _imbalance(self, at: Flows, miss: Floats) -> Floats:
        return miss

    def response(self, at: Flows, means: Floats, advantages: Floats) -> Floats:
        moved = self._occupancy(at.log_pi, advantages[:, None])[:, 1] if advantages.any() else 0.0
        return self.beta * moved - self.eta * means

    def solve(self, at: Flows, right: Floats, accuracy: float) -> Floats:
        mdp, own = self.mdp, (np.arange(self.mdp.n_pairs), self.mdp.pair_state)
        ahead = mdp.discount * dense(mdp.transitions)
        ahead[own] = 0
        ahead[own] = -ahead.sum(axis=1)  # γ(P − E), free of cancellation
        means = self.state_means(at, ahead)
        moved = self._occupancy(at.log_pi, ahead - means[mdp.pair_state])[:, 1:]
        means -= (1 - mdp.discount) * np.eye(len(right))
        return solve_dense(self.beta * moved - self.eta * (means - at.nu @ means - at.nu), right)
