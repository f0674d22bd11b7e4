"""Descent on the dual of a tabular problem with a divergence, in plain floats.

    ηG = Σ μ_ref f*(y) + η⟨source, V⟩ + η⟨masses, ρ⟩      y = η(r + MV − Q − ρ)      μ = μ_ref f*′(y)

The unknowns are ηV, with Q = EV; or with a penalty on the policy ηQ, with V its soft maximum. The multipliers
ρ of the total masses add nothing to V, but they remove the directions in which the descent would be slowest.
It is quick on models that mix fast, and gives up unless every state balances to a share of its own mass.
"""

import math
from typing import Self

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import log, spread
from lpmdp.solvers.conjugate.hessian import solve_hessian
from lpmdp.solvers.conjugate.penalty_terms import slope_at_zero, terms_of
from lpmdp.solvers.regularised.descent.minimise import LBFGS, DescentPoint, descend

_NEWTON_PATIENCE, _LBFGS_PATIENCE = 10, 40  # steps in which the residual must halve
_LONGEST = 5.0  # the most that one step raises any y


class ConjugateDual:
    """What the points of one solve share."""

    def __init__(self, problem: Problem, tolerance: float) -> None:
        divergence, self.policy_penalty = terms_of(problem)
        assert divergence is not None
        self.flow, self.divergence, self.tolerance = problem.flow, divergence, tolerance
        self.reference = np.exp(divergence.log_reference)
        self.empty = ~np.isfinite(divergence.log_reference)
        if (self.reference[~self.empty] < 1e-100).any():
            raise NotConverged("Plain floats cannot hold this reference.")
        if not self.flow.masses.all():
            raise NotConverged("A step without mass has no multiplier.")
        # A mass that may vanish is measured against its reference, since it may be rounding error itself.
        reference = self.reference if self.policy_penalty else self.flow.outflow(self.reference)
        self.floor = reference * (slope_at_zero(divergence) > -math.inf) + 1e-300
        self.live, self.size = reference > 0, len(reference)
        self.offsets = self.flow.mass_offsets

    def start(self) -> "ConjugatePoint":
        """ρ starts at the largest reward, which puts y within the conjugate's domain."""
        rewards = self.divergence.eta * self.flow.rewards
        if not self.flow.has_fixed_mass:
            return ConjugatePoint(self, rewards, np.zeros(self.size), np.zeros(self.size), 0)
        mean = np.add.reduceat(self.reference * rewards, self.offsets[:-1]) / self.flow.masses
        levels = np.maximum(
            mean, np.maximum.reduceat(rewards, self.offsets[:-1]) - min(self.divergence.limit / 2, 2)
        )
        first = np.append(np.zeros(self.size), levels)
        return ConjugatePoint(self, rewards, first, 0 * first, 0)


class ConjugatePoint(DescentPoint):
    def __init__(
        self, dual: ConjugateDual, rewards: Floats, weights: Floats, step: Floats, steps: int
    ) -> None:
        flow, divergence, size = dual.flow, dual.divergence, dual.size
        self.dual, self.rewards, self.weights, self.step, self.steps = dual, rewards, weights, step, steps
        self.eta, self.tolerance, self.levels = divergence.eta, dual.tolerance, weights[size:]
        if dual.policy_penalty is None:
            self.values = weights[:size]
            q = self.values.take(flow.pair_state)
        else:
            q = weights[:size]
            values, log_policy = dual.policy_penalty.soft_maximum(np.where(dual.empty, -np.inf, q / self.eta))
            self.values, self.policy = np.where(values > -np.inf, self.eta * values, 0.0), np.exp(log_policy)
        self.y = y = rewards + flow.ahead(self.values) - q
        if len(self.levels):
            y -= spread(self.levels, dual.offsets)
        y[dual.empty] = 0.0
        self.ratio = divergence.maximiser(y)
        self.mu = dual.reference * self.ratio
        self.value = (
            dual.reference @ divergence.conjugate(y) + flow.source @ self.values + flow.masses @ self.levels
        )
        self.inflow = flow.inflow(self.mu)
        if dual.policy_penalty is None:
            coming, going = self.inflow, flow.outflow(self.mu)
        else:
            coming, going = self.inflow.take(flow.pair_state) * self.policy, self.mu
        unspent = flow.masses - np.add.reduceat(self.mu, dual.offsets[:-1])
        self.gradient = np.concatenate([coming - going, unspent])
        imbalance = np.abs(self.gradient[:size]) / (coming + going + dual.floor)
        is_defined = y.max() < divergence.limit and math.isfinite(self.value)
        self.residual = np.abs(unspent).max(initial=imbalance.max()) if is_defined else math.inf

    @property
    def log_mu(self) -> Floats:
        return log(self.mu)

    def _curvatures(self) -> Floats:
        """μ_ref f*″(y). An empty pair gets a little, so that a state whose pairs are all empty can move."""
        curvatures = 1 / self.dual.divergence.curvature(self.ratio)
        return self.dual.reference * np.where(self.ratio > 0, curvatures, 0.01 * min(self.residual, 1))

    @property
    def diagonal(self) -> Floats:
        dual, flow, term, own = self.dual, self.dual.flow, self.dual.policy_penalty, self._curvatures()
        totals = np.add.reduceat(own, dual.offsets[:-1])
        if term is None:
            own = flow.outflow(own)
        else:
            rates = term.rates.take(flow.pair_state) / term.curvature(self.policy, np.exp(term.log_reference))
            own = own + self.inflow.take(flow.pair_state) * np.where(self.policy > 0, rates, 0.0) / self.eta
        return np.concatenate([np.where(dual.live, own, 1.0), totals])

    def moved(self, step: Floats) -> Self:
        return type(self)(self.dual, self.rewards, self.weights + step, step, self.steps + 1)

    def shifted(self, rewards: Floats) -> Self:
        return type(self)(
            self.dual, self.rewards + self.eta * rewards, self.weights, 0 * self.step, self.steps
        )

    def minimised(self, tolerance: float) -> Self:
        if self.dual.policy_penalty is None and not self.dual.flow.steps:
            return descend(self, ConjugatePoint._newton_step, tolerance, _NEWTON_PATIENCE)
        direction = LBFGS(len(self.weights))

        def limited(point: ConjugatePoint) -> Floats:
            step = direction(point)
            return step * min(1.0, _LONGEST / np.abs(step).max())

        return descend(self, limited, tolerance, _LBFGS_PATIENCE)

    def _newton_step(self) -> Floats:
        """It is shortened so that every y stays well within the conjugate's domain."""
        dual, flow = self.dual, self.dual.flow
        accuracy = min(0.1, max(self.residual, 0.1 * self.tolerance / self.residual))
        step, rises = np.zeros(len(self.weights)), np.zeros(len(self.y))
        graph = flow.pair_offsets, *flow.model.successors[:3], flow.discount
        if not solve_hessian(*graph, self._curvatures(), -self.gradient, accuracy, step, rises):
            raise NotConverged("The model mixes too slowly for conjugate gradients.")
        room = np.minimum(0.8 * (dual.divergence.limit - self.y), _LONGEST + np.abs(self.y))
        return step / max(1.0, (rises / room).max())
