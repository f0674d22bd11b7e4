"""Columns of numbers: decimal points or commas, thousands, fractions, percentages and currencies."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lpmdp.errors import InvalidModel
from lpmdp.formats import numbers
from lpmdp.formats.csv.sheet import Column, Sheet
from lpmdp.model.checks import Place
from lpmdp.numerics.arrays import Floats, Ints

_SIGNS = str.maketrans("−–\u00a0\u202f\u2009’０１２３４５６７８９．％", "--   '0123456789.%", '$€£¥₹"')
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}([ ',.])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]*)?")
_TWO_WAYS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_FRACTION = re.compile(r"[+-]?[0-9]+ */ *[0-9]+")


@dataclass(frozen=True)
class Printed:
    """A column as ``Fraction`` takes it. It becomes Python objects only if exact arithmetic asks for it."""

    text: Column

    def __iter__(self) -> Iterator[str]:
        for chunk in self.text.chunks:
            yield from chunk.to_pylist()

    def last_places(self, rows: Ints) -> Ints:
        """``numbers.last_place`` of some rows."""
        text = _in_one_piece(self.text).take(rows)
        point = np.asarray(pc.find_substring(text, "."))
        last = np.where(point < 0, 0, point + 1 - np.asarray(pc.binary_length(text)))
        scientific = np.flatnonzero(pc.binary_length(pc.ascii_ltrim(text, "0123456789./")))
        last[scientific] = [numbers.last_place(x) for x in text.take(scientific).to_pylist()]
        return last


def decimal_mark(sheet: Sheet) -> str | None:
    """The file's decimal mark, from the cells that read only one way. None if they leave it open."""

    def occurs(role: str, pattern: str) -> bool:
        cells = sheet.columns.get(role)
        return cells is not None and any(
            pc.any(pc.match_substring_regex(x, pattern)).as_py() for x in cells.chunks
        )

    def is_decimal(mark: str) -> bool:
        one_way = rf"[{mark}](\d{{0,2}}|\d{{4,}})($|[^\d.,])|(^|[^\d.,' ]) *(0?|\d{{4,}})[{mark}]"
        return occurs("probability", f"[{mark}]") or (
            occurs(sheet.payoff, f"[{mark}]") and occurs(sheet.payoff, one_way)
        )

    if shown := list(filter(is_decimal, ".,")):
        return shown[0] if len(shown) == 1 else None
    usual, other = (",", ".") if sheet.header.delimiter == ";" else (".", ",")
    return None if occurs(sheet.payoff, f"[{other}]") else usual


def read_amounts(
    cells: Column, mark: str | None, place: Place, percent: bool = False
) -> tuple[Floats, Column]:
    """The cells as floats, and as text that ``Fraction`` takes. ``percent`` says that the heading has a %."""
    # A mark that may not be the decimal one spoils its cell, which is then left to _respelt.
    text = cells if mark == "." else pc.replace_substring(cells, ".", "?")
    text = pc.replace_substring(text, ",", ".") if mark == "," else text
    values, lengths = _plain_floats(text), np.asarray(pc.binary_length(text))
    may_underflow = (values == 0) & (lengths > 5)
    if may_underflow.any():  # most such cells are zeros, printed to several places
        rest = pc.ascii_ltrim(text.filter(may_underflow), "0.")
        may_underflow[may_underflow] = np.asarray(pc.binary_length(rest)) > 0
    unusual = percent | ~np.isfinite(values) | may_underflow | (lengths > numbers.LONGEST_PLAIN)
    if not unusual.any():
        return values, text
    rows = np.flatnonzero(unusual)
    distinct = _in_one_piece(cells.filter(unusual)).dictionary_encode()
    spellings, floats = [], []
    for i, cell in enumerate(distinct.dictionary.to_pylist()):
        try:
            spellings.append(_respelt(cell + "%" * (percent and "%" not in cell), mark))
            floats.append(numbers.nearest_float(spellings[-1], ""))
        except InvalidModel as cause:
            row = int(rows[np.argmax(np.asarray(distinct.indices) == i)])
            raise InvalidModel(place(row) + str(cause)) from None
    values = values.copy()
    values[rows] = np.array(floats)[np.asarray(distinct.indices)]
    respelt = pa.array(spellings, pa.large_string()).take(distinct.indices)
    return values, pa.chunked_array([pc.replace_with_mask(_in_one_piece(text), unusual, respelt)])


def _in_one_piece(cells: Column) -> Column:
    return cells.cast(pa.large_string()).combine_chunks()


def _plain_floats(text: Column) -> Floats:
    """NaN where a cell is not a plain decimal."""
    try:
        return np.asarray(text.cast(pa.float64()))
    except pa.ArrowInvalid:
        plain = pc.match_substring_regex(text, f"^{numbers.DECIMAL}$")
        return np.asarray(pc.if_else(plain, text, "nan").cast(pa.float64()))


def _respelt(cell: str, mark: str | None) -> str:
    """A cell as a plain decimal or fraction. An error continues a sentence that names the cell."""
    if not cell.strip("%"):
        raise InvalidModel(" is empty. Write a number, if only 0.")
    text = re.sub(r"^([+-]) +", r"\1", cell.translate(_SIGNS).strip())
    text, percent = text.removesuffix("%").rstrip(), text.endswith("%")
    if text.startswith("(") and text.endswith(")"):  # a spreadsheet's negative amount
        text = "-" + text[1:-1].strip()
    if _FRACTION.fullmatch(text):
        return text.replace(" ", "") + "00" * percent
    two_ways = _TWO_WAYS.fullmatch(text)
    if two_ways and mark is None:
        whole, fractional = text[:-4] + text[-3:], text.replace(",", ".") + "0"
        raise InvalidModel(
            f" is {numbers.excerpt(cell)}, which can be read in two ways. Write {whole} or {fractional}."
        )
    if (grouped := _GROUPED.fullmatch(text)) and not (two_ways and grouped[1] == mark):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    if not re.fullmatch(numbers.DECIMAL, text):
        raise InvalidModel(f" is {numbers.excerpt(cell)}. Write a finite number, such as 0.25, 1/4 or 25%.")
    if not percent:
        return text
    numbers.exact(text, "")
    sign, digits, exponent = Decimal(text).as_tuple()
    return str(Decimal((sign, digits, int(exponent) - 2)))
