"""Draws from distributions that are stored as segments of one vector. The caller supplies the uniforms."""

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel


@kernel
def pick(masses: Floats, start: int, stop: int, level: float) -> int:
    """The index at which the running sum of ``masses[start:stop]`` passes ``level``. Never one of no mass."""
    last = start
    for i in range(start, stop):
        if masses[i] > 0:
            last = i
            level -= masses[i]
            if level < 0:
                break
    return last


@kernel
def pick_each(masses: Floats, offsets: Ints, segments: Ints, uniforms: Floats) -> Ints:
    """One index from each of ``segments``."""
    picked = np.empty(len(segments), np.int64)
    for n, k in enumerate(segments):
        picked[n] = pick(masses, np.int64(offsets[k]), np.int64(offsets[k + 1]), uniforms[n])
    return picked


@kernel
def walk(
    pi: Floats, pair_offsets: Ints, p: Floats, offsets: Ints, targets: Ints, restarts: Ints, uniforms: Floats
) -> Ints:
    """The entries of P along a path, which jumps to the state ``restarts[t]`` wherever that is not −1."""
    entries, x = np.empty(len(restarts), np.int64), 0
    for t in range(len(restarts)):
        x = restarts[t] if restarts[t] >= 0 else x
        pair = pick(pi, np.int64(pair_offsets[x]), np.int64(pair_offsets[x + 1]), uniforms[t, 0])
        entries[t] = pick(p, np.int64(offsets[pair]), np.int64(offsets[pair + 1]), uniforms[t, 1])
        x = targets[entries[t]]
    return entries
