"""An instance on which a claim fails."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lpmdp.claims.statements.claim import Enclosure
from lpmdp.claims.storage import code, display
from lpmdp.formats.files import PathLike
from lpmdp.instances.cases import Case
from lpmdp.model.checks import printable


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
    label: str
    enclosures: tuple[Enclosure, Enclosure] | None  # rigorous bounds on the two sides, if it is certified
    address: str = ""
    dropped: tuple[str, ...] = ()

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
        where = f" ({printable(self.label)})" if self.label else ""
        return f"left = {self.left:.10g} {'≠' if self.equality else '>'} right = {self.right:.10g}{where}"

    def to_latex(self) -> str:
        return display.latex(self.case, (self.left, r"\neq" if self.equality else ">", self.right))

    def to_python(self) -> str:
        """A script that builds ``instance``, and ``parameters`` if there are any."""
        return code.case_code(self.case) + f"# {self.violation}\n"

    def save(self, path: PathLike) -> None:
        """Write it as JSON, for ``lpmdp.replay``."""
        from lpmdp.claims.storage.saved import save

        save(self, path)

    def _repr_html_(self) -> str:
        return display.html(repr(self).partition("\n")[0], self.case)

    def __repr__(self) -> str:
        heading = f"Counterexample to {printable(self.claim)}, {self.check}: {self.violation}"
        return f"{heading}\n{display.text(self.case)}"
