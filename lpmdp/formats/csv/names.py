"""Numbers the states or actions that some columns name."""

import re
import unicodedata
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
    given = _small_numbers(cells)
    if given is not None:
        present = np.zeros(given.max() + 1, bool)
        present[given] = True
        if present.all():
            return given, len(present), None
        labels = list(map(str, np.flatnonzero(present).tolist()))
        return (present.cumsum() - 1)[given], len(labels), labels

    encoded = cells.dictionary_encode().chunks  # they share one dictionary
    codes = np.concatenate([chunk.indices for chunk in encoded])
    names = [_unquoted(name) if name[:1] == '"' else name for name in encoded[-1].dictionary.to_pylist()]
    if "" in names:
        raise InvalidModel(
            f"{place(int(np.argmax(codes == names.index(''))))} is empty. Fill it in, or remove the row."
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
    elif "".join(names).isascii():
        labels = list(dict.fromkeys(names))
    else:
        first_spelling: dict[str, str] = {}  # é is one character on Windows, and can be two on a Mac
        names = [first_spelling.setdefault(unicodedata.normalize("NFC", name), name) for name in names]
        labels = list(first_spelling.values())
    if labels != names:
        index = {label: i for i, label in enumerate(labels)}
        codes = np.array([index[name] for name in names], np.int32)[codes]
    unlabelled = all(label == str(i) for i, label in enumerate(labels))
    return codes, len(labels), None if unlabelled else labels


def _small_numbers(cells: Column) -> Ints | None:
    """The cells as numbers, if those can stand in for their spellings: no sign, and no leading zero."""
    try:
        cells[:1].cast(pa.int32())  # a column of names is slow to fail as a whole
        given = np.asarray(cells.cast(pa.int32()))
    except pa.ArrowInvalid:
        return None
    if given.min() < 0 or given.max() > 4 * len(given):
        return None
    digits = len(given) + sum(np.count_nonzero(given >= 10**k) for k in range(1, len(str(given.max()))))
    return given if digits == pc.sum(pc.binary_length(cells)).as_py() else None


def _unquoted(name: str) -> str:
    """After a space, a cell's quotes reach us as part of its text."""
    is_quoted = len(name) > 1 and name[0] == name[-1] == '"' and '"' not in name[1:-1].replace('""', "")
    return name[1:-1].replace('""', '"').strip() if is_quoted else name
