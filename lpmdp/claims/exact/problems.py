"""The problems LP, QLP, REPS and Q-REPS on a generic model."""

import copy
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from lpmdp.arithmetic.arrays import exact, nonzero
from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.claims.exact.generic import Generic, array, first_symbol, floats, locked
from lpmdp.claims.exact.models import GenericMDP, pair_policy
from lpmdp.model.problems import LP, QLP, QREPS, REPS


class GenericProblem(Generic):
    kind: ClassVar[Any]
    borrowed = ("q_form", "is_linear", "is_plain", "on_policy")

    def __init__(self, mdp: GenericMDP, features: Any = None, constraints: Any = None) -> None:
        self.mdp, self.features = mdp, None if features is None else locked(array(features))
        self.constraints = tuple((locked(array(cost)), array(budget)) for cost, budget in constraints or ())
        self.shadow = self._in_floats()

    def _in_floats(self) -> Any:
        limits = [(floats(cost), floats(budget)) for cost, budget in self.constraints]
        features = None if self.features is None else floats(self.features)
        return self.kind(self.mdp.shadow, features=features, constraints=limits, **self._own_floats())

    def _own_floats(self) -> dict[str, Any]:
        return {}

    def _arguments(self) -> dict[str, Any]:
        return {"mdp": self.mdp, "features": self.features, "constraints": self.constraints}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self._arguments() | changes)

    @cached_property
    def basis(self) -> Any:
        if self.features is None:
            return None
        rows = self.features[self.mdp.available.ravel()] if self.q_form else self.features
        return np.kron(np.eye(self.mdp.horizon), rows) if self.mdp.horizon else rows

    @cached_property
    def costs(self) -> Any:
        by_pair = [self.mdp.flow.to_pairs(cost) for cost, _ in self.constraints]
        return exact(by_pair).reshape(-1, self.mdp.flow.n_pairs)

    @cached_property
    def budgets(self) -> Any:
        return exact([budget for _, budget in self.constraints])


class GenericLP(GenericProblem):
    kind = LP


class GenericQLP(GenericProblem):
    kind = QLP


class GenericRegularised(GenericProblem):
    """``pi_ref`` and ``mu_ref`` are the reference by pair. In balls no mass underflows, so none is a log."""

    def _set_up(
        self, mdp: GenericMDP, rates: tuple[Any, Any], reference: tuple[Any, Any], *rest: Any
    ) -> None:
        self.eta, self.alpha = map(array, rates)
        if not mdp.flow.is_distribution or first_symbol(mdp.flow.M, mdp.rewards, rates) is not None:
            stop(NotRunnable("a regularised problem needs real numbers, and a discount or average reward"))
        self._reference: tuple[Any, ...] = reference
        GenericProblem.__init__(self, mdp, *rest)

    def _own_floats(self) -> dict[str, Any]:
        own = {name: given for name, given in self._arguments().items() if given is not None}
        return {name: floats(own[name]) for name in own.keys() - {"mdp", "features", "constraints"}}

    def _arguments(self) -> dict[str, Any]:
        own = {"eta": self.eta, "ref_policy": self._reference[0], "ref_occupancy": self._reference[1]}
        return super()._arguments() | own | ({"alpha": self.alpha} if self.kind.q_form else {})

    @cached_property
    def pi_ref(self) -> Any:
        if self._reference[0] is None:
            return 1 / exact(np.diff(self.mdp.pair_offsets))[self.mdp.pair_state]
        return pair_policy(self.mdp, self._reference[0], "ref_policy")

    @cached_property
    def mu_ref(self) -> Any:
        if self._reference[1] is None:
            return self.mdp.flow.occupancy(self.pi_ref)
        masses = self.mdp.to_pairs(self._reference[1])
        return masses if self.shadow.log_ref_mass else masses / masses.sum()

    def about(self, policy: Any, masses: Any = None) -> Self:
        """The same problem about a reference by pair. Its shadow keeps the masses that floats would lose."""
        problem = copy.copy(self)
        problem._reference = tuple(x if x is None else self.mdp.to_table(x) for x in (policy, masses))
        problem.pi_ref, problem.mu_ref = policy, self.mdp.flow.occupancy(policy) if masses is None else masses
        logs = (x if x is None else floats(np.log(x)) for x in (policy, masses))
        problem.shadow = self.shadow.with_reference(*logs)
        return problem

    @property
    def ref_policy(self) -> Any:
        return self.mdp.to_table(self.pi_ref)

    @property
    def ref_occupancy(self) -> Any:
        return self.mdp.to_table(self.mu_ref)

    @property
    def log_ref_policy(self) -> Any:
        return np.log(self.pi_ref)

    @property
    def log_ref_occupancy(self) -> Any:
        return np.log(self.mu_ref)

    @property
    def allowed(self) -> Any:
        return nonzero(self.mu_ref) & (nonzero(self.pi_ref) | (not self.q_form))


class GenericREPS(GenericRegularised):
    kind = REPS

    def __init__(
        self,
        mdp: GenericMDP,
        eta: Any = 1,
        features: Any = None,
        ref_policy: Any = None,
        ref_occupancy: Any = None,
        constraints: Any = None,
    ) -> None:
        self._set_up(mdp, (eta, np.inf), (ref_policy, ref_occupancy), features, constraints)


class GenericQREPS(GenericRegularised):
    kind = QREPS

    def __init__(
        self,
        mdp: GenericMDP,
        eta: Any = 1,
        alpha: Any = 1,
        features: Any = None,
        ref_policy: Any = None,
        ref_occupancy: Any = None,
        constraints: Any = None,
    ) -> None:
        self._set_up(mdp, (eta, alpha), (ref_policy, ref_occupancy), features, constraints)


PROBLEMS: dict[type, Any] = {one.kind: one for one in (GenericLP, GenericQLP, GenericREPS, GenericQREPS)}
