"""Problems: a model with features, budgets and the arguments of its penalties."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpmdp.errors import UnsupportedChain
from lpmdp.instances import patterns
from lpmdp.instances.bounds import Bounds, Range
from lpmdp.instances.cases import NotApplicable
from lpmdp.instances.recipes.dynamics import PAIR, likeliest
from lpmdp.instances.recipes.models import model, policy, step_axes
from lpmdp.instances.record import Draws
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import log_uniform_policy, occupancy
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Floats


@dataclass(frozen=True)
class Regulariser:
    """The rates and references of REPS or Q-REPS. ``families.qreps_problems`` explains the fields."""

    ranges: Mapping[str, Range | None]  # of eta and alpha, where they were given
    rates: Range
    reference: str
    skew: float

    def arguments(self, draws: Draws, mdp: MDP, scale: float) -> dict[str, Any]:
        return self.references(draws, mdp) | {name: self.rate(draws, name, scale) for name in self.ranges}

    def rate(self, draws: Draws, name: str, scale: float) -> float:
        given = self.ranges[name]
        return draws.number(name, *given or self.rates, "log") / (1 if given else scale)

    def references(self, draws: Draws, mdp: MDP) -> dict[str, Floats]:
        if self.reference == "uniform":
            return {}
        reference = {"ref_policy": policy(draws, mdp, self.skew, "reference policy")}
        if self.reference == "any" and draws.option("off-policy", (False, True)):
            states = draws.positive_rows("reference states", (*step_axes(mdp), "state"), self.skew**0.5)
            actions = reference["ref_policy"]
            if draws.option("other conditional", (False, True)):
                actions = policy(draws, mdp, self.skew**0.5, "reference actions")
            states = states * mdp.flow.to_state_table(~mdp.flow.terminal)
            reference["ref_occupancy"] = states[..., None] * actions
        return reference


@dataclass(frozen=True)
class Penalties(Regulariser):
    """The penalty of a ``Convex`` problem, which is one of some sums of terms."""

    sums: tuple[tuple[Any, ...], ...]  # of classes of ``Penalty``

    def arguments(self, draws: Draws, mdp: MDP, scale: float) -> dict[str, Any]:
        kinds, references = draws.option("penalty", self.sums), self.references(draws, mdp)
        pi, mu = references.get("ref_policy"), references.get("ref_occupancy")
        if mu is None and pi is not None and not all(kind.acts_on_policy for kind in kinds):
            mu = occupancy(mdp, pi)
            if not np.isfinite(mu).all() or not mu.any():
                raise UnsupportedChain("The reference policy has no finite occupancy.")
        terms = [
            kind(self.rate(draws, "alpha", scale), pi)
            if kind.acts_on_policy
            else kind(self.rate(draws, "eta", scale), mu)
            for kind in kinds
        ]
        return {"penalty": terms[0] if len(terms) == 1 else terms}


@dataclass(frozen=True)
class Problems:
    """The recipe of a problem. ``families.qreps_problems`` explains the fields."""

    kind: type[Problem]
    features: tuple[str, ...]
    pairs: tuple[bool, ...]  # whether features describe states, pairs, or either
    max_features: int
    constant: bool
    constraints: tuple[int, int]
    regulariser: Regulariser | None

    def draw(self, draws: Draws, bounds: Bounds, own: MDP | None) -> tuple[Problem, float]:
        """A problem, and the scale of its rewards."""
        style = draws.option("kind of features", self.features)
        factors = self.max_features * (style == "factored")
        mdp, scale, features = model(draws, bounds, own, factors, unichain=self.regulariser is not None)
        if style in ("random", "aggregated"):
            features = self._features(draws, style, own)
        arguments: dict[str, Any] = {"features": features, "constraints": self._constraints(draws, mdp)}
        try:
            if self.regulariser is not None:
                arguments |= self.regulariser.arguments(draws, mdp, scale)
            return self.kind(mdp, **arguments), scale
        except UnsupportedChain as error:
            needs = (
                "a weakly communicating model"
                if mdp.flow.has_gain
                else "a reference policy that ends the run"
            )
            raise NotApplicable(f"needs {needs}") from error

    def _features(self, draws: Draws, style: str, own: MDP | None) -> Floats:
        m = draws.size("feature", 1 if own is None else self.max_features, self.max_features)
        axes = (*PAIR, "feature") if draws.option("features of pairs", self.pairs) else ("state", "feature")
        if style == "aggregated":
            return likeliest(draws.rows("groups", axes, patterns.points)).reshape(-1, m)
        matrix = draws.table("random features", axes, -1, 1).reshape(-1, m).copy()
        if self.constant:
            matrix[:, 0] = 1.0
        return matrix

    def _constraints(self, draws: Draws, mdp: MDP) -> list[tuple[Floats, float]]:
        """Budgets that the uniform policy meets with room to spare, so that they are strictly feasible."""
        if not self.constraints[1] or not draws.size("constraint", *self.constraints):
            return []
        costs = draws.table("costs", ("constraint", *PAIR), 0, 1)
        spare = draws.table("spare budget", ("constraint",), 1 / 64, 1 / 4)
        uniform = np.exp(mdp.flow.log_occupancy(log_uniform_policy(mdp)))
        if not np.isfinite(uniform).all():
            raise NotApplicable("needs a model in which the uniform policy ends the run")
        spent = np.array([mdp.flow.to_pairs(cost) @ uniform for cost in costs])
        return list(zip(costs, (np.ceil(64 * (spent + spare)) / 64).tolist(), strict=True))


def weights(draws: Draws, problem: Problem, name: str, leading: tuple[str, ...] = ()) -> Floats:
    """Numbers in [−1, 1], one for each weight θ of the problem, along the last axis."""
    axes = (*leading, *step_axes(problem.mdp))
    if problem.features is not None:
        count = problem.features.shape[1]
        axis = "feature" if "feature" in draws.made and draws.made["feature"].value == count else "weight"
        if axis == "weight":
            draws.size(axis, count, count)
        table = draws.table(name, (*axes, axis), -1, 1)
    elif problem.q_form:
        table = draws.table(name, (*axes, *PAIR), -1, 1)[..., problem.mdp.available]
    else:
        table = draws.table(name, (*axes, "state"), -1, 1)
    return table.reshape(*table.shape[: len(leading)], -1)
