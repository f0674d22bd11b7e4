"""The geometry of a claim's plot. The template draws it, far more quickly than matplotlib would."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from lpmdp.claims.search.result import Result
from lpmdp.numerics.arrays import Floats

_EXTREME = 1e150  # its square is still a float
_TICK_GAP = 0.17  # as a share of the axis


class Scatter(NamedTuple):
    """Places run from 0 to 1. Both axes have the same scale, so the diagonal is left = right."""

    points: list[list[float]]  # (left, right)
    broken: list[list[float]]  # the counterexample
    ticks: list[tuple[float, str]]
    logarithmic: bool
    left_out: int  # pairs with a side that is infinite, or nearly so


def scatter(result: Result) -> Scatter | None:
    found, tightest, pairs = result.counterexample, result.tightest, [*result.pairs]
    if tightest and (tightest.left, tightest.right) not in pairs:
        pairs.append((tightest.left, tightest.right))
    sides = np.array([*pairs, *([(found.left, found.right)] if found else [])]).reshape(-1, 2)
    kept = (np.abs(sides) < _EXTREME).all(axis=1)
    if not kept.any():
        return None
    sides, is_pair = sides[kept], np.flatnonzero(kept) < len(pairs)
    sizes = np.abs(sides[sides != 0]).clip(1 / _EXTREME) if sides.any() else np.ones(1)
    logarithmic = bool(sizes.min() < sizes.max() / 100)
    places, at, marks = (_logarithmic if logarithmic else _linear)(sides, sizes)
    ticks: list[tuple[float, str]] = []
    for place, mark in zip(at.tolist(), marks, strict=True):
        if 0 <= place <= 1 and all(abs(place - other) > _TICK_GAP for other, _ in ticks):
            text = f"{mark + 0.0:.4g}".replace("e+", "e").replace("e0", "e").replace("e-0", "e-")
            ticks.append((place, text.replace("-", "−")))
    points, broken = places[is_pair].tolist(), places[~is_pair].tolist()
    return Scatter(points, broken, ticks, logarithmic, int((~kept).sum()))


def _logarithmic(sides: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """arcsinh is logarithmic on both sides of 0, and linear near it, where rounding errors gather."""
    least = max(sizes.min(), np.median(sizes) / 1e4)
    powers = 10.0 ** np.arange(np.ceil(np.log10(sizes.max())), np.floor(np.log10(least)) - 1, -1)
    marks = np.concatenate([[0], powers, -powers])
    places, at = np.arcsinh(sides / powers[-1]), np.arcsinh(marks / powers[-1])
    return _framed(places, places), _framed(at, places), marks


def _linear(sides: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """From 0, so that a rounding error never fills the frame."""
    unit = 10.0 ** np.floor(np.log10(sizes.max()))
    reach = np.append(sides, [0, unit * (sides.min() >= 0)]) / unit
    marks = unit * np.asarray(MaxNLocator(4).tick_values(reach.min(), reach.max()))
    return _framed(sides, marks), _framed(marks, marks), marks


def _framed(numbers: Floats, within: Floats) -> Floats:
    return 0.05 + 0.9 * (numbers - within.min()) / (np.ptp(within) or 1)
