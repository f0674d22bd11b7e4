"""The rounds of the two-player game."""

import math
from typing import NamedTuple

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.draws import pick
from lpmdp.numerics.jit import kernel, u64

VALUE, TOTAL = range(2)  # the rows of ``values``


class Board(NamedTuple):
    """A loss's terms as flat arrays. Indices are unsigned, which spares numba its test for negative ones."""

    entries: Ints  # term n leads to targets[entries[n]:entries[n + 1]]
    targets: Ints
    taken: Ints
    owners: Ints  # the state of each taken choice
    offsets: Ints
    logits: Floats  # log w + ηr, by term
    chances: Floats
    log_policy: Floats
    columns: Floats  # Φᵀ, or empty if tabular
    watched: int  # only the states before this one enter a term
    discount: float
    eta: float
    alpha: float


@kernel
def _score(board: Board, theta: Floats, start: int, stop: int, q: Floats, pi: Floats, values: Floats) -> None:
    """Q_θ, π_θ times a total for each state, and V_θ, for the states from ``start`` to ``stop``."""
    columns, offsets, log_policy, alpha = board.columns, board.offsets, board.log_policy, board.alpha
    low, high = u64(offsets[start]), u64(offsets[stop])
    for i in range(low, high):
        q[i] = 0.0 if len(columns) else theta[i]
    fours = len(columns) // 4 * 4
    for j in range(0, fours, 4):  # four features at a time, so that Q is written a quarter as often
        a, b, c, d = theta[j], theta[j + 1], theta[j + 2], theta[j + 3]
        for i in range(low, high):
            q[i] += (a * columns[j, i] + b * columns[j + 1, i]) + (
                c * columns[j + 2, i] + d * columns[j + 3, i]
            )
    for j in range(fours, len(columns)):
        a = theta[j]
        for i in range(low, high):
            q[i] += a * columns[j, i]
    for i in range(low, high):
        pi[i] = math.exp(log_policy[i] + alpha * q[i])
    for x in range(start, stop):
        i, end, total, top = u64(offsets[x]), u64(offsets[x + 1]), 0.0, 0.0
        while i != end:
            total, i = total + pi[i], i + u64(1)
        if not 1e-200 < total < 1e200:  # count from the state's best choice instead
            top, total = -np.inf, 0.0
            for i in range(u64(offsets[x]), end):
                top = max(top, log_policy[i] + alpha * q[i])
            for i in range(u64(offsets[x]), end):
                pi[i] = math.exp(log_policy[i] + alpha * q[i] - top)
                total += pi[i]
        values[VALUE, x], values[TOTAL, x] = (top + math.log(total)) / alpha, total


@kernel
def _respond(board: Board, q: Floats, values: Floats, share: float, log_z: Floats, z: Floats) -> float:
    """The sampler moves log z a ``share`` of the way to its best response. Returns Σz."""
    entries, targets, chances, taken = board.entries, board.targets, board.chances, board.taken
    logits, eta, gamma, top, total, e = board.logits, board.eta, board.discount, -np.inf, 0.0, u64(0)
    for n in range(len(z)):
        ahead, end = 0.0, u64(entries[n + 1])
        while e != end:
            ahead, e = ahead + chances[e] * values[VALUE, targets[e]], e + u64(1)
        log_z[n] += share * (logits[n] + eta * (gamma * ahead - q[taken[n]]) - log_z[n])
        top = max(top, log_z[n])
    for n in range(len(z)):
        z[n] = math.exp(log_z[n] - top)
        total += z[n]
    return total


def _work(board: Board, theta: Floats, log_z: Floats, starts: Ints, *_: object) -> int:
    return len(starts) * (50 + len(board.targets) + board.columns.size)


@kernel(work=_work)
def play(
    board: Board,
    theta: Floats,
    log_z: Floats,
    starts: Ints,
    uniforms: Floats,
    share: float,
    rates: Floats,
    squares: Floats,
    bound: float,
) -> tuple[Floats, Floats]:
    """Play a round for each start state x̄. Returns the averaged θ and the sum of the learner's directions.

    ``squares`` holds AdaGrad's sums, or is empty if the ``rates`` are fixed.
    """
    offsets, columns, gamma, rounds = board.offsets, board.columns, board.discount, len(starts)
    size, tabular, zero = len(theta), len(columns) == 0, np.int64(0)  # a literal would compile callees again
    q, pi = np.empty(len(board.log_policy)), np.empty(len(board.log_policy))
    values = np.empty((2, len(offsets)))
    z, average, direction, total = np.empty(len(log_z)), np.empty(size), np.empty(size), np.empty(size)
    for k in range(size):
        average[k], direction[k], total[k] = theta[k], 0.0, 0.0
    for t in range(rounds):
        start = starts[t]
        if t == 0 or not tabular:
            _score(board, theta, zero, board.watched, q, pi, values)
        if start >= board.watched:
            _score(board, theta, start, start + 1, q, pi, values)
        n = pick(z, zero, len(z), _respond(board, q, values, share, log_z, z) * uniforms[t, 0])
        entry = pick(
            board.chances, np.int64(board.entries[n]), np.int64(board.entries[n + 1]), uniforms[t, 1]
        )
        x, taken = np.int64(board.targets[entry]), np.int64(board.taken[n])
        following = pick(
            pi, np.int64(offsets[x]), np.int64(offsets[x + 1]), values[TOTAL, x] * uniforms[t, 2]
        )
        opening = pick(
            pi, np.int64(offsets[start]), np.int64(offsets[start + 1]), values[TOTAL, start] * uniforms[t, 3]
        )

        # γφ(x', a') − φ(x, a) + (1−γ)φ(x̄, ā), which in a tabular problem touches three weights
        if tabular:
            direction[following] += gamma
            direction[taken] -= 1
            direction[opening] += 1 - gamma
        for j in range(len(columns)):
            direction[j] = (
                gamma * columns[j, following] - columns[j, taken] + (1 - gamma) * columns[j, opening]
            )
        lasting = 1 - t * (t + 1) / (rounds * (rounds + 1))  # the weight of this and all later iterates
        for j in range(3 if tabular else size):
            k = int((following, taken, opening)[j]) if tabular else j
            step = rates[k] * direction[k]
            if len(squares):
                squares[k] += direction[k] * direction[k]
                step /= math.sqrt(squares[k])
            moved = min(max(theta[k] - step, -bound), bound)
            average[k], total[k] = average[k] + lasting * (moved - theta[k]), total[k] + direction[k]
            theta[k], direction[k] = moved, 0.0
        for j in range(3 if tabular else 0):
            state = (x, np.int64(board.owners[n]), start)[j]
            _score(board, theta, state, state + 1, q, pi, values)
    return average, total
