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
        self, system: FlowSystem, log_nu: Floats, log_pi: Floats, theta: Floats, objective: float, steps: int
    ) -> None:
        self.system, self.log_nu, self.log_pi, self.nu = system, log_nu, log_pi, np.exp(log_nu)
        self.theta, self.objective, self.steps, self.tolerance = theta, objective, steps, system.tolerance
        self.log_mu, self.pi, self.shares, self.fresh, self.imbalance, self.residual = kernels.balance(
            *system.graph, system.start, log_nu, log_pi
        )

    @classmethod
    def start(cls, mdp: MDP, eta: float, beta: float, log_mu: Floats, log_pi: Floats) -> "TabularPoint":
        log_nu = np.maximum.reduceat(log_mu, mdp.pair_offsets[:-1]) - np.maximum.reduceat(
            log_pi, mdp.pair_offsets[:-1]
        )
        return cls(FlowSystem(mdp, eta, beta), log_nu, log_pi, np.zeros(mdp.n_states), 0.0, 0)

    def _move(self, rewards: Floats, values: Floats) -> Move:
        means, rest = kernels.split_errors(*self.system.graph, self.pi, rewards, values)
        mean = self.nu @ means
        return Move(means - mean, rest, values, mean + self.system.start @ values)

    def drift(self, rewards: Floats) -> Move:
        return self._move(rewards, np.zeros(len(self.nu)))

    def tangent(self, drift: Move) -> Move:
        if drift.theta.any():  # it was split under an earlier policy
            means, rest, _, _ = again = self.drift(drift.advantages)
            mean = self.nu @ drift.errors
            drift = Move(
                drift.errors - mean + means, rest, drift.theta, drift.objective + mean + again.objective
            )
        change = self.system.response(self, drift.errors, drift.advantages)
        accuracy = min(0.01, max(self.system.eta * np.abs(drift.errors).max(), 1e-10))
        return drift + self._move(_NO_REWARDS, self.system.solve(self, -change, accuracy))

    def correction(self) -> Move:
        accuracy = min(0.01, max(self.residual, 0.1 * self.tolerance / self.residual))
        return self._move(_NO_REWARDS, self.system.solve(self, -self.imbalance, accuracy))

    def moved(self, move: Move, length: float) -> "TabularPoint":
        system = self.system
        eta, beta = system.eta, system.beta
        log_pi, log_means = tilt_segments(self.log_pi, (beta * length) * move.advantages, system.graph[0])
        exponent = (eta * length) * move.errors + (eta / beta) * log_means
        log_nu, log_mean = tilt_segments(self.log_nu, exponent, system.whole)
        objective = self.objective + length * move.objective + log_mean[0] / eta
        return TabularPoint(
            system, log_nu, log_pi, self.theta + length * move.theta, objective, self.steps + 1
        )

    def size(self, move: Move) -> float:
        system = self.system
        return kernels.largest_change(
            system.graph[0], self.log_nu, self.log_pi, system.eta, move.errors, system.beta, move.advantages
        )

    def slope(self, move: Move) -> Floats:
        """The change of log μ along a move."""
        return self.system.eta * move.errors[self.system.mdp.pair_state] + self.system.beta * move.advantages
