"""A family's instances of one size, as symbols."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import exact, objects
from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.arithmetic.reals import approximate
from lpmdp.arithmetic.symbols import Symbol
from lpmdp.claims.exact.generic import data
from lpmdp.claims.exact.models import GenericMDP
from lpmdp.claims.exact.problems import PROBLEMS
from lpmdp.claims.proof.system import System
from lpmdp.instances import parameters
from lpmdp.instances.cases import Case, PolicyPoint
from lpmdp.instances.family import Family
from lpmdp.instances.record import Draws
from lpmdp.instances.sources import Seeded
from lpmdp.model.criteria import Discounted, Horizon
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP

_MAX_OPTIONS = 10_000  # of one choice, each of which is a branch of the proof


class Symbolic:
    """Builds one branch's instance. ``draws`` keeps its parts under the family's names for them."""

    def __init__(self, system: System, family: Family, states: int, actions: int) -> None:
        self.system, self.family, self.bounds, self.shape = system, family, family.bounds, (states, actions)
        self.draws: dict[str, Any] = {"state": states, "action": actions}
        self.unbounded: list[str] = []  # the draws that the family scales with the rewards

    def case(self) -> Case:
        sample = Draws(Seeded(0))
        instance, others = replace(self.family, parameters={}).build(sample)
        plain = type(instance) in (LP, QLP) and instance.is_plain and "constraint" not in sample.made
        if not (
            isinstance(instance, MDP | PolicyPoint) or (plain and not sample.made["kind of features"].high)
        ):
            reason = "proofs cover models, policies and plain LPs, but no features, budgets, exp or log"
            stop(NotRunnable(reason))
        if self.family.model is not None or set(self.bounds.criteria) - {Discounted.name, Horizon.name}:
            stop(NotRunnable("proofs cover whole families, under a discount or a finite horizon"))
        self.mdp = mdp = self._model()
        if isinstance(instance, PolicyPoint):
            kind = parameters.Policy(positive=sample.made["policy"].low > 0)
            first, *rest = (self._parameter(kind, f"{name} policy".strip()) for name in ("", *others))
            instance, others = PolicyPoint._make((mdp, first)), dict(zip(others, rest, strict=True))
        else:
            instance = PROBLEMS[type(instance)](self.mdp) if plain else self.mdp
        drawn = {
            name: self._parameter(kind, f"parameter {name}") for name, kind in self.family.parameters.items()
        }
        return Case(instance, {**others, **drawn})

    def _choose(self, name: str, options: Sequence[Any]) -> Any:
        if len(options) > _MAX_OPTIONS:
            stop(NotRunnable(f"the {name} has {len(options):,} options, and a proof takes them one by one"))
        return self.system.branch.choose(name, lambda: options)

    def _option(self, name: str, options: Sequence[Any]) -> Any:
        """One of the options. The family's draw is its index."""
        return options[self._draw(name, self._choose(name, range(len(options))))]

    def _draw(self, name: str, value: Any) -> Any:
        self.draws[name] = value
        return value

    def _numbers(self, name: str, shape: tuple[int, ...], low: float, high: float) -> Any:
        if low == high:
            return data(np.full(shape, low))
        system = self.system
        table = system.new(
            name.removeprefix("parameter "), shape, ">" if low > 0 else ">=" if low == 0 else None
        )
        for x in objects(table).flat:
            gaps = [x - data(low)] * (low not in (0, -math.inf)) + [data(high) - x] * (high < math.inf)
            system.define(x, [(system.atom(gap, ">="),) for gap in gaps])
        return table

    def _share(self, name: str, low: float, high: float, below_one: bool = False) -> Any:
        """A number within [0, 1]. Its distance from 1 is an unknown too, for proofs to multiply by."""
        if low == high:
            return data(low)
        system = self.system
        x, rest = system.new(name.removeprefix("parameter "), (2,), ">=", simplex=True)
        for unknown, is_positive in ((x, low > 0), (rest, high < 1 or below_one)):
            index = system.index(unknown)
            system.unknowns[index] = system.unknowns[index]._replace(
                sense=">" if is_positive else ">=", is_complement=unknown is rest
            )
        gaps = [x - data(low)] * (low > 0) + [data(high) - x] * (high < 1)
        system.define(x, [(system.atom(gap, ">="),) for gap in gaps])
        return x

    def _rows(self, name: str, allowed: Any, positive: bool = False, deterministic: bool = False) -> Any:
        """Distributions along the last axis, over the places that are allowed."""
        rows = exact(np.zeros(allowed.shape))
        for place in np.ndindex(allowed.shape[:-1]):
            columns = np.flatnonzero(allowed[place]).tolist()
            if deterministic or len(columns) == 1:
                rows[(*place, self._choose(name, columns))] = exact(1)
            else:
                label = name.removeprefix("parameter ") + "".join(f"_{i}" for i in place)
                rows[(*place, columns)] = self.system.new(
                    label, (len(columns),), ">" if positive else ">=", True
                )
        return self._draw(name, rows)

    def _model(self) -> GenericMDP:
        bounds, (S, A) = self.bounds, self.shape
        self.available = np.ones((S, A), bool)
        if bounds.masks:
            patterns = [row for row in itertools.product((True, False), repeat=A) if any(row)]
            self.available = np.array([self._choose("available", patterns) for _ in range(S)])
        self._draw("unavailable", 1.0 * ~self.available)
        criterion = self._option("criterion", bounds.criteria)
        options: dict[str, Any] = {"available": self.available}
        self.steps: tuple[int, ...] = ()
        if criterion == Horizon.name:
            options["horizon"] = self._draw(
                "step", self._choose("horizon", range(bounds.horizon[0], bounds.horizon[1] + 1))
            )
            self.steps = (options["horizon"],)
            if bounds.terminal_rewards:
                options["terminal"] = self._rewards("terminal rewards", (S,))
        if criterion == Discounted.name or bounds.discount:
            low, high = bounds.discount or (0, 1)
            options["discount"] = self._draw("discount", self._share("discount", low, high, below_one=True))
        options["initial"] = self._rows("initial", np.ones(S, bool))
        mdp = GenericMDP(self._transitions("transitions"), self._stage_rewards(), **options)
        if bounds.reachable:
            P = mdp.stage_transitions.sum(axis=(0, 2))
            self._require(
                mdp.initial[~seen].sum() + mdp.discount * P[seen][:, ~seen].sum()
                for seen in _subsets(S)
                if not seen.all()
            )
        return mdp

    @property
    def _stages(self) -> tuple[int, ...]:
        return self.steps if self.bounds.time_varying else ()

    def _transitions(self, name: str) -> Any:
        bounds, (S, A) = self.bounds, self.shape
        P = self._rows(name, np.ones((*self._stages, S, A, S), bool), deterministic=bounds.deterministic)
        if self._stages:
            self.draws |= {f"{name} {h}" if h else name: stage for h, stage in enumerate(P)}
        # Aperiodicity is left out. A proof without it covers more models, and a refutation is checked anyway.
        choices = [np.eye(A, dtype=bool)[row] for row in map(np.flatnonzero, self.available)]
        policies = (
            [*map(np.array, itertools.product(*choices))]
            if bounds.ergodic
            else [self.available] * bounds.communicating
        )
        for stage, used in itertools.product(P.reshape(-1, S, A, S), policies):
            moves = (stage * used[..., None]).sum(axis=1)
            self._require(moves[inside][:, ~inside].sum() for inside in _subsets(S) if 0 < inside.sum() < S)
        return P

    def _require(self, positives: Any) -> None:
        self.system.conditions += [(self.system.atom(number, ">"),) for number in positives]

    def _stage_rewards(self) -> Any:
        by_move = self.shape[:1] * self.bounds.transition_rewards
        self.draws |= {"rewards by transition": 2, "varies": 1, "has terminal rewards": 1}
        r = self._rewards(
            "rewards by step" if self._stages else "rewards", (*self._stages, *self.shape, *by_move)
        )
        return np.repeat(r[..., None], self.shape[0], -1) if self._stages and not by_move else r

    def _rewards(self, name: str, shape: tuple[int, ...]) -> Any:
        self.unbounded += [name] * (self.bounds.rewards is None)
        return self._draw(name, self._numbers(name, shape, *self.bounds.rewards or (-math.inf, math.inf)))

    def _parameter(self, kind: Any, name: str, leading: tuple[int, ...] = ()) -> Any:
        """``leading`` holds the lengths of the sequences that the parameter lies within."""
        S = self.shape[0]
        match kind:
            case parameters.Repeated(item, shortest, longest):
                length = self._draw(
                    f"{name} length {len(leading)}", self._choose(name, range(shortest, longest + 1))
                )
                return self._parameter(item, name, (*leading, length))
            case parameters.Scalar(low, high):
                is_share = not leading and 0 <= low <= high <= 1
                return self._draw(
                    name,
                    self._share(name, low, high) if is_share else self._numbers(name, leading, low, high),
                )
            case parameters.Table(axes, low, high):
                shape = (*leading, *self.steps, *self.shape[: len(axes)])
                table = self._numbers(name, shape, low, high)
                self.draws[name], self.draws[f"size of {name}"] = table, 1.0
                if math.isinf(high - low):
                    self.unbounded.append(name)
                    if low > -math.inf:  # the family draws the distance from the finite end
                        self.draws[name] = table - data(low)
                    elif high < math.inf:
                        self.draws[name] = data(high) - table
                return table * self.available if len(axes) == 2 else table
            case parameters.Policy(positive, deterministic):
                allowed = np.broadcast_to(self.available, (*leading, *self.steps, *self.shape))
                return self._rows(name, allowed, positive, deterministic)
            case parameters.Distribution(positive):
                return self._rows(name, np.ones((*leading, S), bool), positive)
        if leading:
            return tuple(self._parameter(kind, f"{name} {k}", leading[1:]) for k in range(leading[0]))
        match kind:
            case parameters.Choice(options):
                option = self._option(name, options)
                return data(option) if isinstance(option, float) else option
            case parameters.Rate():
                return self._draw(name, self.system.new(name.removeprefix("parameter "), sense=">"))
            case parameters.SecondModel():
                return self._second_model(kind, name)
        return stop(NotRunnable(f"proofs do not cover a parameter of the kind {type(kind).__name__}"))

    def _second_model(self, kind: parameters.SecondModel, name: str) -> GenericMDP:
        """A mixture of the first model and another.

        The mixtures with a share of exactly ``distance`` include those with a smaller one, unless the other
        model must be deterministic. Only then is the share an unknown.
        """
        P, r = self.mdp.as_arguments()
        least = 0 if self.bounds.deterministic and kind.distance < 1 else kind.distance
        share = self._share(f"distance of {name}", least, kind.distance)
        self.draws |= {f"{name} is near": 0, f"distance of {name}": share}
        changes = {}
        if not kind.same_transitions:
            changes["transitions"] = (1 - share) * P + share * self._transitions(f"{name} transitions")
        if not kind.same_rewards:
            other = self._rewards(f"{name} rewards", (*self._stages, *self.shape))
            changes["rewards"] = (1 - share) * r + share * (other[..., None] if self.mdp.varies else other)
        return self.mdp.replace(**changes)

    def found(self, values: Mapping[str, float]) -> tuple[Family, dict[str, Any]]:
        """A solver's solution as draws of the family, which is widened to hold them if it must be."""
        numbers = [values.get(one.name, 0.5 * bool(one.sense)) for one in self.system.unknowns]

        def value(x: Any) -> float:
            if type(x) is not Symbol:
                return approximate(x)
            return sum(
                float(c) * math.prod(numbers[i] for i in m) for m, c in self.system.atom(x, "=").terms.items()
            )

        given: dict[str, Any] = {
            name: draw
            if isinstance(draw, int | float)
            else np.array(np.frompyfunc(value, 1, 1)(objects(draw)), float)[()]
            for name, draw in self.draws.items()
        }
        size = 2.0 ** math.ceil(math.log2(max([1, *(np.abs(given[name]).max() for name in self.unbounded)])))
        scale = size if self.bounds.rewards is None else max(map(abs, self.bounds.rewards)) or 1.0
        for name in self.unbounded:
            given[name], given[f"size of {name}"] = given[name] / size, size / scale
        discount = min(max(self.bounds.max_discount, given.get("discount", 0)), math.nextafter(1, 0))
        bounds = replace(self.bounds, reward_scales=(size,), max_discount=discount)
        return replace(self.family, bounds=bounds), given


def _subsets(size: int) -> list[Any]:
    return [np.array(flags) for flags in itertools.product((False, True), repeat=size)]
