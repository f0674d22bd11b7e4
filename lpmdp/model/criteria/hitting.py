"""The expected sum of rewards until a Markov chain reaches a set of states."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from lpmdp.numerics.arrays import Bools, Floats, Matrix
from lpmdp.numerics.linear import solve_linear


def sums_until(P: Matrix, stops: Bools) -> Callable[[Floats], Floats]:
    """The map from rewards by state to their expected sum before the chain P reaches one of ``stops``."""
    going = 1.0 * ~stops
    moves = sparse.csr_array(P * going[:, None] * going)
    leak = np.where(stops, 1.0, P @ stops)
    moves = moves - sparse.diags_array(moves.diagonal())
    system = sparse.csr_array(sparse.diags_array(leak + moves.sum(axis=1)) - moves)
    return lambda rewards: solve_linear(system, rewards * going)
