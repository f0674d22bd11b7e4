"""The relative entropy of REPS."""

import math
from typing import Any

import numpy as np

from lpmdp.model.terms.divergence import Divergence
from lpmdp.model.terms.penalty import x_log_x
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import finite_or_zero


class kl(Divergence):
    """Σ μ log(μ/μ_ref) − μ + μ_ref, divided by η."""

    is_bregman = True

    def f(self, w: Any) -> Any:
        return x_log_x(w) - (w - 1)

    def slope(self, w: Any) -> Any:
        return np.log(w)

    def curvature(self, w: Any) -> Any:
        return 1 / w

    def conjugate(self, y: Any) -> Any:
        return np.expm1(y)

    def maximiser(self, y: Any) -> Any:
        return np.exp(y)

    def primal_form(self, cp: Any, mu: Any, reference: Floats) -> Any:
        return cp.kl_div(mu, reference)

    def dual_form(self, cp: Any, y: Any) -> Any:
        return cp.exp(y) - 1

    # The ratio of two masses may be e^1000 at a modest penalty, so these two work on its logarithm.

    def pair_values(self, log_mu: Floats) -> Floats:
        return relative_entropies(log_mu, self.log_reference) / self.eta

    def pair_conjugates(self, errors: Floats) -> Floats:
        y, reference = self.eta * errors, np.exp(self.log_reference)
        with np.errstate(over="ignore"):
            large = np.exp(self.log_reference + y) - reference
        return np.where(y < 1, reference * self.conjugate(y.clip(None, 1)), large) / self.eta


def relative_entropies(log_p: Floats, log_q: Floats) -> Floats:
    """p log(p/q) − p + q, elementwise. It is accurate near p = q, so that a tiny η can divide it."""
    p, q, present = np.exp(log_p), np.exp(log_q), np.isfinite(log_p)
    ratio = finite_or_zero(log_p) - finite_or_zero(log_q)
    gained = np.where(present & (ratio < 1), q * np.expm1(ratio.clip(None, 1)), p - q)
    return np.where(present & np.isinf(log_q), math.inf, p * ratio - gained)
