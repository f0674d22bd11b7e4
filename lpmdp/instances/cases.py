"""What a claim is evaluated on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lpmdp.errors import LpmdpError
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Floats


class NotApplicable(LpmdpError):
    """An assumption fails on this instance. The message says which."""


class PolicyPoint(NamedTuple):
    """A model and a policy [S, A], or [H, S, A] under a horizon."""

    mdp: MDP
    policy: Floats


class LossPoint(NamedTuple):
    """A REPS or Q-REPS problem and weights θ: by feature, or if tabular by state or by available pair."""

    problem: Any
    theta: Floats


class Run(NamedTuple):
    """The first problem of a run, its length, and the errors [steps, weights] to add to each step's θ."""

    problem: Any
    steps: int
    errors: Floats


Instance = MDP | Problem | PolicyPoint | LossPoint | Run


class Case(NamedTuple):
    """An instance, and the parameters that a claim receives beside it as keywords."""

    instance: Any
    parameters: Mapping[str, Any] = {}


def subject_of(instance: Instance) -> MDP | Problem:
    """The problem in an instance, or its model if it has none."""
    return instance[0] if isinstance(instance, tuple) else instance


def model_of(instance: Instance) -> MDP:
    subject = subject_of(instance)
    return subject if isinstance(subject, MDP) else subject.mdp


def with_model(instance: Any, mdp: MDP) -> Any:
    """The instance on another model of the same shape."""
    if isinstance(instance, tuple):
        return type(instance)(with_model(instance[0], mdp), *instance[1:])
    return mdp if isinstance(instance, MDP) else instance.replace(mdp=mdp)
