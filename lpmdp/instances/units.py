"""An instance in other units of reward, and how large the numbers computed from it can be."""

from typing import Any

import numpy as np

from lpmdp.instances.cases import Case, LossPoint, PolicyPoint, Run, model_of, subject_of
from lpmdp.model.mdp import MDP


def rescaled(case: Case, factor: float, nudge: float = 0.0) -> Case:
    """Rewards, θ and errors times ``factor``, η and α over it: in exact arithmetic no policy changes.

    γ and ν₀ move by a share of about ``nudge``.
    """
    instance, parameters = case
    old, subject = model_of(instance), subject_of(instance)
    entries, initial = old.entries, old.initial * (1 + nudge * np.sin(np.arange(old.n_states)))
    mdp = MDP.from_entries(
        entries._replace(reward=entries.reward * factor),
        (old.n_states, old.n_actions),
        state_labels=old.state_labels,
        action_labels=old.action_labels,
        discount=old.discount * (1 - nudge * max(1 - old.discount, 1e-3)) if old.discount < 1 else None,
        criterion=old.criterion,
        initial=initial / initial.sum() if nudge else old.initial,
        costs=old.costs,
    )
    rates = {name: rate / factor for name, rate in _rates(subject).items()}
    subject = mdp if isinstance(subject, MDP) else subject.replace(mdp=mdp, **rates)
    if isinstance(instance, LossPoint):
        vectors = {name: x * factor for name, x in parameters.items() if isinstance(x, np.ndarray)}
        return Case(LossPoint(subject, instance.theta * factor), {**parameters, **vectors})
    if isinstance(instance, Run):
        return Case(Run(subject, instance.steps, instance.errors * factor), parameters)
    return Case(
        PolicyPoint(mdp, instance.policy) if isinstance(instance, PolicyPoint) else subject, parameters
    )


def unit(instance: Any, degree: float) -> float:
    """What rounding errors are a share of, in a quantity that grows as rewards to the power ``degree``."""
    mdp = model_of(instance)
    reward, rates = mdp.reward_scale, _rates(subject_of(instance)).values()
    horizon = 1 / (1 - mdp.discount) if mdp.discount < 1 else float(mdp.n_states)
    size = reward * horizon
    if isinstance(instance, LossPoint | Run):
        size = max(size, float(np.abs(instance[-1]).max(initial=0)))
    if degree > 0:
        size = max([size, *(1 / rate for rate in rates)])
        return float(np.float64(reward) ** degree * np.float64(size / reward) ** max(degree, 1))
    return float(np.float64(reward) ** degree * max([horizon, *(rate * size for rate in rates)]))


def _rates(subject: Any) -> dict[str, float]:
    return {name: getattr(subject, name) for name in ("eta", "alpha") if hasattr(subject, name)}
