"""The kinds of parameter that a claim can receive beside its instance. ``lpmdp.draws`` makes them.

Each is a frozen record of its constraints, so that other arithmetics can state the same set of values.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.instances.bounds import Bounds
from lpmdp.instances.horizons import effective_horizon
from lpmdp.instances.recipes import dynamics, models
from lpmdp.instances.recipes.dynamics import PAIR
from lpmdp.instances.record import Draws
from lpmdp.model import graphs
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats

_LEAST_MASS = 1e-4  # the least ratio of two masses in a positive distribution
_MAX_CELLS = 50_000  # of P, past which a second model has only the transitions that the first one has


class Context(NamedTuple):
    """What a parameter is drawn for. ``leading`` names the axes of the sequences that it lies within."""

    draws: Draws
    mdp: MDP
    bounds: Bounds
    scale: float  # of the rewards
    leading: tuple[str, ...] = ()

    def each(self, name: str, make: Any) -> Any:
        """``make(name)``, or tuples of such values along the leading axes."""
        if not self.leading:
            return make(name)
        inner = self._replace(leading=self.leading[1:])
        return tuple(inner.each(f"{name} {k}", make) for k in range(self.draws.made[self.leading[0]].value))


class Parameter:
    @property
    def degree(self) -> int:
        """It is in units of reward to this power."""
        return 0

    def draw(self, context: Context, name: str) -> Any:
        raise NotImplementedError


@dataclass(frozen=True)
class Scalar(Parameter):
    """A real number in [low, high]."""

    low: float
    high: float

    def draw(self, context: Context, name: str) -> Any:
        if context.leading:
            return context.draws.table(name, context.leading, self.low, self.high)
        kind: Any = "log" if 0 < 100 * self.low <= self.high else "linear"
        return context.draws.number(name, self.low, self.high, kind)


@dataclass(frozen=True)
class Rate(Parameter):
    """A positive number: one in [low, high], divided by the scale of the rewards."""

    degree = -1
    low: float
    high: float

    def draw(self, context: Context, name: str) -> Any:
        rates = context.each(name, lambda key: context.draws.number(key, self.low, self.high, "log"))
        return (np.array(rates) if context.leading else rates) / context.scale


@dataclass(frozen=True)
class Choice(Parameter):
    """One of some numbers or texts."""

    options: Sequence[Any]

    def draw(self, context: Context, name: str) -> Any:
        return context.each(name, lambda key: context.draws.option(key, self.options))


@dataclass(frozen=True)
class Table(Parameter):
    """Real numbers by state, or by state and action, in [low, high]. An end may be infinite.

    The entry of an unavailable pair or a terminal state is 0.
    """

    axes: tuple[str, ...]
    low: float = -math.inf
    high: float = math.inf

    @property
    def degree(self) -> int:
        return int(math.isinf(self.high - self.low))

    def draw(self, context: Context, name: str) -> Floats:
        draws, mdp = context.draws, context.mdp
        axes = (*context.leading, *models.step_axes(mdp), *self.axes)
        if math.isfinite(self.high - self.low):
            table = draws.table(name, axes, self.low, self.high)
        else:
            size = context.scale * draws.number(f"size of {name}", 0.1, 2 * effective_horizon(mdp), "log")
            if math.isfinite(self.low):
                table = self.low + size * draws.table(name, axes, 0, 1)
            elif math.isfinite(self.high):
                table = self.high - size * draws.table(name, axes, 0, 1)
            else:
                table = size * draws.table(name, axes, -1, 1)
        going = mdp.flow.to_state_table(~mdp.flow.terminal)
        return np.where(going[..., None] & mdp.available if self.axes == PAIR else going, table, 0.0)


@dataclass(frozen=True)
class Policy(Parameter):
    """[S, A], with rows that are distributions over the available actions."""

    positive: bool = False
    deterministic: bool = False

    def draw(self, context: Context, name: str) -> Floats:
        least = _LEAST_MASS * self.positive
        policy = models.policy(context.draws, context.mdp, least, name, context.leading)
        return dynamics.likeliest(policy) if self.deterministic else policy.copy()


@dataclass(frozen=True)
class Distribution(Parameter):
    """[S], not negative, with sum 1."""

    positive: bool = False

    def draw(self, context: Context, name: str) -> Floats:
        draws, axes = context.draws, (*context.leading, "state")
        return np.array(
            draws.positive_rows(name, axes, _LEAST_MASS) if self.positive else draws.rows(name, axes)
        )


@dataclass(frozen=True)
class Features(Parameter):
    """[S, m] or [S·A, m], with entries in [−1, 1] and at most ``max_features`` independent columns."""

    axes: tuple[str, ...]
    max_features: int
    constant: bool

    def draw(self, context: Context, name: str) -> Floats:
        draws, mdp = context.draws, context.mdp
        used = np.flatnonzero(mdp.available) if self.axes == PAIR else np.arange(mdp.n_states)
        count = draws.size(f"{name} feature", 1, min(self.max_features, len(used)))
        table = draws.table(name, (*context.leading, *self.axes, f"{name} feature"), -1, 1)
        features = table.reshape(*table.shape[: len(context.leading)], -1, count).copy()
        for matrix in features.reshape(-1, *features.shape[-2:]):
            if self.constant:
                matrix[:, 0] = 1.0
            if np.linalg.svd(matrix[used], compute_uv=False)[-1] < 1e-3:
                first = int(self.constant)
                matrix[used[:count], first:] = np.eye(count)[:, first:]
        return features


@dataclass(frozen=True)
class SecondModel(Parameter):
    """A model with the first one's shape, criterion, discount and start, under the family's assumptions.

    It is (1 − ε) × the first + ε × another, for some ε up to ``distance``.
    """

    degree = 1
    same_transitions: bool = False
    same_rewards: bool = False
    distance: float = 1.0

    def draw(self, context: Context, name: str) -> Any:
        return context.each(name, lambda key: self._model(context, key))

    def _model(self, context: Context, name: str) -> MDP:
        draws, mdp, bounds, scale, _ = context
        share = 1.0
        if self.distance < 1 or (not bounds.deterministic and draws.option(f"{name} is near", (False, True))):
            most = self.distance * (1 - 1e-12) if self.distance < 1 else 1.0  # rounding must not pass it
            share = draws.number(f"distance of {name}", most / 1000, most, "log")

        def entries(stage: Dynamics) -> Entries:
            P, r = stage.sparse_transitions, stage.rewards
            if not self.same_transitions:
                P = (1 - share) * P + share * _other_transitions(context, stage, f"{name} transitions")
            if not self.same_rewards:
                low, high = bounds.rewards or (-scale, scale)
                table = draws.table(f"{name} rewards", PAIR, *bounds.rewards or (-1, 1))
                other = (1.0 if bounds.rewards else scale) * table[mdp.available]
                r = _with_finite_values(mdp, np.clip((1 - share) * r + share * other, low, high))
            moves = P.tocoo()
            return Entries(
                mdp.pair_state[moves.row], mdp.pair_action[moves.row], moves.col, moves.data, r[moves.row]
            )

        return models.rebuilt(mdp, entries)


def _with_finite_values(mdp: MDP, rewards: Floats) -> Floats:
    """Where rewards are summed without end, pairs that can be repeated for ever keep the first model's."""
    return (
        rewards if mdp.flow.has_fixed_mass else np.where(graphs.end_components(mdp)[1], mdp.rewards, rewards)
    )


def _other_transitions(context: Context, mdp: Dynamics, name: str) -> sparse.csr_array:
    """A large model keeps its graph, and so does one under total reward, to keep its values finite."""
    draws = context.draws
    if mdp.n_states**2 * mdp.n_actions <= _MAX_CELLS and context.mdp.flow.has_fixed_mass:
        return sparse.csr_array(
            dynamics.transitions(draws, context.bounds, mdp.available, name)[mdp.available]
        )
    offsets, states, probabilities, _ = mdp.successors
    draws.size("transition", len(states), len(states))
    weights = probabilities * draws.table(name, ("transition",), 0.01, 1)
    weights /= np.add.reduceat(weights, offsets[:-1])[mdp.entry_pair]
    return sparse.csr_array((weights, states, offsets), shape=(mdp.n_pairs, mdp.n_states))


@dataclass(frozen=True)
class Repeated(Parameter):
    """From ``shortest`` to ``longest`` values of one kind: a tuple of models or options, or else an array."""

    item: Parameter
    shortest: int
    longest: int

    def draw(self, context: Context, name: str) -> Any:
        axis = f"{name} length {len(context.leading)}"
        context.draws.size(axis, self.shortest, self.longest)
        return self.item.draw(context._replace(leading=(*context.leading, axis)), name)

    @property
    def degree(self) -> int:
        return self.item.degree
