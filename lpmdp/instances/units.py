"""An instance in other units of reward, and how large the numbers computed from it can be."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lpmdp.instances.cases import Case, LossPoint, PolicyPoint, Run, model_of, subject_of
from lpmdp.instances.horizons import effective_horizon
from lpmdp.instances.parameters import Parameter
from lpmdp.instances.recipes.models import rebuilt
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem
from lpmdp.model.terms import Penalty

_RATES = ("eta", "alpha")


def rescaled(case: Case, factor: float, nudge: float = 0.0, kinds: Mapping[str, Parameter] = {}) -> Case:
    """Rewards, θ and errors times ``factor``, η and α over it: in exact arithmetic no policy changes.

    γ and ν₀ move by a share of about ``nudge``. ``kinds`` is the family's ``parameters``, which says which
    of the case's are in units of reward.
    """
    instance, subject = case.instance, subject_of(case.instance)

    def scaled(value: Any, degree: int) -> Any:
        if not degree:
            return value
        if isinstance(value, tuple):
            return tuple(scaled(one, degree) for one in value)
        return _rescaled_model(value, factor, nudge) if isinstance(value, MDP) else value * factor**degree

    # The other vectors θ of a point come with the instance, and so have no kind.
    degrees = {
        name: int(isinstance(instance, LossPoint) and np.ndim(x) > 0)
        for name, x in case.parameters.items()
        if name not in kinds
    }
    degrees |= {name: kind.degree for name, kind in kinds.items()}
    parameters = {name: scaled(x, degrees[name]) for name, x in case.parameters.items()}
    mdp = scaled(model_of(instance), 1)
    subject = (
        mdp if isinstance(subject, MDP) else subject.replace(mdp=mdp, **_rescaled_terms(subject, factor))
    )
    if isinstance(instance, LossPoint):
        return Case(LossPoint(subject, instance.theta * factor), parameters)
    if isinstance(instance, Run):
        return Case(Run(subject, instance.steps, instance.errors * factor), parameters)
    return Case(
        PolicyPoint(mdp, instance.policy) if isinstance(instance, PolicyPoint) else subject, parameters
    )


def _rescaled_model(old: MDP, factor: float, nudge: float) -> MDP:
    initial = old.initial * (1 + nudge * np.sin(np.arange(old.n_states)))
    changes: dict[str, Any] = {"initial": initial / initial.sum()} if nudge else {}
    if old.discount < 1:
        changes["discount"] = old.discount * (1 - nudge * max(1 - old.discount, 1e-3))
    if old.terminal is not None:
        changes["terminal"] = old.terminal * factor
    return rebuilt(old, lambda stage: stage.entries._replace(reward=stage.entries.reward * factor), **changes)


def unit(instance: Any, degree: float) -> float:
    """What rounding errors are a share of, in a quantity that grows as rewards to the power ``degree``."""
    mdp = model_of(instance)
    reward, rates = mdp.reward_scale, _rates(subject_of(instance))
    horizon = effective_horizon(mdp)
    size = reward * horizon
    if isinstance(instance, LossPoint | Run):
        size = max(size, float(np.abs(instance[-1]).max(initial=0)))
    if degree > 0:
        size = max([size, *(1 / rate for rate in rates)])
        return float(np.float64(reward) ** degree * np.float64(size / reward) ** max(degree, 1))
    return float(np.float64(reward) ** degree * max([horizon, *(rate * size for rate in rates)]))


def _rates(subject: MDP | Problem) -> list[float]:
    """The least and the largest rate of each penalty."""
    if isinstance(subject, MDP):
        return []
    # Reading the penalties of REPS or Q-REPS would compute their reference occupancy.
    given = [rate for name, rate in subject._arguments().items() if name in _RATES]
    given = given or [
        rate for term in subject.penalties for name, rate in term.arguments().items() if name in _RATES
    ]
    return [end for rate in given for end in ((rate,) if type(rate) is float else (rate.min(), rate.max()))]


def _rescaled_terms(problem: Problem, factor: float) -> dict[str, Any]:
    """The arguments that multiply a problem's penalties by ``factor``."""

    def slower(arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: arguments[name] / factor for name in _RATES if name in arguments}

    def scaled(part: Any) -> Any:
        if isinstance(part, Penalty):
            return type(part)(**part.arguments() | slower(part.arguments()))
        return tuple(map(scaled, part)) if isinstance(part, tuple) else lambda mu: factor * part(mu)

    arguments = problem._arguments()
    return {"penalty": scaled(arguments["penalty"])} if "penalty" in arguments else slower(arguments)
