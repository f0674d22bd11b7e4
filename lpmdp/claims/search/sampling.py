"""Plain random values for a family's draws.

A family's own samples favour small sizes, ties and other edge cases. Claims about counts and choices fail
more often on generic numbers, on deterministic models, and at the largest sizes.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lpmdp.instances.record import Draw
from lpmdp.numerics.arrays import Floats


class Style(NamedTuple):
    largest: bool  # whether every size is as large as the family allows
    concentration: float  # of the Dirichlet distribution of transitions; 0 makes them deterministic


# In turn. None is the family's own way of sampling.
STYLES = (
    None,
    Style(False, 1.0),
    Style(True, 0.0),
    Style(False, 0.2),
    None,
    Style(False, 0.0),
    Style(True, 1.0),
    Style(True, 0.0),
    Style(True, 0.1),
)


def plain_values(made: Mapping[str, Draw], style: Style, rng: np.random.Generator) -> dict[str, Any]:
    """Values for the draws that an earlier instance ``made``. What is left out, the family draws."""
    given: dict[str, Any] = {}
    for (name, draw), share in zip(made.items(), rng.random(len(made)).tolist(), strict=True):
        kind, value, low, high, axes = draw
        if kind == "size":
            low = max(low, min(high, 2))
            given[name] = high if style.largest else low + int(share * (high - low + 1))
        elif kind in ("rows", "linear") and axes:
            shape = tuple(given.get(axis, size) for axis, size in zip(axes, value.shape, strict=True))
            moves = axes[-1] == "state" and len(axes) > 1
            given[name] = plain_table(draw, shape, style.concentration if moves or share < 0.25 else 1.0, rng)
    return given


def plain_table(draw: Draw, shape: tuple[int, ...], concentration: float, rng: np.random.Generator) -> Floats:
    """Uniform numbers, or the weights of Dirichlet distributions."""
    if draw.kind != "rows":
        return rng.uniform(draw.low, draw.high, shape)
    if concentration:
        return rng.standard_gamma(concentration, shape) + 1e-12
    weights = rng.random(shape)
    return (weights == weights.max(axis=-1, keepdims=True)) * 1.0
