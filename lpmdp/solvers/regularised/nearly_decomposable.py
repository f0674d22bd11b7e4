"""Tabular Newton steps for chains that can nearly fall apart: average reward, or γ very near 1.

Two regions joined by a trickle each balance to the last digit whatever share of the mass they hold. So here
ν is compared with the policy's occupancy itself. Elimination computes that, and its derivatives, with no
cancellation however thin the trickle.
"""

from collections.abc import Iterator

import numpy as np

from lpmdp.model import policies
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Floats, dense
from lpmdp.numerics.elimination import eliminate
from lpmdp.numerics.linear import solve_dense
from lpmdp.numerics.logspace import log, log_sum
from lpmdp.solvers.regularised.continuation import STICKY
from lpmdp.solvers.regularised.flow_system import Flows, FlowSystem

_MAX_STATES, _MAX_WORK = 600, 1e8  # the work is (states × bandwidth)²


def flow_systems(mdp: MDP, eta: float, beta: float, tolerance: float, depth: float) -> Iterator[FlowSystem]:
    """The systems to try in turn. Rounding in log masses down to −``depth`` can hide a leak of 1 − γ too."""
    is_sticky = 1 - mdp.discount < max(STICKY, 1e-11 * depth)
    if not is_sticky:
        yield FlowSystem(mdp, eta, beta, tolerance)
    system = StickySystem(mdp, eta, beta, tolerance) if mdp.n_states <= _MAX_STATES else None
    if system is not None and (mdp.n_states * system.reach) ** 2 <= _MAX_WORK:
        yield system
    elif is_sticky:
        yield FlowSystem(mdp, eta, beta, tolerance)


def misplaced_mass(system: FlowSystem, at: Flows) -> str | None:
    """Why a balanced point of a model too large for ``StickySystem`` cannot be trusted, if it cannot."""
    if 1 - system.mdp.discount >= STICKY or isinstance(system, StickySystem):
        return None
    miss = np.abs(policies.log_occupancy(system.mdp, at.log_pi) - at.log_mu) / (1 - at.log_mu)
    if miss.max() < max(1e-8, 1e3 * system.tolerance):
        return None
    return (
        "The optimal policy's chain nearly falls into separate parts, and the model is too large to resolve "
        "how they share the mass. Use a smaller eta, or a discount below 0.9999."
    )


class StickySystem(FlowSystem):
    """The imbalance is log(occupancy of π / ν)."""

    def __init__(self, mdp: MDP, eta: float, beta: float, tolerance: float) -> None:
        super().__init__(mdp, eta, beta, tolerance)
        self._origin = mdp.pair_state[mdp.entry_pair]
        if mdp.n_states > 12:
            self._reorder()
        self._ends = tuple(self._rank[end].astype(np.int32) for end in (self._origin, mdp.successors.states))
        self.reach = int(np.abs(self._ends[0] - self._ends[1]).max())
        self._log_moves = log(mdp.discount * mdp.successors.probabilities)
        self._leak = log(np.full(mdp.n_states, 1 - mdp.discount))
        last = np.arange(mdp.n_states) == mdp.n_states - 1  # with no leak, count visits per visit to it
        self._source = log(self.start[np.argsort(self._rank)] if mdp.discount < 1 else 1.0 * last)

    def _occupancy(self, log_pi: Floats, directions: Floats) -> Floats:
        """By state: log ν^π, then its derivative along each column of changes to log π."""
        moves = np.column_stack([log_pi, directions])[self.mdp.entry_pair]
        moves[:, 0] += self._log_moves
        table = eliminate(*self._ends, moves, self._leak, self._source, self.reach)[self._rank]
        table[:, 0] -= table[:, 0].max()
        table[:, 0] -= log_sum(table[:, 0])
        table[:, 1:] -= np.exp(table[:, 0]) @ table[:, 1:]
        return table

    def flows(self, log_nu: Floats, log_pi: Floats, owed: Floats) -> Flows:
        local = super().flows(log_nu, log_pi, owed)
        imbalance = self._occupancy(log_pi, np.zeros((len(log_pi), 0)))[:, 0] - log_nu
        # The occupancy is a ratio of trickles, so it inherits the rounding of their logarithms.
        relative = np.abs(imbalance) / (100 * (1 - log_nu) - 10 * local.log_mu.min())
        imbalance[np.abs(imbalance) < 4 * EPS * (1 - log_nu)] = 0.0
        return local._replace(imbalance=imbalance, residual=float(np.maximum(local.residual, relative.max())))

    def response(self, at: Flows, means: Floats, rest: Floats) -> Floats:
        moved = self._occupancy(at.log_pi, rest[:, None])[:, 1] if len(rest) else 0.0
        return self.beta * moved - self.eta * means

    def solve(self, at: Flows, right: Floats, accuracy: float) -> Floats:
        mdp, S = self.mdp, len(right)
        ahead = mdp.discount * dense(mdp.transitions)
        ahead[np.arange(mdp.n_pairs), mdp.pair_state] = 0
        ahead[np.arange(mdp.n_pairs), mdp.pair_state] = -ahead.sum(axis=1)  # γ(P − E), free of cancellation
        means = np.add.reduceat(at.pi[:, None] * ahead, mdp.pair_offsets[:-1])
        moved = self._occupancy(at.log_pi, ahead - means[mdp.pair_state])[:, 1:]
        means -= (1 - mdp.discount) * np.eye(S)
        return solve_dense(self.beta * moved - self.eta * (means - at.nu @ means - at.nu), right)
