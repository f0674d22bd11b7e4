"""What a search tries next: samples, then ascent from the most promising for as long as that pays."""

import itertools
from collections.abc import Generator
from typing import Any

import numpy as np

from lpmdp.claims.confirmation.trial import SET_ASIDE, UNINFORMATIVE
from lpmdp.claims.search import ascent, sampling
from lpmdp.claims.search.ascent import Candidate, Optimiser
from lpmdp.instances.record import values_of

Phase = Generator[dict[str, Any], Candidate, Any]
_PATIENCE = 30  # trials without a gain, after which a climb is given up
_MAX_EVOLVED = 80  # coordinates, past which CMA-ES learns too slowly


def explore(rng: np.random.Generator, samples: int, wary: bool = False, evolving: bool = False) -> Optimiser:
    """Rounds of ``samples`` samples and one ascent.

    A ``wary`` ascent starts halfway up, because the best samples often have trivially close sides.
    """

    def merit(candidate: Candidate) -> float:
        height = min(candidate.score, -0.8 - candidate.score) if wary else candidate.score
        return height - 0.03 * np.log(1 + ascent.coordinates(candidate.made))  # small ones are climbed sooner

    styles, last = itertools.cycle(sampling.STYLES), Candidate({}, SET_ASIDE)
    while True:
        tried = []
        for style in itertools.islice(styles, samples):
            last = yield {} if style is None else sampling.plain_values(last.made, style, rng)
            tried.append(last)
        informative = [one for one in tried if one.score > UNINFORMATIVE]
        outside = [one for one in tried if one.score == SET_ASIDE]
        if informative:
            start = max(informative, key=merit)
            if evolving and 2 <= ascent.coordinates(start.made) <= _MAX_EVOLVED:
                yield from ascent.evolve(start, rng)
            yield from _while_it_pays(ascent.climb(start, rng), start.score)
        for start in outside[: 1 if informative else 4]:
            yield from _to_the_edge(start, rng)


def _while_it_pays(optimiser: Optimiser, score: float) -> Phase:
    """A gain counts if it closes a share of the distance to equality."""
    given, idle, patience = next(optimiser), 0, _PATIENCE
    while idle < patience:
        tried = yield given
        idle += 1
        if tried.score > score + 0.01 * min(abs(score), 0.3):
            score, idle, patience = tried.score, 0, min(patience + 5, 3 * _PATIENCE)
        given = optimiser.send(tried)


def _to_the_edge(outside: Candidate, rng: np.random.Generator) -> Phase:
    """Bisect between an instance that fails the claim's assumptions and one that meets them.

    A claim is most likely to be false where its assumptions only just hold.
    """
    made, given = outside.made, values_of(outside.made)
    names = [name for name in ascent.movable(made) if made[name].kind == "linear"]
    for attempt in range(4):
        moved = names if names and attempt < 3 else ascent.movable(made)
        far = {name: ascent.to_unit(made[name]) for name in moved}
        near = {name: rng.random(unit.shape) for name, unit in far.items()}

        def between(share: float, near: dict[str, Any] = near, far: dict[str, Any] = far) -> dict[str, Any]:
            units = {name: (1 - share) * near[name] + share * far[name] for name in far}
            return given | {name: ascent.from_unit(made[name], unit) for name, unit in units.items()}

        if (yield between(0.0)).score > SET_ASIDE:
            low, high = 0.0, 1.0
            for _ in range(7):
                middle = (low + high) / 2
                low, high = (middle, high) if (yield between(middle)).score > SET_ASIDE else (low, middle)
            return
