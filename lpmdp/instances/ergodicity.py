"""Whether the chain of every policy is irreducible and aperiodic."""

import numpy as np

from lpmdp.numerics.arrays import Bools, Ints, Matrix


def is_ergodic(P: Matrix, pair_offsets: Ints) -> bool:
    """P has a row for each pair, and state x owns the rows ``pair_offsets[x]:pair_offsets[x + 1]``.

    The test of irreducibility is exact. The test of aperiodicity is sufficient: it asks for a number of steps
    after which, from every state and whatever is done, the chain may be in state 0.
    """
    n_states = len(pair_offsets) - 1

    def may_enter(targets: Bools) -> Bools:
        """The states where every action has some chance of leading to a target."""
        return np.logical_and.reduceat(P @ targets.astype(float) > 0, pair_offsets[:-1])

    for state in range(n_states):
        # No policy can avoid the states before this one, so it is enough that one of them leads here.
        leading = np.arange(n_states) == state
        while not (leading.all() or leading[:state].any()):
            wider = leading | may_enter(leading)
            if (wider == leading).all():
                return False
            leading = wider
    leading = np.arange(n_states) == 0
    seen: set[bytes] = set()
    while not leading.all() and leading.tobytes() not in seen and len(seen) <= n_states**2:
        seen.add(leading.tobytes())
        leading = may_enter(leading)
    return bool(leading.all())
