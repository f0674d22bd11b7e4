"""Expected visits of a Markov chain that leaks, accurate at every state however rarely it is visited."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import Floats, Ints, Matrix
from lpmdp.numerics.linear import DENSE_SIZE, solve_linear
from lpmdp.numerics.logspace import group_log_sum, log_sum

_CHEAP, _AFFORDABLE = 10_000, 3e7  # states × bandwidth², the cost of elimination
_TOLERANCE = 1e-13


class Chain(NamedTuple):
    """Moves between states, as logarithms. A state's moves and its leak sum to 1."""

    origin: Ints
    target: Ints
    moves: Floats
    leak: Floats


def log_visits(chain: Chain, source: Floats) -> Floats:
    """log v, where v = source + movesᵀv."""
    size, width = len(source), int(np.abs(chain.origin - chain.target).max(initial=0))
    if size * width**2 <= max(_CHEAP, 10 * size):
        return _eliminate(chain, source, width)
    if chain.leak.min() > -10 and (visits := _in_floats(chain, source)) is not None:
        return visits
    graph = sparse.csr_array((np.ones(len(chain.moves)), (chain.origin, chain.target)), (size, size))
    order = csgraph.reverse_cuthill_mckee(graph)
    rank = np.argsort(order)
    banded = Chain(rank[chain.origin], rank[chain.target], chain.moves, chain.leak[order])
    width = int(np.abs(banded.origin - banded.target).max(initial=0))
    if size * width**2 <= _AFFORDABLE:
        return _eliminate(banded, source[order], width)[rank]
    return _by_newton(chain, source)


def _eliminate(chain: Chain, source: Floats, width: int) -> Floats:
    from lpmdp.numerics.elimination import eliminate

    origin, target = chain.origin.astype(np.int32), chain.target.astype(np.int32)
    moves, leak, source = (np.ascontiguousarray(logs, float) for logs in (chain.moves, chain.leak, source))
    return eliminate(origin, target, moves[:, None], leak, source, width).ravel()


def identity_minus(weights: Floats, rows: Ints, columns: Ints, size: int) -> Matrix:
    """I − W, from the entries of W, which may repeat."""
    if size <= DENSE_SIZE or len(weights) > size**2:
        cells = rows.astype(np.int64) * size + columns
        return np.eye(size) - np.bincount(cells, weights, size * size).reshape(size, size)
    if (rows[1:] < rows[:-1]).any():
        return sparse.eye_array(size, format="csr") - sparse.csr_array(
            (weights, (rows, columns)), (size, size)
        )
    # Already by row: slip the diagonal in, and leave the entries unsorted.
    states = np.arange(size + 1, dtype=np.int32)
    starts = np.searchsorted(rows, states).astype(np.int32)
    entries = (
        np.insert(-weights, starts[:-1], 1.0),
        np.insert(columns, starts[:-1], states[:-1]),
        starts + states,
    )
    return sparse.csr_array(entries, (size, size))


def _in_floats(chain: Chain, source: Floats) -> Floats | None:
    """A plain solve, if it balances every state to a small share of that state's own mass."""
    system = identity_minus(np.exp(chain.moves), chain.origin, chain.target, len(source)).T
    start = np.exp(source)
    visits = solve_linear(system, start)
    balanced = visits.min() > 1e-280 and (np.abs(system @ visits - start) <= _TOLERANCE * visits).all()
    return np.log(visits) if balanced else None


def _by_newton(chain: Chain, source: Floats) -> Floats:
    """Newton on log v = log(source + movesᵀv). From the likeliest paths it rises monotonically."""
    visits = _likeliest_paths(chain, source)
    seen = np.isfinite(visits)
    if not seen.any():
        return visits
    used = seen[chain.origin] & np.isfinite(chain.moves)
    origin, target, moves = chain.origin[used], chain.target[used], chain.moves[used]
    for _ in range(100):
        arriving = visits[origin] + moves
        inflow = np.logaddexp(source, group_log_sum(arriving, target, len(source)))
        residual = np.subtract(inflow, visits, out=np.zeros(len(source)), where=seen)
        shares = np.exp(arriving - inflow[target])
        system = identity_minus(shares, origin, target, len(source)).T
        visits = visits + solve_linear(system, residual)
        if (np.abs(residual) <= 100 * _TOLERANCE * np.maximum(1, np.abs(visits))).all():
            # A small leak magnifies rounding along one direction. That all which enters leaks out fixes it.
            slow, leaving = solve_linear(system, 1.0 * seen), visits + chain.leak
            excess = log_sum(leaving) - log_sum(source)
            return visits - slow * (excess / (np.exp(leaving - log_sum(leaving)) @ slow))
    raise NotConverged("The policy's occupancy did not settle: its chain nearly falls into separate parts.")


def _likeliest_paths(chain: Chain, source: Floats) -> Floats:
    size = len(source)
    origin, target = np.append(chain.origin, np.full(size, size)), np.append(chain.target, np.arange(size))
    keys, edge = np.unique(origin.astype(np.int64) * size + target, return_inverse=True)
    lengths = -group_log_sum(np.append(chain.moves, source), edge, len(keys))
    used = np.isfinite(lengths)
    graph = sparse.csr_array((lengths[used].clip(1e-300), np.divmod(keys[used], size)), (size + 1,) * 2)
    return -csgraph.dijkstra(graph, indices=size)[:size]
