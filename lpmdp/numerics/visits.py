"""Expected visits of a Markov chain that leaks, accurate at every state however rarely it is visited.

Elimination is always accurate, but is slow unless the moves are short. Newton's method suits any graph, but
loses digits where the chain is nearly decomposable. It goes first, and estimates its own error.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.errors import NotConverged
from lpmdp.numerics import thresholds
from lpmdp.numerics.arrays import EPS, Floats, Ints, Matrix, dense
from lpmdp.numerics.elimination import eliminate, fundamental_matrix
from lpmdp.numerics.linear import banded_numbering, bandwidth, solve_linear
from lpmdp.numerics.logspace import group_log_sum, log, log_sum

_WANTED, _ACCEPTED = 1e-11, 1e-8  # errors in a logarithm, as a share of 1 + its size


class Chain(NamedTuple):
    """Moves between states, as logarithms. A state's moves and its leak sum to 1."""

    origin: Ints
    target: Ints
    moves: Floats
    leak: Floats


def log_visits(chain: Chain, source: Floats) -> Floats:
    """log v, where v = source + movesᵀv."""
    if source.max() == -np.inf:
        return source
    size, leaks_well = len(source), chain.leak.min() >= math.log(0.99 * thresholds.WEAK_COUPLING)
    work = size * bandwidth(chain.origin, chain.target) ** 2
    is_cheap = work <= max(thresholds.CHEAP_ELIMINATION, 10 * size)
    with np.errstate(all="ignore"):  # what overflows is rejected
        # Along a long chain, floats also keep more digits than sums of large logarithms.
        try_floats = not is_cheap or (leaks_well and size > thresholds.DENSE_SIZE)
        guess = _in_floats(chain, source) if try_floats else None
        if guess is None and is_cheap:
            return eliminate(chain.origin, chain.target, chain.moves[:, None], chain.leak, source).ravel()
        guess = _likeliest_paths(chain, source) if guess is None else guess
        visits, error = _by_newton(chain, source, guess, leaks_well)
        if error <= _WANTED:
            return visits
        rank = banded_numbering(chain.origin, chain.target, size)
        origin, target, order = rank[chain.origin], rank[chain.target], np.argsort(rank)
        work = size * bandwidth(origin, target) ** 2
        fits = size <= thresholds.DENSE_ELIMINATION and 300 * work > size**3  # BLAS is that much faster
        if fits and (by_blocks := _by_dense_elimination(chain, source)) is not None:
            return by_blocks
    if work <= thresholds.AFFORDABLE_ELIMINATION:
        return eliminate(origin, target, chain.moves[:, None], chain.leak[order], source[order])[rank, 0]
    if error <= _ACCEPTED:
        return visits
    raise NotConverged(
        f"The policy's chain is nearly decomposable, and with {size:,} states it is too large for "
        "elimination to find how its parts share the occupancy. Use a discount further from 1."
    )


def identity_minus(weights: Floats, rows: Ints, columns: Ints, size: int) -> Matrix:
    """I − W, from the entries of W, which may repeat."""
    if size <= thresholds.DENSE_SIZE or len(weights) > size**2:
        cells = rows.astype(np.int64) * size + columns
        return np.eye(size) - np.bincount(cells, weights, size * size).reshape(size, size)
    kept = np.flatnonzero(weights)  # a sparse policy leaves most of them zero
    moves = sparse.csr_array((weights[kept], (rows[kept], columns[kept])), (size, size))
    return sparse.eye_array(size, format="csr") - moves


def _by_dense_elimination(chain: Chain, source: Floats) -> Floats | None:
    """In plain floats, which settle the heavy states. The rare ones are a smaller chain, fed by those."""
    size, top = len(source), source.max()
    moves = dense(-identity_minus(np.exp(chain.moves), chain.origin, chain.target, size))
    stays = fundamental_matrix(moves, np.exp(chain.leak))
    if not stays.max() < 1e100:  # a move that underflowed may matter
        return None
    visits = log(np.exp(source - top) @ stays) + top
    if (rare := visits < top - 300).any():
        number, count = rare.cumsum() - 1, rare.sum()
        origin, target = number[chain.origin], number[chain.target]
        from_rare, to_rare = rare[chain.origin], rare[chain.target]
        inside, entering, leaving = from_rare & to_rare, to_rare & ~from_rare, from_rare & ~to_rare
        fed = group_log_sum((visits[chain.origin] + chain.moves)[entering], target[entering], count)
        leak = np.logaddexp(chain.leak[rare], group_log_sum(chain.moves[leaving], origin[leaving], count))
        rest = Chain(origin[inside], target[inside], chain.moves[inside], leak)
        visits[rare] = log_visits(rest, np.logaddexp(source[rare], fed))
    return visits


def _by_newton(chain: Chain, source: Floats, visits: Floats, leaks_well: bool) -> tuple[Floats, float]:
    """Newton's method on log v = log(source + movesᵀv), and its error. Its steps rise monotonically."""
    size, seen, settled = len(source), np.isfinite(visits), False
    used = seen[chain.origin] & np.isfinite(chain.moves)
    origin, target, moves = chain.origin[used], chain.target[used], chain.moves[used]
    for _ in range(100):
        arriving, sizes = visits[origin] + moves, np.where(seen, 1 + np.abs(visits), 1.0)
        inflow = np.logaddexp(source, group_log_sum(arriving, target, size))
        residual = np.where(seen, inflow - visits, 0.0)
        worst = (np.abs(residual) / sizes).max()
        if leaks_well and (settled or worst <= 4 * EPS):
            return visits, 0.0
        if not worst < np.inf:
            break
        system = identity_minus(np.exp(arriving - inflow[target]), target, origin, size)
        if settled:
            return _corrected(system, visits, visits + chain.leak, log_sum(source), sizes)
        visits, settled = visits + solve_linear(system, residual), worst <= 1e-11
    return visits, np.inf


def _corrected(
    system: Matrix, visits: Floats, leaking: Floats, entering: float, sizes: Floats
) -> tuple[Floats, float]:
    """The visits with all that enters leaking out, and how far rounding error may still have moved them.

    A small leak magnifies rounding along the slowest direction, which that condition corrects. Any other
    slow direction shows in the response to a residual of the size of rounding error.
    """
    seen, shares = np.isfinite(visits), np.exp(leaking - log_sum(leaking))
    slow = solve_linear(system, 1.0 * seen)
    if not 0 < slow[seen].min() <= slow.max() < 0.01 / EPS:
        return visits, np.inf
    slow /= shares @ slow
    noise = solve_linear(system, 4 * EPS * seen * sizes * np.cos(np.arange(len(seen)) ** 2 + 1.0))
    error = np.abs(noise - slow * (shares @ noise)) / sizes
    return visits - slow * (log_sum(leaking) - entering), float(error.max())


def _in_floats(chain: Chain, source: Floats) -> Floats | None:
    """A plain linear solve, if it nearly balances every state that the chain can reach."""
    size, start = len(source), np.exp(source)
    system = identity_minus(np.exp(chain.moves), chain.target, chain.origin, size)
    visits = solve_linear(system, start)
    held = (visits > 1e-280) & (np.abs(system @ visits - start) <= 1e-3 * visits)
    entered = chain.target[held[chain.origin] & (chain.moves > -np.inf)]
    is_closed = held[entered].all() and held[source > -np.inf].all()
    return log(np.where(held, visits, 0.0)) if is_closed else None


def _likeliest_paths(chain: Chain, source: Floats) -> Floats:
    """The log probability of the likeliest path to each state, which is a lower bound on its visits."""
    size, top = len(source), source.max()
    origin, target = np.append(chain.origin, np.full(size, size)), np.append(chain.target, np.arange(size))
    keys, edge = np.unique(origin.astype(np.int64) * size + target, return_inverse=True)
    lengths = -group_log_sum(np.append(chain.moves, source - top), edge, len(keys))
    used = np.isfinite(lengths)
    graph = sparse.csr_array((lengths[used].clip(1e-300), np.divmod(keys[used], size)), (size + 1,) * 2)
    return top - csgraph.dijkstra(graph, indices=size)[:size]
