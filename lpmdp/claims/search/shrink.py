"""Makes a counterexample small enough for a whiteboard, while its violation stays clear."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from lpmdp.claims.confirmation.confirm import confirm, exact_run
from lpmdp.claims.confirmation.judge import judge
from lpmdp.claims.confirmation.recheck import is_stable
from lpmdp.claims.confirmation.trial import SET_ASIDE, UNINFORMATIVE, Trial
from lpmdp.claims.exact.run import Outcome
from lpmdp.claims.running.supervision import Overdue
from lpmdp.claims.search.ascent import Candidate, climb
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.instances import simpler
from lpmdp.instances.cases import Case, NotApplicable
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.sources import Seeded

_TRIALS = 1500
_CLEAR = 0.02  # a relative violation that a reader can confirm with three digits
_EXACT_COST = 8  # trials that one exact run counts as


class _Spent(Exception):
    """The trials or the time have run out."""


def counterexample_from(
    claim: Claim, given: Mapping[str, Any], seconds: float = math.inf
) -> Counterexample | None:
    """Confirm and shrink the instance that the family builds from these values of its draws."""
    draws = Draws(Seeded(0), given)
    case = claim.family.build(draws)
    found = confirm(claim, case, judge(claim, case)).counterexample
    return found and shrink(claim, values_of(draws.made), found, seconds)


def shrink(
    claim: Claim,
    given: dict[str, Any],
    found: Counterexample,
    seconds: float = math.inf,
    *,
    trials: int = _TRIALS,
) -> Counterexample:
    """The simplest instance reached that passes the check which ``found`` passed.

    Floating point steers where it can see the violation. Where it cannot, or where it is led astray by a tie,
    every step is checked exactly.
    """
    visible, deadline = judge(claim, found.case).verdict == Verdict.REFUTED, time.monotonic() + seconds
    for exactly in [False] * visible + [True] * found.certified:
        history = _Shrinker(claim, exactly).run(given, trials, deadline - time.monotonic())
        back = 1
        while back <= len(history):
            values, case, trial = history[-back]
            simple = confirm(claim, case, trial).counterexample
            if simple is not None and simple.certified >= found.certified:
                given, found = values, simple
                break
            back *= 2
        if back == 1 and history:
            break
    return found


class _Shrinker:
    def __init__(self, claim: Claim, exactly: bool) -> None:
        self.claim, self.exactly, self.rng = claim, exactly, np.random.default_rng(0)
        self.history: list[tuple[dict[str, Any], Case, Trial]] = []
        self.best, self.clear, self.used = Candidate({}, UNINFORMATIVE), -math.inf, 0

    def run(
        self, given: dict[str, Any], trials: int, seconds: float
    ) -> list[tuple[dict[str, Any], Case, Trial]]:
        """The counterexamples that it passed through."""
        began, self.trials, self.deadline = time.monotonic(), math.inf, math.inf
        with suppress(Overdue):
            if self.attempt(given)[1]:
                for share, stage in ((0.7, self.reduce_sizes), (1.0, self.round_numbers)):
                    self.trials, self.deadline = share * trials, began + share * seconds
                    with suppress(_Spent):
                        stage()
        return self.history

    def attempt(self, given: dict[str, Any], above: float | None = None) -> tuple[Candidate, bool]:
        """Evaluate a neighbour, and move there if it is refuted with at least the score ``above``."""
        self.used += 1
        if self.used > self.trials or time.monotonic() > self.deadline:
            raise _Spent
        draws = Draws(Seeded(self.rng), given)
        try:
            case = self.claim.family.build(draws)
        except NotApplicable:
            return Candidate(draws.made, SET_ASIDE), False
        trial = judge(self.claim, case)
        taken = trial.verdict == Verdict.REFUTED and trial.score >= (self.clear if above is None else above)
        if self.exactly and (taken or (trial.unsettled and self.clear < UNINFORMATIVE)):
            self.used += _EXACT_COST
            taken = exact_run(self.claim, case, trial).outcome == Outcome.VIOLATED
        elif taken and above is None:  # round numbers make ties, which rounding errors then decide
            taken = is_stable(self.claim, case, trial, 0 if trial.reason or not self.history else 2)
        if taken:
            self.best = Candidate(draws.made, trial.score)
            self.history.append((values_of(draws.made), case, trial))
        return Candidate(draws.made, trial.score), taken

    def widen(self, trials: int) -> None:
        """Climb, to make room for what is then taken away."""
        climber = climb(self.best, self.rng, resize=False)
        given = next(climber)
        for _ in range(0 if self.exactly else trials):
            if self.best.score > 0.3:
                break
            given = climber.send(self.attempt(given, self.best.score + 1e-9)[0])
        self.clear = min(_CLEAR, self.best.score - abs(self.best.score) / 2)

    def regain(self, start: Candidate, trials: int) -> bool:
        """Climb from a smaller instance that has lost the violation."""
        climber = climb(start, self.rng, resize=False)
        given = next(climber)
        for _ in range(trials):
            candidate, taken = self.attempt(given)
            if taken:
                return True
            given = climber.send(candidate)
        return False

    def reduce_sizes(self) -> None:
        self.widen(30)
        stuck: set[str] = set()
        while names := [name for name in simpler.sizes(self.best.made) if name not in stuck]:
            if not any(self.reduce(name, patient=False) for name in names):
                self.widen(30)
                if not self.reduce(names[0], patient=True):
                    stuck.add(names[0])

    def reduce(self, size: str, patient: bool) -> bool:
        if size not in simpler.sizes(self.best.made):  # it went with another
            return False
        count, near = self.best.made[size].value, []
        for given in simpler.smaller(self.best.made, size):
            candidate, taken = self.attempt(given)
            if taken:
                return self.best.made[size].value < count
            near.append(candidate)
        if not patient:
            return False
        starts = sorted(near, key=lambda candidate: -candidate.score)[: 1 if count <= 3 else 4]
        effort = 30 if count <= 2 else 80 if count == 3 else 200
        return any(self.regain(start, effort) for start in starts if start.score > UNINFORMATIVE or count > 2)

    def round_numbers(self) -> None:
        self.widen(40)
        for _ in range(3):
            before = len(self.history)
            for place in simpler.places(self.best.made):
                any(self.attempt(given)[1] for given in simpler.rounder(self.best.made, place))
            for name in simpler.sizes(self.best.made):
                self.reduce(name, patient=False)
            if len(self.history) == before:
                break
