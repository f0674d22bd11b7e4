"""The four problems, as data. Every argument can be read back, with its default filled in."""

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem, UnsupportedChain
from lpmdp.model import checks, display, policies, structure
from lpmdp.model.features import checked as checked_features
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import NO_FLOATS, Bools, Floats, Frozen, Matrix, read_only
from lpmdp.numerics.logspace import log, log_sum

Constraints = Iterable[tuple[ArrayLike, float]] | None


class Problem(Frozen):
    """A model, optional features, and constraints ``(cost [S, A], budget)``: ⟨μ, cost⟩ ≤ budget."""

    q_form: ClassVar[bool]  # whether features describe pairs, and not states
    mdp: MDP
    features: Matrix | None = None  # as given; None is tabular
    basis: Matrix | None = None  # Ψ, or the rows of Φ for available pairs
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
            self._set(
                features=features, basis=features[np.flatnonzero(mdp.available)] if masked else features
            )
        if constraints is not None:
            limits = tuple(_checked_constraint(mdp, j, given) for j, given in enumerate(constraints))
            self._set(constraints=limits, budgets=np.array([budget for _, budget in limits]))

    @cached_property
    def costs(self) -> Floats:
        """The constraints' costs, k×n."""
        by_pair = [self.mdp.to_pairs(cost) for cost, _ in self.constraints]
        return read_only(np.array(by_pair).reshape(-1, self.mdp.n_pairs))

    def priced_rewards(self, prices: Any) -> Any:
        """r − Σ λ·cost, by pair."""
        return self.mdp.rewards - prices @ self.costs if self.constraints else self.mdp.rewards

    def replace(self, **changes: Any) -> Self:
        """A copy with some arguments changed."""
        return type(self)(**self._arguments() | changes)

    __replace__ = replace

    def _arguments(self) -> dict[str, Any]:
        return {"mdp": self.mdp, "features": self.features, "constraints": self.constraints}

    def _columns(self) -> dict[str, Any]:
        names = (f"constraint {j} (≤ {budget:.6g})" for j, budget in enumerate(self.budgets))
        return display.model_columns(self.mdp) | dict(zip(names, self.costs, strict=True))

    def _repr_html_(self) -> str:
        return display.pair_table(repr(self), self.mdp, self._columns())

    def __repr__(self) -> str:
        parts = [repr(self.mdp)]
        parts += [
            f"{name}={rate:.6g}" for name, rate in self._arguments().items() if name in ("eta", "alpha")
        ]
        parts.append("tabular" if self.basis is None else f"{self.basis.shape[1]} features")
        parts += [f"{len(self.budgets)} constraints"] if self.constraints else []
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
    """

    eta: float
    log_ref_policy: Floats
    log_ref_mass: float
    on_policy: bool  # whether the reference occupancy is known to be the reference policy's
    _given: dict[str, Any]

    def _set_reference(self, ref_policy: ArrayLike | None, ref_occupancy: ArrayLike | None) -> None:
        mdp, given = self.mdp, {}
        log_policy = policies.log_uniform_policy(mdp)
        if ref_policy is not None:
            pi = policies.pair_policy(mdp, ref_policy, "ref_policy")
            given["ref_policy"], log_policy = read_only(mdp.to_table(pi)), log(pi)
        self._set(log_ref_policy=log_policy, log_ref_mass=0.0, on_policy=ref_occupancy is None, _given=given)
        if ref_occupancy is not None:
            mu = policies.pair_masses(mdp, ref_occupancy, "ref_occupancy")
            if not mu.any():
                raise InvalidProblem("ref_occupancy is zero everywhere. It needs some mass.")
            given["ref_occupancy"], log_mass = read_only(mdp.to_table(mu)), log_sum(log(mu))
            rounding = abs(log_mass) <= checks.sum_tolerance(ref_occupancy)
            self._set(log_ref_occupancy=log(mu) - log_mass * rounding, log_ref_mass=log_mass * (not rounding))
        if mdp.criterion == "average":
            self._require_one_class()

    def _require_one_class(self) -> None:
        mdp = self.mdp
        pairs = structure.reachable(mdp)[mdp.pair_state]
        pairs = pairs if self.on_policy else pairs | np.isfinite(self.log_ref_occupancy)
        component = structure.end_components(mdp, pairs)[0]
        whose = "model is not weakly communicating"
        if component.max() == 0 and self._given:
            component = structure.end_components(mdp, self.allowed)[0]
            whose = "reference is multichain"
        if component.max() > 0:
            first, second = (mdp.state_name(int(np.argmax(component == c))) for c in (0, 1))
            raise UnsupportedChain(
                f"Average-reward {type(self).__name__} needs one recurrent class, but the {whose}: states "
                f"{first} and {second} lie in separate classes. Use lpmdp.LP, which serves multichain "
                "models, or a discount."
            )

    @cached_property
    def log_ref_occupancy(self) -> Floats:
        return read_only(policies.log_occupancy(self.mdp, self.log_ref_policy))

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
        problem = copy.copy(self)
        for name in ("ref_policy", "ref_occupancy", "log_ref_occupancy"):
            problem.__dict__.pop(name, None)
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
    alpha: float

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
    cost = mdp.to_pairs(given[0], f"The cost of {name}")
    budget = checks.as_number(given[1], f"The budget of {name}", InvalidProblem)
    checks.check_finite(cost, lambda i: f"The cost of {name} at {mdp.pair_name(i)}", InvalidProblem)
    checks.check_finite(np.array([budget]), lambda _: f"The budget of {name}", InvalidProblem)
    return read_only(mdp.to_table(cost)), budget
