"""Reads the words of a file into its preamble and its T, O and R statements. Nothing is expanded here."""

import math
import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from lpmdp.errors import InvalidModel
from lpmdp.formats import numbers
from lpmdp.formats.text import lines
from lpmdp.model import checks

ANY = -1  # the wildcard *
AXES = {
    "T": ("action", "state", "state"),
    "O": ("action", "state", "observation"),
    "R": ("action", "state", "state", "observation"),
}
_PREAMBLE = ("discount", "values", "states", "actions", "observations", "start")
_NUMBER = re.compile(rf"{numbers.DECIMAL}|[+-]?[0-9]+/[0-9]+")
_WHOLE = re.compile(r"[0-9]{1,100}")
_LONE_SIGN = re.compile(r"(?<!\S)([+-])[ \t]+(?=[0-9.])")  # the grammar makes a sign a word of its own


class Statement(NamedTuple):
    """``T: a : s`` has the cell (a, s), and a body that fills the axes that are left."""

    cell: tuple[int, ...]
    body: list[str]  # numbers, or one of "uniform", "identity" and "reset"
    position: int  # of the body's first word


@dataclass
class Axis:
    """The states, the actions or the observations."""

    kind: str
    size: int
    names: dict[str, int] = field(default_factory=dict)

    @cached_property
    def has_numerals(self) -> bool:
        """Some programs list numbers as the names. A number is then a name, and never a position."""
        return any(map(_NUMBER.fullmatch, self.names))

    def name(self, index: int) -> str:
        return f"{self.kind} {numbers.excerpt(list(self.names)[index]) if self.names else index}"


class ParsedFile:
    """A parsed file. Positions count words; ``line`` turns one into a line number."""

    def __init__(self, text: str) -> None:
        self.words: list[str] = []
        self._line_starts: list[int] = []
        text = _LONE_SIGN.sub(r"\1", re.sub(r"#[^\r\n]*", "", text).replace(":", " : ").replace("*", " * "))
        for line in lines(text):
            self._line_starts.append(len(self.words))
            self.words += line.split()
        self._end = len(self.words)
        self.words += ["", "", ""]
        self.values: dict[str, float] = {}  # of every number seen
        self.preamble: dict[str, range] = {}
        self.statements: dict[str, list[Statement]] = {kind: [] for kind in AXES}

        at = self._read_preamble()
        self.is_pomdp = "observations" in self.preamble
        self.axes = {kind: self._axis(kind) for kind in ("state", "action", "observation")}
        self.shapes = {kind: tuple(self.axes[axis].size for axis in axes) for kind, axes in AXES.items()}
        checks.check_size(self.axes["state"].size, self.axes["action"].size)
        while at < self._end:
            at = self._read_statement(at)

    def line(self, position: int) -> str:
        return f"line {bisect_right(self._line_starts, min(position, self._end - 1))}"

    def unexpected(self, position: int, wanted: str) -> InvalidModel:
        found = numbers.excerpt(self.words[position]) if position < self._end else "the end of the file"
        return InvalidModel(f"{self.line(position)}: expected {wanted}, but found {found}.")

    def is_number(self, position: int) -> bool:
        word = self.words[position]
        if word not in self.values:
            if not _NUMBER.fullmatch(word):
                return False
            self.values[word] = numbers.nearest_float(word, f"{self.line(position)}: the number")
        return True

    def index(self, position: int, kind: str) -> int:
        """The state, action or observation that a word names, by its name or its number from 0."""
        word, axis = self.words[position], self.axes[kind]
        if word in axis.names:
            return axis.names[word]
        if _WHOLE.fullmatch(word) and int(word) < axis.size and not axis.has_numerals:
            return int(word)
        raise self.unexpected(
            position, f"a declared {kind}{'' if axis.names else f', from 0 to {axis.size - 1}'}"
        )

    def single(self, key: str) -> int:
        """The position of a setting's one word."""
        first, *others = self.preamble[key]
        if others:
            raise self.unexpected(others[0], f'the next entry after the one value of "{key}:"')
        return first

    def _heading(self, at: int) -> str | None:
        word, second, third = self.words[at : at + 3]
        if word == "start" and second in ("include", "exclude") and third == ":":
            return f"start {second}"
        return word if second == ":" else None

    def _read_preamble(self) -> int:
        at = 0
        while at < self._end and (key := self._heading(at)) not in AXES:
            if key is None or key.split()[0] not in _PREAMBLE:
                raise self.unexpected(at, f"one of {', '.join(word + ':' for word in (*_PREAMBLE, *AXES))}")
            if any(seen.split()[0] == key.split()[0] for seen in self.preamble):
                raise InvalidModel(f'{self.line(at)}: "{key.split()[0]}" is given twice. Keep one.')
            first = at = at + len(key.split()) + 1
            while at < self._end and not self._heading(at):
                at += 1
            if at == first:
                raise self.unexpected(at, f'a value after "{key}:"')
            self.preamble[key] = range(first, at)
        return at

    def _axis(self, kind: str) -> Axis:
        key = kind + "s"
        if key not in self.preamble:
            if kind == "observation":
                return Axis(kind, 1)
            raise InvalidModel(
                f'The preamble has no "{key}:". Give their number or names before the first T:.'
            )
        positions = self.preamble[key]
        words = [self.words[at] for at in positions]
        if len(words) == 1 and _WHOLE.fullmatch(words[0]):
            if not 0 < int(words[0]) <= checks.MAX_STATES:
                raise InvalidModel(
                    f"{self.line(positions[0])}: the file declares {int(words[0]):,} {key}. There must be at "
                    f"least one, and the limit is {checks.MAX_STATES:,}."
                )
            return Axis(kind, int(words[0]))
        for at, word in zip(positions, words, strict=True):
            if word in ("*", ":") or (len(words) == 1 and _NUMBER.fullmatch(word)):
                raise self.unexpected(at, f"one whole number of {key}, or their names")
        repeated, count = Counter(words).most_common(1)[0]
        if count > 1:
            raise InvalidModel(
                f"{self.line(positions[0])}: two {key} are named {numbers.excerpt(repeated)}. Rename one."
            )
        return Axis(kind, len(words), {word: i for i, word in enumerate(words)})

    def _read_statement(self, at: int) -> int:
        words, kind = self.words, self.words[at]
        if kind not in AXES or words[at + 1] != ":":
            raise self.unexpected(at, '"T:", "O:" or "R:" (the preamble and "start:" come before them)')
        if kind == "O" and not self.is_pomdp:
            raise InvalidModel(f'{self.line(at)}: "O:" needs "observations:" in the preamble.')
        index: list[int] = []
        at += 1
        for axis in AXES[kind]:
            is_amount = (
                axis == "observation" and not self.is_pomdp and not self.is_number(min(at + 2, self._end))
            )
            if words[at] != ":" or is_amount:
                break
            index.append(ANY if words[at + 1] == "*" else self.index(at + 1, axis))
            at += 2
        if words[at] == ":" and len(index) >= 3:  # POMDPFiles.jl puts a colon before the number
            at += 1
        left, end = self.shapes[kind][len(index) :], at
        if kind != "R" and left and words[at] in ("uniform", "identity", "reset"):
            square, is_row = len(left) == 2 and left[0] == left[1], kind == "T" and len(left) == 1
            if not {"uniform": True, "identity": square, "reset": is_row}[words[at]]:
                raise self.unexpected(
                    at, "numbers (identity is for a square matrix, and reset for a row of T)"
                )
            end += 1
        else:
            while self.is_number(end):
                end += 1
            self._check_count(at, end, left)
        self.statements[kind].append(Statement(tuple(index), words[at:end], at))
        return end

    def _check_count(self, at: int, end: int, shape: tuple[int, ...]) -> None:
        needed = math.prod(shape)
        if end - at < needed and end < self._end and not self._heading(end):
            raise self.unexpected(end, "a number")
        if end - at != needed:
            raise InvalidModel(
                f"{self.line(at - 1)}: this entry needs {needed:,} number{'s' * (needed > 1)}, and has "
                f"{end - at:,}."
            )
