"""Finds where a file's rows begin, what separates their cells, and what each column holds."""

import csv
import re
from collections.abc import Iterator
from itertools import groupby, islice
from typing import NamedTuple

from lpmdp.errors import InvalidModel
from lpmdp.formats.numbers import excerpt

_HEADINGS = {
    "state": "idstatefrom state from fromstate statefrom source sourcestate currentstate origin s",
    "action": "idaction action decision a",
    "next state": "idstateto nextstate statenext next to tostate stateto target targetstate destination "
    "destinationstate successor successorstate newstate s' sp sprime stateprime snext nexts",
    "probability": "probability probabilities transitionprobability chance prob p",
    "reward": "reward rewards immediatereward payoff r",
    "cost": "cost costs",
    "outcome": "idoutcome outcome",
    "terminated": "terminated terminal isterminal done",
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}
_TITLE_LINES = 200
_DELIMITERS = "\t;|,"  # a comma is last, since it may be a decimal mark
_AMOUNT = re.compile(r"\W*\d[\deE\W]*")


class Contents(NamedTuple):
    """The columns that a kind of file needs, and the orders that they may have without a header."""

    needed: tuple[str, ...]
    orders: tuple[tuple[str, ...], ...]


_MOVE = ("state", "action", "next state")
MODEL = Contents((*_MOVE, "probability", "reward"), ())
TRANSITIONS = Contents((*_MOVE, "probability"), ((*_MOVE, "probability"),))
REWARDS = Contents(("state", "reward"), tuple((*_MOVE[:n], "reward") for n in (1, 2, 3)))


class Header(NamedTuple):
    lines: int  # that come before the rows
    start: int  # the byte where the rows begin
    delimiter: str
    cells: list[str]
    assumed: bool = False  # the file has no header, and this is the usual order


def cells_of(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def find_header(data: bytes, contents: Contents) -> Header:
    """The first line that names every column that is needed."""
    nearest = ""
    for number, line, delimiter, cells in _first_lines(data):
        roles = {"reward" if role == "cost" else role for role in map(_role, cells)}
        missing = [role for role in contents.needed if role not in roles]
        if not missing:
            return Header(number, line.end(), delimiter, cells)
        if len(missing) <= len(contents.needed) - 2 and not nearest and not _AMOUNT.fullmatch(cells[-1]):
            nearest = f"line {number}: the header has no column for {' or '.join(missing)}."
    if not nearest and contents.orders:
        assumed, number = _usual_order(data, contents)
        if assumed:
            return assumed
        nearest = f"line {number}: this is neither a header nor a row that ends in a number." * bool(number)
    names = ", ".join(role.replace(" ", "_") for role in contents.needed).replace(
        "reward", "reward (or cost)"
    )
    apart = " If the rewards are in a file of their own, name it with --rewards." * (contents is MODEL)
    raise InvalidModel(
        f"{nearest or 'No header was found.'} Name the columns {names}, in any order, with commas, "
        f"semicolons or tabs between them.{apart}"
    )


def _first_lines(data: bytes) -> Iterator[tuple[int, re.Match[bytes], str, list[str]]]:
    for number, line in enumerate(islice(re.finditer(rb"([^\r\n]*)\r?\n?", data), _TITLE_LINES), 1):
        for delimiter in _DELIMITERS:
            yield number, line, delimiter, cells_of(line[1].decode("utf-8-sig")[:100_000], delimiter)


def _usual_order(data: bytes, contents: Contents) -> tuple[Header | None, int]:
    """The header that the first row implies, and that row's line. A title above it has one cell."""
    for number, readings in groupby(_first_lines(data), lambda reading: reading[0]):
        is_title = True
        for _, line, delimiter, cells in readings:
            while cells and not cells[-1].strip():
                cells.pop()
            if not cells or cells[0].startswith("#"):
                continue
            order = next((order for order in contents.orders if len(order) == len(cells)), None)
            if order and _AMOUNT.fullmatch(cells[-1]):
                return Header(number - 1, line.start(), delimiter, list(order), True), number
            is_title &= len(cells) == 1 and line[1].count(b'"') % 2 == 0
        if not is_title:
            return None, number
    return None, 0


def _role(heading: str) -> str | None:
    return _ROLES.get(re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[^\w']|_", "", heading.casefold().replace("’", "'")))


def places(header: Header) -> dict[str, int]:
    """The number of the column that has each role."""
    place: dict[str, int] = {}
    for i, heading in enumerate(header.cells):
        role = _role(heading)
        if role == "terminated":
            raise InvalidModel(
                f"line {header.lines}: the column {excerpt(heading)} would change the model, and is not "
                "read. Let each transition that terminates enter a new state that has no rows of its own, "
                "and then remove the column."
            )
        if role is None:
            continue
        if clash := ({"reward", "cost"} if role in ("reward", "cost") else {role}) & place.keys():
            first = excerpt(header.cells[place[clash.pop()]])
            raise InvalidModel(
                f"line {header.lines}: {first} and {excerpt(heading)} both give the {role}. Keep one."
            )
        place[role] = i
    return place
