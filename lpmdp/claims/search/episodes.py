"""A search is a fixed sequence of episodes.

An episode depends only on the seed and its number, so any worker can run any of them, and one that was cut
short is taken up again by replaying its scores.
"""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lpmdp.claims.search.ascent import Candidate
from lpmdp.claims.search.strategy import explore
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.statements.claim import Claim
from lpmdp.instances.cases import NotApplicable
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.sources import Seeded

_LENGTH = 1000  # trials
_EVOLVING = 3  # one episode in so many may use CMA-ES


@dataclass
class Episode:
    number: int
    scores: list[float] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)

    def allowed(self, trials: int | None) -> int:
        """How many of its trials lie within the budget of the whole search."""
        return _LENGTH if trials is None else max(0, min(_LENGTH, trials - self.number * _LENGTH))

    def over(self, trials: int | None) -> bool:
        return self.tally.counterexample is not None or len(self.scores) >= self.allowed(trials)

    def last_values(self, claim: Claim, seed: int) -> dict[str, Any]:
        """The values of the draws of its last trial."""
        draws = next(self._draws(claim, seed, len(self.scores) - 1))
        claim.family.build(draws)
        return values_of(draws.made)

    def advance(self, claim: Claim, seed: int, trials: int | None, seconds: float) -> None:
        deadline, allowed = None, self.allowed(trials)
        for draws in self._draws(claim, seed, len(self.scores)):
            self.scores.append(self.tally.draw_and_test(claim, draws).score)
            deadline = deadline or time.monotonic() + seconds  # a first trial may have had to compile
            if self.tally.counterexample or len(self.scores) >= allowed or time.monotonic() > deadline:
                return

    def _draws(self, claim: Claim, seed: int, start: int) -> Iterator[Draws]:
        """From trial ``start`` on. Each must be built and scored before the next is asked for."""
        rng = np.random.default_rng([seed, self.number])
        optimiser, source = explore(rng, self.number % _EVOLVING == _EVOLVING - 1), Seeded(rng)
        given = next(optimiser)
        for index in range(_LENGTH):
            draws = Draws(source, given)
            if index >= start:
                yield draws
            else:
                with suppress(NotApplicable):
                    claim.family.build(draws)
            given = optimiser.send(Candidate(draws.made, self.scores[index]))


def take_turn(
    claim: Claim, episodes: list[Episode], seed: int, trials: int | None, seconds: float
) -> list[Episode]:
    """Work through episodes for about ``seconds``, and return those that were touched."""
    deadline, touched = time.monotonic() + seconds, []
    for old in episodes:  # an interruption must leave the caller's copies whole
        touched.append(episode := Episode(old.number, list(old.scores), Tally.of([old.tally])))
        began = time.monotonic()
        episode.advance(claim, seed, trials, deadline - began)
        # Replaying takes time, so the next episode is begun only if it is likely to end within the turn.
        if episode.tally.counterexample is not None or 2 * time.monotonic() - began > deadline:
            break
    return touched


def brief_search(claim: Claim, seed: int, trials: int, seconds: float) -> tuple[Tally, dict[str, Any]]:
    """A search of one turn. Returns its totals, and the values of the draws of any counterexample."""
    planned = [Episode(number) for number in range(math.ceil(trials / _LENGTH))]
    episodes = take_turn(claim, planned, seed, trials, seconds)
    tally = Tally.of(episode.tally for episode in episodes)
    return tally, episodes[-1].last_values(claim, seed) if tally.counterexample else {}
