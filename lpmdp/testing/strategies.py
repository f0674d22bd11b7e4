"""Hypothesis strategies. They draw from the recipes of ``lpmdp.families``, and take the same keywords."""

import math
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from hypothesis import strategies as st

from lpmdp.instances import families
from lpmdp.instances.family import Family
from lpmdp.instances.recipes import models
from lpmdp.instances.record import Draws
from lpmdp.instances.sources import Seeded
from lpmdp.model.checks import checked_count
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS
from lpmdp.numerics.arrays import Floats, Matrix

T = TypeVar("T")
_BITS = 24
_MAX_CELLS = 200  # a larger table would overrun Hypothesis's buffer, so it is drawn from one seed


def _share(index: int) -> float:
    """0, 1, 1/2, 1/4, 3/4, 1/8, …: as Hypothesis shrinks the index, the fraction gets simpler."""
    if index < 2:
        return float(index)
    level = 1 << (index - 1).bit_length() - 1
    return (2 * (index - 1 - level) + 1) / (2 * level)


class _Drawn:
    """A recipe's ``Source``, on Hypothesis."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def integer(self, low: int, high: int) -> int:
        return low + self._draw(st.integers(0, high - low))

    def real(self, low: float, high: float) -> float:
        return low + (high - low) * _share(self.integer(0, 2**_BITS))

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def flag(self, chance: float) -> bool:
        return self.integer(0, 19) >= 20 * (1 - chance)

    def integers(self, shape: tuple[int, ...], low: int, high: int) -> np.ndarray:
        if math.prod(shape) > _MAX_CELLS:
            return Seeded(self.integer(0, 2**32)).integers(shape, low, high)
        return np.array([self.integer(low, high) for _ in range(math.prod(shape))]).reshape(shape)

    def reals(self, shape: tuple[int, ...], low: float, high: float) -> Floats:
        return low + (high - low) * np.vectorize(_share)(self.integers(shape, 0, 2**_BITS).astype(object))


@st.composite
def from_family(draw: st.DrawFn, family: Family) -> Any:
    """The instances of any of ``lpmdp.families``."""
    return family.draw(_Drawn(draw)).instance


def mdps(**bounds: Any) -> st.SearchStrategy[MDP]:
    """Models, within the bounds of ``families.Bounds``: ``max_states``, ``discount``, ``criterion``, …"""
    return from_family(families.mdps(**bounds))


@st.composite
def policies(draw: st.DrawFn, mdp: MDP, *, positive: bool = False) -> Floats:
    """[S, A] policies for ``mdp``; if ``positive``, every available action is possible."""
    draws = Draws(_Drawn(draw))
    models.record_sizes(draws, mdp)
    return models.policy(draws, mdp, 1e-4 * positive)


def features(
    mdp: MDP,
    *,
    pairs: bool = True,
    kind: str | Sequence[str] = ("aggregated", "random"),
    max_features: int = 4,
) -> st.SearchStrategy[Floats]:
    """Features for ``mdp``: [S*A, m] for its ``pairs``, or else [S, m] for its states."""
    build = families.qlp_problems if pairs else families.lp_problems

    def of_size(size: int) -> st.SearchStrategy[Any]:
        return from_family(build(kind, max_features=size, criterion="both").around(mdp))

    sizes = st.integers(1, checked_count(max_features, "max_features"))
    return sizes.flatmap(of_size).map(lambda problem: problem.features)


def factored_mdps(**options: Any) -> st.SearchStrategy[tuple[MDP, Matrix]]:
    """``(mdp, Φ)`` with P = ΦM and r = Φθ_r."""
    return qlp_problems(features="factored", **options).map(lambda problem: (problem.mdp, problem.features))


def lp_problems(**options: Any) -> st.SearchStrategy[LP]:
    return from_family(families.lp_problems(**options))


def qlp_problems(**options: Any) -> st.SearchStrategy[QLP]:
    return from_family(families.qlp_problems(**options))


def reps_problems(**options: Any) -> st.SearchStrategy[REPS]:
    return from_family(families.reps_problems(**options))


def qreps_problems(**options: Any) -> st.SearchStrategy[QREPS]:
    return from_family(families.qreps_problems(**options))
