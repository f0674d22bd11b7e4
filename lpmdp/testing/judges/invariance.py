"""Changes to a model whose effect on the answer is known. These checks use no reference solution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpmdp.instances.cases import model_of
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import expected_return, occupancy
from lpmdp.model.problems import Regularised
from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.testing.contract import Contract, Instance
from lpmdp.testing.findings import Finding, Skip, require_close
from lpmdp.testing.judges.form import Reading
from lpmdp.testing.judges.optimality import midrange
from lpmdp.testing.judges.problems import distance, distance_allowance, objective_allowance
from lpmdp.testing.tolerance import Tolerance, horizon


@dataclass(frozen=True, eq=False)
class Change:
    """The new model copies the old ``states`` and ``actions``, and pays scale·r + shift + γPφ − φ."""

    words: str
    states: Ints
    actions: Ints
    potential: Floats  # φ, by old state
    scale: float = 1.0
    shift: float = 0.0
    links: Floats | None = None  # between new states, the share of P that each copy gets; equal by default


def _change(mdp: MDP, words: str, **parts: Any) -> Change:
    S, A = mdp.available.shape
    same: dict[str, Any] = {"states": np.arange(S), "actions": np.arange(A), "potential": np.zeros(S)}
    return Change(words, **same | parts)


def shifted(mdp: MDP) -> Change:
    shift = -2 * mdp.reward_scale
    return _change(mdp, f"adding {shift:g} to every reward", shift=shift)


def scaled(mdp: MDP) -> Change:
    return _change(mdp, "multiplying the rewards by 8 (and dividing any η and α by 8)", scale=8.0)


def shaped(mdp: MDP) -> Change:
    potential = mdp.reward_scale * ((np.arange(mdp.n_states) + 2) % 3 - 1.0)
    return _change(mdp, f"adding γPφ − φ to the rewards, with φ = {potential.tolist()}", potential=potential)


def relabelled(mdp: MDP) -> Change:
    S, A = mdp.available.shape
    words = "reversing the states and rotating the actions"
    return _change(mdp, words, states=np.arange(S)[::-1], actions=np.roll(np.arange(A), 1))


def with_action_twice(mdp: MDP) -> Change:
    return _change(mdp, "repeating action 0 as a last action", actions=np.append(np.arange(mdp.n_actions), 0))


def with_state_twice(mdp: MDP) -> Change:
    words = "splitting state 0 in two equal halves, the second numbered last"
    return _change(mdp, words, states=np.append(np.arange(mdp.n_states), 0))


def made_sparse(mdp: MDP) -> Change:
    """Enough copies that ``transitions`` is sparse. Under average reward they all lead into the first."""
    S = mdp.n_states
    copies = max(math.isqrt(10_000 // (S * mdp.n_pairs)) + 1, 3)
    between = np.eye(copies)[[0] * copies] if mdp.flow.has_gain else np.eye(copies)
    words = f"laying {copies} copies side by side, which makes mdp.transitions sparse"
    return _change(mdp, words, states=np.tile(np.arange(S), copies), links=np.kron(between, np.ones((S, S))))


def _shares(origins: Ints) -> Floats:
    return 1 / np.bincount(origins)[origins]


def changed(instance: Any, change: Change) -> Instance:
    mdp, pairs = model_of(instance), np.ix_(change.states, change.actions)
    (P, r), share = mdp.to_arrays(), _shares(change.states)
    r = change.scale * r + change.shift + mdp.discount * P @ change.potential - change.potential[:, None]
    links = share if change.links is None else change.links[:, None, :]
    new = MDP(
        P[pairs][:, :, change.states] * links,
        r[pairs],
        mdp.flow.options.get("discount"),
        mdp.initial[change.states] * share,
        mdp.available[pairs],
        criterion=mdp.criterion,
    )
    if isinstance(instance, MDP):
        return new
    if not isinstance(instance, Regularised):
        return type(instance)(new)
    rates = {"alpha": instance.alpha / change.scale} if instance.q_form else {}
    return instance.replace(
        mdp=new,
        eta=instance.eta / change.scale,
        ref_policy=instance.ref_policy[pairs] * _shares(change.actions),
        ref_occupancy=instance.ref_occupancy[pairs] * np.outer(share, _shares(change.actions)),
        **rates,
    )


def judge_change(
    contract: Contract, ask: Callable[[Instance], Reading], instance: Instance, change: Change
) -> None:
    """Solve both, and compare. Each answer may use its own allowance in full."""
    other = changed(instance, change)
    old, new, setting = model_of(instance), model_of(other), f"After {change.words}, "
    if new.rewards.min() < contract.accepts.rewards[0] or new.rewards.max() > contract.accepts.rewards[1]:
        raise Skip(contract.refusal("rewards", False))
    before = ask(instance)
    try:
        after = ask(other)
    except Finding as finding:
        finding.message = f"After {change.words}: {finding.message}"
        raise
    first, second = Tolerance.of(contract, old), Tolerance.of(contract, new)
    offset = change.shift - (1 - old.discount) * float(old.initial @ change.potential)
    if isinstance(instance, Regularised) and isinstance(other, Regularised):
        _compare_regularised(instance, other, before, after, change, (first, second), offset)
        return
    per_step, allowed = (
        change.scale * getattr(first, x) + getattr(second, x) for x in ("objective", "value")
    )
    for name in sorted(before):
        if name in ("policy", "occupancy", "objective", "gain"):
            was, now = _return(old, name, before[name]), _return(new, name, after[name])
            words = setting + "the return of " * (name in ("policy", "occupancy"))
            require_close(name, change.scale * was + offset, now, 2 * per_step, setting=words)
        elif not old.flow.has_gain:  # a bias is not unique
            earlier, later = _by_state(old, before[name]), _by_state(new, after[name])
            by_old_state = change.scale * earlier + change.shift * horizon(old) - change.potential
            expected = by_old_state[change.states]
            if name == "values_up_to_constant":
                expected += midrange(later - expected)
            require_close(name, expected, later, allowed, setting=setting)


def _return(mdp: MDP, name: str, numbers: Floats) -> float:
    if name == "policy":
        return expected_return(mdp, numbers)
    if name == "occupancy":
        return float(mdp.to_pairs(numbers) @ mdp.rewards)
    return float(mdp.initial @ numbers if numbers.ndim else numbers)


def _by_state(mdp: MDP, numbers: Floats) -> Floats:
    return numbers if numbers.ndim == 1 else np.where(mdp.available, numbers, -np.inf).max(axis=1)


def _compare_regularised(
    old: Regularised,
    new: Regularised,
    before: Reading,
    after: Reading,
    change: Change,
    tolerances: tuple[Tolerance, Tolerance],
    offset: float,
) -> None:
    if "objective" in before:
        allowed = change.scale * objective_allowance(old, tolerances[0]) + objective_allowance(
            new, tolerances[1]
        )
        expected = change.scale * before["objective"] + offset
        require_close("objective", expected, after["objective"], allowed, setting=f"After {change.words}, ")
    # Squared distances obey the triangle inequality with a factor 2; the weights are an answer's, hence 4.
    allowed = 4 * (distance_allowance(old, tolerances[0]) + distance_allowance(new, tolerances[1]))
    share = _shares(change.states)
    for name in sorted(before.keys() & {"policy", "occupancy"}):
        expected = before[name].clip(0)[np.ix_(change.states, change.actions)] * _shares(change.actions)
        if name == "policy":
            visits = occupancy(old.mdp, before[name]).sum(axis=1)[change.states] * share
            miss = distance(expected, after[name], visits)
        else:
            expected *= share[:, None]
            miss = distance(expected, after[name])
        if miss > allowed:
            message = f"{name} moves by a squared Hellinger distance of {miss:.3g}; {allowed:.3g} is allowed."
            raise Finding(name, f"After {change.words}, {message}", expected, after[name], error=miss)
