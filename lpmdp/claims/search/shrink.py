"""Makes a counterexample small enough for a whiteboard, while its violation stays clear."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from lpmdp.claims.confirmation.judge import UNINFORMATIVE, Trial, judge
from lpmdp.claims.confirmation.recheck import confirmed, stable
from lpmdp.claims.search.ascent import Point, climb
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.instances import simpler
from lpmdp.instances.cases import Case
from lpmdp.instances.draws import Draw, Draws, values_of
from lpmdp.instances.sources import Seeded

_CLEAR = 0.02  # a relative violation that a reader can confirm with three digits


class _Spent(Exception):
    """The trials or the time have run out."""


def shrink(
    claim: Claim, made: Mapping[str, Draw], found: Counterexample, trials: int, seconds: float = np.inf
) -> Counterexample:
    """The simplest instance reached that passes the check which ``found`` passed."""
    shrinker = _Shrinker(claim, made, trials, seconds)
    with suppress(_Spent):
        shrinker.allow(0.7)  # the rest is kept for rounding
        shrinker.reduce_sizes()
    with suppress(_Spent):
        shrinker.allow(1.0)
        shrinker.round_numbers()
    back = 1
    while back <= len(shrinker.history):
        simple = confirmed(claim, *shrinker.history[-back])
        if simple is not None and simple.certified >= found.certified:
            return simple
        back *= 2
    return found


class _Shrinker:
    def __init__(self, claim: Claim, made: Mapping[str, Draw], trials: int, seconds: float) -> None:
        self.claim, self.rng = claim, np.random.default_rng(0)
        self.budget, self.used, self.began = (trials, seconds), 0, time.monotonic()
        self.history: list[tuple[Case, Trial]] = []
        self.best, self.clear = Point(made, UNINFORMATIVE), -np.inf

    def allow(self, share: float) -> None:
        self.trials, self.deadline = share * self.budget[0], self.began + share * self.budget[1]

    def attempt(self, given: dict[str, Any], above: float | None = None) -> tuple[Point, bool]:
        """Evaluate a neighbour, and move there if it is refuted with at least the score ``above``."""
        self.used += 1
        if self.used > self.trials or time.monotonic() > self.deadline:
            raise _Spent
        draws = Draws(Seeded(self.rng), given)
        case = self.claim.family.build(draws)
        trial = judge(self.claim, case)
        point = Point(draws.made, trial.score)
        taken = trial.verdict == Verdict.REFUTED and trial.score >= (self.clear if above is None else above)
        if taken and above is None:  # round numbers make ties, which rounding errors then decide
            taken = stable(self.claim, case, trial, 2 if self.claim.rigorous is None else 0)
        if taken:
            self.best = point
            self.history.append((case, trial))
        return point, taken

    def widen(self, trials: int) -> None:
        """Climb, to make room for what is then taken away."""
        climber = climb(self.best, self.rng, resize=False)
        given = next(climber)
        for _ in range(trials):
            if self.best.score > 0.3:
                break
            given = climber.send(self.attempt(given, self.best.score)[0])
        self.clear = min(_CLEAR, self.best.score - abs(self.best.score) / 2)

    def regain(self, start: Point, trials: int) -> bool:
        """Climb from a smaller instance that has lost the violation."""
        climber = climb(start, self.rng, resize=False)
        given = next(climber)
        for _ in range(trials):
            point, taken = self.attempt(given)
            if taken:
                return True
            given = climber.send(point)
        return False

    def reduce_sizes(self) -> None:
        self.attempt(values_of(self.best.made))
        self.widen(30)
        stuck: set[str] = set()
        while names := [name for name in simpler.sizes(self.best.made) if name not in stuck]:
            if not any(self.reduce(name, patient=False) for name in names):
                self.widen(30)
                if not self.reduce(names[0], patient=True):
                    stuck.add(names[0])

    def reduce(self, size: str, patient: bool) -> bool:
        count, near = self.best.made[size].value, []
        for given in simpler.smaller(self.best.made, size):
            point, taken = self.attempt(given)
            if taken:
                return True
            near.append(point)
        if not patient:
            return False
        starts = sorted(near, key=lambda point: -point.score)[: 1 if count <= 3 else 4]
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
