"""Numbers as files print them, and the one rule for rows that miss 1 by rounding."""

import math
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.model.checks import SUM_TOLERANCE, Place, check_masses, quoted
from lpmdp.model.tables import without_negative_rounding
from lpmdp.numerics.arrays import Floats, Ints

DECIMAL = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
MAX_MISS = 0.01 + SUM_TOLERANCE
LONGEST_PLAIN = 400  # characters; a longer number may be more than Fraction will read
_DECIMAL = re.compile(DECIMAL)
_LONG_EXPONENT = re.compile(r"[eE][+-]?[0_]*[^\D0][\d_]{3}")  # 1e-999999999 would be a billion digits


def excerpt(text: str) -> str:
    """A piece of a file, for a message."""
    return quoted(text if len(text) <= 60 else text[:57] + "...")


def exact(text: str, name: str) -> Fraction:
    """The value of a decimal or a fraction, which must fit a float."""
    try:
        if not _LONG_EXPONENT.search(text):
            number = Fraction(text)
            if float(number) or not number:
                return number
    except (ValueError, ArithmeticError):
        pass
    raise InvalidModel(
        f"{name} is {excerpt(text)}. Write a number such as 0.9 or 9/10, within the range of a float."
    )


def nearest_float(text: str, name: str) -> float:
    """``float(exact(text, name))``, without the fraction where the text is an ordinary decimal."""
    if len(text) <= LONGEST_PLAIN and _DECIMAL.fullmatch(text) and 0 < abs(value := float(text)) < math.inf:
        return value
    return float(exact(text, name))


def finite_or_none(numbers: Any) -> Any:
    """A float or nested lists for JSON, which has null in place of infinity and NaN."""
    array = np.asarray(numbers, float)
    return np.where(np.isfinite(array), array, np.array(None)).tolist()


def negated(number: Any) -> Any:
    """Text stays text, so that it stays exact, and 0 does not become −0."""
    if not isinstance(number, str):
        return 0 - number
    text = number.strip()
    return text[1:] if text.startswith("-") else "-" + text.removeprefix("+")


def last_place(text: str) -> int:
    """The power of ten of a decimal's last digit. A fraction gives 0, like a whole number."""
    return 0 if "/" in text else int(Decimal(text).as_tuple().exponent)


def check_rows(
    row: Ints,
    masses: Floats,
    last_places: Callable[[Ints], Ints],
    place: Callable[[str, int], str],
    tolerance: float = SUM_TOLERANCE,
) -> list[str]:
    """Check the probabilities of transitions, and return a note if rounded rows will be renormalised.

    ``place(what, i)`` names entry i. The other arguments are those of ``check_sums``.
    """
    masses = without_negative_rounding(masses)
    check_masses(masses, partial(place, "probability"))
    return rounding_note(check_sums(row, masses, last_places, partial(place, "probabilities"), tolerance))


def check_sums(
    row: Ints,
    masses: Floats,
    last_places: Callable[[Ints], Ints],
    place: Place,
    tolerance: float = SUM_TOLERANCE,
) -> int:
    """Refuse the first row that misses 1 by more than rounding. Returns how many rows need renormalising.

    Rounding explains a miss within the format's ``tolerance``, or one of at most 0.01 that is less than half
    a unit in the last digit of each of the row's decimals, summed. Entry i lies in ``row[i]``, and
    ``place(i)`` names that row.
    """
    if row.max() > 4 * len(row):
        row = np.unique(row, return_inverse=True)[1]
    sums = np.bincount(row, masses)
    misses = np.abs(sums - 1)
    off = np.flatnonzero((misses > SUM_TOLERANCE)[row])
    if not len(off):
        return 0
    row = row[off]
    allowed = _allowances(row, masses[off], last_places(off), len(sums)) * (1 - 1e-6)  # a tie is refused
    wrong = ((misses >= np.minimum(allowed, MAX_MISS)) & (misses > tolerance * (1 + 1e-6)))[row]
    if wrong.any():
        i = int(wrong.argmax())
        raise InvalidModel(f"{place(int(off[i]))} sum to {sums[row[i]]:.12g}, not 1. {_cure(sums[row[i]])}")
    return len(np.unique(row))


def _cure(total: float) -> str:
    """Mass that is missing often means that the episode ends, and then adding it to a row is wrong."""
    if total == 0:
        return (
            "If the action ends the episode, let it lead with probability 1 to a new state that pays "
            "nothing. If it is unavailable, leave it out."
        )
    if abs(total - 100) < 1:
        return "Write % after percentages."
    if total > 1.5 and abs(total - round(total)) < 0.01:
        return "Look for rows that are repeated, or that belong to several models or steps."
    digits = " If the numbers are rounded, give more digits." * bool(abs(total - 1) < 0.05)
    if total > 1:
        return f"Remove the extra {total - 1:.6g}.{digits}"
    return (
        f"Add the missing {1 - total:.6g}. If it is the chance that the episode ends, send it to a new state "
        f"that pays nothing.{digits}"
    )


def _allowances(row: Ints, masses: Floats, last: Ints, rows: int) -> Floats:
    """Programs drop trailing zeros, so beside 0.333, 0.5 stands for 0.500.

    A decimal counts as printed to the row's most decimal places, or to the row's most significant digits
    (three at least), whichever is coarser. Fractions, whole numbers and zeros are exact.
    """
    rounded = (last < 0) & (masses > 0)
    row, last = row[rounded], last[rounded].astype(np.int64)
    first = np.floor(np.log10(masses[rounded]) + 1e-12).astype(np.int64)
    finest, longest = np.zeros(rows, np.int64), np.full(rows, 2, np.int64)
    np.minimum.at(finest, row, last)
    np.maximum.at(longest, row, first - last)
    return np.bincount(row, np.exp(np.log(10) * np.maximum(finest[row], first - longest[row])), rows) / 2


def rounding_note(rows: int) -> list[str]:
    subject = "1 row misses" if rows == 1 else f"{rows:,} rows miss"
    return [f"{subject} 1 by the rounding of printed digits. Each is divided by its sum."] if rows else []
