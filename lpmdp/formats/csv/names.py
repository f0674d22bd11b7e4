"""Numbers the states or actions that some columns name."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lpmdp.errors import InvalidModel
from lpmdp.formats.csv.sheet import Column
from lpmdp.model.checks import Place, quoted
from lpmdp.numerics.arrays import Ints

_WHOLE = re.compile(r"([+-]?[0-9]{1,18})(?:[.,]0*)?")  # a column of floats prints 3 as 3.0


def number(columns: Sequence[Column], place: Place) -> tuple[Ints, int, list[str] | None]:
    """The index of each cell, column after column; how many indices there are; and their labels.

    Whole numbers are put in increasing order, and need no labels if they are 0, 1, 2, …. Names are put in the
    order of their first appearance.
    """
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    if _are_small_numbers(cells):
        given = np.asarray(cells.cast(pa.int32()))
        if given.max() < 4 * len(given):
            present = np.zeros(given.max() + 1, bool)
            present[given] = True
            if present.all():
                return given, len(present), None
            labels = list(map(str, np.flatnonzero(present).tolist()))
            return (present.cumsum() - 1)[given], len(labels), labels

    encoded = cells.dictionary_encode().combine_chunks()
    codes, names = np.asarray(encoded.indices), list(map(_unquoted, encoded.dictionary.to_pylist()))
    if "" in names:
        raise InvalidModel(
            f"{place(int(np.argmax(codes == names.index(''))))} is empty. Fill it in on every row."
        )
    if all(map(_WHOLE.fullmatch, names)):
        names = [_WHOLE.sub(r"\1", name).lstrip("+") for name in names]
        spelling: dict[int, str] = {}
        for i, name in enumerate(names):
            if (first := spelling.setdefault(int(name), name)) != name:
                raise InvalidModel(
                    f"{place(int(np.argmax(codes == i)))} is {quoted(name)}, and elsewhere there is "
                    f"{quoted(first)}. Spell them alike if they are the same, and put a letter before them "
                    "if they differ."
                )
        labels = [spelling[value] for value in sorted(spelling)]
    else:
        labels = list(dict.fromkeys(names))
    index = {label: i for i, label in enumerate(labels)}
    unlabelled = all(label == str(i) for label, i in index.items())
    return np.array([index[name] for name in names])[codes], len(labels), None if unlabelled else labels


def _are_small_numbers(cells: Column) -> bool:
    """Whether arithmetic can stand in for the table of spellings: digits alone, and no leading zero."""
    if not pc.all(pc.ascii_is_decimal(cells)).as_py() or pc.max(pc.binary_length(cells)).as_py() > 9:
        return False
    return not pc.any(pc.not_equal(cells.filter(pc.starts_with(cells, "0")), "0")).as_py()


def _unquoted(name: str) -> str:
    """After a space, a cell's quotes reach us as part of its text."""
    is_quoted = len(name) > 1 and name[0] == name[-1] == '"' and '"' not in name[1:-1].replace('""', "")
    return name[1:-1].replace('""', '"').strip() if is_quoted else name
