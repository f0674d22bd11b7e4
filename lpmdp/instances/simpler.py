"""Simpler neighbours of an instance, as values for its draws: fewer states first, then rounder numbers."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from lpmdp.instances.record import Draw, values_of
from lpmdp.numerics.arrays import Floats

Made = Mapping[str, Draw]
Place = tuple[str, tuple[int, ...] | None]  # a draw, and one of its entries or rows; None is all of it
_DENOMINATORS = (1, 2, 4, 3, 10, 100, 1000, 10**4, 10**6)


def simpler(made: Made) -> Iterator[dict[str, Any]]:
    """Every neighbour, boldest first."""
    for name in sizes(made):
        yield from smaller(made, name)
    for place in places(made):
        yield from rounder(made, place)


def sizes(made: Made) -> list[str]:
    """The sizes that can still fall."""
    return [name for name, draw in made.items() if draw.kind == "size" and draw.value > draw.low]


def smaller(made: Made, size: str) -> Iterator[dict[str, Any]]:
    """Without one state, action or feature. Its mass is shared out, or goes to one of the others."""
    count = made[size].value
    for gone in reversed(range(count)):
        yield without(made, size, gone)
    if count > 2 and any(draw.kind == "rows" and draw.axes[-1] == size for draw in made.values()):
        for gone in reversed(range(count)):
            heirs = [heir for heir in range(count) if heir != gone][:4]
            yield from (without(made, size, gone, heir) for heir in heirs)


def without(made: Made, size: str, gone: int, heir: int | None = None) -> dict[str, Any]:
    given = values_of(made) | {size: made[size].value - 1}
    for name, draw in made.items():
        if size in draw.axes:
            table = draw.value.copy()
            if heir is not None and draw.kind == "rows" and draw.axes[-1] == size:
                table[..., heir] += table[..., gone]
            for axis, axis_name in enumerate(draw.axes):
                table = np.delete(table, gone, axis) if axis_name == size else table
            given[name] = table
    return given


def places(made: Made) -> list[Place]:
    """What can be rounded: options, then each quantity whole, then the tables piece by piece."""
    free = {name: draw for name, draw in made.items() if draw.kind != "size" and draw.low < draw.high}
    order = sorted(free, key=lambda name: (free[name].kind not in ("option", "flags"), not free[name].axes))
    found: list[Place] = [(name, None) for name in order]
    for name, draw in free.items():
        if shape := np.shape(draw.value)[: -1 if draw.kind == "rows" else None]:
            found += [(name, index) for index in np.ndindex(shape)]
    return found


def rounder(made: Made, place: Place) -> Iterator[dict[str, Any]]:
    """Values for one place that are simpler than the one it has, simplest first."""
    name, index = place
    draw = made.get(name)
    if draw is None or (
        index
        and (len(index) > len(draw.axes) or any(np.greater_equal(index, draw.value.shape[: len(index)])))
    ):
        return  # an earlier step took this place away
    now, tried = draw.value if index is None else draw.value[index], set()
    for value in _ladder(draw, now):
        if np.array_equal(value, now):
            return
        if (key := np.asarray(value, float).tobytes()) in tried:
            continue
        tried.add(key)
        if index is not None:
            table = draw.value.copy()
            table[index], value = value, table
        yield values_of(made) | {name: value}


def _ladder(draw: Draw, now: Any) -> Iterator[Any]:
    if draw.kind == "rows":
        if draw.low:
            yield np.full_like(now, 1 / now.shape[-1])
        least = int(draw.low > 0)
        yield from (_shares(now, n, least) for n in _DENOMINATORS if n >= least * now.shape[-1])
    elif draw.kind in ("option", "count"):
        low, distance = int(draw.low), int(now - draw.low)
        yield from (low + distance * eighths // 8 for eighths in (0, 2, 4, 6, 7))
        yield low + max(distance - 1, 0)
    elif draw.kind == "flags":
        yield 0 * now
    else:
        yield from (np.clip(value, draw.low, draw.high) for value in _numbers(draw, now))


def _numbers(draw: Draw, now: Any) -> Iterator[Any]:
    if draw.kind == "log":
        exponent = math.floor(math.log10(now))
        yield from (1.0, 2.0, 0.5, 10.0 ** round(math.log10(now)), 10.0**exponent, 10.0 ** (exponent + 1))
        yield from (round(now, digits - exponent) for digits in range(3))
    elif draw.kind == "discount":
        yield from (0.5, 0.0, 0.75, 0.9, 0.25, 0.99, *(round(now, digits) for digits in range(1, 7)))
    else:
        yield 0 * now + 0.0
        unit = 10.0 ** math.floor(math.log10(max(abs(draw.low), abs(draw.high))))
        yield from (np.round(now / unit * n) * unit / n + 0.0 for n in _DENOMINATORS)


def _shares(rows: Floats, denominator: int, least: int) -> Floats:
    """The nearest distributions in multiples of 1/denominator, with at least ``least`` of them everywhere."""
    counts = np.maximum(np.round(rows * denominator), least)
    while (extra := counts.sum(axis=-1, keepdims=True) - denominator).any():
        surplus = np.where((counts > least) | (extra < 0), (counts - rows * denominator) * extra, -np.inf)
        counts -= np.sign(extra) * (surplus.argmax(axis=-1)[..., None] == np.arange(rows.shape[-1]))
    return counts / denominator
