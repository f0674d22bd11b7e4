"""Builds the model of a CSV transition list."""

import csv
import unicodedata
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import numbers, objective
from lpmdp.formats.csv import amounts, names
from lpmdp.formats.csv.sheet import Sheet, read_sheet
from lpmdp.model import checks
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats, Ints


def read(data: bytes, is_ascii: bool, discount: Any, criterion: str | None, outcome: Any) -> MDP:
    """``data`` is UTF-8."""
    try:
        return _model(_chosen_outcome(read_sheet(data, is_ascii), outcome), discount, criterion)
    except csv.Error:
        raise InvalidModel("The rows cannot be told apart. Look for a quote that is never closed.") from None


def _model(sheet: Sheet, discount: Any, criterion: str | None) -> MDP:
    columns, n = sheet.columns, len(sheet.records)
    both, S, states = names.number(
        [columns["state"], columns["next state"]],
        lambda i: f"line {sheet.line(i % n)}: the {'state' if i < n else 'next state'}",
    )
    a, A, actions = names.number([columns["action"]], lambda i: f"line {sheet.line(i)}: the action")
    x, y = both[:n], both[n:]
    checks.check_size(S, A, n)

    def cell(role: str) -> checks.Place:
        return lambda i: (
            f"line {sheet.line(i)}: the {role} of state {_name(states, x[i])}, action {_name(actions, a[i])}"
        )

    paid = "cost" if "cost" in columns else "reward"
    mark = amounts.decimal_mark(sheet, columns[paid])
    percent = "%" in sheet.headings["probability"]
    p, text_p = amounts.read_amounts(columns["probability"], mark, cell("probability"), percent)
    r, text_r = amounts.read_amounts(columns[paid], mark, cell(paid))
    exact_p, exact_r = amounts.Printed(text_p), amounts.Printed(text_r, negated=paid == "cost")
    checks.check_masses(p, cell("probability"))
    if states is not None:
        _check_comments(sheet, states, x, y)
        _check_spelling(sheet, states, x, y)
    rounded = numbers.check_sums(x * np.int32(A) + a, p, exact_p.last_places, cell("probabilities"))

    notes = numbers.rounding_note(rounded)
    if sheet.ignored:
        notes.append(f"These columns are not read: {_some([numbers.excerpt(c) for c in sheet.ignored])}.")
    ends = np.flatnonzero(np.bincount(x, minlength=S) == 0)
    if len(ends):
        listed = _some([_name(states, end) for end in ends[:7]], len(ends))
        notes.append(
            f"A state that is only ever entered is terminal: it stays and pays 0. Terminal: {listed}."
        )
        x, a, y = np.append(x, ends), np.append(a, 0 * ends), np.append(y, ends)
        p, r = _padded(p, 1, len(ends)), _padded(r, 0, len(ends))
        exact_p, exact_r = exact_p.followed_by("1", len(ends)), exact_r.followed_by("0", len(ends))
    return MDP.from_entries(
        Entries(x, a, y, p, 0.0 - r if paid == "cost" else r, exact_p, exact_r),
        (S, A),
        tolerance=numbers.MAX_MISS,
        state_labels=states,
        action_labels=actions,
        costs=paid == "cost",
        notes=notes,
        **objective.choose(discount, criterion),
    )


def _padded(column: Floats, value: float, count: int) -> Floats:
    return np.pad(column, (0, count), constant_values=value)


def _name(labels: list[str] | None, index: Any) -> str:
    return str(index) if labels is None else numbers.excerpt(labels[index])


def _some(items: list[str], total: int = 0) -> str:
    more = max(total, len(items)) - 6
    return ", ".join(items[:6]) + f" and {more:,} more" * (more > 0)


def _chosen_outcome(sheet: Sheet, outcome: Any) -> Sheet:
    if "outcome" not in sheet.columns:
        if outcome is not None:
            raise InvalidModel("There is no idoutcome column to choose by. Leave out --outcome.")
        return sheet
    codes, count, labels = names.number(
        [sheet.columns["outcome"]], lambda i: f"line {sheet.line(i)}: the outcome"
    )
    labels = labels or list(map(str, range(count)))
    if outcome is None and count == 1:
        return sheet
    if outcome is None or str(outcome) not in labels:
        held = f"The file holds {count:,} model{'s' * (count > 1)}, told apart by the column "
        held += (
            f"{numbers.excerpt(sheet.headings['outcome'])}: {_some([_name(labels, i) for i in range(count)])}"
        )
        absent = "" if outcome is None else f" There is no outcome {numbers.excerpt(str(outcome))}."
        raise InvalidModel(f"{held}.{absent} Choose one with --outcome, or outcome= in Python.")
    return sheet.where(codes == labels.index(str(outcome)))


def _check_comments(sheet: Sheet, states: list[str], x: Ints, y: Ints) -> None:
    """A row that was commented out must not become a state."""
    hashed = np.array([label.startswith("#") for label in states])
    if hashed.any() and not hashed[y].any():
        raise InvalidModel(
            f"line {sheet.line(int(hashed[x].argmax()))}: this is either a comment or a state whose name "
            "starts with #. Remove the row, or rename the state."
        )


def _check_spelling(sheet: Sheet, states: list[str], x: Ints, y: Ints) -> None:
    """Another spelling of a state must not become a terminal state, or one that is never entered."""
    has_rows, is_entered = (np.bincount(column, minlength=len(states)) > 0 for column in (x, y))
    if has_rows.all() and is_entered.all():
        return
    seen: dict[str, int] = {}
    for state, label in enumerate(states):
        letters = "".join(unicodedata.normalize("NFKC", label).casefold().split()).rstrip(".")
        twin = seen.setdefault(
            letters if letters.isprintable() else "".join(filter(str.isprintable, letters)), state
        )
        for odd, other in ((state, twin), (twin, state)) if twin != state else ():
            if not (has_rows[odd] and is_entered[odd]):
                line, lack = (
                    sheet.line(int(np.argmax((x == odd) | (y == odd)))),
                    "is never entered" if has_rows[odd] else "has no rows",
                )
                raise InvalidModel(
                    f"line {line}: state {_name(states, odd)} {lack}, and looks like {_name(states, other)}. "
                    "Spell them alike if they are the same, and rename one if they differ."
                )
