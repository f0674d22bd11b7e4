"""Settles a claim on one instance, by running its own function in rationals and balls."""

import math
import traceback
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import objects
from lpmdp.arithmetic.number import Enclosure
from lpmdp.arithmetic.obstacles import Obstacle, Undecided, recording
from lpmdp.arithmetic.precision import working_precision
from lpmdp.arithmetic.reals import approximate
from lpmdp.claims.exact.reading import read
from lpmdp.claims.exact.rebinding import Rebinder, left_the_copy, place_of
from lpmdp.claims.exact.relations import GenericRelation, excess
from lpmdp.claims.statements.claim import Claim, several
from lpmdp.errors import LpmdpError, TooLarge, UnsupportedChain
from lpmdp.instances.cases import Case, NotApplicable, model_of

PRECISIONS = (256, 1024, 4096)  # bits
_WORK = 5e6  # operations on small numbers over all precisions, which take some seconds
_AGREEMENT = 1e-50  # sides that are this close are most likely equal, which no precision can show


class Outcome(StrEnum):
    HOLDS = "holds"
    VIOLATED = "violated"
    UNDECIDED = "undecided"
    NOT_APPLICABLE = "not-applicable"
    NOT_RUNNABLE = "not-runnable"


@dataclass(frozen=True)
class ExactRun:
    """The outcome, with the entry that decided it or came closest, or else with what stood in the way."""

    outcome: Outcome
    enclosures: tuple[Enclosure, Enclosure] | None = None  # of the left and the right side
    left: float = math.nan
    right: float = math.nan
    equality: bool = False
    label: str = ""
    position: int = 0  # of the relation among the claim's
    entry: tuple[int, ...] = ()
    reason: str = ""
    place: str = ""  # the file, line and code


def run_exactly(claim: Claim, case: Case) -> ExactRun:
    """Whether the claim holds on the exact instance that ``case`` stands for. It depends on no clock."""
    work = _WORK
    for bits in PRECISIONS:
        with working_precision(bits), np.errstate(all="ignore"), recording(work) as ledger:
            try:
                instance = read(case.instance)
                parameters = {name: read(x) for name, x in case.parameters.items()}
                found = generic_relations(claim, Case(instance, parameters))
                run, may_improve = _compared(found, max(1.0, model_of(case.instance).reward_scale))
            except Exception as error:
                run, may_improve = stopped(error), isinstance(error, Undecided)
            if ledger.obstacle is not None:
                failed = stopped(ledger.obstacle)
                if ledger.work < 0 and bits != PRECISIONS[0]:  # the first run showed that it can be run
                    return ExactRun(Outcome.UNDECIDED, reason="more precision would take too long")
                run, may_improve = failed, isinstance(ledger.obstacle, Undecided)
        if not may_improve:
            break
        work = ledger.work
    return run


def generic_relations(claim: Claim, case: Case) -> list[GenericRelation]:
    """The claim's relations on an instance in rationals, balls or symbols."""
    copy = Rebinder(claim.module.partition(".")[0]).translate(claim)
    copy.check_assumes(case.instance)
    found = list(several(copy.function(case.instance, **case.parameters)))
    if not all(isinstance(relation, GenericRelation) for relation in found):
        raise TypeError("a relation was made in floats")
    return found


def stopped(error: Exception) -> ExactRun:
    """What an exception from a claim's exact copy means."""
    frames = (
        error.frames if isinstance(error, Obstacle) else list(traceback.walk_tb(error.__traceback__))[::-1]
    )
    outcome, reason = Outcome.NOT_RUNNABLE, str(error)
    if isinstance(error, NotApplicable | UnsupportedChain):
        outcome = Outcome.NOT_APPLICABLE
    elif isinstance(error, Obstacle | TooLarge):
        outcome = Outcome.UNDECIDED if isinstance(error, Undecided) else outcome
    elif left_the_copy(frames):
        reason = "a method of a class is not run exactly, as a plain function is"
    elif isinstance(error, LpmdpError | np.linalg.LinAlgError | AssertionError):
        outcome, reason = Outcome.UNDECIDED, f"the claim is undefined on the exact instance: {error}"
    else:
        reason = f"in exact numbers the claim raised {type(error).__name__}: {error}"
    return ExactRun(outcome, reason=reason, place=place_of(frames))


def _compared(found: list[GenericRelation], unit: float) -> tuple[ExactRun, bool]:
    """The gravest outcome among all the entries, and whether more precision might change it."""
    entries: list[Any] = []
    for position, relation in enumerate(found):
        sides: Any = np.broadcast_arrays(objects(relation.left), objects(relation.right))
        left, right = sides
        allowances = np.broadcast_to(objects(relation.allowance(unit)), left.shape)
        for entry in np.ndindex(left.shape):
            verdict = _entry(left[entry], right[entry], relation.equality, allowances[entry])
            entries.append((*verdict, position, entry, left[entry], right[entry]))
    if not entries:
        raise NotApplicable("the claim has nothing to compare")
    gravity = (Outcome.HOLDS, Outcome.UNDECIDED, Outcome.VIOLATED).index
    outcome, score, reason, position, entry, left, right = max(
        entries, key=lambda one: (gravity(one[0]), one[1])
    )
    relation, enclosures = found[position], (left.enclosure(), right.enclosure())
    near = approximate(left), approximate(right)
    run = ExactRun(outcome, enclosures, *near, relation.equality, relation.label, position, entry, reason)
    return run, outcome == Outcome.UNDECIDED and score > _AGREEMENT


def _entry(left: Any, right: Any, equality: bool, allowance: Any) -> tuple[Outcome, float, str]:
    """The outcome, a score that ranks entries of one outcome, and the reason if it is undecided."""
    difference = excess(left, right, equality)
    if difference.special is not None and math.isnan(difference.special):
        return Outcome.UNDECIDED, 0.0, "a side is undefined, as 0/0 or ∞ − ∞ is"
    size = abs(left) + abs(right)
    share = difference.special or (approximate(difference) / approximate(size) if approximate(size) else 0.0)
    low, high = (difference - allowance).enclosure()
    if high <= 0:
        return Outcome.HOLDS, share, ""
    (left_low, left_high), (right_low, right_high) = left.enclosure(), right.enclosure()
    apart = left_low > right_high or left_high < right_low
    if apart and (difference - 10 * allowance).enclosure()[0] > 0:
        return Outcome.VIOLATED, share, ""
    if low > 0:
        return Outcome.UNDECIDED, 0.0, "the sides differ by little more than the claim allows for"
    return Outcome.UNDECIDED, float(min(high - low, 1)), "the enclosures of the two sides overlap"
