"""Penalties on the occupancy: D_f(μ‖μ_ref)/η, with D_f = Σ μ_ref f(μ/μ_ref)."""

import math
from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks, policies
from lpmdp.model.mdp import MDP
from lpmdp.model.terms.penalty import Penalty, private_copy
from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.numerics.logspace import finite_or_zero, log

LARGEST_LOG_RATIO = 300.0  # past this, f(w)/w has reached a finite limit to every digit


class Divergence(Penalty):
    """An f-divergence from a reference occupancy, by default that of the uniform policy.

    A subclass gives the formulas of one number. f is strictly convex on w ≥ 0, with f(1) = f′(1) = 0. The
    formulas use only arithmetic and NumPy's elementwise functions, so that they also run on arrays of balls.
    Mass where the reference has none costs ``limit``/η a unit, as it does when the reference tends to zero.
    """

    acts_on_policy, reference_keyword = False, "reference"
    limit: ClassVar[float] = math.inf  # f′(∞), which is where the domain of the conjugate ends
    eta: float
    reference: Floats | None  # as it was given

    def __init__(self, eta: float, reference: ArrayLike | None = None) -> None:
        self._set(eta=checks.checked_rate(eta, "eta"), reference=private_copy(reference, "reference"))

    @abstractmethod
    def f(self, w: Any) -> Any:
        """f(w), for w ≥ 0."""

    @abstractmethod
    def slope(self, w: Any) -> Any:
        """f′(w), for w > 0."""

    @abstractmethod
    def curvature(self, w: Any) -> Any:
        """f″(w), for w > 0."""

    @abstractmethod
    def conjugate(self, y: Any) -> Any:
        """f*(y), the largest wy − f(w) over w ≥ 0, for y < ``limit``."""

    @abstractmethod
    def maximiser(self, y: Any) -> Any:
        """The w that attains f*(y), which is the derivative of f* at y."""

    @abstractmethod
    def primal_form(self, cp: Any, mu: Any, reference: Floats) -> Any:
        """reference·f(mu/reference) in CVXPY, elementwise, for a positive constant reference."""

    @abstractmethod
    def dual_form(self, cp: Any, y: Any) -> Any:
        """f*(y) in CVXPY, elementwise. Its atoms keep y within the domain."""

    def arguments(self) -> dict[str, Any]:
        return {"eta": self.eta, "reference": self.reference}

    def read_reference(self, mdp: MDP) -> Floats:
        if self.reference is None:
            return mdp.flow.log_occupancy(policies.log_uniform_policy(mdp))
        masses = policies.pair_masses(mdp, self.reference, "reference")
        if not masses.any():
            raise InvalidProblem(f"The reference of {self.name} is zero everywhere. It needs some mass.")
        return log(masses)

    @property
    def allowed(self) -> Bools:
        return np.isfinite(self.log_reference) | (self.limit < math.inf)

    @property
    def at_zero(self) -> float:
        """f(0). Where it is infinite, every pair of the reference must have mass."""
        with np.errstate(divide="ignore"):
            return float(self.f(np.zeros(1))[0])

    def pair_values(self, log_mu: Floats) -> Floats:
        log_ref = self.log_reference
        log_ratio = log_mu - finite_or_zero(log_ref)
        if self.limit < math.inf:
            log_ratio = log_ratio.clip(None, LARGEST_LOG_RATIO)
        with np.errstate(all="ignore"):  # a ratio past the range of floats has an infinite penalty
            w = np.exp(log_ratio)
            rate = np.where(np.isfinite(log_ref), self.f(w) / np.maximum(w, 1), self.limit)
            log_larger = np.maximum(log_mu, log_ref)
            values = np.where(rate < math.inf, np.exp(log_larger) * rate, math.inf)
        return np.where(np.isfinite(log_larger), values, 0.0) / self.eta

    def log_slopes(self, log_w: Floats) -> tuple[Floats, Floats]:
        """f′(w)/η and its derivative in log w, also where w is too large, small or near 1 for a float."""
        within = log_w.clip(-LARGEST_LOG_RATIO, LARGEST_LOG_RATIO)
        w = np.exp(within)
        slope, rate = self.slope(w), w * self.curvature(w)
        # What the rounding of w dropped, and what lies past the clipping, is added along the tangent.
        dropped = np.where(np.abs(log_w) < 1, within - np.log(w), log_w - within)
        beyond = (log_w > within) & (self.limit < math.inf)
        slope = np.where(beyond, self.limit, slope + rate * np.where(beyond, 0.0, dropped))
        return slope / self.eta, np.where(beyond, 0.0, rate) / self.eta

    def pair_conjugates(self, errors: Floats) -> Floats:
        """The largest μδ − penalty at each pair, μ_ref f*(ηδ)/η. It is infinite outside the domain."""
        y, present = self.eta * errors, np.isfinite(self.log_reference)
        inside = present & (y < self.limit)
        with np.errstate(all="ignore"):
            conjugates = self.conjugate(np.where(inside & (y > -math.inf), y, 0.0))
            conjugates = np.where(y > -math.inf, conjugates, -self.at_zero)
            values = np.where(np.isfinite(conjugates), np.exp(self.log_reference) * conjugates, conjugates)
        return np.where(inside, values, np.where(~present & (y <= self.limit), 0.0, math.inf)) / self.eta
