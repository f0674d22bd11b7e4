"""Policy evaluation and policy iteration in rational arithmetic, for both criteria."""

import functools
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat, fmpz
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.errors import TooLarge
from lpmdp.model.mdp import MDP

MAX_BLOCK = 1_200  # states that a policy connects both ways: one dense rational system
MAX_ENTRIES = 3_000_000

Row = dict[int, fmpq]
Policy = Sequence[Row]  # by state: pair → probability


def check_size(mdp: MDP) -> None:
    if len(mdp.successors.states) > MAX_ENTRIES:
        raise TooLarge(
            f"The model has {len(mdp.successors.states):,} transitions, and certificates stop at "
            f"{MAX_ENTRIES:,}. Use lpmdp.solve(problem).bounds, which are computed in floats."
        )


def rational(number: Fraction | float) -> fmpq:
    return fmpq(*number.as_integer_ratio())


def to_fraction(number: Any) -> Fraction:
    return Fraction(int(number.numerator), int(number.denominator))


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


class Evaluation(NamedTuple):
    """A policy's worth by state. Discounted: gains are 0. Average reward: values are the bias."""

    gains: list[fmpq]
    values: list[fmpq]


class RationalModel:
    """``mdp.exact`` in flint's rationals, with the discount folded into the transitions."""

    def __init__(self, mdp: MDP) -> None:
        check_size(mdp)
        exact, offsets = mdp.exact, mdp.pair_offsets.tolist()
        self.discount, self.average = rational(exact.discount), mdp.criterion == "average"
        self.moves = [
            {y: self.discount * rational(p) for y, p in row.items() if exact.discount}
            for row in exact.transitions
        ]
        self.rewards = [rational(r) for r in exact.rewards]
        self.initial = {x: rational(p) for x, p in enumerate(exact.initial) if p}
        self.pairs = [range(offsets[x], offsets[x + 1]) for x in range(mdp.n_states)]

    def _chain(self, policy: Policy) -> list[Row]:
        rows: list[Row] = [{} for _ in policy]
        for row, choices in zip(rows, policy, strict=True):
            for pair, weight in choices.items():
                for y, p in self.moves[pair].items():
                    row[y] = row.get(y, 0) + weight * p
        return rows

    def _recurrent(self, rows: list[Row], block: list[int]) -> bool:
        return self.average and set(block).issuperset(y for x in block for y in rows[x])

    def evaluate(self, policy: Policy) -> Evaluation:
        """Solve g = Pg and g + V = r + γPV, one strong component at a time."""
        rows, paid = self._chain(policy), [dot(choices, self.rewards) for choices in policy]
        gains, values = [fmpq(0)] * len(rows), [fmpq(0)] * len(rows)

        def fill(unknown: list[fmpq], block: list[int], right: list[fmpq]) -> None:
            for x, value in zip(block, _solve(rows, block, right), strict=True):
                unknown[x] = value

        for block in blocks(rows):
            if self._recurrent(rows, block):
                shares = _stationary(rows, block)
                gain = dot(shares, paid)
                fill(values, block[1:], [paid[x] - gain for x in block[1:]])
                mean = dot(shares, values)
                for x in block:
                    gains[x], values[x] = gain, values[x] - mean
                continue
            if self.average:
                fill(gains, block, [dot(rows[x], gains) for x in block])
            fill(values, block, [paid[x] - gains[x] + dot(rows[x], values) for x in block])
        return Evaluation(gains, values)

    def occupancy(self, policy: Policy) -> list[fmpq]:
        """d^π by pair."""
        rows, masses = self._chain(policy), [fmpq(0)] * len(self.rewards)
        share = 1 if self.average else 1 - self.discount
        arriving = [share * self.initial.get(x, fmpq(0)) for x in range(len(rows))]
        for block in reversed(blocks(rows)):
            right, recurrent = [arriving[x] for x in block], self._recurrent(rows, block)
            if recurrent:
                total = sum(right)
                visits = [total * share for share in _stationary(rows, block).values()]
            else:
                visits = _solve(rows, block, right, transposed=True)
            for x, count in zip(block, visits, strict=True):
                for y, p in rows[x].items():
                    arriving[y] += count * p
                for pair, weight in policy[x].items():
                    masses[pair] = count * weight if recurrent or not self.average else fmpq(0)
        return masses

    def expected_return(self, worth: Evaluation) -> fmpq:
        return dot(self.initial, worth.gains) + (1 - self.discount) * dot(self.initial, worth.values)

    def score(self, worth: Evaluation, pair: int, unit: fmpz | int = 1) -> tuple[fmpq, fmpq]:
        """(Pg, r − Pg + γPV), which policy iteration compares in this order with (g, V)."""
        gain = dot(self.moves[pair], worth.gains) if self.average else fmpq(0)
        return gain, unit * self.rewards[pair] - gain + dot(self.moves[pair], worth.values)

    def ranks(self, worth: Evaluation) -> list[tuple[fmpq, fmpq]]:
        """Every pair's score times one positive number, which clears the long denominators and their gcds."""
        common = functools.reduce(fmpz.lcm, (number.q for part in worth for number in part))
        whole = Evaluation(*([number * common for number in part] for part in worth))
        return [self.score(whole, pair, common) for pair in range(len(self.rewards))]

    def optimise(self, start: Iterable[int]) -> tuple[list[int], Evaluation, list[tuple[fmpq, fmpq]]]:
        """Howard's policy iteration from one pair per state: optimal pairs, their worth, and all ranks."""
        chosen = list(start)
        while True:
            worth = self.evaluate([{pair: fmpq(1)} for pair in chosen])
            ranks = self.ranks(worth)
            # max keeps the first of equals, so a tie never changes the policy.
            best = [
                max(now, *pairs, key=ranks.__getitem__) for now, pairs in zip(chosen, self.pairs, strict=True)
            ]
            if best == chosen:
                return chosen, worth, ranks
            chosen = best
