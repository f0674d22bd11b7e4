"""Shorthand for stored examples: the counterexamples, and the instances on which a tight bound is met."""

from typing import Any

import numpy as np

from lpmdp import MDP
from lpmdp.instances.cases import Case


def case(instance: Any, **parameters: Any) -> Case:
    """An instance with its parameters, of which the lists become arrays."""
    arrays = {name: np.array(given, float) for name, given in parameters.items() if isinstance(given, list)}
    return Case(instance, parameters | arrays)


def bandit(rewards: list[float], discount: float = 0.5) -> MDP:
    """The model with one state."""
    return MDP(np.ones((1, len(rewards), 1)), [rewards], discount)


def deterministic(next_states: list[list[int]], rewards: list[list[float]], **options: Any) -> MDP:
    """The model in which action a leads from state x to ``next_states[x][a]``. It starts at state 0."""
    states = np.eye(len(next_states))
    return MDP(states[next_states], rewards, initial=states[0], **options)
