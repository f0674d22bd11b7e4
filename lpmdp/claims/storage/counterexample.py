"""An instance on which a claim fails, as it is shown and as it is saved."""

import json
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from lpmdp.arithmetic.number import Enclosure
from lpmdp.claims.storage import code, display, latex, saved
from lpmdp.errors import InvalidModel
from lpmdp.formats import numbers
from lpmdp.formats.files import PathLike, write_atomically
from lpmdp.instances.cases import Case, model_of
from lpmdp.model.checks import printable, quoted

FORMAT = 1


@dataclass(frozen=True, eq=False, repr=False)
class Counterexample:
    """``claim(instance, **parameters)`` gives ``left`` and ``right`` again. It prints as a table."""

    claim: str
    statement: str
    instance: Any
    parameters: Mapping[str, Any]
    left: float
    right: float
    equality: bool
    label: str  # names the relation that fails, and the state or action at fault
    enclosures: tuple[Enclosure, Enclosure] | None  # rigorous bounds on the two sides, if it is certified
    address: str = ""
    dropped: tuple[str, ...] = ()
    note: str = ""  # what prevented a certificate
    state: int | None = None  # at fault
    variables: Mapping[str, str] = field(default_factory=dict)  # the claim's local variables, as text
    unread: tuple[str, ...] = ()  # parameters that play no part, and are not shown

    @property
    def certified(self) -> bool:
        return self.enclosures is not None

    @property
    def check(self) -> str:
        """ "certified" in exact or ball arithmetic, or "rechecked" against numerical error."""
        return "certified" if self.certified else "rechecked"

    @property
    def case(self) -> Case:
        return Case(self.instance, self.parameters)

    @property
    def violation(self) -> str:
        if math.isnan(self.left):
            return "a route gave a wrong answer"
        where = f" ({printable(self.label)})" if self.label else ""
        return f"left = {self.left:.10g} {'≠' if self.equality else '>'} right = {self.right:.10g}{where}"

    @property
    def layout(self) -> display.Layout:
        return display.layout(self.case, self.state, self.unread)

    @property
    def remarks(self) -> list[str]:
        """The lines that follow the table."""
        lines = ["In the claim:"] if self.variables else []
        lines += [f"  {name} = {value}" for name, value in self.variables.items()]
        lines += [self.note] if self.note else []
        return list(map(printable, lines))

    def to_latex(self) -> str:
        return latex.formulas(self.layout, self.left, r"\neq" if self.equality else ">", self.right)

    def to_python(self) -> str:
        """A script that builds ``instance``, and ``parameters`` if there are any."""
        return code.case_code(self.case) + f"# {self.violation}\n"

    def to_document(self, folder: PathLike = ".") -> dict[str, Any]:
        """Plain data. The claim's file is named as seen from ``folder``."""
        return {
            "format": FORMAT,
            "kind": "counterexample",
            "claim": self.claim,
            "statement": self.statement,
            "address": relative(self.address, folder),
            "dropped": self.dropped,
            "relation": "equal" if self.equality else "at_most",
            "label": self.label,
            "left": self.left if math.isfinite(self.left) else str(self.left),
            "right": self.right if math.isfinite(self.right) else str(self.right),
            "check": self.check,
            "enclosures": self.enclosures
            and [[str(_rounded_down(low)), str(-_rounded_down(-high))] for low, high in self.enclosures],
            "note": self.note,
            "state": self.state,
            "variables": self.variables,
            "unread": self.unread,
            **saved.case_document(self.case),
        }

    def save(self, path: PathLike) -> None:
        """Write it as JSON, for ``lpmdp.replay``."""
        document = self.to_document(Path(path).resolve().parent)
        fields = ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in document.items())
        write_atomically(path, f"{{\n{fields}\n}}\n")

    def _heading(self) -> str:
        return f"Counterexample to {printable(self.claim)}, {self.check}: {self.violation}"

    def _repr_html_(self) -> str:
        return display.html(self._heading(), self.layout, self.remarks)

    def __repr__(self) -> str:
        return "\n".join([self._heading(), display.text(self.layout, model_of(self.instance)), *self.remarks])


def relative(address: str, folder: PathLike = ".") -> str:
    """A claim's address as seen from a folder. Files that are passed on then show no one's home folder."""
    file, _, name = address.rpartition(":")
    return f"{os.path.relpath(file, folder)}:{name}" if file else address


def load(path: PathLike) -> Counterexample:
    """Read a saved counterexample. This runs no code, and checks no claim."""
    try:
        found = from_document(json.loads(Path(path).read_bytes()))
    except (ValueError, RecursionError) as error:
        cause = error if isinstance(error, InvalidModel) else f"It is not JSON ({error})."
        raise InvalidModel(f"{quoted(str(path))}: {cause}") from None
    file, _, name = found.address.rpartition(":")
    return replace(found, address=f"{Path(path).resolve().parent / file}:{name}") if file else found


def from_document(document: Any) -> Counterexample:
    if not isinstance(document, dict) or document.get("kind") != "counterexample":
        raise InvalidModel("This is not a saved counterexample. `lpmdp falsify` writes one.")
    if document.get("format") != FORMAT:
        raise InvalidModel(f"Its format is not {FORMAT}, the one that this lpmdp reads. Upgrade lpmdp.")
    try:
        case, state = saved.read_case(document), document.get("state")
        enclosures: Any = document["enclosures"] and tuple(
            (_end(lower), _end(upper)) for lower, upper in document["enclosures"]
        )
        return Counterexample(
            claim=str(document["claim"]),
            statement=str(document["statement"]),
            instance=case.instance,
            parameters=case.parameters,
            left=float(document["left"]),
            right=float(document["right"]),
            equality=document["relation"] == "equal",
            label=str(document["label"]),
            enclosures=enclosures,
            address=str(document["address"]),
            dropped=tuple(map(str, document["dropped"])),
            note=str(document.get("note", "")),
            state=None if state is None else range(model_of(case.instance).n_states).index(state),
            variables={name: str(value) for name, value in document.get("variables", {}).items()},
            unread=tuple(map(str, document.get("unread", ()))),
        )
    except InvalidModel:
        raise
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as cause:
        raise InvalidModel(f"A field is missing or malformed: {quoted(str(cause)[:200])}.") from None


def _rounded_down(end: Fraction | float) -> Fraction | float:
    """An exact end can run to thousands of digits, of which about forty are kept."""
    if abs(end) == math.inf:
        return end
    end = Fraction(end)
    step = Fraction(2) ** max(end.numerator.bit_length() - end.denominator.bit_length() - 128, -1200)
    return end // step * step


def _end(text: str) -> Fraction | float:
    return float(text) if text in ("inf", "-inf") else numbers.exact(text, "An enclosure")
