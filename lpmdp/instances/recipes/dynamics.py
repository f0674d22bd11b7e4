"""Transitions and rewards that meet a family's assumptions."""

from typing import NamedTuple

import numpy as np

from lpmdp.instances import patterns
from lpmdp.instances.bounds import Bounds
from lpmdp.instances.ergodicity import is_ergodic
from lpmdp.instances.record import Draws
from lpmdp.numerics.arrays import Bools, Floats

PAIR = ("state", "action")


class DrawnTables(NamedTuple):
    P: Floats  # [S, A, S]
    r: Floats  # [S, A] or [S, A, S]
    available: Bools
    factors: tuple[Floats, Floats] | None = None  # Φ [S, A, m] and M [m, S], if P = ΦM


def reward_scale(draws: Draws, bounds: Bounds) -> float:
    """A bound on the size of the rewards, which other quantities are drawn in proportion to."""
    if bounds.rewards:
        return max(map(abs, bounds.rewards)) or 1.0
    scales = bounds.reward_scales
    return draws.option("reward scale", scales[:1] * (2 * len(scales)) + scales[1:])


def rewards(draws: Draws, bounds: Bounds, name: str, axes: tuple[str, ...]) -> Floats:
    if bounds.rewards:
        return draws.table(name, axes, *bounds.rewards)
    return reward_scale(draws, bounds) * draws.table(name, axes, -1.0, 1.0)


def tabular(draws: Draws, bounds: Bounds, available: Bools) -> DrawnTables:
    P = transitions(draws, bounds, available)
    by_move = bounds.transition_rewards and draws.option("rewards by transition", (False, False, True))
    return DrawnTables(P, rewards(draws, bounds, "rewards", (*PAIR, "state") if by_move else PAIR), available)


def transitions(draws: Draws, bounds: Bounds, available: Bools, name: str = "transitions") -> Floats:
    """[S, A, S]. Where what was drawn fails an assumption, it is mixed with a tour of the states."""
    P, S = draws.rows(name, (*PAIR, "state"), patterns.transitions), len(available)
    P = likeliest(P) if bounds.deterministic else P
    if bounds.ergodic and not _is_ergodic(P, available):
        share = draws.option(f"mixing of {name}", (1 / 2, 1 / 8, 1 / 128))
        P = (1 - share) * P + share * (_cycle(S) + np.eye(S))[:, None] / 2
    if bounds.communicating and not reachability(P, available).all():
        P, first = P.copy(), (np.arange(S), available.argmax(axis=1))
        P[first] = _cycle(S) if bounds.deterministic else (P[first] + _cycle(S)) / 2
    return P


def factored(draws: Draws, bounds: Bounds, available: Bools, max_factors: int) -> DrawnTables:
    """P = ΦM and r = Φθ, where the rows of Φ and of M are distributions."""
    S, sure, linked = len(available), bounds.deterministic, bounds.communicating
    least = S if sure and linked else 1  # a tour of the states needs a feature for each
    draws.size("feature", least, max(least, max_factors))
    Phi, M = draws.rows("features", (*PAIR, "feature")), draws.rows("successors", ("feature", "state"))
    if sure:
        Phi, M = likeliest(Phi), likeliest(M)
    unmixed = bounds.ergodic and not _is_ergodic(Phi @ M, available)
    if unmixed or (linked and not reachability(Phi @ M, available).all()):
        if sure:
            Phi[:, 0], M[:S] = np.eye(S, len(M)), _cycle(S)
        else:
            M = 0.75 * M + 0.25 / S
    weights = rewards(draws, bounds, "reward weights", ("feature",))
    return DrawnTables(Phi @ M, np.clip(Phi @ weights, weights.min(), weights.max()), available, (Phi, M))


def likeliest(rows: Floats) -> Floats:
    """Each distribution with all its mass moved to its likeliest place."""
    return (rows.argmax(axis=-1)[..., None] == np.arange(rows.shape[-1])) * 1.0


def reachability(P: Floats, pairs: Bools) -> Bools:
    """[S, S]: whether these pairs can lead from one state to the other, in any number of steps."""
    reach = (P * pairs[:, :, None]).any(axis=1) + np.eye(len(P))
    for _ in range(len(P).bit_length()):
        reach = np.sign(reach @ reach)
    return reach > 0


def _cycle(states: int) -> Floats:
    return np.roll(np.eye(states), 1, axis=1)


def _is_ergodic(P: Floats, available: Bools) -> bool:
    return is_ergodic(P[available], np.append(0, available.sum(axis=1).cumsum()))
