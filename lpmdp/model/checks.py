"""Checks on what users pass in, and the limits on its size."""

import json
import math
import numbers
import unicodedata
from collections.abc import Callable, Collection
from fractions import Fraction
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel, InvalidProblem
from lpmdp.numerics.arrays import EPS, Floats, Ints

MAX_STATES = 50_000_000
MAX_ENTRIES = 500_000_000  # non-zeros of P; indices are 32-bit
MAX_CELLS = 2_000_000_000  # states × actions
MAX_HORIZON = 1_000_000
SUM_TOLERANCE = 1e-9
_JOINERS = "\u200c\u200d"  # invisible, but part of ordinary spelling in Persian and Indic scripts

Place = Callable[[int], str]  # names the i-th number or row, for a message


def _escaped(character: str) -> str:
    return character if character.isprintable() else character.encode("unicode_escape").decode()


def printable(text: str) -> str:
    """A user's text on one line, with everything that a terminal could act on written as an escape."""
    return "".join(c if c in _JOINERS or unicodedata.category(c) == "Zs" else _escaped(c) for c in text)


def quoted(text: str) -> str:
    """For a message, where an invisible character may be the very fault."""
    return "".join(map(_escaped, json.dumps(text, ensure_ascii=False)))


def counted(count: int, noun: str) -> str:
    """Such as "1 state" or "1,000 states"."""
    return f"{count:,} {noun}" + "s" * (count != 1)


def check_size(n_states: int, n_actions: int, n_entries: int = 0) -> None:
    """Refuse a model past the limits, before memory is taken for it."""
    if n_states < 1 or n_actions < 1:
        raise InvalidModel("A model needs at least one state and one action.")
    for count, limit, what in (
        (n_states, MAX_STATES, "states"),
        (n_states * n_actions, MAX_CELLS, "states × actions"),
        (n_entries, MAX_ENTRIES, "transitions"),
    ):
        if count > limit:
            raise InvalidModel(f"The model has {count:,} {what}, and the limit is {limit:,}.")


def as_numbers(given: Any, name: str, error: type[InvalidModel] = InvalidModel) -> tuple[Floats, Any]:
    """``given`` as floats (perhaps not a copy), and as an array of exact numbers if it holds any."""
    try:
        array = np.asarray(given)
        if array.dtype.kind in "biuf":
            return array.astype(float, copy=False), None
        if array.dtype.kind not in "OU":
            raise TypeError(f"it holds {array.dtype}")
        exact = np.array(given, dtype=object)
        floats = [float(Fraction(x) if isinstance(x, str) else x) for x in exact.flat]
        return np.array(floats).reshape(exact.shape), exact
    except (TypeError, ValueError, ArithmeticError) as cause:
        raise error(f"{name} must be real numbers in a regular shape: {cause}") from None


def as_number(given: Any, name: str, error: type[InvalidModel] = InvalidModel) -> float:
    if isinstance(given, float):
        return float(given)
    number = as_numbers(given, name, error)[0]
    if number.ndim:
        raise error(f"{name} must be one number, not an array of shape {number.shape}.")
    return float(number)


def checked_count(given: Any, name: str, least: int = 1) -> int:
    if not isinstance(given, numbers.Integral) or int(given) < least:
        raise InvalidProblem(f"{name} is {given!r}. It must be an integer, at least {least}.")
    return int(given)


def checked_horizon(given: Any) -> int:
    if (
        not isinstance(given, numbers.Integral)
        or isinstance(given, bool)
        or not 1 <= int(given) <= MAX_HORIZON
    ):
        raise InvalidModel(f"The horizon is {given!r}. It must be a whole number from 1 to {MAX_HORIZON:,}.")
    return int(given)


def checked_rate(given: Any, name: str) -> float:
    rate = as_number(given, name, InvalidProblem)
    if not 0 < rate < math.inf:
        raise InvalidProblem(f"{name} is {rate:g}. It must be positive and finite.")
    return rate


def check_choice(
    given: Any, name: str, choices: Collection[str], error: type[Exception] = InvalidProblem
) -> None:
    if not isinstance(given, str) or given not in choices:
        raise error(f"{name} is {given!r}. Choose from {', '.join(map(repr, choices))}.")


def check_finite(values: Floats, place: Place, error: type[InvalidModel] = InvalidModel) -> None:
    if np.count_nonzero(np.isfinite(values)) < values.size:
        i = int(np.argmin(np.isfinite(values)))
        raise error(f"{place(i)} is {values.flat[i]}. It must be a finite number.")


def check_masses(values: Floats, place: Place, error: type[InvalidModel] = InvalidModel) -> None:
    check_finite(values, place, error)
    if np.count_nonzero(values < 0):
        i = int(np.argmax(values < 0))
        raise error(f"{place(i)} is {values.flat[i]:g}. It cannot be negative.")


def sum_tolerance(given: Any) -> float:
    """How far from 1 a distribution of this array's precision may sum."""
    return 1e-5 if getattr(given, "dtype", None) == np.float32 else SUM_TOLERANCE


def normalised(
    masses: Floats, offsets: Ints, tolerance: float, place: Place, error: type[InvalidModel] = InvalidModel
) -> Floats:
    """Check that each segment sums to 1, and rescale those that miss it by more than the last bits."""
    counts = offsets[1:] - offsets[:-1]
    if np.count_nonzero(counts) == len(counts):
        sums = np.add.reduceat(masses, offsets[:-1])
    else:
        sums = np.bincount(np.repeat(np.arange(len(counts)), counts), masses, len(counts))
    misses = np.abs(sums - 1)
    if misses.max() <= 4 * EPS:
        return masses
    if misses.max() > tolerance:
        i = int(np.argmax(misses > tolerance))
        cure = "Add the missing" if sums[i] < 1 else "Remove the extra"
        raise error(f"{place(i)} sum to {sums[i]:.12g}, not 1. {cure} {misses[i]:.6g}.")
    return masses / np.repeat(np.where(misses > 4 * EPS, sums, 1.0), counts)


def checked_discount(discount: Any, criterion: str) -> float:
    """γ, which is 1 under the average criterion."""
    if criterion == "average":
        if discount is not None:
            raise InvalidModel('criterion="average" replaces the discount. Give only one of the two.')
        return 1.0
    if criterion != "discounted":
        raise InvalidModel(f'The criterion is {criterion!r}. It must be "discounted" or "average".')
    if discount is None:
        raise InvalidModel(
            'The model needs a discount in [0, 1), a horizon, or criterion="average" or "total".'
        )
    gamma = as_number(discount, "The discount")
    if gamma == 1:
        raise InvalidModel(
            'The discount must be below 1. For the sum of rewards until termination, use criterion="total" '
            '(--criterion total); for the long-run reward per step, criterion="average"; and for a fixed '
            "number of steps, a horizon."
        )
    if not 0 <= gamma < 1:
        raise InvalidModel(f"The discount is {gamma:g}. It must lie in [0, 1).")
    return gamma
