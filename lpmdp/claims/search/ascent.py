"""Ascent on a claim's relative slack. Each optimiser is a generator: it yields values for the draws, and is
sent back what they became and their score. So it can be paused, and replayed from the scores alone.
"""

import math
import warnings
from bisect import bisect
from collections import defaultdict
from collections.abc import Generator, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from lpmdp.claims.confirmation.trial import UNINFORMATIVE
from lpmdp.instances import simpler
from lpmdp.instances.record import Draw, values_of
from lpmdp.numerics.arrays import Floats

_CONTINUOUS = ("count", "linear", "log", "discount", "rows")
_MAX_EVOLVED = 80  # coordinates, past which CMA-ES learns too slowly
_MOVED = (1, 1, 1, 2, 2, 4)  # how many draws one step may change


class Candidate(NamedTuple):
    """The draws of an instance that was tried, and its score."""

    made: Mapping[str, Draw]
    score: float


Optimiser = Generator[dict[str, Any], Candidate, None]
Phase = Generator[dict[str, Any], Candidate, Any]  # an optimiser that ends, and may return something


def to_unit(draw: Draw) -> Floats:
    """Coordinates in [0, 1], in which a step of one size means about as much everywhere."""
    value, low, high = np.asarray(draw.value, float), draw.low, draw.high
    if draw.kind == "rows":
        shares = value / value.max(axis=-1, keepdims=True)
        return 1 - np.log(shares) / math.log(low) if low else np.sqrt(shares)
    if draw.kind == "log":
        return np.log(value / low) / math.log(high / low)
    if draw.kind == "discount":
        return np.sqrt(np.log((1 - value) / (1 - low)) / math.log((1 - high) / (1 - low)))
    return (value - low) / (high - low)


def from_unit(draw: Draw, unit: Floats) -> Any:
    """Steps past an end stop at it, so that exact zeros and extreme values are reached often."""
    unit, low, high = np.minimum(np.maximum(unit, 0.0), 1.0), draw.low, draw.high
    if draw.kind == "rows":
        return low ** (1 - unit) if low else unit**2
    if draw.kind == "log":
        return low * (high / low) ** unit
    if draw.kind == "discount":
        return 1 - (1 - low) * ((1 - high) / (1 - low)) ** (unit**2)
    return low + (high - low) * unit


def movable(made: Mapping[str, Draw]) -> list[str]:
    return [name for name, draw in made.items() if draw.kind in _CONTINUOUS and draw.low < draw.high]


def coordinates(made: Mapping[str, Draw]) -> int:
    return sum(getattr(made[name].value, "size", 1) for name in movable(made))


class Coordinates:
    """Some of an instance's continuous draws, as one vector in the unit cube."""

    def __init__(self, made: Mapping[str, Draw], names: list[str]) -> None:
        self._made, self._units = made, {name: to_unit(made[name]) for name in names}
        self._cuts = np.cumsum([unit.size for unit in self._units.values()])[:-1]
        self.start = np.concatenate([unit.ravel() for unit in self._units.values()])

    def values(self, vector: Floats) -> dict[str, Any]:
        parts = zip(self._units.items(), np.split(vector, self._cuts), strict=True)
        moved = {name: from_unit(self._made[name], part.reshape(unit.shape)) for (name, unit), part in parts}
        return values_of(self._made) | moved


def climb(best: Candidate, rng: np.random.Generator, resize: bool = True) -> Optimiser:
    """Change a few draws at a time, keep what is no worse, and stride on in a direction that has paid.

    Unlike a general optimiser it also changes sizes and options, and jumps to the ends of ranges, which is
    where most bounds are tight. It learns which draws matter, and how long a step suits each.
    """
    credit: dict[str, float] = defaultdict(lambda: 0.5)
    lengths: dict[str, float] = defaultdict(lambda: 0.15)
    while True:
        names, start = movable(best.made), best.score
        if not names or rng.random() < 0.1:
            tried = yield _restructured(best.made, rng, resize)
            best = tried if tried.score >= best.score else best
            continue
        odds = list(
            accumulate((0.1 + credit[x]) * getattr(best.made[x].value, "size", 1) ** 0.3 for x in names)
        )
        count = _MOVED[int(rng.random() * len(_MOVED))]
        chosen = sorted({names[bisect(odds, odds[-1] * rng.random())] for _ in range(count)})
        units = {name: to_unit(best.made[name]) for name in chosen}
        steps = {name: _step(best.made[name], units[name], lengths[name], rng) for name in chosen}
        base, stride, ignored = best.made, 1.0, False
        while True:
            moved = {x: from_unit(base[x], units[x] + stride * step) for x, step in steps.items()}
            tried = yield values_of(base) | moved
            gain, first = tried.score - best.score, stride == 1
            best, ignored = tried if gain >= 0 else best, first and abs(gain) < 1e-9
            if gain > 1e-9:
                stride = 2 * stride + math.copysign(1, stride)
            elif first and gain < -1e-9 and tried.score > UNINFORMATIVE and count == 1:
                stride = -1.0  # the opposite direction is then likely to pay
            else:
                break
        paid = best.score > start + 1e-3 * abs(start)
        for name in chosen:
            credit[name] = 0.7 * credit[name] + 0.3 * (1.0 if paid else 0.0 if ignored else 0.3)
            lengths[name] = min(0.3, lengths[name] * (1.0 if ignored else 1.6 if paid else 0.7))


def _step(draw: Draw, unit: Floats, length: float, rng: np.random.Generator) -> Floats:
    """A step of about the length that has suited the draw, or now and then of any length."""
    style, spread = rng.random(), rng.random()
    length = 0.5 * 0.05**spread if rng.random() < 0.35 else length * 4 ** (spread - 0.5)
    step = rng.standard_normal(unit.shape) * length
    if unit.size > 1 and style < 0.25:  # to an end
        step = np.round(rng.random(unit.shape)) - unit
    if unit.size > 1 and style < 0.75:  # one entry, or one row
        shape = unit.shape if rng.random() < 0.5 else (*unit.shape[:-1], 1)
        step *= (np.arange(math.prod(shape)) == int(rng.random() * math.prod(shape))).reshape(shape)
    elif draw.kind == "rows" and style < 0.85:  # all the mass of one row to one place
        step = np.zeros(unit.shape)
        row = step.reshape(-1, unit.shape[-1])[rng.integers(unit.size // unit.shape[-1])]
        row[:] = -1.0
        row[rng.integers(len(row))] = 1.0
    elif style > 0.95:  # everything towards its nearer end
        step = (np.round(unit) - unit) * rng.random()
    blocked = (np.minimum(np.maximum(unit + step, 0.0), 1.0) == unit).all()
    return -step if blocked else step


def _restructured(made: Mapping[str, Draw], rng: np.random.Generator, resize: bool) -> dict[str, Any]:
    """One quantity drawn afresh, or one state, action or feature fewer or more."""
    given = values_of(made)
    names = [name for name, draw in made.items() if draw.low < draw.high and (resize or draw.kind != "size")]
    if not names:
        return given
    name = names[rng.integers(len(names))]
    draw = made[name]
    if draw.kind != "size":
        del given[name]
    elif draw.value > draw.low and (draw.value == draw.high or rng.random() < 0.7):
        return simpler.without(made, name, rng.integers(draw.value))
    else:
        given[name] += 1
    return given


def can_evolve(made: Mapping[str, Draw]) -> bool:
    return 2 <= coordinates(made) <= _MAX_EVOLVED


def evolve(start: Candidate, rng: np.random.Generator) -> Optimiser:
    """CMA-ES over all the continuous draws, for ridges along which several must move together."""
    with warnings.catch_warnings(action="ignore"):
        import cma

    space = Coordinates(start.made, movable(start.made))
    options = {"randn": lambda *shape: rng.standard_normal(shape), "seed": np.nan, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(space.start, 0.15, options)
    while True:
        vectors, losses = strategy.ask(), []
        for vector in vectors:
            tried = yield space.values(vector)
            outside = vector - vector.clip(0, 1)
            losses.append(1e-2 * (outside @ outside) - tried.score)
        with warnings.catch_warnings(action="ignore"):
            strategy.tell(vectors, losses)
