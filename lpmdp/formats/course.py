"""The format of many planning courses: lines of numStates, numActions, end, transition and discount."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import limits, numbers
from lpmdp.formats.listing import Listing
from lpmdp.formats.text import lines
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP

_SETTINGS = ("numStates", "numActions", "start", "end", "mdptype", "discount")
_KEYS = {key.lower(): key for key in (*_SETTINGS, "transition")}
_TYPES = ("episodic", "continuing")
_SIGNATURE = re.compile(rb"(?:^|[\r\n]|\xef\xbb\xbf)[ \t]*numstates\b", re.IGNORECASE)

Line = tuple[int, list[str]]  # its number, and the words after its key


def is_course_file(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_SIGNATURE.search(file.read(10_000)))


def read(text: str) -> Listing:
    settings, moves = _sorted_lines(text)
    S, A = (_index(_single(settings, key), key, 10**18) for key in ("numStates", "numActions"))
    limits.check_shape(S, A, len(moves))
    line, words = settings.get("end", (0, []))
    ends = {_index((line, word), "an end state", S) for word in words if word != "-1"}
    kept = [move for move in moves if _index((move[0], move[1][0]), "the state", S) not in ends]
    notes = ["Transitions out of end states are left out."] * (len(kept) < len(moves))
    kept += [(line, [str(end), "0", str(end), "0", "1"]) for end in sorted(ends)]
    if not kept:
        raise InvalidModel('There are no lines "transition state action next-state reward probability".')

    x, a, y = (
        np.array([_index((line, words[i]), what, size) for line, words in kept])
        for i, (what, size) in enumerate((("the state", S), ("the action", A), ("the next state", S)))
    )
    r, exact_r = _amounts(kept, 3, "reward")
    p, exact_p = _amounts(kept, 4, "probability")
    notes += numbers.check_rows(
        x * A + a,
        p,
        lambda rows: np.array([numbers.last_place(exact_p[i]) for i in rows]),
        lambda what, i: f"line {kept[i][0]}: the {what} of state {x[i]}, action {a[i]}",
    )
    start = None
    if "start" in settings:
        start = np.arange(S) == _index(_single(settings, "start"), "the start", S)
    if "mdptype" in settings and _single(settings, "mdptype")[1].lower() not in _TYPES:
        raise InvalidModel(f"line {settings['mdptype'][0]}: mdptype must be {' or '.join(_TYPES)}.")
    defaults = {"discount": _single(settings, "discount")[1]} if "discount" in settings else {}
    entries = Entries(x, a, y, p, r, exact_p, exact_r)
    return Listing(entries, (S, A), initial=start, notes=notes, defaults=defaults)


def _sorted_lines(text: str) -> tuple[dict[str, Line], list[Line]]:
    """The settings by key, and the transitions."""
    settings: dict[str, Line] = {}
    moves: list[Line] = []
    for number, line in enumerate(lines(text), 1):
        first, *words = line.partition("#")[0].split() or [""]
        if not first or (first in _TYPES and not words):  # early versions have the type without its key
            continue
        if (key := _KEYS.get(first.lower())) is None:
            raise InvalidModel(
                f"line {number}: expected one of {', '.join(_KEYS.values())}, but found "
                f"{numbers.excerpt(first)}."
            )
        if key in settings:
            raise InvalidModel(f"line {number}: {key} is given twice. Keep one.")
        if key in _SETTINGS:
            settings[key] = number, words
        elif len(words) == 5:
            moves.append((number, words))
        else:
            raise InvalidModel(
                f"line {number}: a transition has five numbers (state, action, next state, reward and "
                f"probability), and this one has {len(words)}."
            )
    return settings, moves


def _single(settings: dict[str, Line], key: str) -> tuple[int, str]:
    if key not in settings:
        raise InvalidModel(f"There is no line {key}. Add it.")
    line, words = settings[key]
    if len(words) != 1:
        raise InvalidModel(f"line {line}: {key} takes one value, and has {len(words)}.")
    return line, words[0]


def _index(place: tuple[int, str], what: str, size: int) -> int:
    line, word = place
    if not (len(word) < 20 and word.isdecimal() and int(word) < size):
        raise InvalidModel(
            f"line {line}: {what} is {numbers.excerpt(word)}. It must be a whole number from 0 to "
            f"{size - 1:,}."
        )
    return int(word)


def _amounts(moves: list[Line], column: int, what: str) -> tuple[Any, list[str]]:
    floats = [numbers.nearest_float(words[column], f"line {line}: the {what}") for line, words in moves]
    return np.array(floats), [words[column] for _, words in moves]


def written(mdp: MDP) -> str:
    """A model in this format, which has no start distribution, labels, horizon or average reward."""
    if mdp.criterion not in ("discounted", "total"):
        raise InvalidModel(f"The course format has a discount or total reward, not {mdp.flow.description}.")
    terminal = mdp.flow.terminal
    moves = zip(*(column[~terminal[mdp.entries.state]].tolist() for column in mdp.entries[:5]), strict=True)
    rows = [
        f"numStates {mdp.n_states}",
        f"numActions {mdp.n_actions}",
        f"end {' '.join(map(str, np.flatnonzero(terminal))) or -1}",
        *(f"transition {x} {a} {y} {r!r} {p!r}" for x, a, y, p, r in moves),
        f"mdptype {'episodic' if terminal.any() else 'continuing'}",
        f"discount {mdp.discount!r}",
    ]
    return "\n".join(rows) + "\n"
