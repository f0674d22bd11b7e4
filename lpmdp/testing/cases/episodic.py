"""Presets for a finite horizon and for total reward, where the last state is terminal."""

import numpy as np

from lpmdp.instances.sources import Source
from lpmdp.testing.cases.presets import Given, either_order, generic, model, scattered, stay_or_advance

_GOAL = 2  # the option of the draw "goal" that names the last state


def square_steps(source: Source, index: int, tolerance: float) -> Given:
    """H = S = A, so that axes in the wrong order raise no error."""
    given = generic((2, 4), None)(source, index, tolerance)
    return given | {"step": given["state"]}


def deadline(source: Source, index: int, tolerance: float) -> Given:
    """A prize at the end of a corridor is worth the walk only while enough steps are left."""
    S, H = ((4, 5), (6, 8), (5, 40), (3, 300))[index % 4]
    return model(*stay_or_advance(S, 1 / 8), step=H)


def zero_cycles(source: Source, index: int, tolerance: float) -> Given:
    """Staying in state 0 pays nothing. Leaving it pays a gain or a loss, and then another.

    Where leaving is right, staying ties with it and collects nothing. Where a loss follows a gain, value
    iteration from 0 keeps the gain alone. Where leaving loses, only a goal makes it right.
    """
    first, second = ((0.5, 0.25), (0.5, -0.25), (-0.5, 0.25), (0.25, -1.0))[index % 4]
    length = 1 + index // 8 % 2  # of the cycle
    S = length + 2
    P, r = np.zeros((S, 2, S)), np.zeros((S, 2))
    P[np.arange(length), :, np.roll(np.arange(length), 1)] = 1
    P[0, 1], P[length:, :, -1] = np.eye(S)[length], 1
    r[0, 1], r[length] = first, second
    return model(*either_order(P, r, index // 4), goal=0)


def goals(source: Source, index: int, tolerance: float) -> Given:
    return zero_cycles(source, index, tolerance) | {"goal": _GOAL}


def costly_loops(source: Source, index: int, tolerance: float) -> Given:
    """The cheapest action stays where it is, so the myopic policy never ends the run."""
    S, A = source.integer(2, 5), source.integer(2, 3)
    P, r, loop = scattered(source, S, A), source.reals((S, A), -1, -0.25), source.choice((0, A - 1))
    P[:, loop], r[:, loop] = np.eye(S), -0.125
    return model(P, r)


def traps(source: Source, index: int, tolerance: float) -> Given:
    """State 1 loses for ever. From state 0, the action that pays more has a chance of leading there."""
    P = np.array([[[0, 0.25, 0.75], [0, 0, 1]], [[0, 1, 0]] * 2, [[0, 0, 1]] * 2])
    r = np.array([[1, -0.5], [-0.5, -0.25], [0, 0]])
    return model(*either_order(P, r, index), initial=np.eye(3)[index // 2 % 2])


def long_episodes(source: Source, index: int, tolerance: float) -> Given:
    """Going on pays a little a step and seldom ends. Stopping pays nearly as much at once."""
    chance = (0.02, 0.002)[index % 2]
    P = np.array([[[1 - chance, chance], [0, 1]], [[0, 1], [0, 1]]])
    return model(P, np.array([[chance, 0.99], [0, 0]]) if index < 2 else np.array([[1.0, 1.0], [0, 0]]))


def stairs(source: Source, index: int, tolerance: float) -> Given:
    """Each state may quit for a little, or climb. Only the top pays, so an improvement moves one step."""
    S = 150
    P = np.eye(S)[np.stack([np.full(S, S - 1), np.minimum(np.arange(S) + 1, S - 1)], axis=1)]
    r = np.column_stack([np.full(S, 0.25), np.arange(S) == S - 2])
    return model(*either_order(P, r, index))
