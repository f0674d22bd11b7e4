"""Descent on tabular REPS and Q-REPS, in the S unknowns u = βV.

With β = 1/(1/η + 1/α), κ = η/β and δ = r + γPV − EV, for any reference:

    w = μ_ref^{β/η} π_ref^{β/α} e^{βδ}      Z = Σ_a w      π = w/Z      ν ∝ Z^κ
    βG = (1/κ) log Σ Z^κ + (1−γ)⟨ν₀, u⟩,    whose gradient is each state's inflow less its mass.

log w is moved by increments, since recomputing it would bring in the rounding error of a large V.
"""

from contextlib import suppress
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack

from lpmdp.errors import NotConverged
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.numerics.linear import is_planar_width
from lpmdp.numerics.logspace import tilt
from lpmdp.numerics.thresholds import WEAK_COUPLING
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised.descent import tabular_kernels as kernels
from lpmdp.solvers.regularised.descent.minimise import LBFGS, DescentPoint, descend
from lpmdp.solvers.regularised.descent.tabular_kernels import DIAGONAL, GRADIENT, LOG_NU, NU
from lpmdp.solvers.regularised.solutions import tabular_solution

_LONGEST = 200.0  # the most that one Newton step changes ηV by
_PATIENCE, _HASTE = 50, 12  # steps in which the residual must halve; the second, before Newton takes over


class TabularLoss:
    """What the points of one solve share."""

    def __init__(self, problem: Regularised, tolerance: float) -> None:
        mdp, size = problem.mdp, problem.mdp.n_states
        self.problem, self.beta = problem, 1 / (1 / problem.eta + 1 / problem.alpha)
        self.kappa, self.source = problem.eta / self.beta, mdp.flow.source
        self.graph = (mdp.pair_offsets, *mdp.successors[:3], mdp.discount)
        self.may_decompose = 1 - mdp.discount < WEAK_COUPLING
        self.tolerance = max(tolerance, 1e-14 * self.may_decompose)  # ``solution`` then checks the occupancy
        self.width, self.uses_newton = size - 1, size <= thresholds.NEWTON_FIRST_STATES
        if not self.uses_newton:  # a chain or a grid mixes slowly, but its Hessian is a narrow band
            self.width = width = _hessian_width(*self.graph[:3])
            narrow = is_planar_width(width, size) and 4 * width <= size
            self.uses_newton = narrow and size * width**2 <= thresholds.NEWTON_BAND_WORK

    def start(self) -> "TabularPoint":
        problem, rewards = self.problem, self.problem.mdp.rewards
        log_w = problem.log_ref_occupancy / self.kappa + self.beta * rewards
        if problem.q_form:
            log_w += (self.beta / problem.alpha) * problem.log_ref_policy
        low, high = rewards[rewards.argmin()], rewards[rewards.argmax()]
        if not (
            log_w[log_w.argmin()] > -np.inf
            and self.beta * (high - low) > thresholds.SMALLEST_EXPONENT
            and problem.eta * max(high, -low) < thresholds.LARGEST_EXPONENT
            and self.kappa < thresholds.LARGEST_RATE_RATIO
        ):
            raise NotConverged("Plain floats need a positive reference and moderate rates.")
        zeros, top = np.zeros(len(self.source)), log_w[log_w.argmax()]
        return TabularPoint(self, log_w - top, zeros, top, zeros, 0)


class TabularPoint(DescentPoint):
    def __init__(
        self, loss: TabularLoss, log_w: Floats, u: Floats, value: float, step: Floats, steps: int
    ) -> None:
        """The point one ``step`` on from the one with these log w, u and value."""
        self.loss, self.step, self.steps, self.u = loss, step, steps, u + step
        self.log_w, self.by_state = np.empty(len(log_w)), np.empty((4, len(u)))
        kernels.add_errors(*loss.graph, step, log_w, self.log_w)
        self.mu = np.exp(self.log_w)  # several times faster here than in a kernel
        shift, self.residual = kernels.balance(
            *loss.graph, loss.source, loss.kappa, self.log_w, self.mu, self.by_state
        )
        self.value, self.gradient = value + (shift + loss.source.dot(step)), self.by_state[GRADIENT]
        self.eta, self.tolerance = loss.problem.eta, loss.tolerance

    @property
    def diagonal(self) -> Floats:
        return self.by_state[DIAGONAL]

    @property
    def log_mu(self) -> Floats:
        return self._logs()[0]

    def _logs(self) -> tuple[Floats, Floats]:
        """log μ and log π."""
        log_nu = self.by_state[LOG_NU].take(self.loss.problem.mdp.pair_state)
        log_policy = self.log_w - log_nu / self.loss.kappa
        return log_nu + log_policy, log_policy

    def moved(self, step: Floats) -> Self:
        return type(self)(self.loss, self.log_w, self.u, self.value, step, self.steps + 1)

    def shifted(self, rewards: Floats) -> Self:
        log_w = self.log_w + self.loss.beta * rewards
        return type(self)(self.loss, log_w, self.u, self.value, np.zeros(len(self.u)), self.steps)

    def minimised(self, tolerance: float) -> Self:
        loss = self.loss
        if not loss.uses_newton:
            if len(self.u) > thresholds.NEWTON_STATES:
                return descend(self, LBFGS(len(self.u)), tolerance, _PATIENCE)
            with suppress(NotConverged):
                return descend(self, LBFGS(len(self.u)), tolerance, _HASTE)
            loss.uses_newton = True
        return descend(self, TabularPoint._newton_step, tolerance, _PATIENCE)

    def _newton_step(self) -> Floats:
        """The band leaves out that ν is normalised, which only adds a constant to the step."""
        loss, nu = self.loss, self.by_state[NU]
        band = np.zeros((len(nu), loss.width + 1))
        kernels.add_hessian(*loss.graph, loss.kappa, self.mu, band)
        if loss.may_decompose:  # it is all but singular along the constants, so one state is pinned
            band[nu.argmax(), 0] *= 2
        _, step, failed = lapack.dpbsv(band.T, -self.gradient, 1, loss.width + 1, 1, 1)
        if failed:
            raise NotConverged("The Hessian is singular in floats.")
        kernels.centre_and_limit(step, nu, _LONGEST / loss.kappa)
        return step

    def solution(self, prices: Floats, **fields: Any) -> Solution:
        loss, (log_mu, log_policy) = self.loss, self._logs()
        problem, objective, values = loss.problem, self.value / loss.beta, self.u / loss.beta
        if loss.may_decompose:
            miss = np.abs(problem.mdp.flow.log_occupancy(log_policy) - log_mu) / (1 - log_mu)
            if not miss.max() < max(1e-11, 10 * self.tolerance):
                raise NotConverged("The flows balance, but weakly coupled regions hold the wrong mass.")
        if abs(objective) < 1e10 * EPS * (1 / loss.beta + problem.mdp.reward_scale):
            objective = _small_objective(problem, loss.beta, values, prices)
        fields |= {"log_policy": log_policy, "log_mu": log_mu}
        return tabular_solution(
            problem, objective, prices, values, log_policy - problem.log_ref_policy, **fields
        )


def _small_objective(problem: Regularised, beta: float, values: Floats, prices: Floats) -> float:
    """G(V) to its own last digits, which a sum of masses near 1 does not have."""
    if not problem.on_policy:
        raise NotConverged("The objective is mostly rounding error.")
    flow, eta = problem.mdp.flow, problem.eta
    errors = flow.bellman_error(values, problem.priced_rewards(prices))
    gains = tilt(problem.log_ref_policy, beta * errors, flow.pair_offsets)[1] / beta
    log_mean = tilt(problem.log_ref_occupancy, eta * gains.take(flow.pair_state), flow.mass_offsets)[1]
    return float(log_mean[0] / eta + flow.source @ values + prices @ problem.budgets)


def _hessian_width(pairs: Any, entries: Any, to: Any) -> int:
    """The furthest apart that any two of a state and its successors lie."""
    starts, states = entries.take(pairs[:-1]), np.arange(len(pairs) - 1)
    high, low = np.maximum.reduceat(to, starts), np.minimum.reduceat(to, starts)
    return int((np.maximum(high, states) - np.minimum(low, states)).max())
