"""The conditions for a point to lie on the path to the optimum, and how far a point misses them.

The path starts at any positive x₀ and is followed as τ falls from 1 to 0. At τ the equations are
Ax = b + τ(Ax₀ − b), and the objective is less a barrier, τB times a divergence from x₀. The masses are kept
as logarithms and each equation is divided by its own size, so a mass of e⁻¹⁰⁰⁰ counts like one of 1/2.

A residual within its own rounding error is set to zero. A step on it would be noise times a large rate.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.numerics.arrays import EPS, NO_FLOATS, Floats, Ints
from lpmdp.numerics.logspace import finite_or_zero, group_log_sum, log
from lpmdp.solvers.conjugate.equations import Equations

_ROUNDING = 8 * EPS


class PathStart(NamedTuple):
    """A path. Its barrier is the reverse relative entropy from x₀, as in an interior-point method."""

    log_masses: Floats  # log x₀
    steps: int  # the Newton steps that it may take
    # Whether the barrier on μ and d is the relative entropy instead. Masses then fall exponentially in 1/τ.
    entropic: bool = False
    # Whether the features' equations stay shifted by enough that rounding cannot make them infeasible.
    keeps_shift: bool = False
    careful: bool = False  # as in ``newton_steps``
    barrier: float = 10.0  # B over the largest slope at x₀. Masses of very different sizes need more

    @property
    def least_log_shift(self) -> float:
        """Features or a budget may force a mass to zero, which no finite multiplier does. So their equations
        stop moving at this log τ, and the objective is corrected for what is left."""
        return -23.0 if self.keeps_shift else -60.0


class Balance(NamedTuple):
    """Ax − b at each row, as a share of the row's size, and its derivatives."""

    residual: Floats
    shares: Floats  # in log x, for each entry of A
    drift: Floats  # in log τ
    log_sizes: Floats


class Optimality(NamedTuple):
    """The slope of the Lagrangian in each mass, and its derivatives."""

    residual: Floats
    curvature: Floats  # in that mass's logarithm, from the divergence and the barrier
    drift: Floats  # in log τ
    heaviest: int  # which mass is the largest
    # With a penalty on the policy, the residual's mean at each state is kept apart: α adds no error to it.
    means: Floats
    policy: Floats
    policy_curvature: Floats


class Conditions:
    """A point is ``log_ratio`` = log(x/x₀), with ``errors`` = c − Aᵀy for the multipliers y."""

    def __init__(self, equations: Equations, start: PathStart) -> None:
        self.equations, self.start, self.log_start = equations, start, start.log_masses
        self.n_entropic = equations.d.stop if start.entropic else 0
        self._first_lagging = equations.budget_rows.start if equations.features is None else 0
        entries = sparse.coo_array(equations.matrix)
        self.rows, self.columns, self.coefficients = entries.row, entries.col, entries.data
        self.n_rows, divergence = len(equations.right), equations.divergence
        self._log_weights = log(np.abs(entries.data)) + self.log_start[entries.col]
        self._log_right, self._log_excess = log(np.abs(equations.right)), np.full(self.n_rows, -np.inf)
        self._set_signs(np.ones(self.n_rows))
        first = self.balance(np.zeros(equations.size), 0.0, linear=True)
        self._log_excess = log(np.abs(first.residual)) + first.log_sizes
        self._set_signs(np.sign(first.residual))

        self.log_reference = np.full(equations.size, -np.inf)
        if divergence is not None:
            self.log_reference[equations.mu] = divergence.log_reference[equations.pairs]
        self.groups: Ints = np.zeros(0, int)  # under a penalty on the policy, the state of each d, from 0
        if equations.policy_penalty is not None:
            owners = equations.flow.pair_state[equations.choices]
            self._owners, self.groups = np.unique(owners, return_inverse=True)
        self.n_groups = int(self.groups.max(initial=-1)) + 1
        self.weight = 0.0
        slopes = self.optimality(np.zeros(equations.size), equations.rewards, 0.0)
        self.weight = start.barrier * max(
            np.abs(slopes.residual).max(initial=0), np.abs(slopes.means).max(initial=0), equations.scale
        )

    def _set_signs(self, excess: Floats) -> None:
        """Each row has two sides, which sum its positive and its negative terms."""
        rows, self.shift_signs = np.arange(self.n_rows), excess
        negative = np.concatenate([self.coefficients < 0, self.equations.right > 0, excess > 0])
        self._sides = 2 * np.concatenate([self.rows, rows, rows]) + negative

    def log_shifts(self, log_tau: float) -> Floats:
        """The logarithm of each |τ(Ax₀ − b)|."""
        shifts = self._log_excess + max(log_tau, self.start.least_log_shift)
        shifts[: self._first_lagging] = self._log_excess[: self._first_lagging] + log_tau
        return shifts

    def balance(self, log_ratio: Floats, log_tau: float, linear: bool = False) -> Balance:
        """A row whose sides are far apart compares their logarithms, unless it must be ``linear``."""
        terms = np.concatenate(
            [self._log_weights + log_ratio[self.columns], self._log_right, self.log_shifts(log_tau)]
        )
        sides = group_log_sum(terms, self._sides, 2 * self.n_rows).reshape(-1, 2)
        log_sizes = np.logaddexp(sides[:, 0], sides[:, 1])
        apart = np.where(log_sizes > -np.inf, sides[:, 0] - sides[:, 1], 0.0)
        far = np.isfinite(apart) & (np.abs(apart) > 1) & (not linear)
        units = np.where(far[:, None], sides, finite_or_zero(log_sizes)[:, None]).ravel()
        shares = np.exp(terms - units[self._sides]) * (1 - 2 * (self._sides & 1))
        residual = np.where(far, apart, np.tanh(apart / 2))
        entries = len(self.rows)
        depth = np.abs(self.log_start) + np.abs(log_ratio)
        rounding = 1 + np.bincount(self.rows, np.abs(shares[:entries]) * depth[self.columns], self.n_rows)
        residual[np.abs(residual) <= _ROUNDING * rounding] = 0.0
        drift = shares[-self.n_rows :]
        drift[self._first_lagging :] *= log_tau > self.start.least_log_shift
        return Balance(residual, shares[:entries], drift, log_sizes)

    def divergence_slopes(self, log_ratio: Floats) -> tuple[Floats, Floats]:
        """The divergence's slope in each mass, and the derivative of that in the mass's logarithm."""
        divergence, mu = self.equations.divergence, self.equations.mu
        slope, curvature = np.zeros(len(log_ratio)), np.zeros(len(log_ratio))
        if divergence is not None:
            slope[mu], curvature[mu] = divergence.log_slopes(
                (self.log_start - self.log_reference + log_ratio)[mu]
            )
        return slope, curvature

    def optimality(self, log_ratio: Floats, errors: Floats, log_tau: float) -> Optimality:
        slope, curvature = self.divergence_slopes(log_ratio)
        log_weight, first = log_tau + float(log(self.weight)), slice(self.n_entropic)
        stiffness = np.exp(log_weight - log_ratio)
        push = stiffness - math.exp(log_weight)
        stiffness[first], push[first] = math.exp(log_weight), -math.exp(log_weight) * log_ratio[first]
        depth = np.abs(log_ratio) + np.abs(finite_or_zero(self.log_start - self.log_reference))
        rounding = np.abs(errors) + np.abs(slope) + np.abs(push) + (curvature + stiffness) * depth
        rounding[self.n_entropic :] += stiffness[self.n_entropic :]
        rounding *= _ROUNDING
        # Where two pairs tie to rounding error, a least curvature keeps the step between them small.
        least = 4 * rounding + 1e-19 * self.equations.scale * (curvature == 0)
        least[first] = 4 * rounding[first]
        residual, curvature = errors - slope + push, curvature + stiffness + least
        means = policy = policy_curvature = NO_FLOATS
        if self.n_groups:
            d, groups = self.equations.d, self.groups
            log_d = self.log_start[d] + log_ratio[d]
            policy, costs, slope, policy_curvature = self._policy_terms(log_d)
            means = np.asarray(np.bincount(groups, policy * residual[d]), float)
            residual[d] -= (means - np.bincount(groups, policy * slope))[groups] + slope
            means -= costs
            rounded = np.bincount(groups, policy * rounding[d]) + _ROUNDING * costs
            policy_rounding = _ROUNDING * (policy_curvature * (1 + np.abs(log_d)) + np.abs(slope))
            rounded += np.bincount(groups, policy * np.abs(slope) * _ROUNDING * (1 + np.abs(log_d)))
            rounding[d] += policy_rounding + (rounded + np.bincount(groups, policy * policy_rounding))[groups]
            means[np.abs(means) <= rounded] = 0.0
        residual[np.abs(residual) <= rounding] = 0.0
        heaviest = (
            int((self.log_start + log_ratio)[self.equations.mu].argmax()) if len(self.equations.pairs) else 0
        )
        return Optimality(residual, curvature, push, heaviest, means, policy, policy_curvature)

    def _policy_terms(self, log_d: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The policy, its penalty for one visit to each state, and that penalty's ``log_slopes``."""
        term, flow, choices = self.equations.policy_penalty, self.equations.flow, self.equations.choices
        assert term is not None
        top = np.maximum.reduceat(log_d, np.flatnonzero(np.diff(self.groups, prepend=-1)))
        behind, log_policy = log_d - top[self.groups], np.full(flow.n_pairs, -np.inf)
        log_policy[choices] = behind - np.log(np.bincount(self.groups, np.exp(behind)))[self.groups]
        slope, curvature = term.log_slopes(log_policy)
        costs = flow.outflow(term.pair_costs(log_policy))[self._owners]
        return np.exp(log_policy[choices]), costs, slope[choices], curvature[choices]
