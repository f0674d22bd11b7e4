"""Reads a model's floats as the fractions that a person meant: 0.1 as 1/10."""

from fractions import Fraction
from typing import Any

import numpy as np

from lpmdp.instances.recipes.models import rebuilt
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.entries import Entries, fraction
from lpmdp.model.mdp import MDP

NOTE = "Each float is read as a simple fraction within 1e-15 of its size, or else as its shortest decimal."


def simple(number: float) -> Fraction:
    near = Fraction(number).limit_denominator(100_000)
    return near if abs(near - Fraction(number)) <= 1e-15 * abs(number) else Fraction(repr(float(number)))


def in_simple_fractions(mdp: MDP) -> MDP:
    """Numbers that were given exactly stay as they are. A note says if any other has changed."""
    given = {name: mdp._given.get(name) for name in ("discount", "terminal", "initial")}
    tidied = {
        name: np.vectorize(_unless_exact, [object])(x)[()] for name, x in given.items() if x is not None
    }
    tidy = rebuilt(mdp, _simple_entries, notes=(*mdp.notes, NOTE), **tidied)
    return mdp if tidy.flow.exact == mdp.flow.exact else tidy


def _simple_entries(stage: Dynamics) -> Entries:
    entries = stage.exact_entries
    p = entries.probability if entries.exact_probability is None else entries.exact_probability
    r = entries.reward if entries.exact_reward is None else entries.exact_reward
    return entries._replace(
        exact_probability=list(map(_unless_exact, p)), exact_reward=list(map(_unless_exact, r))
    )


def _unless_exact(number: Any) -> Fraction:
    return simple(number) if isinstance(number, float) else fraction(number)
