"""Policy iteration in floats. Its results are only ever guesses, which exact arithmetic then checks."""

from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.numerics.arrays import Floats, Ints, Matrix
from lpmdp.numerics.linear import solve_linear
from lpmdp.numerics.logspace import finite_or_zero

_NEARLY_ONE = 1 - 1e-8


def best_pairs(layout: Any, scores: Floats) -> Ints:
    """Each state's first pair with the highest score. ``layout`` has ``pair_state`` and ``pair_offsets``."""
    return np.lexsort((-scores, layout.pair_state))[layout.pair_offsets[:-1]]


def discounted_moves(flow: Any) -> Matrix:
    """M, with a discount near 1 if the criterion would let a policy go on for ever."""
    return sparse.csr_array(flow.M) * (_NEARLY_ONE if flow.has_gain or not flow.has_fixed_mass else 1.0)


def float_optimum(layout: Any, moves: Matrix, rewards: Floats) -> tuple[Ints, Floats]:
    """A best pair and a value for each state. A reward of −∞ bars a pair."""
    chosen, paid = best_pairs(layout, rewards), finite_or_zero(rewards)
    identity = sparse.eye_array(moves.shape[1])
    for _ in range(len(chosen) + 20):
        values = solve_linear(sparse.csr_array(identity - moves[chosen]), paid[chosen])
        q = rewards + moves @ values
        best = best_pairs(layout, q)
        better = q[best] > q[chosen] + 1e-14 * np.abs(values).max()
        if not better.any():
            break
        chosen = np.where(better, best, chosen)
    return chosen, values
