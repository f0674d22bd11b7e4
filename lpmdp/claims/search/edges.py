"""Finds instances on which a claim's assumptions only just hold, where it is most likely to be false.

This needs no slope, so it also serves a claim whose sides are equal wherever it is true.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.claims.confirmation.trial import SET_ASIDE
from lpmdp.claims.search.ascent import Candidate, Coordinates, Phase, movable
from lpmdp.numerics.arrays import Floats

_COARSE, _FINE = 9, 14  # steps of bisection
Values = Callable[[Floats], dict[str, Any]]


def to_an_edge(outside: Candidate, rng: np.random.Generator, to_a_corner: bool) -> Phase:
    """Bisect between an instance that was set aside and one that is not.

    Two points of an edge give a line along it, which can be followed to a corner, where a second condition
    only just holds. The line is straight in rewards and other linear draws, so those are moved first.
    """
    made, names = outside.made, movable(outside.made)
    linear = [name for name in names if made[name].kind == "linear"]
    for moved in filter(None, (linear, linear, names)):
        space = Coordinates(made, moved)
        edges = []
        for _ in range(1 + to_a_corner):
            inside = rng.random(len(space.start))
            if (yield space.values(inside)).score > SET_ASIDE:
                edges.append(
                    (yield from _bisect(space.values, inside, space.start, _FINE if to_a_corner else _COARSE))
                )
        if len(edges) == 2:
            for (inside, _), (_, beyond) in (edges, edges[::-1]):
                yield from _follow(space.values, inside, inside - beyond)
        if edges:
            return


def _bisect(values: Values, inside: Floats, outside: Floats, steps: int) -> Phase:
    """Returns two close points, on either side of the edge."""
    for _ in range(steps):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if (yield values(middle)).score > SET_ASIDE else (inside, middle)
    return inside, outside


def _follow(values: Values, inside: Floats, step: Floats) -> Phase:
    """Go on with doubling steps until an assumption fails or the family's bounds are met."""
    for _ in range(_COARSE):
        ahead = inside + step
        if (yield values(ahead)).score == SET_ASIDE:
            yield from _bisect(values, inside, ahead, _COARSE)
            return
        if np.abs(ahead - 0.5).max() > 0.5:
            return
        inside, step = ahead, 2 * step
