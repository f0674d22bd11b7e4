"""Lists the transitions of the fully observed model of a parsed file."""

import math
from fractions import Fraction
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import limits, numbers
from lpmdp.formats.cassandra import rules
from lpmdp.formats.cassandra.syntax import ANY, ParsedFile
from lpmdp.formats.listing import Listing
from lpmdp.model import checks
from lpmdp.model.entries import Entries
from lpmdp.model.tables import without_negative_rounding
from lpmdp.numerics.arrays import Floats, Ints

_TOLERANCE = 1e-5  # by which the format lets a row miss 1


class Distributions(NamedTuple):
    """The non-zero entries of T or O, in order."""

    action: Ints
    state: Ints
    outcome: Ints
    value: Floats
    text: Any
    rounded_rows: int


class Start(NamedTuple):
    """Either exact ``weights`` on the listed states, or uniform over them, or over all the others."""

    listed: list[int]
    excluded: bool = False
    weights: list[Fraction] | None = None
    rounded_rows: int = 0

    def size(self, n_states: int) -> int:
        return n_states - len(self.listed) if self.excluded else len(self.listed)

    def vector(self, n_states: int) -> Any:
        if self.weights is not None:
            exact = np.zeros(n_states, object)
            exact[self.listed] = self.weights
            return exact
        chosen = np.full(n_states, self.excluded)
        chosen[self.listed] = not self.excluded
        return chosen / self.size(n_states)

    def as_row(self, n_states: int) -> list[tuple[int, str]]:
        states = np.flatnonzero(self.vector(n_states)).tolist()
        return list(
            zip(states, map(str, self.weights or [Fraction(1, len(states))] * len(states)), strict=True)
        )


def read(text: str) -> Listing:
    source = ParsedFile(text)
    A, S, _ = source.shapes["T"]
    start, costs = _start(source), _are_costs(source)
    discount = _discount(source)
    for kind in "TO":
        rules.check_statements(source, kind, start.size(S))
    resets = any(statement.body[0] == "reset" for statement in source.statements["T"])
    T = _distributions(source, "T", start.as_row(S) if resets else [])
    R = rules.RuleTable(source, "R")
    by_observation = bool((R.index[:, 3] != ANY).any()) and source.is_pomdp
    observations = _distributions(source, "O", []) if by_observation or source.statements["O"] else None
    exact_paid: Any
    if observations is not None and by_observation:
        paid, exact_paid = _averaged_rewards(R, T, observations)
    else:
        rule = R.deciding((T.action, T.state, T.outcome, 0 * T.outcome))
        paid, exact_paid = R.value[rule], R.text[rule]

    notes = numbers.rounding_note(
        T.rounded_rows + start.rounded_rows + (observations.rounded_rows if observations else 0)
    )
    if source.is_pomdp:
        notes.insert(
            0, "This is a POMDP. The fully observed model is solved, with rewards averaged over observations."
        )
    entries = Entries(T.state, T.action, T.outcome, T.value, paid, T.text, exact_paid)
    states, actions = (list(source.axes[kind].names) or None for kind in ("state", "action"))
    return Listing(entries, (S, A), states, actions, start.vector(S), costs, notes, {"discount": discount})


def _discount(source: ParsedFile) -> str | None:
    if "discount" not in source.preamble:
        return None
    if not source.is_number(at := source.single("discount")):
        raise source.unexpected(at, "a number")
    return source.words[at]


def _are_costs(source: ParsedFile) -> bool:
    if "values" not in source.preamble:
        return False
    if (word := source.words[at := source.single("values")].removesuffix("s")) not in ("reward", "cost"):
        raise source.unexpected(at, '"reward" or "cost"')
    return word == "cost"


def _start(source: ParsedFile) -> Start:
    key = next((key for key in source.preamble if key.startswith("start")), None)
    positions, S = source.preamble[key] if key else range(0), source.axes["state"].size
    words = [source.words[at] for at in positions]
    if key is None or (key, words) in (("start", ["uniform"]), ("start include", ["*"])):
        return Start([], excluded=True)
    line = source.line(positions[0])
    names_a_state = len(words) == 1 and (
        words[0] in source.axes["state"].names or (words[0].isdigit() and (S > 1 or words[0] == "0"))
    )
    if key != "start" or names_a_state or not source.is_number(positions[0]):
        start = Start(sorted({source.index(at, "state") for at in positions}), key == "start exclude")
        if not start.size(S):
            raise InvalidModel(f"{line}: every state is excluded from the start. Leave at least one.")
        return start
    for at in positions:
        if not source.is_number(at):
            raise source.unexpected(at, "a number")
    if len(words) != S:
        raise InvalidModel(f"{line}: the start needs {S:,} probabilities, and has {len(words):,}.")
    masses = np.array([source.values[word] for word in words])
    checks.check_masses(masses, lambda x: f"{line}: the start probability of {source.axes['state'].name(x)}")
    rounded = numbers.check_sums(
        np.zeros(S, int),
        masses,
        lambda _: _last_places(words),
        lambda _: f"{line}: the start probabilities",
        _TOLERANCE,
    )
    listed = np.flatnonzero(masses).tolist()
    weights = [Fraction(words[x]) for x in listed]
    total = sum(weights)
    return Start(listed, False, [weight / total for weight in weights], rounded)


def _last_places(texts: Any) -> Ints:
    return np.array(list(map(cache(numbers.last_place), texts)))


def _distributions(source: ParsedFile, kind: str, start: list[tuple[int, str]]) -> Distributions:
    table, (A, S, _) = rules.RuleTable(source, kind, start), source.shapes[kind]
    (a, x, y), rule = table.nonzeros()
    row, value, text = a * S + x, without_negative_rounding(table.value[rule]), table.text[rule]
    what = "transition" if kind == "T" else "observation"

    def pair(of_row: Any) -> str:
        return f"{source.axes['state'].name(of_row % S)}, {source.axes['action'].name(of_row // S)}"

    def whole_row(i: int) -> str:
        position = table.position[rule[row == row[i]]].max()
        return f"{source.line(position)}: the {what} probabilities of {pair(row[i])}"

    checks.check_masses(
        value, lambda i: f"{source.line(table.position[rule[i]])}: a probability of {pair(row[i])}"
    )
    given = row[np.diff(row, prepend=-1) > 0]
    if len(given) < A * S:
        missing = int(np.argmax(np.append(given != np.arange(len(given)), True)))
        raise InvalidModel(
            f'The {what} probabilities of {pair(missing)} are all 0. Add "{kind}:" entries for them that sum '
            "to 1. Where the episode ends, lead to a state that stays where it is and pays 0."
        )
    rounded = numbers.check_sums(row, value, lambda i: _last_places(text[i]), whole_row, _TOLERANCE)
    return Distributions(a, x, y, value, text, rounded)


def _averaged_rewards(
    R: rules.RuleTable, T: Distributions, observations: Distributions
) -> tuple[Floats, list[str]]:
    """Σ_o O(o | a, x') R(a, x, x', o) for each transition, exactly."""
    if math.prod(R.shape) >= 2**63:
        raise InvalidModel("Rewards by observation need actions × states² × observations to be below 2^63.")
    A, S = R.shape[:2]
    offsets = np.searchsorted(observations.action * S + observations.state, np.arange(A * S + 1))
    row = T.action * S + T.outcome
    counts = np.diff(offsets)[row]
    limits.check_expansion(int(counts.sum()), "R, over the transitions and their observations,", len(R.text))
    bounds = np.append(0, counts.cumsum())
    entry = np.arange(bounds[-1]) + np.repeat(offsets[row] - bounds[:-1], counts)
    rule = R.deciding([*(np.repeat(axis, counts) for axis in T[:3]), observations.outcome[entry]])
    weights, paid = observations.text[entry].tolist(), R.text[rule].tolist()

    @cache
    def mean(weights: tuple[str, ...], paid: tuple[str, ...]) -> Fraction:
        masses = list(map(Fraction, weights))
        return sum((w * Fraction(r) for w, r in zip(masses, paid, strict=True)), Fraction()) / sum(masses)

    exact = [mean(tuple(weights[i:j]), tuple(paid[i:j])) for i, j in pairwise(bounds.tolist())]
    return np.array(exact, float), list(map(str, exact))
