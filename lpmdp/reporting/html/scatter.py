"""The geometry of a claim's plot. The template draws it, far more quickly than matplotlib would."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from lpmdp.claims.result import Result

_DECADES = 8  # below the largest number, past which the scale turns linear
_MAX_TICKS = 5


class Scatter(NamedTuple):
    """Places run from 0 to 1. Both axes have the same scale, so the diagonal is left = right."""

    points: list[list[float]]  # (left, right)
    broken: list[list[float]]  # the counterexample
    ticks: list[tuple[float, str]]
    logarithmic: bool
    left_out: int  # pairs with a side that is not finite


def scatter(result: Result) -> Scatter | None:
    found, tightest = result.counterexample, result.tightest
    pairs = [*result.pairs]
    if tightest and (tightest.left, tightest.right) not in pairs:
        pairs.append((tightest.left, tightest.right))
    sides = np.array([*pairs, *([(found.left, found.right)] if found else [])]).reshape(-1, 2)
    finite = np.isfinite(sides).all(axis=1)
    if not finite.any():
        return None
    numbers = sides[finite].ravel()
    largest = max(np.abs(numbers).max(), 1e-200) if numbers.any() else 1.0
    smallest = np.abs(numbers[numbers != 0]).min(initial=largest)
    logarithmic = bool(smallest < largest / 100 or largest > 1e200)
    if logarithmic:  # arcsinh is logarithmic on both sides of 0, and linear near it
        top = min(np.ceil(np.log10(largest)), 308)
        powers = 10.0 ** np.arange(max(np.floor(np.log10(smallest)), top - _DECADES), top + 1)
        marks = np.concatenate([[0], powers[::-1], -powers[::-1]])
        places, at = np.arcsinh(sides / powers[0]), np.arcsinh(marks / powers[0])
    else:
        marks = np.asarray(MaxNLocator(_MAX_TICKS - 1).tick_values(numbers.min(), numbers.max()))
        marks = marks if np.ptp(numbers / largest) > 1e-3 else np.unique([0, numbers[0] or 1])
        places, at = sides / largest, marks / largest
    low, high = places[finite].min(), places[finite].max()
    if not logarithmic:
        low, high = min(low, at.min()), max(high, at.max())
    margin = 0.06 * (high - low or 1)
    places, at = ((x - low + margin) / (high - low + 2 * margin) for x in (places, at))
    ticks: list[tuple[float, str]] = []
    for place, mark in zip(at.tolist(), marks, strict=True):
        if 0 <= place <= 1 and all(abs(place - other) > 0.17 for other, _ in ticks):
            ticks.append(
                (place, f"{mark + 0.0:.4g}".replace("e+0", "e").replace("e-0", "e-").replace("-", "−"))
            )
    points, broken = (
        places[part][finite[part]].tolist() for part in (slice(len(pairs)), slice(len(pairs), None))
    )
    return Scatter(points, broken, ticks, logarithmic, int((~finite).sum()))
