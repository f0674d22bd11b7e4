"""The tabular equations for chains that may be nearly decomposable: average reward, or γ very near 1.

Two weakly coupled regions each balance to the last digit whatever share of the mass they hold. So here ν is
compared with the policy's occupancy itself, which is computed with no cancellation.
"""

from collections.abc import Iterator

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.numerics.elimination import eliminate
from lpmdp.numerics.linear import banded_numbering, bandwidth, solve_dense
from lpmdp.numerics.logspace import log, log_sum, segment_log_sum
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised.log_space.flow_equations import FlowEquations, Flows

_NEGLIGIBLE = 40.0  # −log of a probability that changes no sum


def equations_to_try(
    mdp: MDP, eta: float, beta: float, tolerance: float, may_decompose: bool
) -> Iterator[FlowEquations]:
    """The flows' own equations and then those by elimination, or only those if they are needed and cheap."""
    if not may_decompose:
        yield FlowEquations(mdp, eta, beta, tolerance)
    exact = EliminationEquations(mdp, eta, beta, tolerance)
    affordable = mdp.n_states <= thresholds.DERIVATIVE_STATES and exact.work <= thresholds.DERIVATIVE_WORK
    if may_decompose and not (affordable and exact.work <= thresholds.CHEAP_DERIVATIVE_WORK):
        yield FlowEquations(mdp, eta, beta, tolerance)
    if affordable:
        yield exact


class OccupancyEquations(FlowEquations):
    """The residual is that of log(occupancy of π / ν). Steps still take the Jacobian of the flows.

    That serves any size, but only couplings down to about 10⁻⁸.
    """

    checks_occupancy = True

    def flows(self, log_nu: Floats, log_pi: Floats, deferred: Floats) -> Flows:
        at = super().flows(log_nu, log_pi, deferred)
        miss = self._log_occupancy(log_pi) - log_nu
        # The occupancy is a ratio of rare flows, so it inherits the rounding of their logarithms.
        relative = np.abs(miss) / (100 * (1 - log_nu) - 10 * self._coupling(at))
        miss[np.abs(miss) < 4 * EPS * (1 - log_nu)] = 0.0
        residual = float(np.maximum(at.residual, relative.max()))
        return at._replace(imbalance=self._imbalance(at, miss), residual=residual)

    def _coupling(self, at: Flows) -> float:
        """The logarithm of the least flow that may join two regions."""
        return float(at.log_nu.min())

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
        self.work = (S * bandwidth(*self._ends)) ** 2
        self.last_step = max(thresholds.DERIVATIVE_PATIENCE / (self.work + S**3 + 1), 100)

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

    def policy_change(self, at: Flows, advantages: Floats) -> Floats:
        """An action's fall counts only until it is negligible. What that does to ν is counted there."""
        return np.maximum(
            self.beta * advantages, np.minimum(-self.beta * advantages, _NEGLIGIBLE + at.log_pi)
        )

    def cancel(self, at: Flows, imbalance: Floats, accuracy: float) -> tuple[Floats, Floats, Floats]:
        """The unknowns are the rises of V along the heaviest spanning tree, and the gain.

        V differs between two regions by about 1/coupling, and would keep no digits within the second.
        """
        paths, _ = self._heaviest_tree(at)
        ahead = self._by_pair(paths[self.target] - paths[self.origin])
        means = self.state_means(at, ahead)
        advantages = ahead - means[self.mdp.pair_state]
        means -= (1 - self.mdp.discount) * paths
        moved = self.beta * self._occupancy(at.log_pi, advantages)[:, 1:]
        solved = solve_dense(
            np.column_stack([moved - self.eta * means, np.full(len(means), self.eta)]), -imbalance
        )
        rises, gain = solved[:-1], solved[-1]
        # Between the regions the rises cancel in δ. There the equation itself gives δ more accurately.
        cancels = self.eta * np.abs(means) @ np.abs(rises) > 1e6 * (
            np.abs(moved) @ np.abs(rises) + np.abs(imbalance) + self.eta * abs(gain)
        )
        errors = np.where(cancels, (moved @ rises + imbalance) / self.eta + gain, means @ rises)
        return paths @ rises, errors, advantages @ rises

    def _coupling(self, at: Flows) -> float:
        return self._heaviest_tree(at)[1]

    def _heaviest_tree(self, at: Flows) -> tuple[Floats, float]:
        """For each state, the tree's edges on its path from the root (Prim). Also its least log flow."""
        size = len(at.nu)
        flows, paths, least = np.full((size, size), -np.inf), np.zeros((size, size - 1)), 0.0
        np.maximum.at(flows, (self.origin, self.target), at.log_mu[self.mdp.entry_pair] + self.log_moves)
        flows, x = np.maximum(flows, flows.T), int(at.nu.argmax())
        best, parent, outside = np.full(size, -1e308), np.full(size, x), np.ones(size, bool)
        for edge in range(size - 1):
            outside[x], best[x] = False, -np.inf
            closer = outside & (flows[x] > best)
            best[closer], parent[closer] = flows[x, closer], x
            x = int(best.argmax())
            paths[x] = paths[parent[x]]
            paths[x, edge], least = 1.0, min(least, best[x]) if best[x] > -1e308 else least
        return paths, least
