"""A search is a fixed sequence of episodes: seeded samples, then ascent from the most promising.

An episode depends only on the seed and its number, so any worker can run any of them, and one that was cut
short is taken up again by replaying its scores.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from lpmdp.claims.confirmation.judge import UNINFORMATIVE
from lpmdp.claims.search.ascent import Optimiser, Point, climb, evolve, movable
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.statements.claim import Claim
from lpmdp.instances.cases import Case
from lpmdp.instances.draws import Draw, Draws
from lpmdp.instances.sources import Seeded

_LENGTHS = (200, 120, 300, 120, 200, 200, 400, 120, 200, 120, 300, 800)  # mixed, for an unknown landscape
_MAX_EVOLVED = 80  # coordinates, past which CMA-ES learns too slowly


@dataclass
class Episode:
    number: int
    scores: list[float] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)

    @property
    def length(self) -> int:
        return _LENGTHS[self.number % len(_LENGTHS)]

    def allowed(self, trials: int | None) -> int:
        """How many of its trials lie within the budget of the whole search."""
        cycles, place = divmod(self.number, len(_LENGTHS))
        before = cycles * sum(_LENGTHS) + sum(_LENGTHS[:place])
        return self.length if trials is None else max(0, min(self.length, trials - before))

    def over(self, trials: int | None) -> bool:
        return self.tally.counterexample is not None or len(self.scores) >= self.allowed(trials)

    def cases(self, claim: Claim, seed: int) -> Iterator[tuple[Case, dict[str, Draw]]]:
        """Its trials in order. Each one's score must be in ``scores`` before the next is asked for."""
        rng = np.random.default_rng([seed, self.number])
        optimiser, source = _sample_then_ascend(self.length, self.number % 2 == 1, rng), Seeded(rng)
        given: dict[str, Any] = next(optimiser)
        for index in range(self.length):
            draws = Draws(source, given)
            yield claim.family.build(draws), draws.made
            given = optimiser.send(Point(draws.made, self.scores[index]))


def advance(
    claim: Claim, episodes: list[Episode], seed: int, trials: int | None, seconds: float
) -> list[Episode]:
    """Work through episodes for about ``seconds``, and return those that were touched."""
    deadline, touched = None, []
    for old in episodes:
        episode = Episode(old.number, list(old.scores))  # an interruption must leave the caller's copy whole
        episode.tally.add(old.tally)
        touched.append(episode)
        for case, _ in islice(episode.cases(claim, seed), len(episode.scores), None):
            deadline = deadline or time.monotonic() + seconds
            episode.scores.append(episode.tally.test(claim, case).score)
            if episode.tally.counterexample is not None or time.monotonic() > deadline:
                return touched
            if episode.over(trials):
                break
    return touched


def _sample_then_ascend(length: int, wary: bool, rng: np.random.Generator) -> Optimiser:
    """A ``wary`` episode starts halfway up: the best samples often have trivially close sides."""
    best, merit, samples = None, -np.inf, 0
    while samples < length // 6 or merit < UNINFORMATIVE:
        point = yield {}
        samples += 1
        size = sum(np.size(draw.value) for draw in point.made.values())
        height = min(point.score, -0.8 - point.score) if wary else point.score
        if (found := height - 0.03 * np.log(size)) > merit:  # small instances are climbed sooner
            best, merit = point, found
    assert best is not None
    coordinates = sum(np.size(best.made[name].value) for name in movable(best.made))
    evolving = length == max(_LENGTHS) and 2 <= coordinates <= _MAX_EVOLVED
    yield from (evolve if evolving else climb)(best, rng)
