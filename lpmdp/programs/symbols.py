"""A problem's data under the slides' names. Each may be an array, or CVXPY's stand-in for one."""

from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lpmdp.errors import Infeasible
from lpmdp.model import structure
from lpmdp.model.flow import copy_matrix
from lpmdp.model.problems import QREPS, Problem, Regularised
from lpmdp.numerics.arrays import Bools, Floats, Matrix

Named = dict[str, Any]
_FEW = 32  # masses up to which they need no rescaling


@dataclass(frozen=True)
class Reference:
    """A reference distribution and its rate, η or α.

    It enters through its logarithm, so that a mass of 1e-30 is a moderate number.
    """

    support: Bools
    temperature: Any  # 1/rate
    logs: Any  # log(reference)/rate, on the support
    zoom: int  # what masses are multiplied by inside the cones, where the solver wants numbers near 1
    nonneg: bool = True  # whether masses ≥ 0 is written out. A divergence implies it.

    @classmethod
    def of(cls, log_reference: Floats, rate: float, support: Bools | None = None) -> "Reference":
        support = np.isfinite(log_reference) if support is None else support
        size = int(support.sum())
        return cls(support, 1 / rate, log_reference[support] / rate, size if size > _FEW else 1)

    def masses(self, name: str) -> cp.Expression:
        """A non-negative variable that is zero off the support."""
        masses = _times(1 / self.zoom, cp.Variable(int(self.support.sum()), name=name, nonneg=self.nonneg))
        if self.support.all():
            return masses
        return cp.Constant(sparse.eye_array(len(self.support), format="csc")[:, self.support], "pad") @ masses

    def within(self, vector: Any) -> Any:
        return vector if self.support.all() else vector[np.flatnonzero(self.support)]

    def divergence(self, mu: cp.Expression) -> cp.Expression:
        """D(μ‖reference)/rate."""
        mu = self.within(mu)
        entropy = cp.sum(cp.entr(_times(self.zoom, mu)))
        return -(_times(1 / self.zoom, self.temperature) * entropy + self._logs(self.zoom) @ mu)

    def conditional(self, d: cp.Expression, marginal: cp.Expression) -> cp.Expression:
        """H(d‖reference)/rate, where ``marginal`` is EEᵀd."""
        d, marginal = self.within(d), self.within(marginal)
        negentropy = cp.sum(cp.rel_entr(_times(self.zoom, d), _times(self.zoom, marginal)))
        return _times(1 / self.zoom, self.temperature) * negentropy - self.logs @ d

    def soft_maximum(self, name: str, excess: cp.Expression, groups: Matrix | None = None) -> Named:
        """Σ reference · e^{rate · excess} ≤ 1, over all entries or over each column of ``groups``.

        With excess = scores − top, that is top ≥ (1/rate) log Σ reference · e^{rate · scores}.
        """
        terms = cp.Variable(int(self.support.sum()), name=f"{name}_terms")
        zoom, total = (self.zoom, cp.sum(terms)) if groups is None else (1, self.within(groups).T @ terms)
        cone = cp.ExpCone(
            self._logs(zoom) + self.within(excess), cp.promote(self.temperature, terms.shape), terms
        )
        return {name: cone, f"{name}_total": total <= _times(zoom, self.temperature)}

    def _logs(self, zoom: int) -> Any:
        """log(zoom · reference)/rate."""
        return self.logs if zoom == 1 else self.logs + np.log(zoom) * self.temperature


def _times(factor: float, expression: Any) -> Any:
    return expression if factor == 1 else factor * expression


@dataclass(frozen=True)
class Symbols:
    E: Any
    gamma_P: Any
    start: Any  # (1−γ)ν₀; in the multichain LP, ν₀
    r: Any
    features: Any  # Ψ or Φ; None is tabular
    costs: Any  # None without constraints
    budgets: Any
    normalised: bool  # whether Σμ = 1 is written out. A discounted tabular flow implies it.
    mu_ref: Any = None
    pi_ref: Any = None

    def project(self, vector: cp.Expression) -> cp.Expression:
        """Ψᵀ·vector, or Φᵀ·vector."""
        return vector if self.features is None else self.features.T @ vector

    def combination(self, name: str, size: int) -> tuple[cp.Expression, Named]:
        """Ψϑ or Φθ, and its weights by name."""
        if self.features is None:
            return cp.Variable(size, name=name), {}
        theta = cp.Variable(self.features.shape[1], name="theta")
        return self.features @ theta, {"theta": theta}

    def limits(self, mu: cp.Expression) -> Named:
        """Σμ = 1, and ⟨μ, cost⟩ ≤ budget."""
        total = {"total": cp.sum(mu) == 1} if self.normalised else {}
        return total if self.costs is None else total | {"budgets": self.costs @ mu <= self.budgets}

    def priced(self) -> tuple[Any, Any, Named]:
        """r − λc, the dual's term ⟨λ, b⟩, and λ by name."""
        if self.costs is None:
            return self.r, 0, {}
        prices = cp.Variable(self.costs.shape[0], name="lambda", nonneg=True)
        return self.r - self.costs.T @ prices, self.budgets @ prices, {"prices": prices}


def symbols_of(problem: Problem, multichain: bool = False) -> Symbols:
    mdp, references = problem.mdp, {}
    if isinstance(problem, Regularised):
        mu_support, d_support = _supports(problem)
        references["mu_ref"] = Reference.of(problem.log_ref_occupancy, problem.eta, mu_support)
        if isinstance(problem, QREPS):
            references["pi_ref"] = Reference.of(problem.log_ref_policy, problem.alpha, d_support)
    return Symbols(
        E=copy_matrix(mdp),
        gamma_P=mdp.discount * mdp.transitions,
        start=mdp.initial if multichain else (1 - mdp.discount) * mdp.initial,
        r=mdp.rewards,
        features=problem.basis,
        costs=problem.costs if problem.constraints else None,
        budgets=problem.budgets if problem.constraints else None,
        normalised=not multichain and (problem.basis is not None or mdp.criterion == "average"),
        **references,
    )


def _supports(problem: Regularised) -> tuple[Bools, Bools]:
    """Where μ and d may be positive. A mass that the graph forces to zero would leave the dual unattained."""
    mdp, mu_support = problem.mdp, np.isfinite(problem.log_ref_occupancy)
    if problem.on_policy:
        return mu_support, mu_support
    if problem.basis is not None:
        entered = mdp.discount * (mdp.transitions.T @ mu_support) + (1 - mdp.discount) * mdp.initial > 0
        return mu_support, entered[mdp.pair_state] & np.isfinite(problem.log_ref_policy)
    support = structure.flow_support(mdp, problem.allowed)
    if not support.any():
        raise Infeasible(
            "No flow stays where the reference has mass. Give it mass on some action of every state "
            "that must be visited."
        )
    return support, support
