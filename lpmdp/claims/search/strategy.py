"""What a search tries next: samples, then ascent from the most promising for as long as that pays."""

import functools
import itertools
import math

import numpy as np

from lpmdp.claims.confirmation.trial import SET_ASIDE, UNINFORMATIVE
from lpmdp.claims.search import ascent, sampling
from lpmdp.claims.search.ascent import Candidate, Optimiser, Phase
from lpmdp.claims.search.edges import to_an_edge

_SAMPLES = 27  # in a round, at least
_PATIENCE = 30  # trials without a gain, after which a climb is given up


def explore(rng: np.random.Generator, evolving: bool = False) -> Optimiser:
    """Rounds of samples and one ascent each. Every ascent earns the samples about as many trials again.

    Every other ascent starts halfway up, because the best samples often have trivially close sides. If
    ``evolving``, CMA-ES takes over from an ascent that stalls near equality.
    """
    styles, last, samples = itertools.cycle(sampling.STYLES), Candidate({}, SET_ASIDE), _SAMPLES
    for halfway in itertools.cycle((False, True)):
        tried = []
        for style in itertools.islice(styles, samples):
            last = yield {} if style is None else sampling.plain_values(last.made, style, rng)
            tried.append(last)
        informative = [one for one in tried if one.score > UNINFORMATIVE]
        if informative:
            start = max(informative, key=functools.partial(_merit, halfway=halfway))
            best, spent = yield from while_it_pays(ascent.climb(start, rng), start)
            samples = max(_SAMPLES, int(0.7 * spent))
            if evolving and best.score > -0.1 and ascent.can_evolve(best.made):
                yield from while_it_pays(ascent.evolve(best, rng), best, 8 * _PATIENCE)
        outside = [one for one in reversed(tried) if one.score == SET_ASIDE]
        for start in outside[: 1 if informative else 3]:
            yield from to_an_edge(start, rng, to_a_corner=not informative)


def _merit(candidate: Candidate, halfway: bool) -> float:
    height = min(candidate.score, -0.8 - candidate.score) if halfway else candidate.score
    return height - 0.02 * math.log(1 + ascent.coordinates(candidate.made))  # small ones are climbed sooner


def while_it_pays(optimiser: Optimiser, best: Candidate, patience: int = _PATIENCE) -> Phase:
    """Returns the best candidate and the trials spent. A gain counts if it closes a share of the distance."""
    given, mark, spent, allowed = next(optimiser), best.score, 0, patience
    while spent < allowed:
        tried = yield given
        best, spent = tried if tried.score > best.score else best, spent + 1
        if tried.score > mark + 0.01 * min(abs(mark), 0.3) + 1e-5:
            mark, allowed = tried.score, spent + patience + spent // 3
        given = optimiser.send(tried)
    return best, spent
