"""The four problems, as data. Every argument can be read back, with its default filled in."""

import copy
import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks, display, policies
from lpmdp.model.criteria import Flow
from lpmdp.model.features import checked as checked_features
from lpmdp.model.mdp import MDP
from lpmdp.model.terms.entropy import entropy
from lpmdp.model.terms.kl import kl
from lpmdp.model.terms.penalty import Penalty
from lpmdp.numerics.arrays import NO_FLOATS, Bools, Floats, Frozen, Matrix, read_only
from lpmdp.numerics.logspace import log, log_sum

Constraints = Iterable[tuple[ArrayLike, float]] | None


class Problem(Frozen):
    """Maximise ⟨μ, r⟩ less some penalties, over the flows of a model that keep to some budgets.

    A constraint ``(cost [S, A], budget)`` means ⟨μ, cost⟩ ≤ budget. Features relax the flow.
    """

    q_form: ClassVar[bool]  # whether features describe pairs, and not states
    mdp: MDP
    features: Matrix | None = None  # as given; None is tabular
    basis: Matrix | None = None  # Ψ by the flow's states, or Φ by its pairs
    penalties: tuple[Penalty, ...] = ()  # the terms that are taken off ⟨μ, r⟩
    functions: tuple[Callable[[Any], Any], ...] = ()  # further penalties, as a user's CVXPY expressions
    constant: float = 0.0  # what is added to the objective
    constraints: tuple[tuple[Floats, float], ...] = ()
    budgets: Floats = NO_FLOATS

    def __init__(self, mdp: MDP, features: Any = None, constraints: Constraints = None) -> None:
        if not isinstance(mdp, MDP):
            raise InvalidProblem(f"A problem takes an lpmdp.MDP first, not a {type(mdp).__name__}.")
        self.__dict__["mdp"] = mdp
        if features is not None:
            rows, layout = (mdp.n_states * mdp.n_actions, "S*A") if self.q_form else (mdp.n_states, "S")
            features = checked_features(features, rows, layout)
            masked = self.q_form and mdp.n_pairs < rows
            basis = features[np.flatnonzero(mdp.available)] if masked else features
            self._set(features=features, basis=mdp.flow.basis(basis))
        if constraints is not None:
            limits = tuple(_checked_constraint(mdp, j, given) for j, given in enumerate(constraints))
            self._set(constraints=limits, budgets=np.array([budget for _, budget in limits]))

    @property
    def is_linear(self) -> bool:
        return not self.penalties and not self.functions

    @property
    def is_plain(self) -> bool:
        """Whether this is the MDP itself: no penalty, features or budget."""
        return self.basis is None and not self.constraints and self.is_linear

    @cached_property
    def flow(self) -> Flow:
        """The model's flow. Under total reward, a run may stay for ever only where that costs nothing."""
        if not self.constraints:
            return self.mdp.flow
        return self.mdp.flow.stopping_by(np.count_nonzero(self.costs, axis=0) == 0)

    @property
    def may_stop(self) -> Bools:
        """The states where less mass may leave than arrives. A penalised run must go on until it ends."""
        return self.flow.may_stop & self.is_linear

    @property
    def allowed(self) -> Bools:
        """The pairs where a flow can have mass at a finite objective."""
        return np.logical_and.reduce([self.flow.usable, *(term.allowed for term in self.penalties)])

    @cached_property
    def costs(self) -> Floats:
        """The constraints' costs, k×n."""
        by_pair = [self.mdp.flow.to_pairs(cost) for cost, _ in self.constraints]
        return read_only(np.array(by_pair).reshape(-1, self.mdp.flow.n_pairs))

    @cached_property
    def excess(self) -> tuple[Floats, Floats]:
        """The budgets as (C, b) with Cμ ≤ b. Where the total mass is fixed, b is moved into C and is 0.

        Then a constant that is added to both a cost and its budget costs no digits.
        """
        if not len(masses := self.flow.masses):
            return self.costs, self.budgets
        return self.costs - (self.budgets / masses.sum())[:, None], np.zeros(len(self.budgets))

    def priced_rewards(self, prices: Any) -> Any:
        """r − Σ λ·cost, by pair."""
        rewards = self.mdp.flow.rewards
        return rewards - prices @ self.costs if self.constraints else rewards

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        return type(self)(**self._arguments() | changes)

    __replace__ = replace

    def _copy_without(self, *names: str) -> Self:
        """A copy to give another reference. It forgets these attributes, and where it could have mass."""
        problem = copy.copy(self)
        for name in (*names, "conditioned", "support"):
            problem.__dict__.pop(name, None)
        return problem

    def _arguments(self) -> dict[str, Any]:
        return {"mdp": self.mdp, "features": self.features, "constraints": self.constraints}

    def _columns(self) -> dict[str, Any]:
        names = (f"constraint {j} (≤ {budget:.6g})" for j, budget in enumerate(self.budgets))
        return display.model_columns(self.mdp, self.mdp.costs) | dict(zip(names, self.costs, strict=True))

    def _repr_html_(self) -> str:
        return display.pair_table(repr(self), self.mdp, self._columns())

    def __repr__(self) -> str:
        parts = [repr(self.mdp)]
        parts += [
            f"{name}={rate:.6g}" for name, rate in self._arguments().items() if name in ("eta", "alpha")
        ]
        parts.append(
            "tabular" if self.features is None else checks.counted(self.features.shape[1], "feature")
        )
        parts += [checks.counted(len(self.budgets), "constraint")] if self.constraints else []
        return f"{type(self).__name__}({', '.join(parts)})"


class LP(Problem):
    """max ⟨μ, r⟩ over flows. With state features Ψ [S, m], the flow holds only after multiplying by Ψᵀ."""

    q_form = False


class QLP(Problem):
    """The Q-form: Eᵀd = γPᵀμ + (1−γ)ν₀ and d = μ. With features Φ [S*A, m], only Φᵀd = Φᵀμ."""

    q_form = True


class Regularised(Problem):
    """A problem that stays near a reference, which it keeps as logarithms by pair.

    ``ref_policy`` is uniform by default, and ``ref_occupancy`` is that policy's occupancy. A reference
    occupancy that does not sum to 1 is used as it is, which adds ``log_ref_mass``/η to the objective.
    Under a horizon or total reward, D is Σ μ log(μ/μ_ref) − μ + μ_ref, and ``log_ref_mass`` is 0.
    """

    eta: float
    alpha: float = math.inf  # REPS has no H
    log_ref_policy: Floats
    log_ref_mass: float
    on_policy: bool  # whether the reference occupancy is known to be the reference policy's
    _given: dict[str, Any]

    def _set_reference(self, ref_policy: ArrayLike | None, ref_occupancy: ArrayLike | None) -> None:
        mdp, given = self.mdp, {}
        log_policy = policies.log_uniform_policy(mdp)
        if ref_policy is not None:
            pi = policies.pair_policy(mdp, ref_policy, "ref_policy")
            given["ref_policy"], log_policy = read_only(mdp.flow.to_table(pi)), log(pi)
        self._set(log_ref_policy=log_policy, log_ref_mass=0.0, on_policy=ref_occupancy is None, _given=given)
        if ref_occupancy is not None:
            mu = policies.pair_masses(mdp, ref_occupancy, "ref_occupancy")
            if not mu.any():
                raise InvalidProblem("ref_occupancy is zero everywhere. It needs some mass.")
            given["ref_occupancy"], log_mass = read_only(mdp.flow.to_table(mu)), log_sum(log(mu))
            log_mass = log_mass if mdp.flow.is_distribution else 0.0
            rounding = abs(log_mass) <= checks.sum_tolerance(ref_occupancy)
            self._set(log_ref_occupancy=log(mu) - log_mass * rounding, log_ref_mass=log_mass * (not rounding))
        held = None if self.on_policy else np.isfinite(self.log_ref_occupancy)
        mdp.flow.check_reference(type(self).__name__, held, self.allowed if given else None)

    @cached_property
    def log_ref_occupancy(self) -> Floats:
        return read_only(self.mdp.flow.log_occupancy(self.log_ref_policy))

    @cached_property
    def penalties(self) -> tuple[Penalty, ...]:  # type: ignore[override]
        flow = self.mdp.flow
        divergence = kl(self.eta).about(flow, self.log_ref_occupancy - self.log_ref_mass)
        if not self.q_form:
            return (divergence,)
        return divergence, entropy(self.alpha).about(flow, self.log_ref_policy)

    @property
    def constant(self) -> float:  # type: ignore[override]
        return self.log_ref_mass / self.eta

    @property
    def is_linear(self) -> bool:
        return False

    @cached_property
    def ref_policy(self) -> Floats:
        return self._table("ref_policy", self.log_ref_policy)

    @cached_property
    def ref_occupancy(self) -> Floats:
        """[S, A]. Mass below the smallest float reads 0 here, and is kept in ``log_ref_occupancy``."""
        return self._table("ref_occupancy", self.log_ref_occupancy)

    def _table(self, name: str, logs: Floats) -> Floats:
        given = self._given.get(name)
        return self.mdp.masses_table(logs) if given is None else given

    @property
    def allowed(self) -> Bools:
        """The pairs where a flow can have mass at a finite penalty."""
        return np.isfinite(self.log_ref_occupancy) & (np.isfinite(self.log_ref_policy) | (not self.q_form))

    def with_reference(
        self, log_policy: Floats, log_occupancy: Floats | None = None, *, on_policy: bool = False
    ) -> Self:
        """The same problem about a reference given as normalised logarithms by pair.

        The occupancy is the policy's by default. ``on_policy`` promises that the one given is.
        """
        problem = self._copy_without("ref_policy", "ref_occupancy", "log_ref_occupancy", "penalties")
        on_policy = on_policy or log_occupancy is None
        problem._set(log_ref_policy=log_policy, log_ref_mass=0.0, on_policy=on_policy, _given={"logs": True})
        if log_occupancy is not None:
            problem._set(log_ref_occupancy=log_occupancy)
        return problem

    def replace(self, **changes: Any) -> Self:
        if "logs" not in self._given:
            return super().replace(**changes)
        if changes.keys() & {"ref_policy", "ref_occupancy"}:
            occupancy = None if self.on_policy else self.ref_occupancy
            return super().replace(**{"ref_policy": self.ref_policy, "ref_occupancy": occupancy} | changes)
        log_occupancy = None if self.on_policy else self.log_ref_occupancy
        return super().replace(**changes).with_reference(self.log_ref_policy, log_occupancy)

    __replace__ = replace

    def _arguments(self) -> dict[str, Any]:
        references = {name: self._given.get(name) for name in ("ref_policy", "ref_occupancy")}
        return super()._arguments() | references | {"eta": self.eta}

    def _columns(self) -> dict[str, Any]:
        return super()._columns() | {"reference policy": np.exp(self.log_ref_policy)}


class REPS(Regularised):
    """max ⟨μ, r⟩ − D(μ‖μ_ref)/η over the constraints of ``LP``."""

    q_form = False

    def __init__(
        self,
        mdp: MDP,
        eta: float = 1.0,
        features: Any = None,
        ref_policy: ArrayLike | None = None,
        ref_occupancy: ArrayLike | None = None,
        constraints: Constraints = None,
    ) -> None:
        super().__init__(mdp, features, constraints)
        self._set(eta=checks.checked_rate(eta, "eta"))
        self._set_reference(ref_policy, ref_occupancy)


class QREPS(Regularised):
    """max ⟨μ, r⟩ − D(μ‖μ_ref)/η − H(d‖π_ref)/α over the constraints of ``QLP``."""

    q_form = True

    def __init__(
        self,
        mdp: MDP,
        eta: float = 1.0,
        alpha: float = 1.0,
        features: Any = None,
        ref_policy: ArrayLike | None = None,
        ref_occupancy: ArrayLike | None = None,
        constraints: Constraints = None,
    ) -> None:
        super().__init__(mdp, features, constraints)
        self._set(eta=checks.checked_rate(eta, "eta"), alpha=checks.checked_rate(alpha, "alpha"))
        self._set_reference(ref_policy, ref_occupancy)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"alpha": self.alpha}


def _checked_constraint(mdp: MDP, index: int, given: Any) -> tuple[Floats, float]:
    name = f"constraint {index}"
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InvalidProblem(f"{name} is not a pair. Write constraints=[(cost [S, A], budget), ...].")
    table = checks.as_numbers(given[0], f"The cost of {name}", InvalidProblem)[0]
    layout = mdp.flow if table.ndim > 2 else mdp  # a cost may depend on the step
    cost = layout.to_pairs(table, f"The cost of {name}")
    budget = checks.as_number(given[1], f"The budget of {name}", InvalidProblem)
    checks.check_finite(cost, lambda i: f"The cost of {name} at {layout.pair_name(i)}", InvalidProblem)
    checks.check_finite(np.array([budget]), lambda _: f"The budget of {name}", InvalidProblem)
    return read_only(layout.to_table(cost)), budget
