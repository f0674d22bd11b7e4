"""Tabular REPS and Q-REPS, reduced to S unknowns.

With β = 1/(1/η + 1/α), which is η for REPS, and δ = r + γPV − EV:

    A = (1/β) log Σ_a π_ref e^{βδ}      π ∝ π_ref e^{βδ}      ν ∝ ν_ref e^{ηA}

and V is optimal where each state's inflow equals its mass ν.
"""

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.tilting import tilt_segments
from lpmdp.solvers import flow_kernels as kernels
from lpmdp.solvers.flow_system import FlowSystem
from lpmdp.solvers.newton import Move

_NO_REWARDS = np.zeros(0)


class TabularPoint:
    """A ``newton.Point`` whose θ is V. The errors of its moves are by state, and their advantages by pair."""

    def __init__(
        self,
        system: FlowSystem,
        log_nu: Floats,
        log_pi: Floats,
        owed: Floats,
        theta: Floats,
        objective: float,
        steps: int,
    ) -> None:
        self.system, self.log_nu, self.log_pi, self.owed = system, log_nu, log_pi, owed
        self.theta, self.objective, self.steps, self.tolerance = theta, objective, steps, system.tolerance
        self.log_mu, self.pi, self.shares, self.fresh, self.imbalance, self.residual = kernels.balance(
            *system.graph, system.start, log_nu, log_pi, system.eta * owed
        )
        self.nu = np.exp(log_nu)

    @classmethod
    def start(cls, mdp: MDP, eta: float, beta: float, log_mu: Floats, log_pi: Floats) -> "TabularPoint":
        firsts, zeros = mdp.pair_offsets[:-1], np.zeros(mdp.n_states)
        log_nu = np.maximum.reduceat(log_mu, firsts) - np.maximum.reduceat(log_pi, firsts)
        return cls(FlowSystem(mdp, eta, beta), log_nu, log_pi, zeros, zeros, 0.0, 0)

    def _move(self, errors: Floats, rewards: Floats, values: Floats) -> Move:
        """The effects of adding rewards by state and by pair, and of adding ``values`` to V."""
        means, rest = kernels.split_errors(*self.system.graph, self.pi, rewards, values)
        means += errors
        mean = self.nu @ means
        return Move(means - mean, rest, values, mean + self.system.start @ values)

    def drift(self, rewards: Floats) -> Move:
        zeros = np.zeros(len(self.nu))
        return self._move(zeros, rewards, zeros)

    def tangent(self, drift: Move) -> Move:
        again = self._move(drift.errors, drift.advantages, np.zeros(len(self.nu)))  # the policy has changed
        change = self.system.response(self, again.errors, again.advantages)
        accuracy = min(0.01, max(np.abs(change).max(), 1e-10))
        move = self._move(again.errors, again.advantages, self.system.solve(self, -change, accuracy))
        objective = drift.objective + again.objective + move.objective
        return Move(move.errors, move.advantages, drift.theta + move.theta, objective)

    def correction(self) -> Move:
        change = self.imbalance + self.system.response(self, self.owed - self.nu @ self.owed, _NO_REWARDS)
        accuracy = min(0.01, max(self.residual, 0.1 * self.tolerance / self.residual))
        return self._move(self.owed, _NO_REWARDS, self.system.solve(self, -change, accuracy))._replace(
            pays=True
        )

    def moved(self, move: Move, length: float) -> "TabularPoint":
        system = self.system
        eta, beta = system.eta, system.beta
        log_pi, log_means = tilt_segments(self.log_pi, (beta * length) * move.advantages, system.graph[0])
        log_nu, log_mean = tilt_segments(self.log_nu, (eta * length) * move.errors, system.whole)
        owed = log_means / beta + (1 - length * move.pays) * self.owed
        objective = self.objective + length * move.objective + log_mean[0] / eta
        theta = self.theta + length * move.theta
        return TabularPoint(system, log_nu, log_pi, owed, theta, objective, self.steps + 1)

    def size(self, move: Move) -> float:
        system = self.system
        return kernels.largest_change(
            system.graph[0], self.log_nu, self.log_pi, system.eta, move.errors, system.beta, move.advantages
        )

    def slope(self, move: Move) -> Floats:
        return self.system.eta * move.errors[self.system.mdp.pair_state] + self.system.beta * move.advantages
