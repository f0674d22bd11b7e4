"""An instance as Python that builds it again."""

import pprint
import textwrap
from typing import Any

import numpy as np

from lpmdp.formats.documents import to_document
from lpmdp.instances.cases import Case, Instance
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem
from lpmdp.model.terms import Penalty
from lpmdp.numerics.arrays import dense

_MAX_CELLS = 2000  # of a dense transition table that is still worth reading
_DOCUMENTS = "lpmdp.formats.documents"


def python_code(instance: Instance, name: str = "instance") -> str:
    """A script that leaves the instance in the variable ``name``."""
    return _script({name: instance})


def case_code(case: Case) -> str:
    return _script(
        {"instance": case.instance} | ({"parameters": dict(case.parameters)} if case.parameters else {})
    )


def _script(variables: dict[str, Any]) -> str:
    body = "".join(f"{name} = {expression(value)}\n" for name, value in variables.items())
    return f"import numpy as np\n\nimport {_DOCUMENTS if _DOCUMENTS in body else 'lpmdp'}\n\n{body}"


def expression(value: Any) -> str:
    """An instance or a parameter. A model or a problem needs only ``lpmdp``, and an array needs ``np``."""
    if isinstance(value, MDP | Problem) and _is_awkward(value):
        return f"{_DOCUMENTS}.from_document({pprint.pformat(to_document(value), compact=True)})"
    if isinstance(value, MDP):
        return _call("MDP", _listed(_model_arguments(value)))
    if isinstance(value, Problem):
        return _call(type(value).__name__, _listed(_problem_arguments(value)))
    if isinstance(value, Penalty):
        return _call(f"penalties.{value.name}", _listed(value.arguments()))
    if hasattr(value, "_asdict"):
        return _call(f"families.{type(value).__name__}", value._asdict())
    if isinstance(value, tuple):
        return f"({', '.join(map(expression, value))}{',' * (len(value) == 1)})"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name!r}: {expression(one)}' for name, one in value.items())}}}"
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()!r})"
    return repr(value.item() if isinstance(value, np.generic) else value)


def _is_awkward(subject: MDP | Problem) -> bool:
    """Whether tables of floats would not give it back exactly, or would be too large."""
    if isinstance(subject, Problem):
        return "logs" in getattr(subject, "_given", ())
    return subject.given_exactly or subject.varies or subject.n_states**2 * subject.n_actions > _MAX_CELLS


def _model_arguments(mdp: MDP) -> dict[str, Any]:
    transitions, rewards = mdp.to_arrays()
    if mdp.successors.rewards is not None:
        state, action, next_state, _, paid, *_ = mdp.entries
        rewards = np.zeros_like(transitions)
        rewards[state, action, next_state] = paid
    return {
        "transitions": transitions,
        "rewards": rewards,
        **mdp.flow.options,
        "criterion": None if mdp.discount < 1 else mdp.criterion,
        "initial": mdp.initial,
        "available": None if mdp.available.all() else mdp.available,
        "state_labels": mdp.state_labels,
        "action_labels": mdp.action_labels,
        "costs": mdp.costs or None,
    }


def _problem_arguments(problem: Problem) -> dict[str, Any]:
    return problem._arguments() | {
        "features": None if problem.features is None else dense(problem.features),
        "constraints": [(cost.tolist(), budget) for cost, budget in problem.constraints] or None,
    }


def _listed(keywords: dict[str, Any]) -> dict[str, Any]:
    return {name: x.tolist() if isinstance(x, np.ndarray) else x for name, x in keywords.items()}


def _call(function: str, keywords: dict[str, Any]) -> str:
    arguments = "".join(f"{name}={expression(x)},\n" for name, x in keywords.items() if x is not None)
    return f"lpmdp.{function}(\n{textwrap.indent(arguments, '    ')})"
