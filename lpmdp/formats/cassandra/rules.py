"""A table given by rules with wildcards, of which the last that covers a cell decides it."""

import math
from array import array
from collections.abc import Iterator, Sequence

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import limits
from lpmdp.formats.cassandra.syntax import ANY, ParsedFile, Statement
from lpmdp.numerics.arrays import Ints

_QUICK_TO_BUILD = 1_000_000  # entries
Rule = tuple[tuple[int, ...], str, int]  # an index with wildcards, a number, and its position in the file


def check_statements(source: ParsedFile, kind: str, start_size: int) -> None:
    """Count what T or O would expand to, before any of it is built."""
    shape, count = source.shapes[kind], 0
    for index, body, position in source.statements[kind]:
        left = shape[len(index) :]
        sizes = {"uniform": math.prod(left), "identity": shape[-1], "reset": start_size}
        size = sizes.get(body[0]) or sum(source.values[word] != 0 for word in body)
        count += size * math.prod(n for i, n in zip(index, shape, strict=False) if i == ANY)
        if count > limits.MAX_EXPANSION:
            limits.check_expansion(count, f"{source.line(position)}: up to here, {kind}", len(source.words))
    rows = shape[0] * shape[1]
    if kind == "T" and _QUICK_TO_BUILD < count < rows:  # finding the empty row would mean building the others
        raise InvalidModel(
            f"T has too few entries: {count:,} for {rows:,} states × actions. Give each a row."
        )


class RuleTable:
    """T, O or R. Rule i sets the cells that ``index[i]`` covers to ``text[i]``; rule 0 sets all to 0."""

    def __init__(self, source: ParsedFile, kind: str, start: Sequence[tuple[int, str]] = ()) -> None:
        self.shape = source.shapes[kind]
        index, texts, positions = array("i", [ANY] * len(self.shape)), ["0"], array("q", [0])
        known = {"0": 0.0, "1": 1.0, f"1/{self.shape[-1]}": 1 / self.shape[-1]}
        for statement in source.statements[kind]:
            for cell, text, position in self._rules(statement, source, start):
                index.extend(cell)
                texts.append(text)
                positions.append(position)
        for text in set(texts) - source.values.keys() - known.keys():
            numerator, _, denominator = text.partition("/")
            known[text] = int(numerator) / int(denominator or 1)
        self.index = np.asarray(index).reshape(len(texts), -1)
        self.text, self.position = np.array(texts, object), np.asarray(positions)
        self.value = np.array(
            [source.values[text] if text in source.values else known[text] for text in texts]
        )
        wildcards = (self.index == ANY) @ (1 << np.arange(len(self.shape)))  # a bit for each axis
        self._groups = [np.flatnonzero(wildcards == pattern) for pattern in np.unique(wildcards)]

    def _rules(
        self, statement: Statement, source: ParsedFile, start: Sequence[tuple[int, str]]
    ) -> Iterator[Rule]:
        index, body, at = statement
        left = self.shape[len(index) :]
        whole = index + (ANY,) * len(left)
        if body[0] == "uniform":
            yield whole, f"1/{left[-1]}", at
        elif len(body) == 1 and body[0] in source.values:
            yield whole, body[0], at
        else:
            yield whole, "0", at
            if body[0] == "identity":
                yield from (((*index, x, x), "1", at) for x in range(left[0]))
            elif body[0] == "reset":
                yield from (((*index, y), text, at) for y, text in start)
            else:
                for i, (cell, word) in enumerate(zip(np.ndindex(left), body, strict=True)):
                    if source.values[word]:
                        yield index + cell, word, at + i

    def deciding(self, cells: Sequence[Ints]) -> Ints:
        """The last rule that covers each cell. Axes past those given must have only wildcards."""
        last = np.zeros(len(cells[0]), np.int64)
        for rules in self._groups:
            axes = np.flatnonzero(self.index[rules[0]] != ANY).tolist()
            if not axes:
                last = np.maximum(last, rules[-1])
                continue
            shape, newest_first = [self.shape[axis] for axis in axes], rules[::-1]
            keys, first = np.unique(
                np.ravel_multi_index(tuple(self.index[newest_first][:, axes].T), shape), return_index=True
            )
            wanted = np.ravel_multi_index([cells[axis] for axis in axes], shape)
            found = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
            last = np.maximum(last, np.where(keys[found] == wanted, newest_first[first[found]], 0))
        return last

    def nonzeros(self) -> tuple[tuple[Ints, ...], Ints]:
        """The non-zero cells, in order, and the rule that decides each."""
        strides, parts = np.cumprod((1, *self.shape[:0:-1]))[::-1], []
        for rules in self._groups:
            keys = self.index[rules[self.value[rules] != 0]].clip(0) @ strides
            for axis in np.flatnonzero(self.index[rules[0]] == ANY) if len(keys) else ():
                keys = (keys[:, None] + strides[axis] * np.arange(self.shape[axis])).ravel()
            parts.append(keys)
        keys = np.sort(np.concatenate(parts))
        cells = np.unravel_index(keys[np.diff(keys, prepend=-1) > 0], self.shape)
        rule = self.deciding(cells)
        kept = self.value[rule] != 0
        return tuple(axis[kept] for axis in cells), rule[kept]
