"""The expected reward of a Markov chain until it is absorbed, by Gaussian elimination within a band.

Each pivot is summed from what leaves its state (Grassmann, Taksar and Heyman), so none cancels, however
slowly the chain is absorbed. A chain is given as the rows ``choice`` of a sparse matrix.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix, read_only
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.numerics.linear import banded_numbering, bandwidth, is_planar_width, solve_linear

_CHEAP, _AFFORDABLE = 2e6, 1e9  # multiplications in one elimination
_LONG_RUN = 1e9  # steps until absorption, past which an ordinary LU factorisation loses too many digits
TINY = 1e-305  # below this is zero: far from a reward all values would be denormal numbers, which are slow


def banded_order(moves: Matrix) -> tuple[Ints, int]:
    """An order of the states that keeps a chain's moves short, and the longest move in that order."""
    origin, target = moves.nonzero()
    rank = np.arange(moves.shape[0])
    if len(rank) * bandwidth(origin, target) ** 2 > _CHEAP:
        rank = banded_numbering(origin, target, len(rank))
    return np.argsort(rank), max(bandwidth(rank[origin], rank[target]), 1)


def sums_until(P: Matrix, stops: Bools) -> Callable[[Floats], Floats]:
    """The map from rewards by state to their expected sum before the chain P reaches one of ``stops``."""
    size, going, P = len(stops), np.where(stops, 0.0, 1.0), sparse.csr_array(P)
    origin = np.repeat(np.arange(size), np.diff(P.indptr))
    kept = P.data * going[origin] * going[P.indices] * (origin != P.indices)
    moves = sparse.csr_array((kept, P.indices.copy(), P.indptr.copy()), P.shape)
    moves.eliminate_zeros()
    leak = np.where(stops, 1.0, P @ stops)
    order, width = banded_order(moves)
    if size * width**2 > max(_CHEAP, 100 * size):
        system = sparse.diags_array(leak + moves.sum(axis=1)) - moves
        solve = _general_solver(system, fills_in=moves.nnz > 2 * size and not is_planar_width(width, size))
        if size * width**2 > _AFFORDABLE or np.abs(solve(going)).max() < _LONG_RUN:
            return lambda rewards: solve(rewards * going)
    rank = np.argsort(order)
    rows = [*map(read_only, (moves.indptr.astype(u32), rank[moves.indices].astype(u32), moves.data))]

    def by_elimination(rewards: Floats) -> Floats:
        vectors = np.zeros((5, size))
        vectors[:2] = (rewards * going)[order], leak[order]
        eliminate(*rows, 1.0, size, order.astype(u32), vectors, np.empty((size, width)))
        return vectors[0, rank]

    return by_elimination


def _general_solver(system: Matrix, fills_in: bool) -> Callable[[Floats], Floats]:
    if not fills_in:
        with suppress(RuntimeError):  # singular to rounding error
            return linalg.splu(system.tocsc(), diag_pivot_thresh=0, relax=1, panel_size=1).solve
    return partial(solve_linear, sparse.csr_array(system))


@kernel(work=lambda *given: given[-1].size * (4 + given[-1].shape[1]))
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
                lost += weight * leak[k]
                paid += weight * right[k]
                home += weight * border[k]
                highest = max(highest, k + reaches[k])
                for j in range(reaches[k]):
                    row[k + one + j] += weight * upper[k, j]
        reach, pivot, row[x] = highest - x, lost + home, 0.0
        for j in range(reach):
            pivot += row[x + one + j]
        share, reaches[x] = 1 / pivot, reach
        leak[x], right[x], border[x] = lost * share, flushed(paid * share), flushed(home * share)
        for j in range(reach):
            upper[x, j], row[x + one + j] = row[x + one + j] * share, 0.0
    for part in range(3 if hub < len(right) else 1):  # substitute back for right, leak and border
        solved = vectors[part]
        for back in range(size):
            x = size - one - back
            total = solved[x]
            for j in range(reaches[x]):
                total += upper[x, j] * solved[x + one + j]
            solved[x] = flushed(total)
    if hub < len(right):
        at_hub = right[hub] / leak[hub]
        for x in range(size):
            right[x] += border[x] * at_hub


@kernel
def flushed(number: float) -> float:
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
        paid = flushed(paid)
        right[x], upper[x, 0] = paid, up * share
    for back in range(size):
        x = size - u64(1) - back
        right[x] = total = flushed(right[x] + upper[x, 0] * total)
