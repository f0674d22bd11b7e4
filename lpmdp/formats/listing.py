"""What every reader gives: a list of transitions as its source has them, and how that becomes a model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from lpmdp.formats import limits, numbers
from lpmdp.formats.objective import Objective, goal_states
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP


@dataclass(frozen=True)
class Listing:
    """The rows have passed ``numbers.check_sums``. The rewards have the source's own sign."""

    entries: Entries
    shape: tuple[int, int]
    state_labels: Sequence[str] | None = None
    action_labels: Sequence[str] | None = None
    initial: Any = None
    costs: bool = False
    notes: Sequence[str] = ()
    defaults: Mapping[str, Any] = field(default_factory=dict)  # the source's discount or criterion

    def model(self, objective: Objective) -> MDP:
        limits.check_shape(*self.shape, len(self.entries.state))
        costs, keywords = self.costs or objective.minimise, objective.keywords(self.defaults)
        if "goal" in keywords:
            keywords["goal"] = goal_states(keywords["goal"], self.state_labels)
        listing = self._with_terminal_states()
        return MDP.from_entries(
            negated(listing.entries) if costs else listing.entries,
            self.shape,
            tolerance=numbers.MAX_MISS,
            state_labels=self.state_labels,
            action_labels=self.action_labels,
            initial=self.initial,
            costs=costs,
            notes=listing.notes,
            **keywords,
        )

    def _with_terminal_states(self) -> "Listing":
        ends = np.flatnonzero(np.bincount(self.entries.state, minlength=self.shape[0]) == 0)
        if not (count := len(ends)):
            return self
        loops = Entries(ends, 0 * ends, ends, np.ones(count), np.zeros(count), ["1"] * count, ["0"] * count)
        entries = joined_entries(self.entries, loops)
        listed = some([name_of(self.state_labels, end) for end in ends[:7]], len(ends))
        note = f"A state that is only ever entered is terminal: it stays and pays 0. Terminal: {listed}."
        return replace(self, entries=entries, notes=[*self.notes, note])


@dataclass(frozen=True)
class _Joined:
    """Exact columns are read only if exact arithmetic is asked for, so changes to them wait until then."""

    first: Iterable[Any]
    second: Iterable[Any]

    def __iter__(self) -> Iterator[Any]:
        return chain(self.first, self.second)


@dataclass(frozen=True)
class _Negated:
    column: Iterable[Any]

    def __iter__(self) -> Iterator[Any]:
        return map(numbers.negated, self.column)


def joined_entries(first: Entries, second: Entries) -> Entries:
    """The result has the exact columns that the first list has."""
    exact: Any = (
        None if a is None or b is None else _Joined(a, b) for a, b in zip(first[5:], second[5:], strict=True)
    )
    columns: Any = map(np.append, first[:5], second[:5])
    return Entries(*columns, *exact)


def negated(entries: Entries) -> Entries:
    """Rewards for costs, and costs for rewards."""
    exact = entries.exact_reward
    return entries._replace(
        reward=0.0 - entries.reward, exact_reward=None if exact is None else _Negated(exact)
    )


def name_of(labels: Sequence[str] | None, index: Any) -> str:
    """A state or an action, for a message."""
    return str(index) if labels is None else numbers.excerpt(labels[index])


def some(items: Sequence[str], total: int = 0) -> str:
    """The first few items of a list, for a message. ``total`` is its length, if ``items`` is only a part."""
    more = max(total, len(items)) - 6
    return ", ".join(items[:6]) + f" and {more:,} more" * (more > 0)
