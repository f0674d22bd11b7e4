"""Tabular REPS and Q-REPS, reduced to S unknowns.

With β = 1/(1/η + 1/α), which is η for REPS, and δ = r + γPV − EV:

    A = (1/β) log Σ_a π_ref e^{βδ}      π ∝ π_ref e^{βδ}      ν ∝ ν_ref e^{ηA}

and V is optimal where each state's inflow equals its mass ν.
"""

import numpy as np

from lpmdp.numerics.arrays import NO_FLOATS, Floats
from lpmdp.numerics.tilting import reweigh
from lpmdp.solvers.regularised import flow_kernels as kernels
from lpmdp.solvers.regularised.continuation import Move
from lpmdp.solvers.regularised.flow_system import Flows, FlowSystem


class TabularPoint:
    """A ``newton.Point`` whose θ is V. The errors of its moves are by state, and their advantages by pair."""

    def __init__(
        self, system: FlowSystem, at: Flows, owed: Floats, theta: Floats, objective: float, steps: int
    ) -> None:
        self.system, self.at, self.owed, self.theta, self.objective = system, at, owed, theta, objective
        self.log_mu, self.residual, self.tolerance, self.steps = (
            at.log_mu,
            at.residual,
            system.tolerance,
            steps,
        )

    @classmethod
    def start(cls, system: FlowSystem, log_mu: Floats, log_pi: Floats) -> "TabularPoint":
        firsts, zeros = system.mdp.pair_offsets[:-1], system.zeros
        log_nu = np.maximum.reduceat(log_mu, firsts) - np.maximum.reduceat(log_pi, firsts)
        return cls(system, system.flows(log_nu, log_pi, zeros), zeros, zeros, 0.0, 0)

    @property
    def value(self) -> float:
        return float(self.objective + self.at.nu @ self.owed)

    def _move(self, errors: Floats, rewards: Floats, values: Floats) -> Move:
        """The effects of adding rewards by state and by pair, and of adding ``values`` to V."""
        means, rest = kernels.split_errors(*self.system.graph, self.at.pi, rewards, values)
        means += errors
        mean = self.at.nu @ means
        return Move(means - mean, rest, values, mean + self.system.start @ values)

    def drift(self, rewards: Floats) -> Move:
        return self._move(self.system.zeros, rewards, self.system.zeros)

    def tangent(self, drift: Move) -> Move:
        system, at = self.system, self.at
        # The drift was split under an earlier policy.
        again = (
            self._move(drift.errors, drift.advantages, system.zeros)
            if self.steps
            else drift._replace(objective=0.0)
        )
        change = system.response(at, again.errors, again.advantages)
        accuracy = min(0.03, max(np.abs(change).max(), 1e-10))
        move = self._move(again.errors, again.advantages, system.solve(at, -change, accuracy))
        objective = drift.objective + again.objective + move.objective
        return Move(move.errors, move.advantages, drift.theta + move.theta, objective)

    def correction(self) -> Move:
        system, at = self.system, self.at
        change = at.imbalance + system.response(at, self.owed - at.nu @ self.owed, NO_FLOATS)
        accuracy = min(0.03, max(self.residual, 0.3 * self.tolerance / self.residual))
        return Move(*self._move(self.owed, NO_FLOATS, system.solve(at, -change, accuracy))[:4], pays=True)

    def moved(self, move: Move, length: float) -> "TabularPoint":
        system, at = self.system, self.at
        eta, beta = system.eta, system.beta
        log_pi, log_means = reweigh(at.log_pi, at.pi, (beta * length) * move.advantages, system.graph[0])
        log_nu, log_mean = reweigh(at.log_nu, at.nu, (eta * length) * move.errors, system.whole)
        owed = log_means / beta + (1 - length * move.pays) * self.owed
        objective = self.objective + length * move.objective + log_mean[0] / eta
        theta, at = self.theta + length * move.theta, system.flows(log_nu, log_pi, owed)
        return TabularPoint(system, at, owed, theta, objective, self.steps + 1)

    def size(self, move: Move) -> float:
        system = self.system
        return kernels.largest_change(
            system.graph[0],
            self.at.log_nu,
            self.at.log_pi,
            system.eta,
            move.errors,
            system.beta,
            move.advantages,
        )

    def slope(self, move: Move) -> Floats:
        return self.system.eta * move.errors[self.system.mdp.pair_state] + self.system.beta * move.advantages
