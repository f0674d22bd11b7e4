"""Cuts the rows of a file into columns of text."""

import csv
import io
import re
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lpmdp.errors import InvalidModel
from lpmdp.formats.csv.headers import Contents, Header, cells_of, find_header, places
from lpmdp.formats.numbers import excerpt
from lpmdp.formats.text import decoded
from lpmdp.numerics.arrays import Ints

Column: TypeAlias = Any  # a pyarrow array of text

_BLOCK = 1 << 20
_REMARK = r"^\s*(#|```)"  # a comment, or the fence that closes a block copied from Markdown


@dataclass(frozen=True)
class Sheet:
    """The columns by role. Row i is record ``records[i]`` of those below the header."""

    columns: dict[str, Column]
    headings: dict[str, str]
    ignored: list[str]
    records: Ints
    data: bytes
    header: Header
    source: str  # how messages name the file, unless it is the one being loaded

    @property
    def payoff(self) -> str:
        """The role of the column that says what is paid."""
        return "cost" if "cost" in self.columns else "reward"

    def place(self, row: int) -> str:
        """Quoted cells can span lines, so lines are counted only when a message needs one."""
        lines = islice(io.TextIOWrapper(io.BytesIO(self.data), "utf-8"), self.header.lines, None)
        reader = csv.reader(lines, delimiter=self.header.delimiter)
        for _ in islice(reader, int(self.records[row])):
            pass
        return f"line {self.header.lines + reader.line_num + 1}{self.source}"

    def where(self, keep: Any) -> "Sheet":
        columns = {role: column.filter(keep) for role, column in self.columns.items()}
        return replace(self, columns=columns, records=self.records[np.asarray(keep)])


def read_sheet(data: bytes, contents: Contents) -> Sheet:
    if not (is_ascii := data.isascii()):
        data = decoded(data).encode()
    header = find_header(data, contents)
    place = places(header)
    start, delimiter, cells = header.start, header.delimiter, header.cells
    table, ragged = _cut(data, start, delimiter, len(cells))
    ignored = [cell.strip() for i, cell in enumerate(cells) if i not in place.values() and cell.strip()]
    headings = {role: cells[i] for role, i in place.items()}
    sheet = Sheet({}, headings, ignored, np.arange(len(table) + len(ragged)), data, header, "")
    if ragged:
        table = _with_ragged_rows(table, ragged, sheet, len(contents.needed))
    _check_unread_cells(table, set(place.values()), sheet)
    columns = {role: table[i] for role, i in place.items()}
    if not is_ascii or any(data.find(blank.encode(), start) >= 0 for blank in {" ", "\t"} - {delimiter}):
        columns = {role: pc.utf8_trim_whitespace(column) for role, column in columns.items()}
    sheet = replace(sheet, columns=columns)
    if not pc.min(pc.binary_length(columns.get("probability", columns.get(sheet.payoff)))).as_py():
        filled = [
            np.asarray(pc.binary_length(columns[role])) > 0 for role in sorted(place, key=place.__getitem__)
        ]
        comment = np.asarray(pc.match_substring_regex(table[0], _REMARK)) & ~np.any(filled[1:], axis=0)
        sheet = sheet.where(np.any(filled, axis=0) & ~comment)
    if not len(sheet.records):
        raise InvalidModel(f"line {header.lines}: there are no transitions below the header.")
    return sheet


def _cut(data: bytes, start: int, delimiter: str, width: int) -> tuple[Any, dict[int, str]]:
    """The records that are as wide as the header, and the text of the others by their index."""
    names, ragged = [str(i) for i in range(width)], {}

    def set_aside(row: Any) -> str:
        ragged[(row.number or 0) - 1] = row.text
        return "skip"

    def read(use_threads: bool) -> Any:
        ragged.clear()
        return arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:] or b"\n"),
            arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK, use_threads=use_threads),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=data.find(b'"', start) >= 0,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )

    try:
        threaded = len(data) > _BLOCK
        table = read(threaded)
        return (read(False) if ragged and threaded else table), ragged  # threads lose row numbers
    except pa.ArrowInvalid:
        raise InvalidModel(
            f"A row is longer than {_BLOCK:,} bytes. Look for a quote that is never closed."
        ) from None


def _with_ragged_rows(table: Any, ragged: dict[int, str], sheet: Sheet, needed: int) -> Any:
    """Put back the rows that only lack, or only add, empty cells at their end."""
    width, rows = table.num_columns, []
    for record, text in ragged.items():
        cells = cells_of(text, sheet.header.delimiter)
        if re.match(_REMARK, text) and len(cells) < needed:
            cells = []
        if "".join(cells[width:]).strip():
            raise _too_wide(sheet, record)
        rows.append((cells + [""] * width)[:width])
    table = pa.concat_tables([table, pa.table(list(map(list, zip(*rows, strict=True))), schema=table.schema)])
    late = np.fromiter(ragged, np.int64)
    return table.take(np.argsort(np.append(np.delete(sheet.records, late), late), kind="stable"))


def _check_unread_cells(table: Any, read: set[int], sheet: Sheet) -> None:
    """Neither a stray delimiter nor a stray quote may hide data in a column that is not read."""
    header = sheet.header.cells
    swallowed_row = rf"\n(?:[^\n]*[{sheet.header.delimiter}]){{4}}"
    for i in sorted(set(range(len(header))) - read):
        if (row := _first_true(pc.match_substring_regex(table[i], swallowed_row))) is not None:
            raise InvalidModel(f"{sheet.place(row)}: a quote opens here and takes in later rows. Close it.")
        unnamed = i > max(read) and not header[i].strip()
        if unnamed and (row := _first_true(pc.match_substring_regex(table[i], r"^\s*[0-9]"))) is not None:
            raise _too_wide(sheet, row)


def _too_wide(sheet: Sheet, row: int) -> InvalidModel:
    return InvalidModel(
        f"{sheet.place(row)}: the row has more cells than the header names. Put quotes around a name or "
        f"number that holds {excerpt(sheet.header.delimiter)}."
    )


def _first_true(mask: Any) -> int | None:
    index = pc.index(mask, True).as_py()
    return None if index < 0 else index
