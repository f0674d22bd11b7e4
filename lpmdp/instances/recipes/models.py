"""Models, and the policies and weights that go with one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lpmdp.formats.numbers import MAX_MISS
from lpmdp.instances import patterns
from lpmdp.instances.bounds import Bounds
from lpmdp.instances.recipes import dynamics
from lpmdp.instances.recipes.criteria import COMPLETIONS
from lpmdp.instances.recipes.dynamics import PAIR
from lpmdp.instances.record import Draws, normalised
from lpmdp.model.criteria import CRITERIA
from lpmdp.model.dynamics import Dynamics
from lpmdp.model.entries import Entries
from lpmdp.model.features import aggregated
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Floats

_MAX_FACTORS = 200_000  # cells of Φ up to which a user's model is factored by its repeated rows


class Model(NamedTuple):
    mdp: MDP
    scale: float  # of its rewards
    factors: Floats | None = None  # Φ, if it was built as P = ΦM


def model(
    draws: Draws, bounds: Bounds, own: MDP | None, max_factors: int = 0, unichain: bool = False
) -> Model:
    """A model within ``bounds``, or the user's ``own``. With ``max_factors`` it is factored linear."""
    if own is not None:
        record_sizes(draws, own)
        return Model(own, own.reward_scale, _repeated_rows(own) if max_factors else None)
    criterion = draws.option("criterion", bounds.criteria)
    ends = "goal" in CRITERIA[criterion].keywords  # then the last state is terminal, and one more is needed
    S = draws.size("state", min(max(bounds.min_states, 1 + ends), bounds.max_states), bounds.max_states)
    A = draws.size("action", bounds.min_actions, bounds.max_actions)
    if unichain and CRITERIA[criterion].has_gain:
        bounds = replace(bounds, communicating=True)
    available = np.ones((S, A), bool)
    if bounds.masks is not False:
        available = ~draws.flags("unavailable", PAIR)
        available[:, 0] |= bounds.communicating or ~available.any(axis=1)
    if max_factors:
        tables = dynamics.factored(draws, bounds, available, max_factors)
    else:
        tables = dynamics.tabular(draws, bounds, available)
    (P, r, _, factors), keywords = COMPLETIONS[criterion](draws, bounds, tables)
    if bounds.reachable:
        initial = draws.positive_rows("initial", ("state",), 1e-2)
    else:
        initial = draws.rows("initial", ("state",), patterns.start)
        initial = np.eye(S)[0] if ends and not initial[:-1].any() else initial
    mask = None if available.all() else available
    mdp = MDP(P, r, initial=initial, available=mask, criterion=criterion, **keywords)
    return Model(mdp, dynamics.reward_scale(draws, bounds), factors and factors[0].reshape(S * A, -1))


def record_sizes(draws: Draws, mdp: MDP) -> None:
    """Let tables be drawn for a model that was not."""
    for axis, size in zip((*PAIR, *step_axes(mdp)), (*mdp.available.shape, *mdp.flow.steps), strict=True):
        draws.size(axis, size, size)


def step_axes(mdp: MDP) -> tuple[str, ...]:
    """The leading axis of the model's values and policies, if they have one."""
    return ("step",) * len(mdp.flow.steps)


def rebuilt(mdp: MDP, entries: Callable[[Dynamics], Entries], **changes: Any) -> MDP:
    """A model like ``mdp`` in which each stage has other ``entries``."""
    labels: dict[str, Any] = {"state_labels": mdp.state_labels, "action_labels": mdp.action_labels}
    stages = [
        MDP.from_entries(entries(stage), mdp.available.shape, tolerance=MAX_MISS, discount=0.0, **labels)
        for stage in mdp.flow.stages[: None if mdp.varies else 1]
    ]
    kept = {"criterion": mdp.criterion, "initial": mdp.initial, "costs": mdp.costs, **mdp.flow.options}
    return MDP.from_stages(stages, **kept | changes)


def _repeated_rows(mdp: MDP) -> Floats | None:
    """Every model is factored by indicators of its distinct (P, r) rows. None stands for tabular ones."""
    if mdp.varies or mdp.n_states * mdp.n_actions * mdp.n_states > _MAX_FACTORS:
        return None
    ended = mdp.flow.terminal[mdp.pair_state]
    rows = np.column_stack([mdp.sparse_transitions.toarray(), mdp.rewards, ended])
    Phi = aggregated(np.unique(rows, axis=0, return_inverse=True)[1])
    return None if Phi.shape[1] == mdp.n_pairs else mdp.to_table(Phi).reshape(-1, Phi.shape[1])


def policy(
    draws: Draws, mdp: MDP, least: float = 0.0, name: str = "policy", leading: tuple[str, ...] = ()
) -> Floats:
    """[S, A] or [H, S, A], with every available action possible if ``least`` is positive."""
    axes = (*leading, *step_axes(mdp), *PAIR)
    weights = draws.positive_rows(name, axes, least) if least else draws.rows(name, axes)
    if mdp.n_pairs == mdp.available.size:
        return weights
    weights = weights * mdp.available
    return normalised(weights + mdp.available * ~weights.any(axis=-1, keepdims=True))
