"""What running or searching a claim found."""

import html
import platform
from dataclasses import dataclass
from importlib import metadata
from typing import Any, NamedTuple

from lpmdp.claims.search.coverage import Coverage
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage import display
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.instances.cases import Case
from lpmdp.model.checks import printable
from lpmdp.model.mdp import MDP

__all__ = ["ClaimCrash", "Report", "Result", "Tightest", "Verdict", "versions"]


class Tightest(NamedTuple):
    """The instance that came closest to a violation."""

    instance: Any
    parameters: Any
    left: float
    right: float
    label: str = ""  # of the relation, where the claim has several


class ClaimCrash(NamedTuple):
    """Where the claim's own code raised an exception or hung, and on which instance."""

    instance: Any
    parameters: Any
    traceback: str


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """ "held" says that no instance tried broke the claim, and never that it is proved."""

    claim: Claim
    verdict: Verdict
    instances: int  # on which it was evaluated, the inconclusive ones included
    inconclusive: int
    not_applicable: int
    reason: str  # why it is inconclusive or not applicable, or why some instances were
    coverage: Coverage  # of the instances on which it was decided
    tightness: float | None  # the largest left ÷ right among inequalities
    residual: float | None  # the largest relative miss among equalities
    pairs: tuple[tuple[float, float], ...]  # (left, right) of the first instances
    counterexample: Counterexample | None
    tightest: Tightest | None
    error: ClaimCrash | None
    seed: int
    own_model: bool = False
    command: str = ""  # reproduces it

    @property
    def trials(self) -> int:
        return self.instances + self.not_applicable

    @property
    def certified(self) -> bool:
        return self.counterexample is not None and self.counterexample.certified

    @property
    def as_expected(self) -> bool:
        """On a user's model, a claim that is false in general may hold, and one may not apply."""
        excused = self.own_model and self.verdict in (Verdict.HELD, Verdict.NOT_APPLICABLE)
        return self.verdict == self.claim.expected or excused

    def _repr_html_(self) -> str:
        """A counterexample as a table. Any other result is shown as its text."""
        found = self.counterexample
        return f"<pre>{html.escape(repr(self))}</pre>" if found is None else found._repr_html_()

    def __repr__(self) -> str:
        counts = [f"{self.trials:,} trial{'s' * (self.trials != 1)}", f"{self.inconclusive:,} inconclusive"]
        counts += [f"{self.not_applicable:,} not applicable"] if self.not_applicable else []
        lines = [f"{printable(self.claim.id)}: {self.verdict} ({', '.join(counts)})"]
        lines += (
            [f"Reason: {printable(self.reason)}"] if self.reason and self.verdict != Verdict.REFUTED else []
        )
        if self.verdict == Verdict.HELD:
            lines.append(f"Covered: {self.coverage}")
        if self.counterexample is not None:
            lines.append(repr(self.counterexample))
        elif self.tightest is not None:
            *case, left, right, label = self.tightest
            ratio = f", ratio {left / right:.6g}" if left >= 0 and right > 0 else ""
            which = f" ({printable(label)})" if label else ""
            lines.append(f"Tightest instance{which}: left = {left:.10g}, right = {right:.10g}{ratio}")
            lines.append(display.case_text(Case(*case)))
        if self.error is not None:
            *case, traceback = self.error
            lines += [
                "The claim gave no answer, which is not a refutation, on:",
                display.case_text(Case(*case)),
            ]
            lines += map(printable, traceback.splitlines())
        return "\n".join(lines)


@dataclass(frozen=True, eq=False)
class Report:
    """The results of one ``verify``."""

    results: tuple[Result, ...]
    seed: int
    model: MDP | None = None
    model_name: str = ""
    command: str = ""


def versions() -> dict[str, str]:
    names = ("lpmdp", "numpy", "scipy", "cvxpy", "clarabel", "highspy", "numba", "python-flint", "cma")
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in names}
