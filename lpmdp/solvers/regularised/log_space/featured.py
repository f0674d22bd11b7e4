"""REPS and Q-REPS with features: θ is optimal where Φᵀd = Φᵀμ.

Each feature's equation is split by sign into two sums of positive terms, whose logarithms must agree. The
features are first put in echelon form by mass, so that a direction which moves only rare pairs gets an
equation with only those pairs in it.
"""

from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged, TooLarge
from lpmdp.losses.logistic import Loss
from lpmdp.model.loss_terms import Terms
from lpmdp.numerics.arrays import EPS, Floats, Ints, Matrix, dense
from lpmdp.numerics.echelon import echelon
from lpmdp.numerics.linear import solve_dense
from lpmdp.numerics.logspace import finite_or_zero, group_log_sum, log, tilt
from lpmdp.numerics.rank import resolved_columns
from lpmdp.numerics.thresholds import DENSE_CELLS, WEAK_COUPLING
from lpmdp.solvers.regularised.log_space.continuation import LogPoint, Move, ridge
from lpmdp.solvers.regularised.solutions import finest_tolerance

_MAX_CELLS = 50_000_000


class FeatureEquations:
    """What the points of one solve share."""

    def __init__(self, terms: Terms, tolerance: float, last_step: float) -> None:
        choices = len(terms.log_policy)
        if max(choices, len(terms.rewards)) * terms.size > _MAX_CELLS:
            raise TooLarge(
                f"Resolving rarely visited states needs {choices:,} × {terms.size:,} features in memory, and "
                f"the limit is {_MAX_CELLS:,} numbers. Use fewer features, or the tabular problem."
            )
        self.terms, self.last_step = terms, last_step
        self.features = np.eye(choices) if terms.features is None else dense(terms.features)
        self.whole = np.array([0, len(terms.rewards)], np.int32)
        self.origin, self.target, moves = _find(terms.successors)
        self.log_moves = log(terms.discount * moves)
        self.start = terms.source
        self.tolerance, self.independent = tolerance, self.features
        if terms.features is not None:
            kept = resolved_columns(self.features[terms.with_mass])
            self.independent = self.features * np.isin(np.arange(terms.size), kept)


class LogFeaturePoint(LogPoint):
    """The errors of its moves are by term, and their advantages by choice."""

    def __init__(
        self,
        equations: FeatureEquations,
        log_mu: Floats,
        log_pi: Floats,
        deferred: Floats,
        theta: Floats,
        objective: float,
        steps: int,
    ) -> None:
        self.equations, self.terms, self.log_mu, self.log_pi = equations, equations.terms, log_mu, log_pi
        self.theta, self.objective, self.steps, self.tolerance = theta, objective, steps, equations.tolerance
        self.mu, self.pi = np.exp(log_mu), np.exp(log_pi)
        self.deferred, self.last_step = deferred, equations.last_step
        arriving = log_mu[equations.origin] + equations.log_moves
        entering = np.logaddexp(
            group_log_sum(arriving, equations.target, len(equations.start)), log(equations.start)
        )
        self.log_d = entering[self.terms.owners] + log_pi
        self.log_taken = group_log_sum(log_mu, self.terms.taken, len(log_pi))
        self._inflow_shares = np.exp(arriving - finite_or_zero(entering)[equations.target])
        self._taken_shares = np.exp(log_mu - self.log_taken[self.terms.taken])

        self.basis, self.to_theta = echelon(equations.independent, np.maximum(self.log_d, self.log_taken))
        log_basis, positive = log(np.abs(self.basis)), self.basis > 0
        by_d, by_mu = log_basis + self.log_d[:, None], log_basis + self.log_taken[:, None]
        left, left_shares = _log_sums(np.where(positive, by_d, by_mu))
        right, right_shares = _log_sums(np.where(positive, by_mu, by_d))
        self._by_d = np.where(positive, left_shares, -right_shares).T
        self._by_mu = np.where(positive, -right_shares, left_shares).T
        relative = np.abs(left - right) / (1 + np.abs(right))
        self.imbalance = np.where(relative < 4 * EPS, 0.0, left - right)
        pending = self.terms.eta * np.abs(self.terms.successors @ deferred) / (1 - log_mu)
        self.residual, self._levels = float(relative.max(initial=0) + pending.max()), right

    @classmethod
    def start(cls, terms: Terms, tolerance: float, last_step: float = np.inf) -> Self:
        equations, zeros = FeatureEquations(terms, tolerance, last_step), np.zeros(terms.size)
        return cls(equations, terms.log_weights, terms.log_policy, 0 * terms.initial, zeros, 0.0, 0)

    @property
    def value(self) -> float:
        inflow = self.terms.discount * (self.mu @ self.terms.successors) + self.equations.start
        return float(self.objective + inflow @ self.deferred)

    def _centred(self, errors: Floats, q: Floats, theta: Floats, objective: float) -> Move:
        """Pass the state means of ``q`` on to the errors, and the errors' mean to the objective."""
        terms = self.terms
        values = np.add.reduceat(self.pi * q, terms.offsets[:-1])
        errors = errors + terms.discount * (terms.successors @ values)
        mean = self.mu @ errors
        return Move(
            errors - mean,
            q - values[self.terms.owners],
            theta,
            objective + mean + self.equations.start @ values,
        )

    def reward_change(self, rewards: Floats, log_ratios: Floats | None = None) -> Move:
        """``log_ratios`` also changes the reference policy."""
        q = np.zeros(len(self.pi)) if log_ratios is None else log_ratios / self.terms.alpha
        return self._centred(rewards, q, np.zeros(len(self.theta)), 0.0)

    @cached_property
    def _flow_shares(self) -> tuple[Matrix, Matrix]:
        """Each term's share of a state's inflow, and of its choice's mass."""
        equations, N = self.equations, len(self.mu)
        arrivals = _shares(self._inflow_shares, equations.target, equations.origin, (len(equations.start), N))
        return arrivals, _shares(self._taken_shares, self.terms.taken, np.arange(N), (len(self.pi), N))

    def _response(self, errors: Floats, advantages: Floats) -> Floats:
        """The change of the imbalance, for each column of a move."""
        terms, (arrivals, departures) = self.terms, self._flow_shares
        d_log_d = terms.eta * (arrivals @ errors)[self.terms.owners] + terms.alpha * advantages
        return self._by_d @ d_log_d + self._by_mu @ (terms.eta * (departures @ errors))

    @cached_property
    def _jacobian(self) -> Floats:
        terms = self.terms
        means = np.add.reduceat(self.pi[:, None] * self.basis, terms.offsets[:-1])
        errors = terms.discount * (terms.successors @ means) - self.basis[terms.taken]
        matrix = self._response(errors - self.mu @ errors, self.basis - means[self.terms.owners])
        return matrix + np.diag(ridge(terms.eta, self._levels))

    def _solve(self, right: Floats) -> Move:
        weights = solve_dense(self._jacobian, right) if len(right) else right
        q = self.basis @ weights
        return self._centred(-q[self.terms.taken], q, self.to_theta @ weights, 0.0)

    def tangent(self, change: Move) -> Move:
        change = self._centred(*change[:4])
        return change + self._solve(-self._response(change.errors, change.advantages))

    def newton_step(self) -> Move:
        deferred = self._centred(0 * self.mu, self.deferred[self.terms.owners], 0 * self.theta, 0.0)
        deferred = deferred._replace(advantages=0 * self.pi)
        return (deferred + self._solve(-self.imbalance - self._response(*deferred[:2])))._replace(
            takes_up_deferred=True
        )

    def feature_rounding(self) -> float:
        """How far the objective could move if each feature were changed in its last digits."""
        imbalance = np.abs(np.exp(self.log_d) - np.exp(self.log_taken))
        return float(16 * EPS * imbalance @ np.abs(self.equations.features) @ np.abs(self.theta))

    def failure(self) -> str | None:
        """Why this balanced point cannot be trusted, if a feature was lost or rounding could move it."""
        d, mu, Phi = np.exp(self.log_d), np.exp(self.log_taken), self.equations.features
        allowed = max(1e-9, 1e3 * self.tolerance) * ((d + mu) @ np.abs(Phi)) + 1e-12 * np.abs(Phi).max(axis=0)
        if (np.abs((d - mu) @ Phi) > allowed).any():
            return "The features are too nearly dependent for floats. Make them orthogonal, or drop some."
        if 1 - self.terms.discount > WEAK_COUPLING:
            return None
        rounding = EPS * (1 + np.abs(self._levels))
        signs = np.cos(np.arange(len(rounding)) ** 2 + 1.0)
        if max(self.size(self._solve(rounding)), self.size(self._solve(signs * rounding))) < 1e-6:
            return None
        return (
            "The optimal policy's chain is nearly decomposable, and with features floats cannot tell "
            "how its separate parts share the mass. Use the tabular problem, a smaller eta, or a discount."
        )

    def moved(self, move: Move, length: float) -> Self:
        terms, equations = self.terms, self.equations
        log_pi, log_means = tilt(self.log_pi, (terms.alpha * length) * move.advantages, terms.offsets)
        log_mu, log_mean = tilt(self.log_mu, (terms.eta * length) * move.errors, equations.whole)
        deferred = log_means / terms.alpha + (1 - length * move.takes_up_deferred) * self.deferred
        objective = self.objective + length * move.objective + log_mean[0] / terms.eta
        return type(self)(
            equations, log_mu, log_pi, deferred, self.theta + length * move.theta, objective, self.steps + 1
        )

    def size(self, move: Move) -> float:
        of_mu = self.terms.eta * np.abs(move.errors) / (1 - self.log_mu)
        of_pi = self.terms.alpha * np.abs(move.advantages) / (1 - self.log_d)
        return float(np.maximum(of_mu.max(), of_pi.max()))

    def slope(self, move: Move) -> Floats:
        return self.terms.eta * move.errors


def _find(matrix: Matrix) -> tuple[Ints, Ints, Floats]:
    if sparse.issparse(matrix):
        return sparse.find(matrix)
    rows, columns = np.nonzero(matrix)
    return rows, columns, matrix[rows, columns]


def _shares(shares: Floats, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> Floats:
    if shape[0] * shape[1] > DENSE_CELLS:
        return sparse.csr_array((shares, (rows, columns)), shape)
    matrix = np.zeros(shape)
    matrix[rows, columns] = shares
    return matrix


def _log_sums(logs: Floats) -> tuple[Floats, Floats]:
    """log Σ e^logs down each column, and each entry's share of it."""
    top = logs.max(axis=0)
    shares = np.exp(logs - top)
    totals = shares.sum(axis=0)
    return top + np.log(totals), shares / totals


def balance_terms(terms: Terms) -> Loss:
    """Minimise a loss whose weights balance at θ = 0, accurately on rare states too."""
    kept = terms.restricted(np.isfinite(terms.log_weights))
    with np.errstate(all="ignore"):
        point = LogFeaturePoint.start(kept, finest_tolerance(terms.discount))
        if not point.residual < 1e-9:
            raise NotConverged("The weights of this loss are not a flow, so it may have no minimum.")
        return Loss(terms, point.with_rewards_added(kept.rewards).theta)
