"""An instance and its parameters as plain data, which holds the numbers themselves and no seed."""

from typing import Any

import numpy as np

from lpmdp.formats import documents
from lpmdp.instances.cases import Case, LossPoint, PolicyPoint, Run, subject_of
from lpmdp.model.mdp import MDP

_POINTS: dict[str, Any] = {kind.__name__: kind for kind in (LossPoint, PolicyPoint, Run)}


def case_document(case: Case) -> dict[str, Any]:
    instance = case.instance
    document = documents.to_document(subject_of(instance))
    if isinstance(instance, LossPoint | PolicyPoint | Run):
        first, *rest = instance._fields
        fields = {name: _plain(getattr(instance, name)) for name in rest}
        document = {"kind": type(instance).__name__, first: document, **fields}
    return {"instance": document, "parameters": {name: _plain(x) for name, x in case.parameters.items()}}


def read_case(document: dict[str, Any]) -> Case:
    given = document["instance"]
    if kind := _POINTS.get(given["kind"]):
        first, *rest = (given[name] for name in kind._fields)
        instance = kind(documents.from_document(first), *map(_read, rest))
    else:
        instance = documents.from_document(given)
    return Case(instance, {name: _read(value) for name, value in document["parameters"].items()})


def _plain(value: Any) -> Any:
    if isinstance(value, MDP):
        return documents.to_document(value)
    if isinstance(value, tuple):
        return {"kind": "sequence", "items": list(map(_plain, value))}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _read(value: Any) -> Any:
    if isinstance(value, dict):
        is_sequence = value["kind"] == "sequence"
        return tuple(map(_read, value["items"])) if is_sequence else documents.from_document(value)
    if isinstance(value, list):
        array = np.array(value)
        return array if array.dtype.kind in "bi" else array.astype(float)
    return value
