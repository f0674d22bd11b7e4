"""An instance as Python that builds it again."""

import pprint
from typing import Any

import numpy as np

from lpmdp.formats.documents import to_document
from lpmdp.instances.cases import Case, Instance, subject_of
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, QLP, Problem, Regularised
from lpmdp.numerics.arrays import dense

_MAX_CELLS = 2000  # of a dense transition table that is still worth reading
_READER = "from_document"


def python_code(instance: Instance, name: str = "instance") -> str:
    """A script that leaves the instance in the variable ``name``."""
    return _script(_statements(instance, name))


def _script(statements: list[str]) -> str:
    imports = ["import numpy as np", "", "import lpmdp"]
    if any(f"{_READER}(" in statement for statement in statements):
        imports.append(f"from lpmdp.formats.documents import {_READER}")
    return "\n".join([*imports, "", *statements]) + "\n"


def _statements(instance: Instance, name: str) -> list[str]:
    lines, subject = [], subject_of(instance)
    mdp = subject if isinstance(subject, MDP) else subject.mdp
    target = name if subject is instance else "mdp" if subject is mdp else "problem"
    if isinstance(subject, MDP):
        lines.append(f"{target} = {_literal(mdp)}")
    elif "logs" in getattr(subject, "_given", ()) or not isinstance(subject, LP | QLP | Regularised):
        lines.append(f"{target} = {_from_document(subject)}")
    else:
        lines.append(f"mdp = {_literal(mdp)}")
        lines.append(f"{target} = {_call(type(subject).__name__, _problem_arguments(subject), 'mdp')}")
    if isinstance(instance, tuple):
        rest = dict(zip(instance._fields[1:], instance[1:], strict=True))
        lines.append(f"{name} = {_call(f'families.{type(instance).__name__}', rest, target)}")
    return lines


def case_code(case: Case) -> str:
    parameters = ", ".join(f"{name!r}: {_literal(value)}" for name, value in case.parameters.items())
    return _script(
        _statements(case.instance, "instance") + [f"parameters = {{{parameters}}}"] * bool(parameters)
    )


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
        "mdp": None,
        "features": None if problem.features is None else dense(problem.features),
        "constraints": [(cost.tolist(), budget) for cost, budget in problem.constraints] or None,
    }


def _call(function: str, keywords: dict[str, Any], *first: str) -> str:
    arguments = [*first, *(f"{name}={_literal(x)}" for name, x in keywords.items() if x is not None)]
    return f"lpmdp.{function}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def _from_document(subject: MDP | Problem) -> str:
    return f"{_READER}({pprint.pformat(to_document(subject), compact=True)})"


def _literal(value: Any) -> str:
    if isinstance(value, MDP):
        awkward = value.given_exactly or value.varies or value.n_states**2 * value.n_actions > _MAX_CELLS
        return _from_document(value) if awkward else _call("MDP", _model_arguments(value))
    if isinstance(value, tuple) and any(isinstance(one, MDP) for one in value):
        return f"({''.join(f'{_literal(one)}, ' for one in value)})"
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()!r})"
    return repr(value.item() if isinstance(value, np.generic) else value)
