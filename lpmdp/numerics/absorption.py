"""The expected reward of a Markov chain until it is absorbed, by Gaussian elimination within a band.

Each pivot is summed from what leaves its state (Grassmann, Taksar and Heyman), so none cancels, however
slowly the chain is absorbed. A chain is given as the rows ``choice`` of a sparse matrix.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix, read_only
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.numerics.linear import solve_linear

_CHEAP = 1e8  # multiplications in one elimination, past which a general sparse solve is the quicker
TINY = 1e-305  # below this is zero: far from a reward all values would be denormal numbers, which are slow


def banded_order(moves: Matrix) -> tuple[Ints, int]:
    """An order of the states that keeps a chain's moves short, and the longest move in that order."""
    moves = sparse.csr_array(moves)
    order = csgraph.reverse_cuthill_mckee(moves)
    origin, target = np.argsort(order)[np.array(moves.nonzero())]
    return order, int(np.abs(origin - target).max(initial=1))


def sums_until(P: Matrix, stops: Bools) -> Callable[[Floats], Floats]:
    """The map from rewards by state to their expected sum before the chain P reaches one of ``stops``."""
    size, going, P = len(stops), 1.0 * ~stops, sparse.csr_array(P)
    kept = P.data * np.repeat(going, np.diff(P.indptr)) * going[P.indices]
    moves = sparse.csr_array((kept, P.indices.copy(), P.indptr.copy()), P.shape)
    moves.eliminate_zeros()
    leak = np.where(stops, 1.0, P @ stops)
    order, width = banded_order(moves)
    if size * width**2 > _CHEAP:
        moves = moves - sparse.diags_array(moves.diagonal())
        system = sparse.csr_array(sparse.diags_array(leak + moves.sum(axis=1)) - moves)
        return lambda rewards: solve_linear(system, rewards * going)
    rank = np.argsort(order)
    rows = [*map(read_only, (moves.indptr.astype(u32), rank[moves.indices].astype(u32), moves.data))]

    def by_elimination(rewards: Floats) -> Floats:
        vectors = np.zeros((5, size))
        vectors[:2] = (rewards * going)[order], leak[order]
        eliminate(*rows, 1.0, size, order.astype(u32), vectors, np.empty((size, width)))
        return vectors[0, rank]

    return by_elimination


@kernel
def eliminate(
    offsets: Ints,
    states: Ints,
    probabilities: Floats,
    discount: float,
    hub: int,
    choice: Ints,
    vectors: Floats,
    upper: Floats,
) -> None:
    """Overwrite the first of ``vectors`` with (I − γP)⁻¹ times it. ``upper`` is as wide as the band.

    The second vector is what each row of γP lacks of 1, and the next three are room. Moves to
    the hub stay outside the band: V is what is paid before the hub, plus the chance of the hub times its V.
    """
    right, leak, border, row, reaches = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4].view(u64)
    size, one = u64(len(right)), u64(1)
    for x in range(size):
        row[x] = 0.0
    for x in range(size):
        lowest, highest, lost, paid, home = x, x, leak[x], right[x], 0.0
        for e in range(offsets[choice[x]], offsets[choice[x] + 1]):
            if states[e] == hub:
                home = discount * probabilities[e]
            else:
                row[states[e]], lowest = discount * probabilities[e], min(lowest, u64(states[e]))
                highest = max(highest, u64(states[e]))
        for k in range(lowest, x):
            weight, row[k] = row[k], 0.0
            if weight > TINY:
                lost, paid, home = (
                    lost + weight * leak[k],
                    paid + weight * right[k],
                    home + weight * border[k],
                )
                highest = max(highest, k + reaches[k])
                for j in range(reaches[k]):
                    row[k + one + j] += weight * upper[k, j]
        reach, pivot, row[x] = highest - x, lost + home, 0.0
        for j in range(reach):
            pivot += row[x + one + j]
        share, reaches[x] = 1 / pivot, reach
        leak[x], right[x], border[x] = lost * share, _flushed(paid * share), _flushed(home * share)
        for j in range(reach):
            upper[x, j], row[x + one + j] = row[x + one + j] * share, 0.0
    for part in range(3 if hub < len(right) else 1):  # substitute back for right, leak and border
        solved = vectors[part]
        for back in range(size):
            x = size - one - back
            total = solved[x]
            for j in range(reaches[x]):
                total += upper[x, j] * solved[x + one + j]
            solved[x] = _flushed(total)
    if hub < len(right):
        at_hub = right[hub] / leak[hub]
        for x in range(size):
            right[x] += border[x] * at_hub


@kernel
def _flushed(number: float) -> float:
    return 0.0 if abs(number) < TINY else number


@kernel
def eliminate_line(
    offsets: Ints,
    states: Ints,
    probabilities: Floats,
    discount: float,
    choice: Ints,
    right: Floats,
    upper: Floats,
) -> None:
    """``eliminate`` for a discounted chain that moves one state at a time, which can stay in registers."""
    size, leak, paid, total = u64(len(right)), 0.0, 0.0, 0.0
    for x in range(size):
        down = up = 0.0
        for e in range(offsets[choice[x]], offsets[choice[x] + 1]):
            if states[e] < x:
                down = discount * probabilities[e]
            elif states[e] > x:
                up = discount * probabilities[e]
        share = 1 / (1 - discount + up + down * leak)
        leak, paid = (1 - discount + down * leak) * share, (right[x] + down * paid) * share
        paid = _flushed(paid)
        right[x], upper[x, 0] = paid, up * share
    for back in range(size):
        x = size - u64(1) - back
        right[x] = total = _flushed(right[x] + upper[x, 0] * total)
