"""Numbers as files print them, and the one rule for rows that miss 1 by rounding."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.model.checks import SUM_TOLERANCE, Place, quoted
from lpmdp.numerics.arrays import Floats, Ints

# The bounds on digits keep a short text from standing for an integer of a billion digits.
DECIMAL = r"[+-]?(?:[0-9]{1,400}(?:\.[0-9]{0,1100})?|\.[0-9]{1,1100})(?:[eE][+-]?0*[0-9]{1,3})?"
MAX_MISS = 0.01 + SUM_TOLERANCE
_LONG_EXPONENT = re.compile(r"[eE][+-]?[0_]*[^\D0][\d_]{3}")


def excerpt(text: str) -> str:
    """A piece of a file, for a message."""
    return quoted(text if len(text) <= 60 else text[:57] + "...")


def exact(text: str, name: str) -> Fraction:
    """The value of a decimal or a fraction, which must fit a float."""
    try:
        if not _LONG_EXPONENT.search(text):
            float(number := Fraction(text))
            return number
    except (ValueError, ArithmeticError):
        pass
    raise InvalidModel(f"{name} is {excerpt(text)}. It must be a finite number, such as 0.9 or 9/10.")


def rounding_allowance(printed: Sequence[str]) -> float:
    """Half a unit in the last digit of each decimal, summed. Fractions and zeros are exact.

    Programs drop trailing zeros, so each number counts as printed to the row's most decimal places or its
    most significant digits, whichever is coarser for it: beside 0.333, 0.5 is 0.500.
    """
    numbers = [number for text in printed if "/" not in text and (number := Decimal(text))]
    if not numbers:
        return 0.0
    digits = max(len(number.as_tuple().digits) for number in numbers)
    last = min(int(number.as_tuple().exponent) for number in numbers)
    return sum(10.0 ** min(0, max(last, number.adjusted() + 1 - digits)) for number in numbers) / 2


def check_sums(row: Ints, masses: Floats, printed: Callable[[Ints], Sequence[str]], place: Place) -> int:
    """Refuse the first row that misses 1 by more than rounding. Returns how many need renormalising.

    Entry i lies in ``row[i]``. ``printed`` gives the text of some entries, and ``place`` names the row
    of one.
    """
    order = np.argsort(row, kind="stable")
    ordered = row[order]
    bounds = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    with np.errstate(over="ignore"):
        sums, counts = np.add.reduceat(masses[order], bounds[:-1]), np.diff(bounds)
    off = np.abs(sums - 1) > SUM_TOLERANCE
    if not off.any():
        return 0
    entries = order[np.repeat(off, counts)]
    texts, start = printed(entries), 0
    allowances: dict[tuple[str, ...], float] = {}
    for total, count in zip(sums[off].tolist(), counts[off].tolist(), strict=True):
        miss, key = abs(total - 1), tuple(texts[start : start + count])
        if key not in allowances:
            allowances[key] = rounding_allowance(key)
        if miss > MAX_MISS or miss >= allowances[key] * (1 - 1e-6):
            cure = "Add the missing" if total < 1 else "Remove the extra"
            raise InvalidModel(
                f"{place(int(entries[start]))} sum to {total:.12g}, not 1. {cure} {miss:.6g}, "
                "or give more digits if the numbers are rounded."
            )
        start += count
    return int(off.sum())


def rounding_note(rows: int) -> list[str]:
    if not rows:
        return []
    return [f"Rows that miss 1 by the rounding of their digits were divided by their sums: {rows:,} of them."]
