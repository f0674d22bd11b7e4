"""The outcome of evaluating a claim on one instance in floating point."""

import math
from typing import NamedTuple

from lpmdp.claims.statements.verdict import Verdict

# Scores below every real one: of a trial that shows a search no way forward, and of one that was set aside.
UNINFORMATIVE, SET_ASIDE = -3.0, -4.0


class Ratio(NamedTuple):
    """Two sides of an inequality, and their ratio with the possible rounding error counted against it."""

    least: float = 0.0
    left: float = 0.0
    right: float = 0.0


class Trial(NamedTuple):
    """The verdict, with the sides of the entry that decided it or came closest."""

    verdict: Verdict
    score: float = UNINFORMATIVE  # what a search climbs: about −1 far from a violation, and 0 at equality
    left: float = math.nan
    right: float = math.nan
    equality: bool = False
    position: int = 0  # of the relation among the claim's
    entry: int = 0  # of the relation's flattened sides
    tightness: float | None = None  # the largest left ÷ right among inequalities
    residual: float | None = None  # the largest relative miss among equalities
    ratio: Ratio = Ratio()  # the largest
    unsettled: bool = False  # whether exact arithmetic might find a violation that floats cannot show
    reason: str = ""
    traceback: str = ""
    label: str = ""  # of the relation


def ratio_score(ratio: float) -> float:
    """A score that grows with a positive ratio, and keeps its slope where the ratio is very small."""
    return math.log(ratio) if ratio > 1 else 1 / (1 - math.log(ratio)) - 1


def larger(first: float | None, second: float | None) -> float | None:
    return second if first is None else first if second is None else max(first, second)
