"""Descent on REPS and Q-REPS with features, whose gradient is Φᵀ(d − μ).

Plain floats are enough whenever heavy pairs decide every weight. So a small gradient is accepted only if the
curvature shows that it could move no pair's mass, however rare that pair is.
"""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from scipy.linalg import lapack

from lpmdp.errors import NotConverged
from lpmdp.losses.logistic import Loss
from lpmdp.model.loss_terms import Terms, exact_terms
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS, Floats, Matrix, dense, span
from lpmdp.numerics.rank import ROUNDING
from lpmdp.numerics.thresholds import WEAK_COUPLING
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised.descent.minimise import LBFGS, DescentPoint, descend
from lpmdp.solvers.regularised.solutions import featured_solution

_WEAK = 1e-6  # curvature, as a share of the most there could be, below which rounding moves the answer
_PATIENCE = 12  # steps in which the residual must halve


class FeatureLoss:
    """What the points of one solve share."""

    def __init__(self, problem: Regularised, tolerance: float) -> None:
        self.problem, self.terms = problem, exact_terms(problem)
        self.Phi = cast(Matrix, self.terms.features)
        pairs, size = len(self.terms.rewards), self.terms.size
        self.sizes, self.rate = abs(self.Phi), max(problem.eta, problem.alpha if problem.q_form else 0.0)
        self.tolerance = max(tolerance, 4 * EPS * size)
        self.fits = max(pairs, size) * size <= thresholds.HESSIAN_CELLS
        # Only the Hessian itself shows whether the chain is nearly decomposable.
        self.uses_newton = pairs * size**2 <= thresholds.NEWTON_FIRST_WORK
        self.uses_newton |= 1 - problem.mdp.discount < WEAK_COUPLING

    @cached_property
    def typical(self) -> Floats:
        """Each feature's size where it is not zero."""
        return dense(self.sizes.max(axis=0)).ravel() / 2

    def start(self) -> "FeaturePoint":
        exponent = self.problem.eta * span(self.terms.rewards)
        if not thresholds.SMALLEST_FEATURE_EXPONENT < exponent < thresholds.LARGEST_EXPONENT:
            raise NotConverged("Plain floats need moderate rates.")
        zeros = np.zeros(self.terms.size)
        return FeaturePoint(self, self.terms, zeros, zeros, 0)


class FeaturePoint(DescentPoint):
    def __init__(self, shared: FeatureLoss, terms: Terms, theta: Floats, step: Floats, steps: int) -> None:
        self.shared, self.step, self.steps = shared, step, steps
        self.eta, self.tolerance = terms.eta, shared.tolerance
        self.loss = loss = Loss(terms, theta + step)
        self.value, self.gradient = terms.eta * loss.value, terms.eta * loss.gradient
        self.mass = loss.d + loss.taken_mass
        self.scales = self.mass @ shared.sizes + 1e-300
        self.exponent = shared.rate * np.abs(loss.q).max()  # its rounding error reaches every log mass
        self.residual = float(np.abs(loss.gradient).dot(1 / self.scales)) / (1 + 0.1 * self.exponent)

    @property
    def log_mu(self) -> Floats:
        return self.loss.log_mu

    @property
    def diagonal(self) -> Floats:
        return (self.eta * self.shared.rate) * self.scales * self.shared.typical + 1e-300

    def moved(self, step: Floats) -> Self:
        return type(self)(self.shared, self.loss.terms, self.loss.theta, step, self.steps + 1)

    def shifted(self, rewards: Floats) -> Self:
        terms = replace(self.loss.terms, rewards=self.loss.terms.rewards + rewards)
        return type(self)(self.shared, terms, self.loss.theta, 0 * self.step, self.steps)

    def minimised(self, tolerance: float) -> Self:
        shared = self.shared
        if not shared.uses_newton:
            with suppress(NotConverged):
                found = descend(self, LBFGS(len(self.step)), tolerance, _PATIENCE if shared.fits else 2000)
                if found._covariance_decides(tolerance):
                    return found
            shared.uses_newton = True
        if not shared.fits:
            raise NotConverged("The Hessian does not fit in memory.")
        newton = _Newton()
        found = descend(self, newton, tolerance, _PATIENCE)
        if not found._is_final(newton.curvature or found.curvature(), tolerance):
            raise NotConverged("Rare pairs decide some weight.")
        return found

    def curvature(self) -> "_Curvature":
        shared = self.shared
        scales = np.sqrt(shared.rate * self.scales * shared.typical)
        return _Curvature(self.loss.hessian(), scales, shared)

    def _is_final(self, curvature: "_Curvature", tolerance: float) -> bool:
        """Whether the gradient that is left could move no log mass by much more than the tolerance."""
        change = self.shared.rate * span(self.shared.Phi @ curvature.solve(self.loss.gradient))
        return change <= 1e4 * tolerance and self.exponent < 10 * thresholds.LARGEST_EXPONENT

    def _covariance_decides(self, tolerance: float) -> bool:
        """``_is_final``, with the features' covariance for the Hessian. Leaving rows out only weakens it."""
        shared, mass = self.shared, self.mass
        if not isinstance(shared.Phi, np.ndarray) and np.diff(shared.Phi.indptr).max() <= 1:
            return mass.min() > 1e-280  # each feature has pairs to itself
        if not shared.fits:
            return mass.min() * len(mass) > _WEAK  # no pair is rare
        stride = max(len(mass) // (4 * len(self.step)), 1)
        mass, rows = mass[::stride], dense(shared.Phi[::stride])
        rows = (rows - (mass / mass.sum()) @ rows) * np.sqrt(shared.rate * mass)[:, None]
        scales = np.sqrt(shared.rate * self.scales * shared.typical)
        return self._is_final(_Curvature(rows.T @ rows, scales, shared), tolerance)

    def solution(self, prices: Floats, **fields: Any) -> Solution:
        problem, loss = self.shared.problem, self.loss
        return featured_solution(problem, loss.value, prices, loss, loss.log_mu, loss.log_policy, **fields)


class _Newton:
    """Newton's direction. It keeps the last Hessian's factor."""

    curvature: "_Curvature | None" = None

    def __call__(self, point: FeaturePoint) -> Floats:
        self.curvature = point.curvature()
        return -self.curvature.solve(point.loss.gradient)


class _Curvature:
    """A Hessian's Cholesky factor. It may be weak only in directions that add a constant to Q."""

    def __init__(self, hessian: Floats, scales: Floats, shared: FeatureLoss) -> None:
        self.scales = scales = np.maximum(scales, 1e-150)
        hessian = hessian / scales / scales[:, None]
        factor, order, rank, _ = lapack.dpstrf(hessian, tol=_WEAK)
        self.factor, self.kept, dropped = factor[:rank, :rank], order[:rank] - 1, order[rank:] - 1
        if not (rank and factor[0, 0] ** 2 > _WEAK):
            raise NotConverged("The loss is flat.")
        for column in dropped:
            flat = self.solve(hessian[column] * scales)
            flat[column] = -1 / scales[column]
            if not span(shared.Phi @ flat) <= ROUNDING * shared.typical[column] / scales[column]:
                raise NotConverged("The features are nearly dependent where the mass lies.")

    def solve(self, right: Floats) -> Floats:
        solution = np.zeros(len(right))
        solution[self.kept] = lapack.dpotrs(self.factor, (right / self.scales)[self.kept])[0]
        return solution / self.scales
