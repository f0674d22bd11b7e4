"""The outcome of an exact run, for claims that have no rigorous form."""

from enum import Enum
from typing import Any, NamedTuple

Outcome = Enum("Outcome", "HOLDS VIOLATED UNDECIDED NOT_APPLICABLE NOT_RUNNABLE")


class ExactRun(NamedTuple):
    outcome: Outcome
    enclosures: Any = None
    left: float = 0.0
    right: float = 0.0
    equality: bool = False
    position: int = 0
    entry: tuple[int, ...] = ()
    reason: str = ""
    place: str = ""


def run_exactly(claim: Any, case: Any) -> ExactRun:
    return ExactRun(Outcome.NOT_RUNNABLE, reason="the claim has no rigorous form")
