"""Joins a separate file of rewards, by state, by pair or by transition, to a list of transitions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from lpmdp.errors import InvalidModel
from lpmdp.formats.csv import amounts
from lpmdp.formats.csv.sheet import Column, Sheet
from lpmdp.formats.listing import Listing, joined_entries, name_of
from lpmdp.model.entries import Entries
from lpmdp.numerics.arrays import Floats, Ints


class Numbered(NamedTuple):
    """The states or actions of a column of the transitions, and of the rewards if they have that column."""

    of_moves: Ints
    of_rewards: Ints | None
    size: int
    labels: list[str] | None


def check_names(sheet: Sheet, columns: dict[str, Numbered]) -> None:
    """A name that only the rewards have is a misspelling, or a column in another place."""
    states = np.append(columns["state"].of_moves, columns["next state"].of_moves)
    for role, column in columns.items():
        if column.of_rewards is not None:
            unknown = ~np.isin(column.of_rewards, column.of_moves if role == "action" else states)
            if unknown.any():
                row = int(unknown.argmax())
                raise InvalidModel(
                    f"{sheet.place(row)}: the {role} {name_of(column.labels, column.of_rewards[row])} is not "
                    "in the transitions. Correct it, or name the columns in a header."
                )


def joined(sheet: Sheet, columns: dict[str, Numbered]) -> tuple[Floats, amounts.Printed, list[str]]:
    """The reward of each transition, as floats and as text, and a note if some have none."""
    given = [column for column in columns.values() if column.of_rewards is not None]
    sizes = [column.size for column in given]
    keys = np.ravel_multi_index([np.asarray(column.of_rewards) for column in given], sizes)
    wanted = np.ravel_multi_index([column.of_moves for column in given], sizes)
    distinct, first = np.unique(keys, return_index=True)
    if len(distinct) < len(keys):
        row = int(np.setdiff1d(np.arange(len(keys)), first)[0])
        raise InvalidModel(f"{sheet.place(row)}: an earlier row gives this {sheet.payoff} too. Keep one.")
    found = np.searchsorted(distinct, wanted).clip(max=len(distinct) - 1)
    rows = np.where(distinct[found] == wanted, first[found], len(keys))  # past the end stands for 0
    values, text = _amounts(sheet)
    text = pa.chunked_array([*text.chunks, pa.array(["0"], text.type)])
    missing = np.count_nonzero(rows == len(keys))
    notes = [f"Transitions with no {sheet.payoff} listed pay 0. There are {missing:,}."] * bool(missing)
    return np.append(values, 0.0)[rows], amounts.Printed(text.take(rows)), notes


def with_final_payments(listing: Listing, sheet: Sheet, columns: dict[str, Numbered]) -> Listing:
    """A state that is only ever entered, but has a reward, pays it once and moves to an added last state."""
    states, action = np.asarray(columns["state"].of_rewards), columns["action"].of_rewards
    values, text = _amounts(sheet)
    rows = np.flatnonzero(~np.isin(states, listing.entries.state) & (values != 0))
    if not len(rows) or columns["next state"].of_rewards is not None:
        return listing
    (S, A), labels = listing.shape, listing.state_labels
    actions = 0 * rows if action is None else action[rows]
    paid = text.take(rows).to_pylist()
    added = Entries(
        states[rows], actions, 0 * rows + S, np.ones(len(rows)), values[rows], ["1"] * len(rows), paid
    )
    return replace(
        listing,
        entries=joined_entries(listing.entries, added),
        shape=(S + 1, A),
        state_labels=labels and [*labels, "(end)"],
        initial=(np.arange(S + 1) < S) / S,
        notes=[
            *listing.notes,
            f"A state with a {sheet.payoff} and no transitions pays it once, and enters an added state.",
        ],
    )


def _amounts(sheet: Sheet) -> tuple[Floats, Column]:
    cells, mark = sheet.columns[sheet.payoff], amounts.decimal_mark(sheet)
    return amounts.read_amounts(cells, mark, lambda i: f"{sheet.place(i)}: the {sheet.payoff}")
