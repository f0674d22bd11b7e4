"""The entropies of REPS and Q-REPS, and the soft maxima that are their conjugates.

A reference enters through its logarithm, so that a mass of 1e-400 is a moderate number.
"""

from typing import Any

import cvxpy as cp
import numpy as np

from lpmdp.numerics.arrays import Bools, Floats, Ints
from lpmdp.numerics.logspace import finite_or_zero, log_sum, tilt
from lpmdp.programs.symbols import on


class Reference:
    """A reference on a support, and its rate. ``names`` are how the two print."""

    def __init__(
        self, logs: Floats, rate: float, support: Bools, names: tuple[str, str] = ("μ_ref", "η")
    ) -> None:
        self.support, self.name, self.total = support, names[0], float(np.exp(log_sum(logs)))
        self.logs: Any = cp.Constant(finite_or_zero(logs), f"log({names[0]})")
        self.rate: Any = cp.Constant(rate, names[1])

    def divergence(self, mu: cp.Expression) -> cp.Expression:
        """D(μ‖μ_ref) = Σ μ log(μ/μ_ref)."""
        return -cp.sum(cp.entr(on(self.support, mu))) - self.logs @ mu

    def unnormalised_divergence(self, mu: cp.Expression) -> cp.Expression:
        """Σ μ log(μ/μ_ref) − μ + μ_ref, for masses that need not sum to 1."""
        return self.divergence(mu) - cp.sum(mu) + cp.Constant(self.total, f"sum({self.name})")

    def conditional(self, d: cp.Expression, marginal: cp.Expression) -> cp.Expression:
        """H(d‖π_ref) = Σ d log(d/(ν π_ref)), where ``marginal`` is ν by pair."""
        return cp.sum(cp.rel_entr(on(self.support, d), on(self.support, marginal))) - self.logs @ d

    def soft_maximum(self, scores: cp.Expression) -> cp.Expression:
        """(1/η) log Σ μ_ref e^{η·scores}."""
        return cp.log_sum_exp(on(self.support, self._exponents(scores))) / self.rate

    def unnormalised_soft_maximum(self, scores: cp.Expression) -> cp.Expression:
        """(1/η) Σ μ_ref (e^{η·scores} − 1)."""
        total = cp.Constant(self.total, f"sum({self.name})")
        return (cp.sum(cp.exp(on(self.support, self._exponents(scores)))) - total) / self.rate

    def soft_values_at_most(self, Q: cp.Expression, V: cp.Expression, offsets: Ints) -> cp.Constraint:
        """(1/α) log Σ_a π_ref e^{αQ} ≤ V, at each state that has a pair in the support."""
        exponents, counts = self._exponents(Q), np.add.reduceat(self.support, offsets[:-1], dtype=int)
        pairs, by_pair = np.flatnonzero(self.support), np.repeat(counts, counts)
        # CVXPY's atom takes a table, so the states are grouped by their number of actions.
        tables = [
            cp.reshape(exponents[pairs[by_pair == count]], (-1, count), order="C")
            for count in np.unique(by_pair).tolist()
        ]
        sums = cp.hstack([cp.log_sum_exp(table, axis=1) for table in tables] or [np.zeros(0)])
        sums.set_label(f"log_sum_exp({exponents.format_labeled()}, over actions)")
        return sums / self.rate <= V[self._states(offsets)].set_label(V.format_labeled())

    def shared_out(self, by_state: Floats, Q: Any, offsets: Ints) -> Floats:
        """The multiplier of ``soft_values_at_most``, shared among each state's pairs by π_ref e^{αQ}."""
        masses, counts = np.zeros(len(offsets) - 1), np.diff(offsets)
        masses[self._states(offsets)] = by_state
        shares = tilt(self.logs.value, np.where(self.support, self.rate.value * Q.value, -np.inf), offsets)[0]
        return np.where(self.support, np.repeat(masses, counts) * np.exp(shares), 0.0)

    def _exponents(self, scores: cp.Expression) -> cp.Expression:
        return self.logs + self.rate * scores

    def _states(self, offsets: Ints) -> Ints:
        counts = np.add.reduceat(self.support, offsets[:-1], dtype=int)
        return np.argsort(counts, kind="stable")[(counts == 0).sum() :]
