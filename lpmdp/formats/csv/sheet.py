"""Finds a file's header, and cuts the rows below it into columns of text."""

import csv
import io
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from lpmdp.errors import InvalidModel
from lpmdp.formats.numbers import excerpt
from lpmdp.numerics.arrays import Ints

Column: TypeAlias = Any  # a pyarrow array of text

_HEADINGS = {
    "state": "idstatefrom state from fromstate statefrom source sourcestate currentstate origin s",
    "action": "idaction action decision a",
    "next state": "idstateto nextstate statenext next to tostate stateto target targetstate destination "
    "destinationstate successor successorstate newstate s' sprime snext nexts",
    "probability": "probability probabilities transitionprobability chance prob p",
    "reward": "reward rewards immediatereward payoff r",
    "cost": "cost costs",
    "outcome": "idoutcome outcome",
    "terminated": "terminated terminal isterminal done",
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}
_NEEDED = ("state", "action", "next state", "probability", "reward")
_TITLE_LINES = 200
_BLOCK = 1 << 20


@dataclass(frozen=True)
class Sheet:
    """The columns by role. Row i is record ``records[i]`` of those below the header."""

    columns: dict[str, Column]
    headings: dict[str, str]
    ignored: list[str]
    records: Ints
    data: bytes
    delimiter: str
    header_line: int

    def line(self, row: int) -> int:
        """Quoted cells can span lines, so lines are counted only when a message needs one."""
        lines = islice(io.TextIOWrapper(io.BytesIO(self.data), "utf-8"), self.header_line, None)
        reader = csv.reader(lines, delimiter=self.delimiter)
        for _ in islice(reader, int(self.records[row])):
            pass
        return self.header_line + reader.line_num + 1

    def where(self, keep: Any) -> "Sheet":
        columns = {role: column.filter(keep) for role, column in self.columns.items()}
        return replace(self, columns=columns, records=self.records[np.asarray(keep)])


def read_sheet(data: bytes, is_ascii: bool) -> Sheet:
    header_line, start, delimiter, header = _find_header(data)
    place = _places(header, header_line)
    table, ragged = _cut(data, start, delimiter, len(header))
    ignored = [
        heading.strip() for i, heading in enumerate(header) if i not in place.values() and heading.strip()
    ]
    headings = {role: header[i] for role, i in place.items()}
    sheet = Sheet({}, headings, ignored, np.arange(len(table) + len(ragged)), data, delimiter, header_line)
    if ragged:
        table = _with_ragged_rows(table, ragged, sheet)
    _check_unread_cells(table, header, max(place.values()), set(place.values()), sheet)
    columns = {role: table[i] for role, i in place.items()}
    if not is_ascii or any(data.find(blank.encode(), start) >= 0 for blank in {" ", "\t"} - {delimiter}):
        columns = {role: pc.utf8_trim_whitespace(column) for role, column in columns.items()}
    sheet = replace(sheet, columns=columns)
    if not pc.min(pc.binary_length(sheet.columns["probability"])).as_py():
        filled = [
            np.asarray(pc.binary_length(sheet.columns[role])) > 0
            for role in sorted(place, key=place.__getitem__)
        ]
        comment = np.asarray(pc.starts_with(table[0], "#")) & ~np.any(filled[1:], axis=0)
        sheet = sheet.where(np.any(filled, axis=0) & ~comment)
    if not len(sheet.records):
        raise InvalidModel(f"line {header_line}: there are no transitions below the header.")
    return sheet


def _role(heading: str) -> str | None:
    return _ROLES.get(re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[^\w']|_", "", heading.casefold().replace("’", "'")))


def _cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _find_header(data: bytes) -> tuple[int, int, str, list[str]]:
    """The first line that names every column: its number, its end, its delimiter and its cells."""
    nearest = ""
    for number, line in enumerate(islice(re.finditer(rb"([^\r\n]*)\r?\n?", data), _TITLE_LINES), 1):
        for delimiter in ",;\t|":
            cells = _cells(line[1].decode("utf-8-sig")[:100_000], delimiter)
            roles = {"reward" if role == "cost" else role for role in map(_role, cells)}
            missing = [role for role in _NEEDED if role not in roles]
            if not missing:
                return number, line.end(), delimiter, cells
            if len(missing) <= 3 and not nearest:
                nearest = f"line {number}: the header has no column for {' or '.join(missing)}."
    raise InvalidModel(
        f"{nearest or 'No header was found.'} Name the columns state, action, next_state, probability and "
        "reward (or cost), in any order, with commas, semicolons or tabs between them."
    )


def _places(header: list[str], line: int) -> dict[str, int]:
    place: dict[str, int] = {}
    for i, heading in enumerate(header):
        role = _role(heading)
        if role == "terminated":
            raise InvalidModel(
                f"line {line}: the column {excerpt(heading)} would change the model, and is not read. Remove "
                "it, and let each transition that terminates enter a state that has no rows of its own."
            )
        if role is None:
            continue
        if clash := ({"reward", "cost"} if role in ("reward", "cost") else {role}) & place.keys():
            first = excerpt(header[place[clash.pop()]])
            raise InvalidModel(f"line {line}: {first} and {excerpt(heading)} both give the {role}. Keep one.")
        place[role] = i
    return place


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


def as_array(cells: Column, kind: Any) -> Any:
    """Text as a NumPy array of numbers. A long column is shared among pyarrow's number of threads."""
    if cells.num_chunks < 4:
        return np.asarray(cells.cast(kind))
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return np.concatenate(list(pool.map(lambda chunk: np.asarray(chunk.cast(kind)), cells.chunks)))


def _with_ragged_rows(table: Any, ragged: dict[int, str], sheet: Sheet) -> Any:
    """Put back the rows that only lack, or only add, empty cells at their end."""
    width, rows = table.num_columns, []
    for record, text in ragged.items():
        cells = _cells(text, sheet.delimiter)
        if text.startswith("#") and len(cells) < len(_NEEDED):
            cells = []
        if "".join(cells[width:]).strip():
            raise _too_wide(sheet, record)
        rows.append((cells + [""] * width)[:width])
    table = pa.concat_tables([table, pa.table(list(map(list, zip(*rows, strict=True))), schema=table.schema)])
    late = np.fromiter(ragged, np.int64)
    return table.take(np.argsort(np.append(np.delete(sheet.records, late), late), kind="stable"))


def _check_unread_cells(table: Any, header: list[str], last: int, read: set[int], sheet: Sheet) -> None:
    """Neither a stray delimiter nor a stray quote may hide data in a column that is not read."""
    swallowed_row = rf"\n(?:[^\n]*[{sheet.delimiter}]){{4}}"
    for i in sorted(set(range(len(header))) - read):
        if (row := first_true(pc.match_substring_regex(table[i], swallowed_row))) is not None:
            raise InvalidModel(
                f"line {sheet.line(row)}: a quote opens here and takes in later rows. Close it."
            )
        unnamed = i > last and not header[i].strip()
        if unnamed and (row := first_true(pc.match_substring_regex(table[i], r"^\s*[0-9]"))) is not None:
            raise _too_wide(sheet, row)


def _too_wide(sheet: Sheet, row: int) -> InvalidModel:
    return InvalidModel(
        f"line {sheet.line(row)}: the row has more cells than the header names. Put quotes around a name or "
        f"number that holds {excerpt(sheet.delimiter)}."
    )


def first_true(mask: Any) -> int | None:
    index = pc.index(mask, True).as_py()
    return None if index < 0 else index
