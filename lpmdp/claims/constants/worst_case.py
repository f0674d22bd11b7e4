"""Searches for the instance with the largest left ÷ right, and confirms its ratio."""

import itertools
import math
import time
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from lpmdp.claims.confirmation.confirm import confirm, exact_run
from lpmdp.claims.confirmation.judge import judge
from lpmdp.claims.confirmation.recheck import is_stable
from lpmdp.claims.confirmation.trial import SET_ASIDE, UNINFORMATIVE, Ratio, ratio_score
from lpmdp.claims.exact.run import Outcome
from lpmdp.claims.search import ascent, shrink
from lpmdp.claims.search.ascent import Candidate, Optimiser
from lpmdp.claims.search.strategy import explore
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.instances.cases import Case, NotApplicable
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.sources import Seeded

Given = dict[str, Any]
_EXPLORING, _POLISHING = 500, 250  # trials of each in a round
_UNCHECKED = 1.02  # a record is checked exactly once it passes the last checked one by this factor
_GIVEN_UP = 0.999  # shrinking may lower the ratio by this factor


class Record(NamedTuple):
    """The largest ratio found, with the values of the draws that give it."""

    ratio: Ratio
    given: Given


class WorstCase(NamedTuple):
    """The records of a search, best last, and the reason for the first trial that gave no ratio."""

    records: list[Record]
    trials: int
    reason: str


def search(
    claim: Claim, pinned: Given, starts: Iterable[Given], seed: Any, trials: float, seconds: float
) -> WorstCase:
    """The draws in ``pinned`` keep their values. The instances in ``starts`` are tried first."""
    state, deadline = _Search(claim, pinned, np.random.default_rng(seed)), time.monotonic() + seconds
    for given in starts:
        state.evaluate(given, 1.0)
    for number in itertools.count():
        # Scores are measured from just above the record, which plays the part that equality has in a search.
        target = 1.01 * state.best.ratio.least or 1.0
        optimiser, length = state.optimiser(number, target)
        given = next(optimiser)
        for _ in range(length):
            if state.trials >= trials or (time.monotonic() > deadline and state.trials):
                return WorstCase(
                    [*state.checked, state.best] if state.checked else [], state.trials, state.reason
                )
            given = optimiser.send(state.evaluate(given, target))
    raise AssertionError


class _Search:
    def __init__(self, claim: Claim, pinned: Given, rng: np.random.Generator) -> None:
        self.claim, self.pinned, self.rng, self.source = claim, pinned, rng, Seeded(rng)
        self.best, self.trials, self.reason = Record(Ratio(), {}), 0, ""
        self.checked: list[Record] = []

    def optimiser(self, number: int, target: float) -> tuple[Optimiser, int]:
        """Exploring and polishing take turns."""
        if not self.checked or number % 2:
            return explore(self.rng), _EXPLORING
        start = self.evaluate(self.best.given, target)
        evolving = number % 6 == 4 and ascent.can_evolve(start.made)
        return (ascent.evolve if evolving else ascent.climb)(start, self.rng), _POLISHING * (1 + 2 * evolving)

    def evaluate(self, given: Given, target: float) -> Candidate:
        self.trials += 1
        draws = Draws(self.source, given | self.pinned)
        try:
            case = self.claim.family.build(draws)
        except NotApplicable:
            return Candidate(draws.made, SET_ASIDE)
        trial, made = judge(self.claim, case), draws.made
        made |= {name: made[name]._replace(low=x, high=x) for name, x in self.pinned.items() if name in made}
        self.reason = self.reason or trial.reason
        if not (ratio := trial.ratio.least):
            return Candidate(made, min(trial.score, -1.0))
        if ratio > self.best.ratio.least:
            record = Record(trial.ratio, values_of(made))
            if not self.checked or ratio > _UNCHECKED * self.checked[-1].ratio.least:
                if not _is_real(self.claim, case, ratio):
                    return Candidate(made, UNINFORMATIVE)
                self.checked.append(record)
            self.best = record
        return Candidate(made, ratio_score(ratio / target))


def _is_real(claim: Claim, case: Case, ratio: float) -> bool:
    """A quick check that a ratio is not the work of rounding errors."""
    tighter = claim.with_constant(_just_below(ratio))
    trial = judge(tighter, case)
    outcome = exact_run(tighter, case, trial).outcome
    if outcome == Outcome.NOT_RUNNABLE:
        return trial.verdict == Verdict.REFUTED and is_stable(tighter, case, trial, 3)
    return outcome == Outcome.VIOLATED


def attained(claim: Claim, records: list[Record], seconds: float) -> tuple[float, Counterexample] | None:
    """The best ratio that can be confirmed, and its instance, which is shrunk for up to ``seconds``."""
    for ratio, given in reversed(records):
        constant = _just_below(ratio.least)
        tighter, case = claim.with_constant(constant), claim.family.build(Draws(Seeded(0), given))
        found = confirm(tighter, case, judge(tighter, case)).counterexample
        if found is None or found.equality:
            continue
        found = shrink.shrink(tighter, given, found, seconds) if seconds else found
        (left, _), (_, right) = found.enclosures or ((found.left,) * 2, (found.right,) * 2)
        least = constant * Fraction(left) / Fraction(right) if right > 0 and left < math.inf else math.inf
        rounded = float(least) if float(least) <= least else math.nextafter(float(least), 0)
        return rounded, replace(found, right=found.right / constant)
    return None


def _just_below(ratio: float) -> Fraction:
    return Fraction(f"{_GIVEN_UP * ratio:.6g}")
