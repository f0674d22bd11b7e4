"""Transitions as a list of entries, the form every model passes through, and their exact reading."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints


class Entries(NamedTuple):
    """Transitions in any order. Repeated ones add up, and their rewards are averaged by probability.

    The exact columns, if given, hold the same numbers as anything that ``Fraction`` takes, such as the
    text of a file. They are read only when exact arithmetic is asked for.
    """

    state: Ints
    action: Ints
    next_state: Ints
    probability: Floats
    reward: Floats
    exact_probability: Iterable[Any] | None = None
    exact_reward: Iterable[Any] | None = None


class Successors(NamedTuple):
    """The positive entries of P, compressed by pair: pair i owns ``offsets[i]:offsets[i + 1]``."""

    offsets: Ints
    states: Ints
    probabilities: Floats
    rewards: Floats | None  # None unless some reward depends on the next state


class ExactModel(NamedTuple):
    """The model that certificates are about.

    A number given as a fraction or as text is itself, and a float is the binary fraction that it stores.
    Each row of P, and the start distribution, is then divided by its exact sum.
    """

    transitions: tuple[dict[int, Fraction], ...]  # by pair: next state → probability
    transition_rewards: tuple[dict[int, Fraction], ...]  # by pair: next state → reward
    rewards: tuple[Fraction, ...]  # by pair: the expected reward
    initial: tuple[Fraction, ...]
    discount: Fraction


class ExactFlow(NamedTuple):
    """A criterion's constraint Eᵀμ = Mᵀμ + source, and its rewards, in the numbers of ``ExactModel``."""

    M: tuple[dict[int, Fraction], ...]  # by pair: next state → weight
    rewards: tuple[Fraction, ...]
    source: tuple[Fraction, ...]
    masses: tuple[Fraction, ...]  # of each segment of ``flow.mass_offsets``


def fraction(number: Any) -> Fraction:
    if type(number) is Fraction:
        return number
    return Fraction(number.item() if isinstance(number, np.generic) else number)


def compress(entries: Entries, n_states: int, n_actions: int) -> tuple[Ints, Successors]:
    """Sort and merge entries. Returns each pair's row x·A + a, and the pairs' successors.

    Columns that are in order already are kept, not copied.
    """
    rows: Ints = np.multiply(entries.state, n_actions, dtype=np.int32)
    rows += entries.action
    y, p, r = entries.next_state, entries.probability, entries.reward
    if ((rows[1:] < rows[:-1]) | ((rows[1:] == rows[:-1]) & (y[1:] <= y[:-1]))).any():
        order = np.argsort(rows.astype(np.int64) * n_states + y)
        rows, y, p, r = rows.take(order), y.take(order), p.take(order), r.take(order)
        is_new = np.append(True, (rows[1:] != rows[:-1]) | (y[1:] != y[:-1]))
        if not is_new.all():
            starts = np.flatnonzero(is_new)
            rows, y, r, p = rows[starts], y[starts], weighted_means(r, p, starts), np.add.reduceat(p, starts)
    starts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
    if p.min() > 0:
        y, p, r = np.ascontiguousarray(y), np.ascontiguousarray(p), np.ascontiguousarray(r)
        return rows[starts], Successors(np.append(starts, len(p)), y, p, r)
    positive = p > 0
    offsets = np.append(0, np.cumsum(np.add.reduceat(positive, starts, dtype=np.int64)))
    return rows[starts], Successors(offsets, y[positive], p[positive], r[positive])


def varies(values: Floats, starts: Ints) -> bool:
    """Whether some run holds two different values."""
    changes = values[1:] != values[:-1]
    changes[starts[1:] - 1] = False
    return bool(changes.any())


def weighted_means(values: Floats, weights: Floats, starts: Ints) -> Floats:
    """The mean of each run, which is exact where the run's values are equal."""
    first = values[starts]
    excess = weights * (values - np.repeat(first, np.diff(starts, append=len(values))))
    totals = np.add.reduceat(weights, starts)
    return first + np.add.reduceat(excess, starts) / np.where(totals > 0, totals, 1.0)


def exact_model(entries: Entries, initial: Iterable[Any], discount: Any) -> ExactModel:
    """Read a model in fractions, by the rule of ``ExactModel``."""
    masses: dict[tuple[int, int], dict[int, Fraction]] = {}
    payments: dict[tuple[int, int], dict[int, Fraction]] = {}
    probabilities = entries.probability if entries.exact_probability is None else entries.exact_probability
    rewards = entries.reward if entries.exact_reward is None else entries.exact_reward
    places = zip(entries.state.tolist(), entries.action.tolist(), entries.next_state.tolist(), strict=True)
    for (x, a, y), given_p, given_r in zip(places, probabilities, rewards, strict=True):
        p, r = fraction(given_p), fraction(given_r)
        if p <= 0:
            continue
        mass, paid = masses.setdefault((x, a), {}), payments.setdefault((x, a), {})
        if y in mass:
            p, r = mass[y] + p, (mass[y] * paid[y] + p * r) / (mass[y] + p)
        mass[y], paid[y] = p, r
    pairs = sorted(masses)
    rows = tuple(dict(zip(masses[i], _normalised(masses[i].values()), strict=True)) for i in pairs)
    paid_by_pair = tuple(payments[i] for i in pairs)
    expected = tuple(_expectation(row, paid) for row, paid in zip(rows, paid_by_pair, strict=True))
    return ExactModel(rows, paid_by_pair, expected, _normalised(map(fraction, initial)), fraction(discount))


def _expectation(row: dict[int, Fraction], paid: dict[int, Fraction]) -> Fraction:
    first = next(iter(paid.values()))
    return first + sum(row[y] * (r - first) for y, r in paid.items() if r != first)


def _normalised(weights: Iterable[Fraction]) -> tuple[Fraction, ...]:
    weights = tuple(weights)
    total = sum(weights)
    return weights if total == 1 else tuple(weight / total for weight in weights)
