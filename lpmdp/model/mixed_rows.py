"""The transitions and rewards of a policy: each state's rows, averaged by its chance of each action."""

import numpy as np

from lpmdp.model.entries import Successors
from lpmdp.numerics.arrays import Floats, Ints, read_only
from lpmdp.numerics.jit import kernel, u32, u64


def mixed_rows(first: Ints, successors: Successors, rewards: Floats, pi: Floats) -> tuple[Successors, Floats]:
    """One row for each state, which owns the pairs from ``first[x]``. Only full rows are sorted."""
    size, room = len(first) - 1, len(successors.states) + 1  # only what is written takes memory
    offsets, states, probabilities = np.zeros(size + 1, np.int32), np.empty(room, np.int32), np.empty(room)
    paid = np.zeros(size)
    _mix(first, *successors[:3], rewards, read_only(pi.view()), offsets, states, probabilities, paid)
    return Successors(offsets, states[: offsets[-1]], probabilities[: offsets[-1]], None), paid


@kernel
def _mix(
    first: Ints,
    offsets: Ints,
    states: Ints,
    probabilities: Floats,
    rewards: Floats,
    pi: Floats,
    new_offsets: Ints,
    new_states: Ints,
    new_probabilities: Floats,
    paid: Floats,
) -> None:
    sums, end = np.zeros(len(paid)), u64(0)
    for x in range(len(paid)):
        start = end
        for i in range(u32(first[x]), u32(first[x + 1])):
            if pi[i]:
                paid[x] += pi[i] * rewards[i]
                for e in range(u32(offsets[i]), u32(offsets[i + 1])):
                    y, chance = u32(states[e]), pi[i] * probabilities[e]
                    new_states[end], end = y, end + u64((sums[y] == 0) & (chance > 0))
                    sums[y] += chance
        is_full = end - start == len(paid)
        for k in range(start, end):
            y = u32(k - start) if is_full else u32(new_states[k])
            new_states[k], new_probabilities[k], sums[y] = y, sums[y], 0.0
        new_offsets[x + 1] = end
