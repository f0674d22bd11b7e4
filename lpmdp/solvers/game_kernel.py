"""The rounds of the two-player game, compiled."""

import math
from typing import NamedTuple

import numpy as np

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.draws import pick
from lpmdp.numerics.jit import kernel

_REORDER = {"reassoc", "contract", "nsz", "arcp", "nnan"}  # lets loops vectorise, and keeps −∞ meaningful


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


@kernel(fastmath=_REORDER)
def _exponentiate(x: Floats) -> None:
    """e^x in place for x ≤ 0, to 1e-13 of 1, as (e^{x/256})²⁵⁶. Unlike libm's, this loop is vectorised."""
    for i in range(len(x)):
        y = max(x[i], -64.0) / 256
        less_one = y * (
            1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24 + y * (1 / 120 + y * (1 / 720 + y / 5040)))))
        )
        for _ in range(8):
            less_one *= 2 + less_one
        x[i] = 1 + less_one


@kernel(fastmath=_REORDER)
def _score(columns: Floats, theta: Floats, q: Floats, start: int, stop: int) -> None:
    """Q = Φθ for some choices."""
    part = q[start:stop]
    part[:] = 0.0
    for j in range(len(theta)):
        column, weight = columns[j, start:stop], theta[j]
        for i in range(len(part)):
            part[i] += weight * column[i]


@kernel(fastmath=_REORDER)
def _soften(
    offsets: Ints,
    log_policy: Floats,
    alpha: float,
    q: Floats,
    pi: Floats,
    values: Floats,
    start: int,
    stop: int,
) -> None:
    """V_θ and π_θ for some states."""
    for x in range(start, stop):
        top = -np.inf
        for i in range(offsets[x], offsets[x + 1]):
            pi[i] = log_policy[i] + alpha * q[i]
            top = max(top, pi[i])
        for i in range(offsets[x], offsets[x + 1]):
            pi[i] -= top
        values[x] = top
    _exponentiate(pi[offsets[start] : offsets[stop]])
    for x in range(start, stop):
        total = 0.0
        for i in range(offsets[x], offsets[x + 1]):
            total += pi[i]
        for i in range(offsets[x], offsets[x + 1]):
            pi[i] /= total
        values[x] = (values[x] + math.log(total)) / alpha


@kernel(fastmath=_REORDER)
def _respond(board: Board, q: Floats, values: Floats, share: float, log_z: Floats, z: Floats) -> float:
    """The sampler moves log z a ``share`` of the way to its best response. Returns Σz."""
    entries, targets, chances, taken = board.entries, board.targets, board.chances, board.taken
    if len(targets) == len(z):
        for n in range(len(z)):
            z[n] = board.discount * values[targets[n]] - q[taken[n]]
    else:
        for n in range(len(z)):
            ahead = 0.0
            for e in range(entries[n], entries[n + 1]):
                ahead += chances[e] * values[targets[e]]
            z[n] = board.discount * ahead - q[taken[n]]
    top, total = -np.inf, 0.0
    for n in range(len(z)):
        log_z[n] += share * (board.log_weights[n] + board.eta * (board.rewards[n] + z[n]) - log_z[n])
    for n in range(len(z)):
        top = log_z[n] if log_z[n] > top else top
    for n in range(len(z)):
        z[n] = log_z[n] - top
    _exponentiate(z)
    for n in range(len(z)):
        total += z[n]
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
    offsets, log_policy, alpha, columns = board.offsets, board.log_policy, board.alpha, board.columns
    tabular, gamma, rounds, first = len(columns) == 0, board.discount, len(starts), np.int64(0)
    q = theta if tabular else np.zeros(len(log_policy))
    pi, values = np.zeros(len(q)), np.zeros(len(offsets) - 1)
    log_z, z = board.log_weights.copy(), np.zeros(len(board.taken))
    average, direction, total = theta.copy(), np.zeros(len(theta)), np.zeros(len(theta))
    touched = np.arange(3 if tabular else len(theta))
    for t in range(rounds):
        start = starts[t]
        if not tabular:
            _score(columns, theta, q, first, board.scored)
            _score(columns, theta, q, np.int64(offsets[start]), np.int64(offsets[start + 1]))
        if t == 0 or not tabular:
            _soften(offsets, log_policy, alpha, q, pi, values, first, board.watched)
            _soften(offsets, log_policy, alpha, q, pi, values, start, start + 1)

        n = pick(z, first, len(z), _respond(board, q, values, share, log_z, z) * uniforms[t, 0])
        entry = pick(
            board.chances, np.int64(board.entries[n]), np.int64(board.entries[n + 1]), uniforms[t, 1]
        )
        x, taken = np.int64(board.targets[entry]), np.int64(board.taken[n])
        following = pick(pi, np.int64(offsets[x]), np.int64(offsets[x + 1]), uniforms[t, 2])
        opening = pick(pi, np.int64(offsets[start]), np.int64(offsets[start + 1]), uniforms[t, 3])

        # γφ(x', a') − φ(x, a) + (1−γ)φ(x̄, ā)
        if tabular:
            touched[0], touched[1], touched[2] = following, taken, opening
            direction[following] += gamma
            direction[taken] -= 1
            direction[opening] += 1 - gamma
        else:
            for j in range(len(theta)):
                direction[j] = (
                    gamma * columns[j, following] - columns[j, taken] + (1 - gamma) * columns[j, opening]
                )
        lasting = 1 - t * (t + 1) / (rounds * (rounds + 1))  # the weight of this and all later iterates
        for k in touched:
            squares[k] += adaptive * direction[k] ** 2
            moved = min(max(theta[k] - rates[k] * direction[k] / math.sqrt(squares[k]), -bound), bound)
            average[k] += lasting * (moved - theta[k])
            total[k] += direction[k]
            theta[k], direction[k] = moved, 0.0
        if tabular:
            for state in (x, np.int64(board.owners[n]), start):
                _soften(offsets, log_policy, alpha, q, pi, values, state, state + 1)
    return average, total
