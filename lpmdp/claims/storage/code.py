"""An instance as Python that builds it again."""

import pprint
from typing import Any

import numpy as np

from lpmdp.formats.documents import to_document
from lpmdp.instances.cases import Case, Instance, subject_of
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import dense

_MAX_CELLS = 2000  # of a dense transition table that is still worth reading


def python_code(instance: Instance, name: str = "instance") -> str:
    """A script that leaves the instance in the variable ``name``."""
    lines, subject = ["import numpy as np", "", "import lpmdp", ""], subject_of(instance)
    mdp = subject if isinstance(subject, MDP) else subject.mdp
    target = name if subject is instance else "mdp" if subject is mdp else "problem"
    logs = "logs" in getattr(subject, "_given", ())
    if logs or mdp.given_exactly or mdp.n_states**2 * mdp.n_actions > _MAX_CELLS:
        lines.insert(3, "from lpmdp.formats.documents import from_document")
        lines.append(f"{target} = from_document({pprint.pformat(to_document(subject), compact=True)})")
    elif isinstance(subject, MDP):
        lines.append(_call(target, "MDP", _model_arguments(mdp)))
    else:
        lines.append(_call("mdp", "MDP", _model_arguments(mdp)))
        lines.append(_call(target, type(subject).__name__, _problem_arguments(subject), "mdp"))
    if isinstance(instance, tuple):
        rest = dict(zip(instance._fields[1:], instance[1:], strict=True))
        lines.append(_call(name, f"families.{type(instance).__name__}", rest, target))
    return "\n".join(lines) + "\n"


def case_code(case: Case) -> str:
    parameters = ", ".join(f"{name!r}: {_literal(value)}" for name, value in case.parameters.items())
    return python_code(case.instance) + (f"parameters = {{{parameters}}}\n" if parameters else "")


def _model_arguments(mdp: MDP) -> dict[str, Any]:
    transitions, rewards = mdp.to_arrays()
    if mdp.successors.rewards is not None:
        state, action, next_state, _, paid, *_ = mdp.entries
        rewards = np.zeros_like(transitions)
        rewards[state, action, next_state] = paid
    return {
        "transitions": transitions,
        "rewards": rewards,
        **({"discount": mdp.discount} if mdp.discount < 1 else {"criterion": mdp.criterion}),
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


def _call(target: str, function: str, keywords: dict[str, Any], *first: str) -> str:
    arguments = [*first, *(f"{name}={_literal(x)}" for name, x in keywords.items() if x is not None)]
    return f"{target} = lpmdp.{function}(\n" + "".join(f"    {argument},\n" for argument in arguments) + ")"


def _literal(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()!r})"
    return repr(value.item() if isinstance(value, np.generic) else value)
