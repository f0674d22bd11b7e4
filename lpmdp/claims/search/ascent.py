"""Ascent on a claim's relative slack. Each optimiser is a generator: it yields values for the draws, and is
sent back what they became and their score. So it can be paused, and replayed from the scores alone.
"""

import math
import warnings
from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

import numpy as np

from lpmdp.instances import simpler
from lpmdp.instances.record import Draw, values_of
from lpmdp.numerics.arrays import Floats

_CONTINUOUS = ("count", "linear", "log", "discount", "rows")


class Candidate(NamedTuple):
    """The draws of an instance that was tried, and its score."""

    made: Mapping[str, Draw]
    score: float


Optimiser = Generator[dict[str, Any], Candidate, None]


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


def climb(best: Candidate, rng: np.random.Generator, resize: bool = True) -> Optimiser:
    """Change one thing at a time, keep what is no worse, and stride on in a direction that has paid.

    Unlike a general optimiser it also changes sizes and options, and jumps to the ends of ranges, which is
    where most bounds are tight.
    """
    credit: dict[str, float] = {}
    while True:
        names = movable(best.made)
        if not names or rng.random() < 0.1:
            tried = yield _restructured(best.made, rng, resize)
            best = tried if tried.score >= best.score else best
            continue
        odds = np.array([(0.2 + credit.get(x, 0.5)) * np.size(best.made[x].value) ** 0.3 for x in names])
        chosen = {
            names[i] for i in np.searchsorted(odds.cumsum(), odds.sum() * rng.random(rng.choice(_MOVED)))
        }
        steps = {name: _step(best.made[name], rng) for name in names if name in chosen}
        start = best.score
        while True:
            moved = {x: from_unit(best.made[x], to_unit(best.made[x]) + step) for x, step in steps.items()}
            if (
                all(np.array_equal(value, best.made[x].value) for x, value in moved.items())
                and best.score > start
            ):
                break
            tried = yield values_of(best.made) | moved
            gain = tried.score - best.score
            best = tried if gain >= 0 else best
            if gain <= 1e-9 or any(
                x not in best.made or np.shape(best.made[x].value) != steps[x].shape for x in steps
            ):
                break
            steps = {name: 2 * step for name, step in steps.items()}
        for name in steps:
            credit[name] = 0.75 * credit.get(name, 0.5) + 0.25 * (best.score > start + 1e-4)


_MOVED = (1, 1, 1, 2, 2, 4)


def _step(draw: Draw, rng: np.random.Generator) -> Floats:
    unit = to_unit(draw)
    step = rng.standard_normal(unit.shape) * 0.5 * 0.05 ** rng.random()
    style = rng.random()
    if unit.size > 1 and style < 0.25:  # to an end
        step = np.round(rng.random(unit.shape)) - unit
    if unit.size > 1 and style < 0.75:  # one entry, or one row
        shape = unit.shape if rng.random() < 0.5 else (*unit.shape[:-1], 1)
        step *= (np.arange(math.prod(shape)) == rng.integers(math.prod(shape))).reshape(shape)
    elif draw.kind == "rows" and style < 0.85:  # send all the mass of one row to one place
        rows = step.reshape(-1, unit.shape[-1])
        row, rows[:] = rng.integers(len(rows)), 0.0
        rows[row] = 2.0 * (np.arange(unit.shape[-1]) == rng.integers(unit.shape[-1])) - 1
    elif style > 0.95:  # sharpen
        step = (np.round(unit) - unit) * rng.random()
    blocked = ((unit + step >= 1) & (unit >= 1)) | ((unit + step <= 0) & (unit <= 0)) | (step == 0)
    return -step if blocked.all() else step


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


def evolve(start: Candidate, rng: np.random.Generator) -> Optimiser:
    """CMA-ES over all the continuous draws, for ridges along which several must move together."""
    with warnings.catch_warnings(action="ignore"):
        import cma

    draws = {name: start.made[name] for name in movable(start.made)}
    units = [to_unit(draw) for draw in draws.values()]
    cuts = np.cumsum([unit.size for unit in units])[:-1]
    options = {"randn": lambda *shape: rng.standard_normal(shape), "seed": np.nan, "verbose": -9}
    strategy = cma.CMAEvolutionStrategy(np.concatenate([unit.ravel() for unit in units]), 0.15, options)
    while True:
        vectors, losses = strategy.ask(), []
        for vector in vectors:
            parts = zip(draws.items(), units, np.split(vector, cuts), strict=True)
            moved = {name: from_unit(draw, part.reshape(unit.shape)) for (name, draw), unit, part in parts}
            tried = yield values_of(start.made) | moved
            outside = vector - vector.clip(0, 1)
            losses.append(1e-2 * (outside @ outside) - tried.score)
        with warnings.catch_warnings(action="ignore"):
            strategy.tell(vectors, losses)
