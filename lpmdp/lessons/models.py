"""The lessons' models, which are small enough to solve on paper."""

from collections.abc import Sequence

import numpy as np

from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS


def machine(discount: float = 0.5) -> MDP:
    """Running a good machine pays 2 and wears it half of the time. A repair makes it good, and costs 1."""
    transitions = [[[0.5, 0.5], [1, 0]], [[0, 1], [1, 0]]]
    return MDP(
        transitions,
        [[2, 1], [0, -1]],
        discount,
        state_labels=("good", "worn"),
        action_labels=("run", "repair"),
    )


def bandit(rewards: Sequence[float], discount: float = 0.5) -> MDP:
    """One state, and an action for each reward."""
    return MDP(np.ones((1, len(rewards), 1)), [rewards], discount)


def drifting_problem() -> QREPS:
    """Two states and three features, on which exact on-policy steps take the regret past B₀."""
    from lpmdp.theorems import catalogue

    return catalogue()["propagation.on-policy-factored"].stored_cases()[0].instance.problem
