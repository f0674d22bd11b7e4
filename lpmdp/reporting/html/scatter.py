"""The geometry of a claim's plot. The template draws it, far more quickly than matplotlib would."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from lpmdp.claims.search.result import Result
from lpmdp.numerics.arrays import Floats

_EXTREME = 1e150  # its square is still a float
_TICK_GAP = 0.17  # as a share of the axis

Ticks = list[tuple[float, str]]


class Scatter(NamedTuple):
    """Places run from 0 to 1, and are listed as (up, across).

    An inequality has its left side up and its right side across, on one scale. An equality would lie on that
    diagonal whatever its errors, so it has |left − right| up and the size of its sides across.
    """

    points: list[list[float]]
    first_found: list[list[float]]  # the violation that the search met, before it was shrunk
    broken: list[list[float]]  # the counterexample
    ticks_up: Ticks
    ticks_across: Ticks
    residuals: bool
    logarithmic: bool
    left_out: int  # pairs with a side that is infinite, or nearly so


def scatter(result: Result) -> Scatter | None:
    found, tightest, pairs = result.counterexample, result.tightest, [*result.pairs]
    if tightest and (tightest.left, tightest.right) not in pairs:
        pairs.append((tightest.left, tightest.right))
    residuals = found.equality if found else result.tightness is None and result.residual is not None
    kinds = ["point"] * len(pairs)
    if found:
        if pairs and result.instances == len(result.pairs):  # the search stopped at the last of these
            kinds[len(result.pairs) - 1] = (
                "first" if result.pairs[-1] != (found.left, found.right) else "same"
            )
        pairs, kinds = [*pairs, (found.left, found.right)], [*kinds, "broken"]
    sides = np.array(pairs).reshape(-1, 2)
    kept = (np.abs(sides) < _EXTREME).all(axis=1)
    if not kept.any():
        return None
    sides, kind = sides[kept], np.array(kinds)[kept]
    if residuals:
        up, ticks_up, _ = _axis(np.abs(sides[:, 0] - sides[:, 1]), always_logarithmic=True)
        across, ticks_across, logarithmic = _axis(np.abs(sides).max(axis=1), always_logarithmic=True)
        places = np.column_stack([up, across])
    else:
        places, ticks_up, logarithmic = _axis(sides)
        ticks_across = ticks_up
    points, first, broken = (places[kind == name].tolist() for name in ("point", "first", "broken"))
    return Scatter(points, first, broken, ticks_up, ticks_across, residuals, logarithmic, int((~kept).sum()))


def _axis(numbers: Floats, always_logarithmic: bool = False) -> tuple[Floats, Ticks, bool]:
    """The numbers' places, the ticks, and whether the scale is logarithmic."""
    sizes = np.abs(numbers[numbers != 0]).clip(1 / _EXTREME) if numbers.any() else np.ones(1)
    logarithmic = bool(numbers.any() and (always_logarithmic or sizes.min() < sizes.max() / 100))
    places, at, marks = (_logarithmic if logarithmic else _linear)(numbers, sizes)
    ticks: Ticks = []
    for place, mark in zip(at.tolist(), marks, strict=True):
        if 0 <= place <= 1 and all(abs(place - other) > _TICK_GAP for other, _ in ticks):
            text = f"{mark + 0.0:.4g}".replace("e+", "e").replace("e0", "e").replace("e-0", "e-")
            ticks.append((place, text.replace("-", "−")))
    return places, ticks, logarithmic


def _logarithmic(numbers: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """arcsinh is logarithmic on both sides of 0, and linear near it, where rounding errors gather."""
    least = max(sizes.min(), np.median(sizes) / 1e4)
    powers = 10.0 ** np.arange(np.ceil(np.log10(sizes.max())), np.floor(np.log10(least)) - 1, -1)
    marks = np.concatenate([[0], powers, -powers])
    places, at = np.arcsinh(numbers / powers[-1]), np.arcsinh(marks / powers[-1])
    frame = np.append(places, at[[1, len(powers)]] if numbers.min() >= 0 else [])
    return _framed(places, frame), _framed(at, frame), marks


def _linear(numbers: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """From 0, so that a rounding error never fills the frame."""
    unit = 10.0 ** np.floor(np.log10(sizes.max()))
    reach = np.append(numbers, [0, unit * (numbers.min() >= 0)]) / unit
    marks = unit * np.asarray(MaxNLocator(4).tick_values(reach.min(), reach.max()))
    return _framed(numbers, marks), _framed(marks, marks), marks


def _framed(numbers: Floats, within: Floats) -> Floats:
    return 0.05 + 0.9 * (numbers - within.min()) / (np.ptp(within) or 1)
