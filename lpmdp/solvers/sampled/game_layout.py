"""The features as the game reads them: by column, and only the rows that some round can need."""

from typing import Any

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import BLOCK, INTS, kernel, u32


@kernel
def aligned(rows: int, width: int) -> Floats:
    """Zeros, padded so that each row starts a cache line, which halves the time to pass over it."""
    width = -(-width // 8) * 8
    room = np.zeros(rows * width + 8)
    skip = (8 - np.int64(room.ctypes.data) // 8) % 8
    return room[skip : skip + rows * width].reshape(rows, width)


@kernel(takes=(BLOCK, INTS))
def columns_of(features: Floats, rows: Ints) -> Floats:
    columns = aligned(features.shape[1], len(rows))
    for i in range(len(rows)):
        for j in range(len(columns)):
            columns[j, i] = features[u32(rows[i]), j]
    return columns


@kernel
def renumber(offsets: Ints, targets: Ints, taken: Ints, starts: Ints) -> tuple[Any, ...]:
    """List the successors, then each other taken choice as a state of its own, then the other starts.

    The last three arguments are renumbered in place. Returns the choices listed, their states' offsets, the
    number of successors, and the number of choices before the starts'.
    """
    states, choices = len(offsets) - 1, np.int64(offsets[-1])
    place, row_of = np.full(states, -1, np.int32), np.full(choices, -1, np.int32)
    rows, ends = np.empty(2 * choices, np.int32), np.zeros(states + choices + 1, u32)
    listed = count = watched = scored = 0
    for part in range(2):
        wanted = starts if part else targets
        for n in range(len(wanted)):
            x = wanted[n]
            if place[x] < 0:
                for i in range(offsets[x], offsets[x + 1]):
                    rows[count], row_of[i], count = i, count, count + 1
                place[x], ends[listed + 1], listed = listed, count, listed + 1
            wanted[n] = place[x]
        if part == 0:
            watched = listed
            for n in range(len(taken)):
                if row_of[taken[n]] < 0:
                    rows[count], row_of[taken[n]], count = taken[n], count, count + 1
                    ends[listed + 1], listed = count, listed + 1
                taken[n] = row_of[taken[n]]
            scored = count
    return rows[:count], ends[: listed + 1], watched, scored
