"""Policy evaluation and policy iteration in rational arithmetic."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat, fmpz
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.certify.intervals import Bound
from lpmdp.errors import TooLarge
from lpmdp.model.mdp import MDP

MAX_BLOCK = 1_200  # states that a policy connects both ways: one dense rational system
MAX_ENTRIES = 3_000_000

Row = dict[int, fmpq]
Policy = Sequence[Row]  # by state: pair → probability


def check_size(mdp: MDP) -> None:
    entries = sum(len(stage.successors.states) for stage in mdp.flow.stages)
    if entries > MAX_ENTRIES:
        raise TooLarge(
            f"The model has {entries:,} transitions, and certificates stop at {MAX_ENTRIES:,}. Use "
            "lpmdp.solve(problem).bounds, which are computed in floats."
        )


def rational(number: Fraction | float) -> fmpq:
    return fmpq(*number.as_integer_ratio())


def to_fraction(number: Any) -> Fraction:
    return Fraction(int(number.numerator), int(number.denominator))


def rational_rows(rows: Iterable[dict[int, Fraction]]) -> list[Row]:
    return [{y: rational(p) for y, p in row.items()} for row in rows]


def dot(row: Row, values: Any) -> fmpq:
    return sum((p * values[y] for y, p in row.items()), fmpq(0))


def blocks(rows: Sequence[Iterable[int]]) -> list[list[int]]:
    """The strong components of a graph, each after all those that it leads to."""
    size, targets = len(rows), [list(row) for row in rows]
    starts = np.cumsum([0, *map(len, targets)])
    heads = np.array([y for row in targets for y in row], int)
    graph = sparse.csr_array((np.ones(len(heads)), heads, starts), (size, size))
    count, label = csgraph.connected_components(graph, connection="strong")
    members: list[list[int]] = [[] for _ in range(count)]
    for x, block in enumerate(label.tolist()):
        members[block].append(x)
    # SciPy numbers components in this order (Pearce's algorithm), but does not promise it.
    assert (np.repeat(label, np.diff(starts)) >= label[heads]).all()
    return members


def _solve(rows: Sequence[Row], block: list[int], right: list[fmpq], transposed: bool = False) -> list[fmpq]:
    """(I − W)⁻¹·right, where W is ``rows`` within ``block``."""
    if len(block) > MAX_BLOCK:
        raise TooLarge(
            f"A policy connects {len(block):,} states, and exact arithmetic stops at {MAX_BLOCK:,}. Use "
            'lpmdp.certify_solution(lpmdp.LP(mdp), {"policy": policy}), which encloses the loss.'
        )
    if len(block) == 1:
        return [right[0] / (1 - rows[block[0]].get(block[0], 0))]
    place, matrix = {x: i for i, x in enumerate(block)}, fmpq_mat(len(block), len(block))
    for i, x in enumerate(block):
        matrix[i, i] = 1
        for y, p in rows[x].items():
            if y in place:
                matrix[i, place[y]] -= p
    matrix = matrix.transpose() if transposed else matrix
    return matrix.solve(fmpq_mat(len(block), 1, right)).entries() if block else []


def _stationary(rows: Sequence[Row], block: list[int]) -> Row:
    """A recurrent class's distribution, from the visits between two returns to its first state."""
    first, rest = block[0], block[1:]
    visits = [fmpq(1), *_solve(rows, rest, [rows[first].get(y, fmpq(0)) for y in rest], transposed=True)]
    total = sum(visits)
    return {x: count / total for x, count in zip(block, visits, strict=True)}


def _is_recurrent(rows: Sequence[Row], block: list[int]) -> bool:
    inside = set(block)
    return all(inside.issuperset(rows[x]) and sum(rows[x].values()) == 1 for x in block)


def deterministic(pairs: Iterable[int]) -> Policy:
    return [{pair: fmpq(1)} for pair in pairs]


class Evaluation(NamedTuple):
    """A policy's gains and values by state. Under average reward the values are the bias."""

    gains: list[fmpq]
    values: list[fmpq]


class RationalModel:
    """``mdp.flow.exact`` in flint's rationals.

    A policy has a recurrent class only where its moves lose no mass, so with a discount or a horizon its
    gains are 0.
    """

    greedy_is_optimal = True  # whether every policy of the best ranked pairs is optimal

    def __init__(self, mdp: MDP) -> None:
        check_size(mdp)
        self.flow = flow = mdp.flow
        self.moves = rational_rows(flow.exact.M)
        self.rewards = [rational(r) for r in flow.exact.rewards]
        self.start = [rational(p) for p in (mdp.exact.initial if flow.has_gain else flow.exact.source)]
        self.pairs = [range(*ends) for ends in itertools.pairwise(flow.pair_offsets.tolist())]
        self.choices: list[Sequence[int]] = list(self.pairs)  # the pairs that policy iteration may pick

    def _chain(self, policy: Policy) -> list[Row]:
        rows: list[Row] = [{} for _ in policy]
        for row, choices in zip(rows, policy, strict=True):
            for pair, weight in choices.items():
                for y, p in self.moves[pair].items():
                    row[y] = row.get(y, 0) + weight * p
        return rows

    def evaluate(self, policy: Policy) -> Evaluation:
        """Solve g = Mg and g + V = r + MV, one strong component at a time."""
        rows, paid = self._chain(policy), [dot(choices, self.rewards) for choices in policy]
        gains, values = [fmpq(0)] * len(rows), [fmpq(0)] * len(rows)

        def fill(unknown: list[fmpq], block: list[int], right: list[fmpq]) -> None:
            for x, value in zip(block, _solve(rows, block, right) if any(right) else right, strict=True):
                unknown[x] = value

        for block in blocks(rows):
            if _is_recurrent(rows, block):
                shares = _stationary(rows, block)
                gain = dot(shares, paid)
                fill(values, block[1:], [paid[x] - gain for x in block[1:]])
                mean, gain = dot(shares, values), self._class_gain(policy, block, gain)
                for x in block:
                    gains[x], values[x] = gain, values[x] - mean
            else:
                fill(gains, block, [dot(rows[x], gains) for x in block])
                fill(values, block, [paid[x] - gains[x] + dot(rows[x], values) for x in block])
        return Evaluation(gains, values)

    def _class_gain(self, policy: Policy, block: list[int], gain: fmpq) -> fmpq:
        return gain

    def occupancy(self, policy: Policy) -> list[Any]:
        """d^π by pair."""
        rows, arriving = self._chain(policy), list(self.start)
        masses: list[Any] = [fmpq(0)] * len(self.rewards)
        for block in reversed(blocks(rows)):
            right = [arriving[x] for x in block]
            if _is_recurrent(rows, block):
                counts = self._class_masses(policy, _stationary(rows, block), sum(right, fmpq(0)))
            else:
                visits = _solve(rows, block, right, transposed=True) if any(right) else right
                for x, count in zip(block, visits, strict=True):
                    for y, p in rows[x].items():
                        arriving[y] += count * p
                counts = [fmpq(0)] * len(block) if self.flow.has_gain else visits
            for x, count in zip(block, counts, strict=True):
                for pair, weight in policy[x].items():
                    masses[pair] = count if isinstance(count, float) else count * weight
        return masses

    def _class_masses(self, policy: Policy, shares: Row, entering: fmpq) -> list[Any]:
        return [entering * share for share in shares.values()]

    def returns(self, worth: Evaluation) -> list[Bound]:
        """What the criterion maximises, by state: V, or the gain."""
        return [to_fraction(number) for number in (worth.gains if self.flow.has_gain else worth.values)]

    def expected_return(self, worth: Evaluation) -> Bound:
        by_state = worth.gains if self.flow.has_gain else worth.values
        return to_fraction(dot(dict(enumerate(self.start)), by_state))

    def score(self, worth: Evaluation, pair: int, unit: fmpz | int = 1) -> tuple[fmpq, fmpq]:
        """(Mg, r − Mg + MV), which policy iteration compares in this order with (g, V)."""
        gain = dot(self.moves[pair], worth.gains)
        return gain, unit * self.rewards[pair] - gain + dot(self.moves[pair], worth.values)

    def q_value(self, worth: Evaluation, pair: int) -> Bound:
        return to_fraction(self.score(worth, pair)[1])

    def ranks(self, worth: Evaluation) -> list[tuple[fmpq, fmpq]]:
        """Every pair's score times one positive number, which clears the long denominators and their gcds."""
        common = functools.reduce(fmpz.lcm, (number.q for part in worth for number in part))
        whole = Evaluation(*([number * common for number in part] for part in worth))
        return [self.score(whole, pair, common) for pair in range(len(self.rewards))]

    def optimise(self, guess: Iterable[int]) -> tuple[list[int], Evaluation, list[tuple[fmpq, fmpq]]]:
        """Howard's policy iteration from one pair per state: optimal pairs, their worth, and all ranks."""
        chosen, worth = self._first_policy(list(guess))
        while True:
            ranks = self.ranks(worth)
            # max keeps the first of equals, so a tie never changes the policy.
            options = zip(chosen, self.choices, strict=True)
            best = [max([now, *pairs], key=ranks.__getitem__) for now, pairs in options]
            if best == chosen:
                return chosen, worth, ranks
            chosen, worth = best, self.evaluate(deterministic(best))

    def _first_policy(self, guess: list[int]) -> tuple[list[int], Evaluation]:
        return guess, self.evaluate(deterministic(guess))
