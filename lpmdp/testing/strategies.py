"""Hypothesis strategies. They draw from the recipes of ``lpmdp.families``, and take the same keywords."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from hypothesis import currently_in_test_context
from hypothesis import strategies as st

from lpmdp.certify.solution import certify_solution
from lpmdp.claims.storage.code import expression
from lpmdp.errors import LpmdpError
from lpmdp.instances import draws, families
from lpmdp.instances.cases import model_of, subject_of
from lpmdp.instances.family import Family
from lpmdp.instances.sources import Seeded
from lpmdp.model.checks import checked_count
from lpmdp.model.convex import Convex
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, QREPS, REPS
from lpmdp.numerics.arrays import Floats, Matrix
from lpmdp.routes.solve import solve

T = TypeVar("T")
_WARM: set[object] = set()  # the kinds of family whose solvers are loaded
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


def from_family(family: Family) -> st.SearchStrategy[Any]:
    """The instances of any of ``lpmdp.families``. A failing test prints them as code for ``@example``."""
    if not currently_in_test_context():
        _warm_up(family)
    return _instances(family)


@st.composite
def _instances(draw: st.DrawFn, family: Family) -> Any:
    instance = family.draw(_Drawn(draw)).instance
    _print_as_code(subject_of(instance))
    _print_as_code(model_of(instance))
    return instance


def _print_as_code(value: Any) -> None:
    """The hook is set on this object alone, since IPython would use one on the class too."""
    value.__dict__["_repr_pretty_"] = partial(_write_code, value)


def _write_code(value: Any, printer: Any, is_cycle: bool) -> None:
    first, *rest = expression(value).split("\n")
    printer.text(first)
    for line in rest:
        printer.break_()
        printer.text(line)


def _warm_up(family: Family) -> None:
    """Load the solvers while the test is being defined, or the first example would overrun its deadline."""
    if family.model is not None or (key := (family.name, family.bounds.criteria)) in _WARM:
        return
    _WARM.add(key)
    small = replace(family.bounds, min_states=1, max_states=min(family.bounds.max_states, 4))
    for index in range(8):
        with suppress(LpmdpError):
            subject = subject_of(replace(family, bounds=small).draw(Seeded(index)).instance)
            solution = solve(LP(subject) if isinstance(subject, MDP) else subject)
            certify_solution(solution.problem, solution)
            _ = solution.bounds, solution.occupancy


def mdps(**bounds: Any) -> st.SearchStrategy[MDP]:
    """Models, within the bounds of ``families.Bounds``: ``max_states``, ``discount``, ``criterion``, …"""
    return from_family(families.mdps(**bounds))


def from_draw(draw: Any, mdp: MDP) -> st.SearchStrategy[Any]:
    """The values of any of ``lpmdp.draws`` that fit ``mdp``, as in ``from_draw(draws.values(), mdp)``."""
    return _parameter(families.mdps(criterion="any", parameters={"value": draw}).around(mdp))


@st.composite
def _parameter(draw: st.DrawFn, family: Family) -> Any:
    value = family.draw(_Drawn(draw)).parameters["value"]
    for model in value if isinstance(value, tuple) else (value,):
        if isinstance(model, MDP):
            _print_as_code(model)
    return value


def policies(mdp: MDP, *, positive: bool = False) -> st.SearchStrategy[Floats]:
    """[S, A] or [H, S, A] policies for ``mdp``; if ``positive``, every available action is possible."""
    return from_draw(draws.policy(positive=positive), mdp)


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
        return from_family(build(kind, max_features=size, criterion="any").around(mdp))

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


def convex_problems(**options: Any) -> st.SearchStrategy[Convex]:
    return from_family(families.convex_problems(**options))
