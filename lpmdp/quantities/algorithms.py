"""The textbook algorithms as iterators. Each yields its start first, so ``enumerate`` counts the steps."""

import itertools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.model.checks import checked_count
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities.backups import bellman, greedy_in, state_shape
from lpmdp.quantities.norms import mean
from lpmdp.quantities.policies import available, policy_table, uniform_policy
from lpmdp.quantities.soft import soft_greedy
from lpmdp.quantities.values import q_values


def value_iteration(mdp: MDP, V: ArrayLike | None = None, *, steps: int | None = None) -> Iterator[Floats]:
    """V, TV, T²V and so on, from 0 by default. Without ``steps`` it never ends."""
    values = np.zeros(state_shape(mdp)) if V is None else np.asanyarray(V)
    yield values
    for _ in _count(steps):
        values = bellman(mdp, values)
        yield values


def policy_iteration(
    mdp: MDP, policy: ArrayLike | None = None, *, steps: int | None = None
) -> Iterator[Floats]:
    """Howard's policies, from the first available actions by default, up to an optimal one.

    A state keeps its choice unless another action is strictly better.
    """
    current = greedy_in(mdp, available(mdp)) if policy is None else policy_table(mdp, policy)
    yield current
    earlier = [current]
    for _ in _count(steps):
        Q = q_values(mdp, current)
        improves = Q.max(axis=-1) > mean(current, Q)
        current = np.where(improves[..., None], greedy_in(mdp, Q), current)
        # Rounding errors can lead around a cycle of equally good policies.
        if not improves.any() or any(np.array_equal(current, other) for other in earlier):
            return
        earlier.append(current)
        yield current


def policy_mirror_descent(
    mdp: MDP, policy: ArrayLike | None = None, alpha: ArrayLike = 1.0, *, steps: int | None = None
) -> Iterator[Floats]:
    """π_{k+1} ∝ π_k e^{αQ^{π_k}}, from the uniform policy by default. Without ``steps`` it never ends."""
    first = current = uniform_policy(mdp) if policy is None else policy_table(mdp, policy)
    yield current
    # Summing the Q-values keeps an action alive whose probability has underflowed on the way.
    total = np.zeros(first.shape)
    for _ in _count(steps):
        total = total + q_values(mdp, current)
        current = soft_greedy(total, alpha, first)
        yield current


def _count(steps: int | None) -> Iterable[int]:
    return itertools.count() if steps is None else range(checked_count(steps, "steps", 0))
