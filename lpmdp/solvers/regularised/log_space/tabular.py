"""Tabular REPS and Q-REPS in log space, reduced to S unknowns.

With β = 1/(1/η + 1/α), which is η for REPS, and δ = r + γPV − EV:

    A = (1/β) log Σ_a π_ref e^{βδ}      π ∝ π_ref e^{βδ}      ν ∝ ν_ref e^{ηA}

and V is optimal where each state's inflow equals its mass ν.
"""

from typing import Self

import numpy as np

from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import tilt
from lpmdp.solvers.regularised.log_space.continuation import LogPoint, Move
from lpmdp.solvers.regularised.log_space.flow_equations import FlowEquations, Flows


class LogTabularPoint(LogPoint):
    """Its θ is V. The errors of its moves are by state, and their advantages by pair."""

    def __init__(
        self,
        equations: FlowEquations,
        log_nu: Floats,
        log_pi: Floats,
        deferred: Floats,
        theta: Floats,
        objective: float,
        steps: int,
    ) -> None:
        self.equations, self.deferred, self.theta, self.objective = equations, deferred, theta, objective
        self.at: Flows = equations.flows(log_nu, log_pi, deferred)
        self.log_mu, self.residual = self.at.log_mu, self.at.residual
        self.tolerance, self.steps, self.last_step = equations.tolerance, steps, equations.last_step

    @classmethod
    def start(cls, equations: FlowEquations, log_mu: Floats, log_pi: Floats) -> Self:
        firsts = equations.mdp.pair_offsets[:-1]
        log_nu = np.maximum.reduceat(log_mu, firsts) - np.maximum.reduceat(log_pi, firsts)
        return cls(equations, log_nu, log_pi, np.zeros(len(firsts)), np.zeros(len(firsts)), 0.0, 0)

    def under(self, equations: FlowEquations) -> Self:
        """The same masses, judged by other equations."""
        masses = self.at.log_nu, self.at.log_pi, self.deferred
        return type(self)(equations, *masses, self.theta, self.objective, self.steps)

    @property
    def value(self) -> float:
        return float(self.objective + self.at.nu @ self.deferred)

    def _move(self, errors: Floats, advantages: Floats, values: Floats) -> Move:
        """Pass the mean of the errors on to the objective."""
        mean = self.at.nu.dot(errors)
        return Move(errors - mean, advantages, values, mean + self.equations.flow.source.dot(values))

    def _cancelled(self, move: Move, imbalance: Floats, accuracy: float) -> Move:
        """A move, plus the change of V that cancels an imbalance."""
        values, means, advantages = self.equations.cancel(self.at, imbalance, accuracy)
        both = self._move(move.errors + means, move.advantages + advantages, values)
        return both._replace(theta=move.theta + values, objective=move.objective + both.objective)

    def reward_change(self, rewards: Floats, by_state: Floats | float = 0.0) -> Move:
        means = self.equations.state_means(self.at, rewards)
        advantages = rewards - means.take(self.equations.mdp.pair_state)
        return self._move(means + by_state, advantages, np.zeros(len(means)))

    def tangent(self, change: Move) -> Move:
        again = self.reward_change(change.advantages, change.errors)  # it was split under an earlier policy
        again = again._replace(theta=change.theta, objective=change.objective + again.objective)
        imbalance = self.equations.response(self.at, again.errors, again.advantages)
        return self._cancelled(again, imbalance, min(0.03, max(np.abs(imbalance).max(), 1e-10)))

    def newton_step(self) -> Move:
        deferred = self._move(self.deferred, np.zeros(len(self.log_mu)), np.zeros(len(self.deferred)))
        imbalance = self.at.imbalance + self.equations.response(self.at, deferred.errors, deferred.advantages)
        accuracy = min(0.03, max(self.residual, 0.3 * self.tolerance / self.residual))
        return self._cancelled(deferred, imbalance, accuracy)._replace(takes_up_deferred=True)

    def moved(self, move: Move, length: float) -> Self:
        equations, at = self.equations, self.at
        eta, beta = equations.eta, equations.beta
        log_pi, log_means = tilt(at.log_pi, (beta * length) * move.advantages, equations.mdp.pair_offsets)
        log_nu, log_mean = tilt(at.log_nu, (eta * length) * move.errors, np.array([0, len(at.nu)]))
        deferred = log_means / beta + (1 - length * move.takes_up_deferred) * self.deferred
        objective = self.objective + length * move.objective + log_mean[0] / eta
        theta = self.theta + length * move.theta
        return type(self)(equations, log_nu, log_pi, deferred, theta, objective, self.steps + 1)

    def size(self, move: Move) -> float:
        of_nu = self.equations.eta * (np.abs(move.errors) / (1 - self.at.log_nu)).max()
        of_pi = (self.equations.policy_change(self.at, move.advantages) / (1 - self.log_mu)).max()
        return float(np.maximum(of_nu, of_pi))

    def slope(self, move: Move) -> Floats:
        equations = self.equations
        return equations.eta * move.errors.take(equations.mdp.pair_state) + equations.beta * move.advantages
