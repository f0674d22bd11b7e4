"""A model in the form that the kernels read, and a numbering of its states that keeps moves short."""

from typing import NamedTuple

import numpy as np

from lpmdp.model.dynamics import Dynamics
from lpmdp.numerics.arrays import Floats, Ints, read_only
from lpmdp.numerics.jit import kernel, u32, u64

_INDEX = np.dtype(u32)


class Rows(NamedTuple):
    """State x owns the pairs first[x]:first[x + 1], and pair i the entries offsets[i]:offsets[i + 1]."""

    first: Ints
    offsets: Ints
    states: Ints
    probabilities: Floats
    rewards: Floats


def rows_of(model: Dynamics, rewards: Floats | None = None) -> Rows:
    offsets, states, probabilities, _ = model.successors
    indices = model.pair_offsets.view(_INDEX), offsets.view(_INDEX), states.view(_INDEX)
    return Rows._make((*indices, probabilities, model.rewards if rewards is None else rewards))


@kernel
def band_of(rows: Rows, long: int, limit: int) -> tuple[int, int, int]:
    """The longest moves down and up the numbering, and the hub, whose incoming moves do not count.

    The hub is the end of the first move beyond ``long``, such as a restart or a terminal state, or else the
    number of states. Once another move passes ``limit``, all three read as that number.
    """
    first, offsets, states, _, _ = rows
    hub = size = len(first) - 1
    down, up, x = 1, 1, 0
    while x < size:
        for e in range(offsets[first[x]], offsets[first[x + 1]]):
            move = int(np.int64(states[e])) - x
            if -down <= move <= up or states[e] == hub:
                continue
            if abs(move) > long and hub == size:
                hub, down, up, x = states[e], 1, 1, -1  # and start again
                break
            if abs(move) > limit:
                return size, size, size
            down, up = max(down, -move), max(up, move)
        x += 1
    return down, up, hub


def renumbered(rows: Rows) -> tuple[Rows, Ints]:
    """The model with its states in breadth-first order from the best reward, and each state's new number."""
    copy = Rows._make(map(np.empty_like, rows))
    rank = np.full(len(rows.first) - 1, len(rows.first) - 1, u32)
    root = int(np.searchsorted(rows.first, u32(rows.rewards.argmax()), "right")) - 1
    own = slice(*rows.offsets[rows.first[root : root + 2]])
    beside = root
    if (rows.states[own] == root).all():  # an absorbing goal, from which the search goes on next to it
        entering = np.flatnonzero(rows.states == root)
        entering = entering[(entering < own.start) | (entering >= own.stop)]
        if len(entering):
            pair = np.searchsorted(rows.offsets, u32(entering[0]), "right") - 1
            beside = int(np.searchsorted(rows.first, u32(pair), "right")) - 1
    _search(rows, root, beside, copy, rank)
    return read_only(copy), rank  # read-only like a model's own rows, so that each kernel is compiled once


@kernel
def _search(rows: Rows, root: int, beside: int, copy: Rows, rank: Ints) -> None:
    first, offsets, states, probabilities, rewards = rows
    new_first, new_offsets, new_states, new_probabilities, new_rewards = copy
    size = len(rank)
    queue = np.empty(size, u32)
    found = unseen = 0
    pair = entry = u64(0)
    new_first[0] = new_offsets[0] = 0
    for k in range(size):
        if k == found:  # what has been found leads nowhere else
            root = beside if k == 1 else root
            while rank[root] < size:
                root, unseen = unseen, unseen + 1
            queue[found], rank[root], found = root, found, found + 1
        x = queue[k]
        for i in range(first[x], first[x + 1]):
            for e in range(offsets[i], offsets[i + 1]):
                y = states[e]
                if rank[y] == size:
                    queue[found], rank[y], found = y, found, found + 1
                new_states[entry], new_probabilities[entry] = rank[y], probabilities[e]
                entry += u64(1)
            new_rewards[pair] = rewards[i]
            pair += u64(1)
            new_offsets[pair] = entry
        new_first[k + 1] = pair


@kernel
def take_best_rewards(rows: Rows, choice: Ints) -> tuple[float, int]:
    """Fill in the policy that is greedy for one step. Returns its least reward, and its best-paid state."""
    first, _, _, _, rewards = rows
    least, most, richest = np.inf, -np.inf, 0
    for x in range(len(choice)):
        pick, best = first[x], -np.inf
        for i in range(first[x], first[x + 1]):
            pick, best = (i if rewards[i] > best else pick), max(best, rewards[i])
        choice[x], least = pick, min(least, best)
        most, richest = max(most, best), (x if best > most else richest)
    return least, richest
