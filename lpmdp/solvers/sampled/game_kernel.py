"""The rounds of the two-player game, compiled."""

import math
from typing import Any, NamedTuple

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.draws import pick
from lpmdp.numerics.elementary import exp, log
from lpmdp.numerics.jit import kernel, u64
from lpmdp.numerics.products import largest_size
from lpmdp.solvers.sampled.game_layout import aligned

_REORDER = {"reassoc", "contract", "nsz", "arcp"}  # lets loops vectorise, and keeps −∞ meaningful
_RUN = 32  # terms
_PERIOD = 32  # rounds between two exact scorings. In between, Q follows θ by features in single precision.
_SAFE = 300.0  # |αQ| up to which a soft maximum needs no shift


class Board(NamedTuple):
    """A loss's terms as flat arrays. Indices are unsigned, which spares numba its test for negative ones."""

    log_weights: Floats
    rewards: Floats
    entries: Ints  # term n leads to targets[entries[n]:entries[n + 1]]
    targets: Ints
    chances: Floats
    taken: Ints
    owners: Ints  # the state of each taken choice, if tabular
    columns: Floats  # Φᵀ, or empty if tabular
    offsets: Ints
    log_policy: Floats
    watched: int  # only the states before this one are successors
    scored: int  # only the choices before this one enter a term
    discount: float
    eta: float
    alpha: float


@kernel(fastmath=_REORDER, forceinline=True)
def _score(columns: Any, theta: Floats, q: Floats, start: int, stop: int, afresh: bool, back: bool) -> None:
    """Q += Φθ for some choices, four features at a time. Going ``back`` finds the last ones in the cache."""
    size, groups, one = u64(len(theta)), u64((len(theta) + 3) // 4), u64(1)
    for i in range(u64(start), u64(stop if afresh else start)):
        q[i] = 0.0
    for group in range(groups):
        a = u64(4) * (groups - one - group if back else group)
        b, c, d = min(a + one, size - one), min(a + u64(2), size - one), min(a + u64(3), size - one)
        of_a, of_b, of_c, of_d = theta[a], theta[b] * (b > a), theta[c] * (c > b), theta[d] * (d > c)
        for i in range(u64(start), u64(stop)):
            q[i] += of_a * columns[a, i] + of_b * columns[b, i] + of_c * columns[c, i] + of_d * columns[d, i]


@kernel(fastmath=_REORDER, forceinline=True)
def _soften(
    board: Board, q: Floats, pi: Floats, totals: Floats, values: Floats, start: int, stop: int
) -> None:
    """V_θ, and π_θ times a total for each state, for some states."""
    offsets, log_policy, alpha, one = board.offsets, board.log_policy, board.alpha, u64(1)
    low, high, large = u64(offsets[start]), u64(offsets[stop]), False
    for i in range(low, high):
        pi[i] = exp(log_policy[i] + alpha * q[i])
        large |= alpha * abs(q[i]) > _SAFE
    for x in range(u64(start), u64(stop)):
        values[x] = 0.0
    for x in range(u64(start), u64(stop if large else start)):
        values[x] = -np.inf
        for i in range(offsets[x], offsets[x + one]):
            values[x] = max(values[x], log_policy[i] + alpha * q[i])
        for i in range(offsets[x], offsets[x + one]):
            pi[i] = exp(log_policy[i] + alpha * q[i] - values[x])
    for x in range(u64(start), u64(stop)):
        total, end = 0.0, u64(offsets[x + one])
        while low != end:
            total, low = total + pi[low], low + one
        totals[x] = total
    for x in range(u64(start), u64(stop)):
        values[x] = (values[x] + log(totals[x])) / alpha


@kernel(fastmath=_REORDER, forceinline=True)
def _respond(
    board: Board, q: Floats, values: Floats, share: float, log_z: Floats, z: Floats, runs: Floats
) -> float:
    """The sampler moves log z a ``share`` of the way to its best response. Returns Σz."""
    entries, targets, chances, taken = board.entries, board.targets, board.chances, board.taken
    e = u64(0)
    for n in range(u64(len(z))):
        ahead, end = chances[e] * values[targets[e]], u64(entries[n + u64(1)])
        e += u64(1)
        while e != end:
            ahead, e = ahead + chances[e] * values[targets[e]], e + u64(1)
        z[n] = board.discount * ahead - q[taken[n]]
    for n in range(len(z)):
        log_z[n] += share * (board.log_weights[n] + board.eta * (board.rewards[n] + z[n]) - log_z[n])
        z[n] = exp(log_z[n])
    total = _sum_runs(z, runs)
    if not 1e-200 < total < 1e200:
        top = log_z.max()
        for n in range(len(z)):
            z[n] = exp(log_z[n] - top)
        total = _sum_runs(z, runs)
    return total


@kernel(fastmath=_REORDER, forceinline=True)
def _sum_runs(z: Floats, runs: Floats) -> float:
    """The sums of z by runs, which let a draw skip most of it, and its total."""
    total = 0.0
    for k in range(u64(len(runs))):
        mass = 0.0
        for n in range(k * u64(_RUN), min((k + u64(1)) * u64(_RUN), u64(len(z)))):
            mass += z[n]
        runs[k], total = mass, total + mass
    return total


@kernel
def play(
    board: Board,
    theta: Floats,
    starts: Ints,
    uniforms: Floats,
    share: float,
    rates: Floats,
    squares: Floats,
    adaptive: bool,
    bound: float,
) -> tuple[Floats, Floats]:
    """Play a round for each start state x̄. Returns the averaged θ and the sum of the learner's directions."""
    offsets, log_policy, columns = board.offsets, board.log_policy, board.columns
    tabular, gamma, rounds, first = len(columns) == 0, board.discount, len(starts), np.int64(0)
    by_choice, by_term, terms = aligned(2, len(log_policy)), aligned(2, len(board.taken)), len(board.taken)
    q, pi, log_z, z = theta if tabular else by_choice[0], by_choice[1], by_term[0, :terms], by_term[1, :terms]
    totals, values = np.zeros(len(offsets) - 1), np.zeros(len(offsets) - 1)
    for n in range(terms):
        log_z[n] = board.log_weights[n]
    average, direction, total = theta.copy(), np.zeros(len(theta)), np.zeros(len(theta))
    rough, moves, scored = np.empty(columns.shape, np.float32), np.zeros(len(theta)), board.scored
    period, scored = _PERIOD, min(-(-scored // _RUN) * _RUN, len(q))
    for j in range(len(columns)):
        for i in range(columns.shape[1]):
            rough[j, i] = columns[j, i]
        period = period if 1e-30 < largest_size(columns[j]) < 1e30 else 1
    runs = np.empty(-(-len(z) // _RUN))
    for t in range(rounds):
        start = np.int64(starts[t])
        if not tabular:
            back = t % 2 == 1
            if t % period:
                _score(rough, moves, q, first, scored, False, back)
            else:
                _score(columns, theta, q, first, scored, True, back)
            if offsets[start + 1] > scored:
                _score(columns, theta, q, np.int64(offsets[start]), np.int64(offsets[start + 1]), True, back)
        if t == 0 or not tabular:
            _soften(board, q, pi, totals, values, first, board.watched)
            if start >= board.watched:
                _soften(board, q, pi, totals, values, start, start + 1)

        level = _respond(board, q, values, share, log_z, z, runs) * uniforms[t, 0]
        run = pick(runs, first, len(runs), level)
        for k in range(run):
            level -= runs[k]
        n = pick(z, run * _RUN, min((run + 1) * _RUN, len(z)), level)
        entry = pick(
            board.chances, np.int64(board.entries[n]), np.int64(board.entries[n + 1]), uniforms[t, 1]
        )
        x, taken = np.int64(board.targets[entry]), np.int64(board.taken[n])
        following = pick(pi, np.int64(offsets[x]), np.int64(offsets[x + 1]), totals[x] * uniforms[t, 2])
        opening = pick(
            pi, np.int64(offsets[start]), np.int64(offsets[start + 1]), totals[start] * uniforms[t, 3]
        )

        # γφ(x', a') − φ(x, a) + (1−γ)φ(x̄, ā)
        if tabular:
            direction[following] += gamma
            direction[taken] -= 1
            direction[opening] += 1 - gamma
        else:
            for j in range(len(theta)):
                direction[j] = (
                    gamma * columns[j, following] - columns[j, taken] + (1 - gamma) * columns[j, opening]
                )
        lasting = 1 - t * (t + 1) / (rounds * (rounds + 1))  # the weight of this and all later iterates
        for touched in range(3 if tabular else 1):
            low = (following, taken, opening)[touched] if tabular else 0
            for k in range(u64(low), u64(low + 1 if tabular else len(theta))):
                step = rates[k] * direction[k]
                if adaptive:
                    squares[k] += direction[k] ** 2
                    step /= math.sqrt(squares[k])
                moved = min(max(theta[k] - step, -bound), bound)
                average[k] += lasting * (moved - theta[k])
                total[k] += direction[k]
                moves[k], theta[k], direction[k] = moved - theta[k], moved, 0.0
        if tabular:
            for state in (x, np.int64(board.owners[n]), start):
                _soften(board, q, pi, totals, values, state, state + 1)
    return average, total
