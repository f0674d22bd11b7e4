"""Linear systems of a Markov chain, by removing one state at a time (Grassmann, Taksar and Heyman).

Nothing is subtracted, so balls stay tight however weakly the chain's parts are coupled.
"""

import heapq
from typing import NamedTuple

from flint import arb

from lpmdp.certify.balls import ZERO, Balls, total
from lpmdp.errors import TooLarge
from lpmdp.numerics.arrays import Ints

_MAX_UPDATES = 20_000_000


class _Pivot(NamedTuple):
    state: int
    leaving: arb  # the chance that a step from the state does not stay in it
    moves: dict[int, arb]  # to the states that were left at its turn
    shares: dict[int, arb]  # their moves to it, divided by ``leaving``


class Elimination:
    """The factors of I − moves, where a state's moves and its leak sum to 1."""

    def __init__(self, origin: Ints, target: Ints, moves: Balls, leak: Balls) -> None:
        size, leak = len(leak), leak.copy()
        leaving: list[dict[int, arb]] = [{} for _ in range(size)]
        entering: list[set[int]] = [set() for _ in range(size)]
        for x, y, move in zip(origin.tolist(), target.tolist(), moves, strict=True):
            if x != y:
                leaving[x][y] = leaving[x].get(y, ZERO) + move
                entering[y].add(x)
        self._pivots: list[_Pivot] = []
        queue, updates = [(0, x) for x in range(size)], 0
        while queue:
            expected, k = heapq.heappop(queue)
            if (fill := len(leaving[k]) * len(entering[k])) > expected:
                heapq.heappush(queue, (fill, k))
                continue
            if (updates := updates + fill) > _MAX_UPDATES:
                raise TooLarge(
                    "The policy's chain nearly falls into separate parts, and is too large to eliminate in "
                    "ball arithmetic. Use lpmdp.solve(problem).bounds, which are computed in floats."
                )
            out = sum(leaving[k].values(), leak[k])
            shares = {x: leaving[x].pop(k) / out for x in entering[k]}
            for y in leaving[k]:
                entering[y].remove(k)
            for x, share in shares.items():
                leak[x] += share * leak[k]
                for y, move in leaving[k].items():
                    if x != y:
                        leaving[x][y] = leaving[x].get(y, ZERO) + share * move
                        entering[y].add(x)
            self._pivots.append(_Pivot(k, out, leaving[k], shares))

    def visits(self, source: Balls) -> Balls:
        """v = source + movesᵀv."""
        v = source.copy()
        for k, leaving, moves, _ in self._pivots:
            v[k] /= leaving
            for y, move in moves.items():
                v[y] += v[k] * move
        for k, _, _, shares in reversed(self._pivots):
            v[k] += total([v[x] * share for x, share in shares.items()])
        return v

    def values(self, rewards: Balls) -> Balls:
        """V = rewards + moves·V."""
        V = rewards.copy()
        for k, _, _, shares in self._pivots:
            for x, share in shares.items():
                V[x] += share * V[k]
        for k, leaving, moves, _ in reversed(self._pivots):
            V[k] = (V[k] + total([V[y] * move for y, move in moves.items()])) / leaving
        return V
