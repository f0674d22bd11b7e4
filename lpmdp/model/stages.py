"""Reads transitions and rewards that may have a leading axis of steps, into one ``Dynamics`` for each."""

from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.errors import InvalidModel
from lpmdp.model import checks
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.tables import read_tables


def read_stages(
    transitions: Any, rewards: Any, available: Any, horizon: Any, labels: tuple[Any, Any]
) -> tuple[Dynamics, ...]:
    """One ``Dynamics`` if nothing varies with the step, and otherwise ``horizon`` of them."""

    states, actions = (given if given is None else tuple(given) for given in labels)

    def stage(P: Any, r: Any) -> Dynamics:
        return Dynamics(read_tables(P, r, available), checks.sum_tolerance(P), states, actions)

    if horizon is None:
        return (stage(transitions, rewards),)
    horizon = checks.checked_horizon(horizon)
    moves = _transitions_by_step(transitions, horizon)
    paid = _rewards_by_step(rewards, horizon, transitions if moves is None else moves[0])
    if moves is None and paid is None:
        return (stage(transitions, rewards),)
    stages: list[Dynamics] = []
    for step in range(horizon):
        r = rewards if paid is None else paid[step]
        try:
            if step and moves is None and np.ndim(r) == 2 and has_same_actions(stages[0], r, available):
                stages.append(with_reward_table(stages[0], r))
            else:
                stages.append(stage(transitions if moves is None else moves[step], r))
        except InvalidModel as error:
            raise InvalidModel(f"At step {step}: {error}") from None
        if not np.array_equal(stages[-1].available, stages[0].available):
            raise InvalidModel(
                f"Steps 0 and {step} have different states or available actions. They must agree."
            )
    return tuple(stages)


def has_same_actions(stage: Dynamics, rewards: Any, available: Any) -> bool:
    """Whether an [S, A] table of rewards is −∞ just where the stage has no action."""
    offered = checks.as_numbers(rewards, "rewards")[0] != -np.inf
    return offered.shape == stage.available.shape and np.array_equal(
        offered if available is None else offered & np.asarray(available, bool), stage.available
    )


def with_reward_table(stage: Dynamics, rewards: Any) -> Dynamics:
    """The stage with another [S, A] table of rewards."""
    numbers, exact = checks.as_numbers(rewards, "rewards")
    return stage.with_rewards(
        stage.to_pairs(numbers, "rewards"), exact if exact is None else exact[stage.available]
    )


def share_transitions(stages: tuple[Dynamics, ...]) -> bool:
    """Whether the stages hold one copy of P between them, so that only their rewards can differ."""
    return all(stage.successors.probabilities is stages[0].successors.probabilities for stage in set(stages))


def transitions_of(stages: tuple[Dynamics, ...]) -> Any:
    """The stages' transitions, in a form that ``read_stages`` takes."""
    cells = sparse.eye_array(stages[0].available.size, format="csc")[:, stages[0].available.ravel()]
    matrices = [cells @ stage.sparse_transitions for stage in stages]
    return matrices[0] if share_transitions(stages) else matrices


def rewards_of(stages: tuple[Dynamics, ...]) -> Any:
    """The stages' expected rewards, in a form that ``read_stages`` takes whatever the sizes are."""
    tables = np.array([stage.to_table(stage.rewards) for stage in stages])
    if len(stages) == 1:
        return tables[0]
    return np.broadcast_to(tables[..., None], (*tables.shape, stages[0].n_states))


def _transitions_by_step(transitions: Any, horizon: int) -> Any:
    if sparse.issparse(transitions):
        return None
    listed = isinstance(transitions, list | tuple) and any(map(sparse.issparse, transitions))
    if not listed and checks.as_numbers(transitions, "transitions")[0].ndim != 4:
        return None
    if len(transitions) != horizon:
        raise InvalidModel(f"transitions lists {len(transitions)} steps, and the horizon is {horizon}.")
    return transitions


def _rewards_by_step(rewards: Any, horizon: int, transitions: Any) -> Any:
    shape, moves = checks.as_numbers(rewards, "rewards")[0].shape, np.shape(transitions)
    if len(shape) < 3 or len(moves) < 2 or not moves[-1]:
        return None
    S = moves[-1]
    A = moves[0] // S if len(moves) == 2 else moves[1]
    if shape == (horizon, S, A) == (S, A, S) and S > 1:
        raise InvalidModel(
            f"rewards has shape {shape}, which could be [H, S, A] or [S, A, S]. Give it as [H, S, A, S]: for "
            f"rewards by step, that is np.repeat(rewards[..., None], {S}, axis=3)."
        )
    if shape == (S, A, S):
        return None
    if shape not in ((horizon, S, A), (horizon, S, A, S)):
        raise InvalidModel(
            f"rewards has shape {shape}. It must be {(S, A)} or {(S, A, S)}, with or without a first axis of "
            f"{horizon} steps."
        )
    return rewards
