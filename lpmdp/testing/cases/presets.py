"""Draws that are fixed in advance, so that a hard case turns up on every seed and not just on most.

A preset takes a source, the instance's number within its check, and the solver's tolerance. The family's
recipe draws whatever it leaves out, and the shrinker is free to change all of it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.instances import patterns
from lpmdp.instances.record import normalised
from lpmdp.instances.sources import Source
from lpmdp.numerics.arrays import Floats

Given = dict[str, Any]
Preset = Callable[[Source, int, float], Given]


def fixed(**given: Any) -> Preset:
    return lambda source, index, tolerance: given


def with_draws(preset: Preset, **given: Any) -> Preset:
    return lambda source, index, tolerance: preset(source, index, tolerance) | given


def model(P: Floats, r: Floats, **more: Any) -> Given:
    S, A = P.shape[:2]
    tables = {"transitions": P, "rewards": r, "unavailable": np.zeros((S, A))}
    return {"state": S, "action": A, "rewards by transition": 2 * (r.ndim == 3), **tables, **more}


def scattered(source: Source, S: int, A: int, successors: int = 3) -> Floats:
    shape = (S, A, S)
    return normalised(
        np.sum([source.integer(1, 3) * patterns.points(source, shape) for _ in range(successors)], 0)
    )


def either_order(P: Floats, r: Floats, index: int) -> tuple[Floats, Floats]:
    """The two actions are swapped for an odd ``index``, so that no way of breaking ties is favoured."""
    order = [1, 0] if index % 2 else [0, 1]
    return P[:, order], r[:, order]


def stay_or_advance(S: int, for_staying: float) -> tuple[Floats, Floats]:
    """A corridor. Action 0 stays, and action 1 advances, which pays 1 in the last state."""
    x = np.arange(S)
    P = np.eye(S)[np.stack([x, np.minimum(x + 1, S - 1)], axis=1)]
    return P, np.column_stack([np.full(S, for_staying), x == S - 1])


def plain(source: Source, index: int, tolerance: float) -> Given:
    """The very first is small and round already: a solver that hangs on it leaves no time for shrinking."""
    if index:
        return generic((2, 5), (2, 3))(source, index, tolerance)
    P, r = np.array([[[1, 0], [0.5, 0.5]], [[0.5, 0.5], [0.75, 0.25]]]), np.array([[0.25, 0], [1, 0.5]])
    return model(P, r, discount=0.75, initial=np.ones(2))


def generic(states: tuple[int, int], actions: tuple[int, int] | None, successors: int = 3) -> Preset:
    """No two rewards alike. Sizes run from the low ends to the high ones; ``actions=None`` makes A = S."""

    def preset(source: Source, index: int, tolerance: float) -> Given:
        S = (states[0], source.integer(*states), states[1])[min(index, 1) + (index % 4 == 3)]
        A = S if actions is None else source.integer(*actions)
        return model(scattered(source, S, A, successors), source.reals((S, A), -1, 1))

    return preset


def ties(source: Source, index: int, tolerance: float) -> Given:
    S, A = source.integer(1, 4), source.integer(2, 4)
    P, r = scattered(source, S, A, 1 + index % 2), source.integers((S, A), -1, 1) / 1.0
    twin = source.integer(0, A - 2)
    P[:, -1], r[:, -1] = P[:, twin], r[:, twin]
    return model(P, r)


def near_ties(discount: float) -> Preset:
    """Every wrong action loses the same small gap, a few times what is allowed and upwards.

    Shaping hides the gap behind rewards of order 1, so that any error in the values shows in the policy.
    """

    def preset(source: Source, index: int, tolerance: float) -> Given:
        S, A = source.integer(2, 4), source.integer(2, 3)
        gap = min(max(tolerance, 1e-11) * (4, 4, 20, 300)[index % 4], 0.25)
        P = normalised(scattered(source, S, A) + (discount == 1) / S)
        potential = source.reals((S,), 0, 0.25) * (index % 3 > 0)
        shaping = potential[:, None] - discount * P @ potential
        return model(P, 0.75 + shaping - gap * (1 - patterns.points(source, (S, A))), discount=discount)

    return preset


def fast_mixing(source: Source, index: int, tolerance: float) -> Given:
    """Dense rows that are much alike, which tempts a solver to stop after a few sweeps."""
    S, A, sway = source.integer(2, 5), source.integer(2, 3), (0.5, 0.25, 0.1)[index % 3]
    P = (1 - sway) / S + sway * patterns.points(source, (S, A, S))
    r = source.reals((S, 1), 0.7, 0.9) + source.reals((S, A), 0, sway / 5)
    return model(P, r, discount=0.99)


def _gamble(source: Source, risk: float, discount: float) -> Given:
    """State 0 pays 1 at a ``risk`` of ruin, or, rightly, a little less at none. State 1 is ruin."""
    P = np.array([[[1 - risk, risk], [1, 0]], [[0, 1], [0, 1]]])
    ruin = discount * risk / (1 - discount + discount * risk)  # the share of time that a gambler spends there
    r, order = np.array([[1, 1 - ruin], [-1, -1]]), source.choice(([0, 1], [1, 0]))
    return model(P[:, order], r[:, order], discount=discount)


def _leak(risk: float, ruin: float, discount: float) -> Given:
    """The gamble with no way out, so that the values depend on the risk."""
    return model(np.array([[[1 - risk, risk]], [[0, 1]]]), np.array([[1.0], [ruin]]), discount=discount)


def small_probabilities(source: Source, index: int, tolerance: float) -> Given:
    """Down to 3e-9: LP solvers read matrix entries of 1e-9 and below as zeros."""
    risk = (5e-3, 5e-4, 5e-5, 5e-6, 5e-7, 5e-8, 3e-9)[index % 7]
    discount = 0.999 if risk < 1000 * tolerance else 0.99
    return _gamble(source, risk, discount) if index < 7 else _leak(risk, -1, discount)


def vanishing_probabilities(source: Source, index: int, tolerance: float) -> Given:
    """Ruin is worth 0, so an LP solver that loses the entry still has the right values."""
    return _leak((5e-10, 5e-11, 8e-12)[index % 3], 0, 0.999999)


def extreme_discount(source: Source, index: int, tolerance: float) -> Given:
    discount = (0.9999, 0.99999, 0.999999)[index % 3]
    if index < 3:
        return _gamble(source, 1 - discount, discount)
    S, A = source.integer(2, 4), source.integer(2, 3)
    return model(scattered(source, S, A, 2), source.integers((S, A), -2, 4) / 4, discount=discount)


def long_horizon(source: Source, index: int, tolerance: float) -> Given:
    if index == 0:
        return _gamble(source, 0.001, 0.999)
    return generic((2, 4), (2, 3), 1 + index % 2)(source, index, tolerance) | {"discount": 0.999}


def chain(*lengths: int) -> Preset:
    """A prize at one end, and a small reward for walking away. Policy iteration learns one state a step."""

    def preset(source: Source, index: int, tolerance: float) -> Given:
        S = lengths[index % len(lengths)]
        x = np.arange(S)
        P = np.eye(S)[np.stack([np.maximum(x - 1, 0), np.minimum(x + 1, S - 1)], axis=1)]
        r = np.column_stack([np.full(S, 1 / 16), x == S - 1])
        if index % 2:
            P, r = P[::-1, ::-1, ::-1], r[::-1, ::-1]
        return model(P, r, discount=0.95 if S < 20 else 0.99)

    return preset


def corridor(source: Source, index: int, tolerance: float) -> Given:
    """Each of 300 states may stay for a little, or advance to a prize. An improvement moves one state."""
    return model(*either_order(*stay_or_advance(300, 1 / 64), index), discount=0.99)


def single_precision(discount: float) -> Preset:
    """The probabilities and the discount lie where float32 rounds them most, and all the same way."""

    def preset(source: Source, index: int, tolerance: float) -> Given:
        ulp = 2.0**-24  # between the float32 numbers just below 1
        stay = 0.625 + 0.6 * ulp if index % 3 else 0.5
        P = np.array([[[stay, 1 - stay]], [[1 - stay, stay]]])
        gamma = (np.floor(discount / ulp) - 0.49 * (index % 3 != 1)) * ulp
        return model(P, source.reals((2, 1), 0.9, 1), discount=gamma)

    return preset


def cycle(source: Source, index: int, tolerance: float) -> Given:
    """Every policy goes round, with period S."""
    S, A = 2 + index % 4, source.integer(1, 3)
    return model(np.roll(np.eye(S), 1, axis=1)[:, None].repeat(A, axis=1), source.reals((S, A), -1, 1))


def absorbing(source: Source, index: int, tolerance: float) -> Given:
    """Absorbing states keep paying, which a solver that takes them for terminal misses."""
    S, A = source.integer(3, 6), source.integer(2, 3)
    P, ends = scattered(source, S, A, 2), slice(S - 1 - index % 2, S)
    P[ends] = np.eye(S)[ends, None]
    return model(P, source.reals((S, A), -1, 1))


def unreachable(source: Source, index: int, tolerance: float) -> Given:
    S, A = source.integer(3, 6), source.integer(2, 3)
    P, cut = scattered(source, S, A), source.integer(1, S - 1)
    P[:cut, :, 0] += P[:cut, :, cut:].sum(axis=2)
    P[:cut, :, cut:] = 0
    return model(P, source.reals((S, A), -1, 1), initial=np.eye(S)[0])


def constant_rewards(source: Source, index: int, tolerance: float) -> Given:
    S, A = source.integer(2, 4), source.integer(2, 3)
    return model(scattered(source, S, A), np.full((S, A), (1.0, 0.0, -1.0)[index % 3]))


def masks(source: Source, index: int, tolerance: float) -> Given:
    """Half have only losses, so that the zeros which stand for a missing action look good."""
    S, A = source.integer(2, 5), source.integer(2, 4)
    unavailable = patterns.points(source, (S, A))
    unavailable[0] = np.arange(A) != source.integer(0, A - 1)
    r = source.reals((S, A), -1, (-0.5, 1)[index % 2])
    return model(scattered(source, S, A), r, unavailable=unavailable)


def next_state_rewards(source: Source, index: int, tolerance: float) -> Given:
    S, A = source.integer(2, 4), source.integer(2, 3)
    return model(scattered(source, S, A), source.reals((S, A, S), -1, 1))


def generic_problem(states: tuple[int, int], actions: tuple[int, int] | None) -> Preset:
    """A problem in which no two things coincide that a mistake could confuse."""

    def preset(source: Source, index: int, tolerance: float) -> Given:
        given = generic(states, actions)(source, index, tolerance)
        S, A = given["state"], given["action"]
        eta, alpha = source.choice(((0.5, 2.0), (2.0, 0.5), (3.0, 1.5), (0.7, 4.0)))
        rest = {"reference policy": source.reals((S, A), 0.1, 1), "initial": source.reals((S,), 0.1, 1)}
        return given | rest | {"eta": eta, "alpha": alpha, "discount": source.choice((0.5, 0.75, 0.9))}

    return preset


def tight_budgets(preset: Preset) -> Preset:
    """Costs rise with the rewards, so that most budgets bind."""

    def tight(source: Source, index: int, tolerance: float) -> Given:
        given = preset(source, index, tolerance)
        count, rewards = 1 + index % 3, given["rewards"]
        costs = (rewards + 1) / 4 + source.reals((count, *rewards.shape), 0, 0.5)
        return given | {
            "constraint": count,
            "costs": costs,
            "spare budget": source.reals((count,), 1 / 64, 1 / 16),
        }

    return tight


def signed_features(preset: Preset, pairs: bool) -> Preset:
    """Every other instance has two or three random features that take both signs."""

    def signed(source: Source, index: int, tolerance: float) -> Given:
        given = preset(source, index, tolerance)
        shape = (*given["rewards"].shape[: 1 + pairs], source.integer(2, 3))
        features = {
            "kind of features": 2,
            "feature": shape[-1],
            "random features": source.reals(shape, -1, 1),
        }
        return given | features if index % 2 else given

    return signed


def delayed_rewards(source: Source, index: int, tolerance: float) -> Given:
    """The best action pays least at once, and leads to where a random action does badly."""
    P = np.eye(3)[[[0, 1], [0, 2], [0, 2]]]
    r = np.array([[0, -0.25], [-1, 1], [-1, 1]]) if index < 2 else np.array([[0.25, 0], [0, 0.75], [0, 1]])
    return model(*either_order(P, r, index))


def only_losses(source: Source, index: int, tolerance: float) -> Given:
    S, A = source.integer(2, 4), source.integer(2, 3)
    return model(scattered(source, S, A), source.reals((S, A), -1, -0.25))


def well_mixed(preset: Preset) -> Preset:
    """A quarter of each move goes to a state at random, and the discount is 1/2 or 3/4."""

    def mixed(source: Source, index: int, tolerance: float) -> Given:
        given = preset(source, index, tolerance)
        P = 0.75 * given["transitions"] + 0.25 / given["state"]
        policy = source.reals(P.shape[:2], 0.25, 1)
        return given | {
            "transitions": P,
            "discount": (0.75, 0.5)[index % 3 == 2],
            "policy": policy,
            "goal": 0,
        }

    return mixed
