"""Lists the transitions of a CSV file, whose rewards may be in a second one."""

import csv
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lpmdp.errors import InvalidModel
from lpmdp.formats import limits, numbers
from lpmdp.formats.csv import amounts, headers, names, rewards
from lpmdp.formats.csv.rewards import Numbered
from lpmdp.formats.csv.sheet import Sheet, read_sheet
from lpmdp.formats.listing import Listing, name_of, some
from lpmdp.model.checks import printable
from lpmdp.model.entries import Entries
from lpmdp.numerics.arrays import Ints


def read(data: bytes, outcome: Any = None, rewards: Any = None) -> Listing:
    try:
        sheet = _chosen_outcome(
            read_sheet(data, headers.MODEL if rewards is None else headers.TRANSITIONS), outcome
        )
        if rewards is None:
            return _listing(sheet, sheet)
        if sheet.payoff in sheet.columns:
            raise InvalidModel(
                f"The transitions have a column of {sheet.payoff}s already. Leave out --rewards."
            )
        return _listing(sheet, _read_rewards(Path(rewards)))
    except csv.Error:
        raise InvalidModel("The rows cannot be told apart. Look for a quote that is never closed.") from None


def _read_rewards(path: Path) -> Sheet:
    name = printable(path.name)
    try:
        return replace(read_sheet(path.read_bytes(), headers.REWARDS), source=f" of {name}")
    except InvalidModel as error:
        raise InvalidModel(f"in {name}, {error}") from None


def _listing(sheet: Sheet, payments: Sheet) -> Listing:
    """``payments`` is the sheet that holds the rewards, which may be the same one."""
    sheets = [sheet] if payments is sheet else [sheet, payments]
    columns = _numbered(sheets, "state", "next state") | _numbered(sheets, "action")
    (x, _, S, states), (y, *_), (a, _, A, actions) = columns.values()
    limits.check_shape(S, A, len(x))

    def cell(what: str, i: int) -> str:
        return (
            f"{sheet.place(i)}: the {what} of state {name_of(states, x[i])}, action {name_of(actions, a[i])}"
        )

    mark, percent = amounts.decimal_mark(sheet), "%" in sheet.headings["probability"]
    p, text = amounts.read_amounts(
        sheet.columns["probability"], mark, lambda i: cell("probability", i), percent
    )
    exact_p, notes = amounts.Printed(text), [note for one in sheets for note in _reading_notes(one)]
    unpaid: list[str] = []
    if payments is sheet:
        r, text = amounts.read_amounts(sheet.columns[sheet.payoff], mark, lambda i: cell(sheet.payoff, i))
        exact_r = amounts.Printed(text)
    else:
        rewards.check_names(payments, columns)
        r, exact_r, unpaid = rewards.joined(payments, columns)
    if states is not None:
        _check_comments(sheet, states, x, y)
        _check_spelling(sheet, states, x, y)
        _check_order(sheet, states, actions or [], x, y)
    notes = numbers.check_rows(x * np.int32(A) + a, p, exact_p.last_places, cell) + notes + unpaid
    entries = Entries(x, a, y, p, r, exact_p, exact_r)
    listing = Listing(entries, (S, A), states, actions, costs=payments.payoff == "cost", notes=notes)
    return listing if payments is sheet else rewards.with_final_payments(listing, payments, columns)


def _numbered(sheets: list[Sheet], *roles: str) -> dict[str, Numbered]:
    """One numbering of the names that all the sheets have in these columns."""
    parts = [(sheet, role) for sheet in sheets for role in roles if role in sheet.columns]
    ends = np.cumsum([0] + [len(sheet.records) for sheet, _ in parts])

    def place(i: int) -> str:
        sheet, role = parts[part := int(np.searchsorted(ends, i, "right")) - 1]
        return f"{sheet.place(i - ends[part])}: the {role}"

    codes, count, labels = names.number([sheet.columns[role] for sheet, role in parts], place)
    pieces = [(role, piece) for (_, role), piece in zip(parts, np.split(codes, ends[1:-1]), strict=True)]
    second = dict(pieces[len(roles) :])
    return {role: Numbered(piece, second.get(role), count, labels) for role, piece in pieces[: len(roles)]}


def _reading_notes(sheet: Sheet) -> list[str]:
    if sheet.header.assumed:
        return [f"With no header, the columns{sheet.source} are read as: {', '.join(sheet.columns)}."]
    unread = some([numbers.excerpt(heading) for heading in sheet.ignored])
    return [f"These columns{sheet.source} are not read: {unread}."] if unread else []


def _chosen_outcome(sheet: Sheet, outcome: Any) -> Sheet:
    if "outcome" not in sheet.columns:
        if outcome is not None:
            raise InvalidModel("There is no idoutcome column to choose by. Leave out --outcome.")
        return sheet
    codes, count, labels = names.number(
        [sheet.columns["outcome"]], lambda i: f"{sheet.place(i)}: the outcome"
    )
    labels = labels or list(map(str, range(count)))
    if outcome is None and count == 1:
        return sheet
    if outcome is None or str(outcome) not in labels:
        held = f"The file holds {count:,} model{'s' * (count > 1)}, told apart by the column "
        listed = some([name_of(labels, i) for i in range(count)])
        held += f"{numbers.excerpt(sheet.headings['outcome'])}: {listed}"
        absent = "" if outcome is None else f" There is no outcome {numbers.excerpt(str(outcome))}."
        raise InvalidModel(f"{held}.{absent} Choose one with --outcome, or outcome= in Python.")
    return sheet.where(codes == labels.index(str(outcome)))


def _check_order(sheet: Sheet, states: list[str], actions: list[str], x: Ints, y: Ints) -> None:
    """Without a header, the next states may have been taken for the actions."""
    if sheet.header.assumed and not np.isin(y, x).any() and set(actions) & set(states):
        raise InvalidModel(
            "Read as state, action, next state and probability, no next state has rows of its own. Name the "
            "columns in a header."
        )


def _check_comments(sheet: Sheet, states: list[str], x: Ints, y: Ints) -> None:
    """A row that was commented out must not become a state."""
    hashed = np.array([label.startswith("#") for label in states])
    if hashed.any() and not hashed[y].any():
        raise InvalidModel(
            f"{sheet.place(int(hashed[x].argmax()))}: this is either a comment or a state whose name "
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
                line = sheet.place(int(np.argmax((x == odd) | (y == odd))))
                lack = "is never entered" if has_rows[odd] else "has no rows"
                raise InvalidModel(
                    f"{line}: state {name_of(states, odd)} {lack}, and looks like {name_of(states, other)}. "
                    "Spell them alike if they are the same, and rename one if they differ."
                )
