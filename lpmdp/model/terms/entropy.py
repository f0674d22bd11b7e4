"""The conditional relative entropy of Q-REPS and of soft dynamic programming."""

from typing import Any

import numpy as np

from lpmdp.model.terms.kl import relative_entropies
from lpmdp.model.terms.penalty import x_log_x
from lpmdp.model.terms.policy_penalty import PolicyPenalty
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import tilt


class entropy(PolicyPenalty):
    """Ω(π) = Σ π log(π/π_ref). The best policy is proportional to π_ref e^{αQ}."""

    is_bregman = True

    def f(self, p: Any, ref: Any) -> Any:
        return ref * x_log_x(p / ref) - (p - ref)

    def slope(self, p: Any, ref: Any) -> Any:
        return np.log(p / ref)

    def curvature(self, p: Any, ref: Any) -> Any:
        return 1 / p

    def conjugate(self, y: Any, ref: Any) -> Any:
        return ref * np.expm1(y)

    def maximiser(self, y: Any, ref: Any) -> Any:
        return ref * np.exp(y)

    def primal_form(self, cp: Any, d: Any, nu: Any, ref: Floats) -> tuple[Any, list[Any]]:
        return cp.kl_div(d, cp.multiply(ref, nu)), []

    def dual_form(self, cp: Any, y: Any, ref: Floats) -> Any:
        return cp.exp(y + np.log(ref)) - ref

    # A probability may be e^-1000, so these work on logarithms. The threshold is a log-sum-exp.

    def pair_costs(self, log_policy: Floats) -> Floats:
        return relative_entropies(log_policy, self.log_reference) / self.rates[self.flow.pair_state]

    def log_slopes(self, log_policy: Floats) -> tuple[Floats, Floats]:
        rates = self.rates[self.flow.pair_state]
        return (log_policy - self.log_reference) / rates, 1 / rates

    def state_conjugates(self, y: Floats, log_ref: Floats, offsets: Any) -> tuple[Floats, Floats]:
        log_policy, log_means = tilt(log_ref, y, offsets)
        return log_means, log_policy
