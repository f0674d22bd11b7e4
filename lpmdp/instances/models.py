"""Named models. Each takes the keywords of ``MDP``, such as ``discount``, ``horizon`` and ``initial``.

The discount is 0.9 by default, but the Q-REPS authors' environments default to average reward.
Under total reward most of them can earn for ever, unless a ``goal`` ends the run.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.errors import InvalidModel
from lpmdp.model.checks import check_size
from lpmdp.model.entries import Entries
from lpmdp.model.mdp import MDP

# (state, action, next state, probability, reward), each a number or an array
Move = tuple[Any, Any, Any, Any, Any]

_AVERAGE = {"criterion": "average"}
_DISCOUNTED = {"discount": 0.9}


def _options(given: dict[str, Any], default: dict[str, Any]) -> dict[str, Any]:
    """The default criterion or discount applies only where the user has chosen no other."""
    given = {name: value for name, value in given.items() if value is not None}
    chosen = (
        given.keys() & {"discount", "horizon", "goal"} or given.get("criterion", "discounted") != "discounted"
    )
    return given if chosen else default | given


def _build(
    moves: list[Move], given: dict[str, Any], default: dict[str, Any] = _DISCOUNTED, **more: Any
) -> MDP:
    """The model of some moves. It starts in state 0 unless told otherwise."""
    columns = zip(*(np.broadcast_arrays(*map(np.atleast_1d, move)) for move in moves), strict=True)
    x, a, y, p, r = map(np.concatenate, columns)
    shape = int(x.max()) + 1, int(a.max()) + 1
    options = {"initial": np.arange(shape[0]) == 0} | more | _options(given, default)
    return MDP.from_entries(Entries(x, a, y, p.astype(float), r.astype(float)), shape, **options)


def _line(states: int) -> tuple[Any, Any, Any]:
    """The states of a line, and their left and right neighbours. A move off either end stays."""
    check_size(states, 1)
    x = np.arange(states)
    return x, np.maximum(x - 1, 0), np.minimum(x + 1, states - 1)


def riverswim(states: int = 6, **options: Any) -> MDP:
    """Drifting left is sure and pays 0.005 at the start. Swimming right is slow, and pays 1 at the end."""
    x, left, right = _line(states)
    prize = x == states - 1
    swim: list[Move] = [(x, 1, y, p, prize) for y, p in ((left, 0.05), (x, 0.6), (right, 0.35))]
    return _build([(x, 0, left, 1, 0.005 * (x == 0)), *swim], options, action_labels=("left", "right"))


def chain(states: int = 10, slip: float = 0.1, **options: Any) -> MDP:
    """A step left or right goes the other way with probability ``slip``. The last state pays 1."""
    x, left, right = _line(states)
    outcomes = (0, left, 1 - slip), (0, right, slip), (1, right, 1 - slip), (1, left, slip)
    moves: list[Move] = [(x, a, y, p, x == states - 1) for a, y, p in outcomes]
    return _build(moves, options, action_labels=("left", "right"))


def _grid_moves(rows: int, columns: int) -> tuple[Any, list[Any]]:
    check_size(rows, 1)
    check_size(rows * columns, 4)
    x = np.arange(rows * columns)
    i, j = np.divmod(x, columns)
    return x, [x - columns * (i > 0), x + (j < columns - 1), x + columns * (i < rows - 1), x - (j > 0)]


_COMPASS = ("up", "right", "down", "left")


def gridworld(rows: int = 4, columns: int | None = None, slip: float = 0.2, **options: Any) -> MDP:
    """States run row by row. A move slips sideways with probability ``slip``. The last corner pays 1."""
    x, ahead = _grid_moves(rows, rows if columns is None else columns)
    turns = (0, 1 - slip), (1, slip / 2), (3, slip / 2)
    moves: list[Move] = [(x, a, ahead[(a + turn) % 4], p, x == x[-1]) for a in range(4) for turn, p in turns]
    return _build(moves, options, action_labels=_COMPASS)


def forest(states: int = 3, fire: float = 0.1, **options: Any) -> MDP:
    """pymdptoolbox's forest: waiting pays 4 at full age; cutting pays 2 then, 0 at age 0, and otherwise 1."""
    x, _, older = _line(states)
    ripe = x == states - 1
    moves: list[Move] = [
        (x, 0, 0, fire, 4 * ripe),
        (x, 0, older, 1 - fire, 4 * ripe),
        (x, 1, 0, 1, 1 * (x > 0) + ripe),
    ]
    return _build(moves, options, action_labels=("wait", "cut"), initial=None)


def queue(states: int = 20, arrival: float = 0.3, **options: Any) -> MDP:
    """A queue with three speeds of service. Faster service costs more, and so does a longer queue."""
    x, shorter, longer = _line(states)
    moves: list[Move] = []
    for a, service in enumerate((0.2, 0.4, 0.6)):
        grow, shrink, reward = arrival * (1 - service), (1 - arrival) * service, -(service**2) - x / states
        moves += [
            (x, a, y, p, reward) for y, p in ((longer, grow), (shorter, shrink), (x, 1 - grow - shrink))
        ]
    return _build(moves, options, action_labels=("slow", "medium", "fast"))


def garnet(states: int = 20, actions: int = 5, successors: int = 5, seed: Any = 0, **options: Any) -> MDP:
    """Each pair has ``successors`` distinct random next states, and a uniform reward in [0, 1)."""
    pairs, k = states * actions, min(successors, states)
    check_size(states, actions, pairs * k)
    if k < 1:
        raise InvalidModel(f"successors is {successors}. Each pair needs at least one.")
    rng = np.random.default_rng(seed)
    targets = np.sort(rng.integers(states - k + 1, size=(pairs, k), dtype=np.int32), axis=1)
    targets += np.arange(k, dtype=np.int32)
    # A random shift of each row makes every state equally likely again.
    targets = (targets + rng.integers(states, size=(pairs, 1), dtype=np.int32)) % states
    starts = np.arange(0, pairs * k + 1, k, dtype=np.int32)
    P = sparse.csr_array((rng.dirichlet(np.ones(k), pairs).ravel(), targets.ravel(), starts), (pairs, states))
    return MDP(P, rng.random((states, actions)), **_options(options, _DISCOUNTED))


# The Q-REPS authors' environments, as described by their public code, github.com/sebascuri/qreps.


def two_state_deterministic(**options: Any) -> MDP:
    """Action a leads to state a. Staying pays 1 in state 0 and 2 in state 1."""
    moves: list[Move] = [(0, 0, 0, 1, 1), (0, 1, 1, 1, 0), (1, 0, 0, 1, 0), (1, 1, 1, 1, 2)]
    return _build(moves, options, _AVERAGE, initial=None)


def two_state_stochastic(**options: Any) -> MDP:
    """State 0 pays 1 to stay, or 6 to enter state 1, which pays −3 and is left half of the time."""
    moves: list[Move] = [(0, 0, 0, 1, 1), (0, 1, 1, 1, 6), (1, 0, [0, 1], 0.5, -3), (1, 1, [0, 1], 0.5, -3)]
    return _build(moves, options, _AVERAGE)


def _arm(first: int, last: int, prize: float) -> list[Move]:
    x = np.arange(first, last + 1)
    return [(x, 0, np.minimum(x + 1, last), 1, prize * (x == last)), (x, 1, 0, 1, 2)]


def single_chain(**options: Any) -> MDP:
    """Advance to the fifth state for 10 a step, or return to the start for 2."""
    return _build(_arm(0, 4, 10), options, _AVERAGE)


def double_chain(**options: Any) -> MDP:
    """Two chains from one start, which end in 10 and in 5 a step."""
    return _build([(0, 0, 1, 1, 0), (0, 1, 5, 1, 2), *_arm(1, 4, 10), *_arm(5, 8, 5)], options, _AVERAGE)


def fast_riverswim(**options: Any) -> MDP:
    """The authors' RiverSwim, where swimming (action 0) succeeds with probability 0.9."""
    x, left, right = _line(6)
    inner = x[1:-1]
    moves: list[Move] = [(x, 1, left, 1, 0.005 * (x == 0)), (x, 0, right, 0.9, x == 5)]
    moves += [(inner, 0, inner - 1, 0.05, 0), (inner, 0, inner, 0.05, 0), ([0, 5], 0, [0, 4], 0.1, 0)]
    return _build(moves, options, _AVERAGE)


def wide_tree(**options: Any) -> MDP:
    """A tree of depth two whose second branch pays 1. The leaves return to the root."""
    moves: list[Move] = []
    for a in (0, 1):
        moves += [(0, a, 1 + a, 1, 0), (np.arange(3, 11), a, 0, 1, 0)]
        moves += [(x, a, 4 * x - 1 + 2 * a + np.arange(2), 0.5, x - 1) for x in (1, 2)]
    return _build(moves, options, _AVERAGE)


def windy_grid(**options: Any) -> MDP:
    """A 5×5 grid whose moves succeed with probability 0.9. The first corner pays 50."""
    x, ahead = _grid_moves(5, 5)
    moves: list[Move] = [
        (x, a, y, p, 50 * (x == 0)) for a in range(4) for y, p in ((ahead[a], 0.9), (x, 0.1))
    ]
    return _build(moves, options, _AVERAGE, action_labels=_COMPASS, initial=None)


AUTHORS: dict[str, Callable[..., MDP]] = {
    build.__name__.replace("_", "-"): build
    for build in (
        two_state_deterministic,
        two_state_stochastic,
        single_chain,
        double_chain,
        fast_riverswim,
        wide_tree,
        windy_grid,
    )
}
NAMED: dict[str, Callable[..., MDP]] = {
    **{build.__name__: build for build in (riverswim, chain, gridworld, forest, queue, garnet)},
    "long-riverswim": partial(riverswim, 60),
    **AUTHORS,
}
