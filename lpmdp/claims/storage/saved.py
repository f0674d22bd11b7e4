"""Counterexamples as versioned JSON, which holds the data itself and no seed."""

import json
import os
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.errors import InvalidModel
from lpmdp.formats import documents, numbers
from lpmdp.formats.files import PathLike, write_atomically
from lpmdp.instances.cases import Case, LossPoint, PolicyPoint, Run, subject_of
from lpmdp.model.checks import quoted

FORMAT = 1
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
        instance = kind(documents.from_document(first), *map(_array, rest))
    else:
        instance = documents.from_document(given)
    return Case(instance, {name: _array(value) for name, value in document["parameters"].items()})


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _array(value: Any) -> Any:
    return np.array(value, float) if isinstance(value, list) else value


def to_document(found: Counterexample) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "kind": "counterexample",
        "claim": found.claim,
        "statement": found.statement,
        "address": found.address,
        "dropped": found.dropped,
        "relation": "equal" if found.equality else "at_most",
        "label": found.label,
        "left": found.left,
        "right": found.right,
        "check": found.check,
        "enclosures": found.enclosures
        and [[str(_rounded_down(low)), str(-_rounded_down(-high))] for low, high in found.enclosures],
        **case_document(found.case),
    }


def _rounded_down(end: Fraction | float) -> Fraction | float:
    """An exact end can run to thousands of digits, of which about forty are kept."""
    if abs(end) == np.inf:
        return end
    end = Fraction(end)
    step = Fraction(2) ** (end.numerator.bit_length() - end.denominator.bit_length() - 128)
    return end // step * step


def _end(text: str) -> Fraction | float:
    return float(text) if text in ("inf", "-inf") else numbers.exact(text, "An enclosure")


def from_document(document: Any) -> Counterexample:
    if not isinstance(document, dict) or document.get("kind") != "counterexample":
        raise InvalidModel("This is not a saved counterexample. `lpmdp falsify` writes one.")
    if document.get("format") != FORMAT:
        raise InvalidModel(f"Its format is not {FORMAT}, the one that this lpmdp reads. Upgrade lpmdp.")
    try:
        claim, statement, label, address = (
            str(document[x]) for x in ("claim", "statement", "label", "address")
        )
        left, right, equality = (
            float(document["left"]),
            float(document["right"]),
            document["relation"] == "equal",
        )
        enclosures: Any = document["enclosures"] and tuple(
            (_end(lower), _end(upper)) for lower, upper in document["enclosures"]
        )
        dropped = tuple(map(str, document["dropped"]))
        return Counterexample(
            claim, statement, *read_case(document), left, right, equality, label, enclosures, address, dropped
        )
    except InvalidModel:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as cause:
        raise InvalidModel(f"A field is missing or malformed: {quoted(str(cause)[:200])}.") from None


def relative(address: str, folder: PathLike = ".") -> str:
    """A claim's address as seen from a folder. Files that are passed on then show no one's home folder."""
    file, _, name = address.rpartition(":")
    return f"{os.path.relpath(file, folder)}:{name}" if file else address


def save(found: Counterexample, path: PathLike) -> None:
    """A claim's file is named relative to this one, so that the two can be moved together."""
    document = to_document(found) | {"address": relative(found.address, Path(path).resolve().parent)}
    fields = ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in document.items())
    write_atomically(path, f"{{\n{fields}\n}}\n")


def load(path: PathLike) -> Counterexample:
    """Read a saved counterexample. This runs no code, and checks no claim."""
    try:
        found = from_document(json.loads(Path(path).read_bytes()))
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, InvalidModel) else f"It is not JSON ({error})."
        raise InvalidModel(f"{quoted(str(path))}: {cause}") from None
    file, _, name = found.address.rpartition(":")
    return replace(found, address=f"{Path(path).resolve().parent / file}:{name}") if file else found
