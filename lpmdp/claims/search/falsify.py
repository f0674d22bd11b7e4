"""The search for a counterexample."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lpmdp.claims.search.episodes import Episode, advance
from lpmdp.claims.search.result import Result
from lpmdp.claims.search.shrink import shrink
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.search.verify import unless_false_in_general
from lpmdp.claims.search.workers import Workers
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.checkpoint import Checkpoint, fingerprint
from lpmdp.errors import InvalidProblem
from lpmdp.formats.files import PathLike
from lpmdp.instances.bounds import checked_range
from lpmdp.model.checks import checked_count

SECONDS = 30.0
_SHRINKING = 1500  # trials
# Seconds between two reports from a worker, least and most. Unless workers were asked for, the first turn
# is taken before any is started, since most false claims fall within it.
_TURNS = (1.0, 3.0)


@dataclass
class _Progress:
    """The episodes before ``settled`` are summed in ``total``. Later ones that have begun are kept whole."""

    settled: int = 0
    total: Tally = field(default_factory=Tally)
    begun: dict[int, Episode] = field(default_factory=dict)

    def record(self, episodes: list[Episode]) -> None:
        begun, settled, total = self.begun | {one.number: one for one in episodes}, self.settled, Tally()
        total.add(self.total)
        while (first := begun.get(settled)) and first.over(None) and first.tally.counterexample is None:
            total.add(begun.pop(settled).tally)
            settled += 1
        vars(self).update(settled=settled, total=total, begun=begun)  # at once, in case of Ctrl-C

    def refuting(self) -> Episode | None:
        found = [number for number, one in self.begun.items() if one.tally.counterexample is not None]
        return self.begun[min(found)] if found else None

    def waiting(self, trials: int | None, most: int) -> list[Episode]:
        """Under a trial budget the earliest counterexample counts, so the episodes before one must finish."""
        last = self.refuting()
        if last is not None and trials is None:
            return []
        numbers = itertools.count(self.settled) if last is None else range(self.settled, last.number)
        episodes = (self.begun.get(number) or Episode(number) for number in numbers)
        within = itertools.takewhile(lambda one: one.allowed(trials), episodes)
        return list(itertools.islice((one for one in within if not one.over(trials)), most))

    def tally(self) -> Tally:
        total = Tally()
        for part in (self.total, *(self.begun[number].tally for number in sorted(self.begun))):
            if total.counterexample is None:
                total.add(part)
        return total

    def to_document(self) -> Any:
        begun = [[one.number, one.scores, one.tally.to_document()] for one in self.begun.values()]
        return {"settled": self.settled, "total": self.total.to_document(), "begun": begun}

    @classmethod
    def from_document(cls, document: Any) -> "_Progress":
        begun = {n: Episode(n, scores, Tally.from_document(tally)) for n, scores, tally in document["begun"]}
        return cls(int(document["settled"]), Tally.from_document(document["total"]), begun)


def falsify(
    claim: Claim,
    *,
    seconds: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    progress: Callable[[Result], None] | None = None,
) -> Result:
    """Search a claim's family for a counterexample, then shrink and recheck it. Stored examples are not used.

    Args:
        seconds: how long to search; 30 if there is no trial budget either. Shrinking may add a third.
        trials: a budget under which the result depends on the seed alone, not on workers or interruptions.
        jobs: the number of workers; by default one for each core.
        scheduler: the address of a Dask cluster to run on.
        checkpoint: a file that keeps the work done, and from which the same claim and seed resume.
        progress: called now and then with the result so far.
    """
    if not isinstance(claim, Claim):
        raise InvalidProblem(
            f"A {type(claim).__name__} is not a claim. Decorate it with @lpmdp.claim(over=...)."
        )
    checked_count(seed, "seed", 0)
    if trials is not None:
        checked_count(trials, "trials")
    if seconds is None:
        seconds = SECONDS if trials is None else math.inf
    checked_range(seconds, "seconds", 0, math.inf)

    state = _Progress()
    file = Checkpoint(checkpoint, lambda: fingerprint([claim], seed), lambda: state.to_document())
    state = file.read(_Progress.from_document) or state
    began = time.monotonic()
    with Workers(jobs, scheduler) as workers, file:
        here, turn = jobs is None and scheduler is None, _TURNS[0]
        while (left := began + seconds - time.monotonic()) > 0 and not _hopeless(state.tally()):
            lanes = 1 if here or not workers.can_send([claim]) else workers.count
            if not (waiting := state.waiting(trials, 64 * lanes)):
                break
            tasks = [
                (claim, waiting[k::lanes], seed, trials, min(turn, left))
                for k in range(min(lanes, len(waiting)))
            ]
            for episodes in workers.run(advance, tasks, here):
                state.record(episodes)
            file.tick()
            if progress is not None:
                progress(state.tally().result(claim, seed))
            here, turn = False, min(_TURNS[1], max(_TURNS[0], (time.monotonic() - began) / 4))

        total = state.tally()
        if (episode := state.refuting()) and total.counterexample:
            _, made = next(itertools.islice(episode.cases(claim, seed), len(episode.scores) - 1, None))
            limit = max(began + seconds - time.monotonic(), seconds / 3, 3.0)
            total.counterexample = shrink(claim, made, total.counterexample, _SHRINKING, limit)
    return unless_false_in_general(total.result(claim, seed))


def _hopeless(total: Tally) -> bool:
    """A claim whose code has raised, and has yet to give one answer, is broken."""
    return total.error is not None and not total.counts[Verdict.HELD] and total.counts.total() >= 200
