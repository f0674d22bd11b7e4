"""A problem's data under the slides' names, as CVXPY constants that print as those names."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lpmdp.errors import Infeasible
from lpmdp.model.conditioning import conditioned
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.problems import Problem
from lpmdp.model.support import is_multichain, support_of
from lpmdp.numerics.arrays import Bools, Floats, Matrix
from lpmdp.programs.thresholds import FEATURE_SCALE, IMPLIED_TOTAL_DISCOUNT

Named = dict[str, Any]


@dataclass(frozen=True)
class Symbols:
    """The flow constraint is Eᵀμ = Mᵀμ + source. With a discount, M = γP and the source is (1−γ)ν₀."""

    flow: Flow
    E: Any
    M: Any
    source: Any  # in the multichain LP, ν₀
    r: Any
    support: Bools  # the pairs where μ may have mass
    mirror_support: Bools  # likewise for d
    may_stop: Bools  # the states where mass may leave the flow
    normalised: bool  # whether the total mass is written out. A tabular flow with a source implies it.
    features: Any = None  # Ψ or Φ; None is tabular
    to_theta: Matrix | None = None  # maps the weights of ``features`` to the problem's θ, if they differ
    costs: Any = None
    budgets: Any = None

    def masses(self, name: str, support: Bools) -> cp.Expression:
        """A non-negative variable by pair that is zero off the support."""
        return padded(cp.Variable(int(support.sum()), name=name, nonneg=True), support)

    def project(self, vector: cp.Expression) -> cp.Expression:
        """Ψᵀ·vector, or Φᵀ·vector."""
        return vector if self.features is None else self.features.T @ vector

    def combination(self, name: str, size: int) -> tuple[cp.Expression, Named]:
        """Ψθ or Φθ, and its weights by name."""
        if self.features is None:
            return cp.Variable(size, name=name), {}
        theta = cp.Variable(self.features.shape[1], name="theta")
        return self.features @ theta, {"theta": theta if self.to_theta is None else self.to_theta @ theta}

    def outflow(self, mu: cp.Expression) -> tuple[cp.Expression, Named]:
        """Eᵀμ, with the mass that stops if any may, and that mass by name."""
        if not self.may_stop.any():
            return self.E.T @ mu, {}
        stopped = self.masses("stopped", self.may_stop)
        return self.E.T @ mu + stopped, {"stopped": stopped}

    def stopping(self, V: cp.Expression) -> Named:
        """A state where one may stop is worth at least 0."""
        return {"stop": on(self.may_stop, V, "may stop") >= 0} if self.may_stop.any() else {}

    def limits(self, mu: cp.Expression) -> Named:
        """The total mass, which under a finite horizon is that of each step; and ⟨μ, cost⟩ ≤ budget."""
        limits = {}
        if self.normalised and self.flow.steps:
            limits["total"] = cp.Constant(self.flow.totals, "by_step") @ mu == self._step_masses
        elif self.normalised:
            limits["total"] = cp.sum(mu) == 1
        return limits if self.costs is None else limits | {"budgets": self.costs @ mu <= self.budgets}

    def priced(self, offset: bool = True) -> tuple[cp.Expression, Any, Named]:
        """What the multipliers of ``limits`` make of a dual: r − Cᵀλ − ρ, the terms ⟨b, λ⟩ + ρ, and names."""
        r, paid, names = self.r, 0, {}
        if self.costs is not None:
            prices = names["prices"] = cp.Variable(self.costs.shape[0], name="lambda", nonneg=True)
            r, paid = r - self.costs.T @ prices, self.budgets @ prices
        if offset and self.normalised and self.flow.steps:
            rho = names["offset"] = cp.Variable(len(self.flow.masses), name="rho")
            r, paid = r - cp.Constant(self.flow.totals, "by_step").T @ rho, paid + self._step_masses @ rho
        elif offset and self.normalised:
            rho = names["offset"] = cp.Variable(name="rho")
            r, paid = r - rho, paid + rho
        return r, paid, names

    @property
    def _step_masses(self) -> cp.Constant:
        return cp.Constant(self.flow.masses, "γ^h" if self.flow.discount < 1 else "1")


def on(support: Bools, vector: Any, name: str = "support") -> Any:
    """The entries of a vector on a support."""
    if support.all():
        return vector
    text = vector.format_labeled()
    return vector[np.flatnonzero(support)].set_label(
        f"({text})[{name}]" if " " in text else f"{text}[{name}]"
    )


def padded(vector: cp.Expression, support: Bools) -> cp.Expression:
    """A vector on a support, with zeros elsewhere."""
    if support.all():
        return vector
    return (sparse.eye_array(len(support), format="csc")[:, support] @ vector).set_label(vector.name())


def with_zeros(support: Bools, numbers: Floats) -> Floats:
    full = np.zeros(len(support))
    full[support] = numbers
    return full


def symbols_of(problem: Problem) -> Symbols:
    flow, multichain = problem.flow, is_multichain(problem)
    implied = problem.basis is None and (bool(flow.steps) or flow.discount <= IMPLIED_TOTAL_DISCOUNT)
    scaled_start = flow.is_distribution and not multichain
    return Symbols(
        flow,
        cp.Constant(flow.E, "E"),
        cp.Constant(flow.M, "γP" if flow.discount < 1 else "P"),
        cp.Constant(flow.initial if multichain else flow.source, "(1−γ)ν₀" if scaled_start else "ν₀"),
        cp.Constant(flow.rewards, "r"),
        *_supports(problem),
        may_stop=problem.may_stop,
        normalised=flow.has_fixed_mass and not implied and not multichain,
        costs=cp.Constant(problem.costs, "C") if problem.constraints else None,
        budgets=cp.Constant(problem.budgets, "b") if problem.constraints else None,
        **_features(problem),
    )


def _features(problem: Problem) -> Named:
    """A solver's tolerance would hide a tiny feature, or the difference between nearly equal ones."""
    if problem.basis is None:
        return {}
    name, (basis, weights, *_) = "Φ" if problem.q_form else "Ψ", conditioned(problem)
    scales = weights.diagonal()
    only_scaled = weights.shape[0] == weights.shape[1] and (weights != 0).sum() == np.count_nonzero(scales)
    if only_scaled and scales.min() >= 1 / FEATURE_SCALE and scales.max() <= FEATURE_SCALE:
        return {"features": cp.Constant(problem.basis, name)}
    return {"features": cp.Constant(basis, name), "to_theta": weights}


def _supports(problem: Problem) -> tuple[Bools, Bools]:
    """Where μ and d may be positive.

    With a penalty, a mass that is forced to zero is left out, since the dual would not be attained.
    Under total reward, so is a cycle out of reach, where mass could circle to ease a budget.
    """
    flow = problem.flow
    mu = d = flow.usable & ~flow.terminal[flow.pair_state]
    if not problem.is_linear or (problem.constraints and not flow.has_fixed_mass):
        mu, d = support_of(problem)
        d = d & (flow.inflow(1.0 * mu) > 0)[flow.pair_state]
    stuck = (flow.source > 0) & ~flow.states_of(d) & (problem.q_form or problem.basis is None)
    if (stuck & ~problem.may_stop).any() or (flow.has_gain and not mu.any()):
        raise Infeasible(
            "No policy is sure to end the run from the start."
            if problem.is_linear
            else "No flow stays where the reference has mass. Give it mass on some action of every state "
            "that must be visited."
        )
    return mu, d
