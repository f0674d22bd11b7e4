"""The record of the named quantities that an instance is built from.

A recipe asks for each by name. It is fresh from a source, unless a search or the shrinker has given a value,
which is then brought within its bounds. So whatever they try is a member of the family.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from lpmdp.instances import patterns
from lpmdp.instances.sources import Source
from lpmdp.numerics.arrays import EPS, Bools, Floats

T = TypeVar("T")
Kind = Literal["size", "option", "flags", "count", "linear", "log", "discount", "rows"]
_NUMBERS = {"log": patterns.magnitude, "discount": patterns.discount}


class Draw(NamedTuple):
    """One quantity. Each axis of a table bears the name of the size that it runs over."""

    kind: Kind
    value: Any
    low: float
    high: float
    axes: tuple[str, ...] = ()


class Draws:
    """Hands out quantities to a recipe, and keeps them in ``made``. A name asked for twice has one value."""

    def __init__(self, source: Source, given: Mapping[str, Any] | None = None) -> None:
        self.source, self._given = source, dict(given or {})
        self.made: dict[str, Draw] = {}

    def size(self, name: str, low: int, high: int) -> int:
        count = self._given.get(name)
        if count is None:
            count = low if low == high else patterns.size(self.source, low, high)
        return self._keep(name, Draw("size", min(max(count, low), high), low, high))

    def option(self, name: str, options: Sequence[T]) -> T:
        """One of ``options``, which has the simplest first. Repeat one to make it likelier."""
        index, last = self._given.get(name), len(options) - 1
        if index is None:
            index = last and self.source.integer(0, last)
        return options[self._keep(name, Draw("option", min(index, last), 0, last))]

    def number(self, name: str, low: float, high: float, kind: Kind = "linear") -> float:
        value = self._given.get(name)
        if value is None:
            value = low if low == high else _NUMBERS.get(kind, patterns.number)(self.source, low, high)
        value = round(value) if kind == "count" else value
        return self._keep(name, Draw(kind, float(min(max(value, low), high)), low, high))

    def table(self, name: str, axes: tuple[str, ...], low: float, high: float) -> Floats:
        def fresh(source: Source, shape: patterns.Shape) -> Floats:
            return patterns.table(source, shape, 0.0 if low < 0 < high and source.flag(0.5) else low, high)

        values = np.minimum(np.maximum(self._array(name, axes, fresh), low), high)
        return self._keep(name, Draw("linear", values, low, high, axes))

    def flags(self, name: str, axes: tuple[str, ...]) -> Bools:
        return self._keep(name, Draw("flags", self._array(name, axes, patterns.flags), 0, 1, axes)) > 0

    def rows(self, name: str, axes: tuple[str, ...], fresh: Callable[..., Floats] = patterns.rows) -> Floats:
        """Distributions along the last axis."""
        return self._keep(name, Draw("rows", normalised(self._array(name, axes, fresh)), 0, 1, axes))

    def positive_rows(self, name: str, axes: tuple[str, ...], least: float) -> Floats:
        """Distributions in which no mass is below ``least`` times the largest."""
        weights = self._array(name, axes, lambda source, shape: patterns.policy(source, shape, least))
        weights = np.maximum(weights, least * weights.max(axis=-1, keepdims=True))
        return self._keep(name, Draw("rows", normalised(weights), least, 1, axes))

    def _array(self, name: str, axes: tuple[str, ...], fresh: Callable[..., Floats]) -> Floats:
        shape, given = tuple(self.made[axis].value for axis in axes), self._given.get(name)
        if given is not None and given.shape == shape:
            return given
        values = np.array(fresh(self.source, shape), float)
        if given is not None and given.ndim == len(shape):  # a size has changed: keep what still fits
            common = tuple(map(slice, map(min, given.shape, shape)))
            values[common] = given[common]
        return values

    def _keep(self, name: str, draw: Draw) -> Any:
        self.made[name], self._given[name] = draw, draw.value
        return draw.value


def values_of(made: Mapping[str, Draw]) -> dict[str, Any]:
    """What to give ``Draws`` to build the same instance again."""
    return {name: draw.value for name, draw in made.items()}


def normalised(weights: Floats) -> Floats:
    """Rows that sum to 1. An empty row becomes uniform, and one that is right keeps its last bits."""
    sums = np.add.reduce(weights, axis=-1, keepdims=True)
    if np.count_nonzero(sums) < sums.size:
        return normalised(weights + (sums == 0))
    sums[abs(sums - 1) <= 2 * EPS] = 1.0
    return weights / sums
