"""The search for a counterexample."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lpmdp.claims.running.workers import SHORT_TIMEOUT, Halt, Workers
from lpmdp.claims.search import shrink
from lpmdp.claims.search.episodes import Episode, take_turn
from lpmdp.claims.search.replay import reproduces, retest
from lpmdp.claims.search.result import Result
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.statements.claim import Claim, checked_claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.checkpoint import Checkpoint
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.formats.files import PathLike
from lpmdp.instances.bounds import checked_range
from lpmdp.model.checks import checked_count

SECONDS = 30.0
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
        begun = self.begun | {one.number: one for one in episodes}
        settled, total = self.settled, Tally.of([self.total])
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
        return Tally.of((self.total, *(self.begun[number].tally for number in sorted(self.begun))))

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
    timeout: float | None = None,
    isolate: bool = False,
    progress: Callable[[Result], None] | None = None,
) -> Result:
    """Search a claim's family for a counterexample, then shrink and certify it. Stored examples are not used.

    Args:
        seconds: how long to search; 30 if there is no trial budget either. Shrinking may add a third.
        trials: a budget under which the result depends on the seed alone, not on workers or interruptions.
        jobs: the number of workers; by default one for each core.
        scheduler: the address of a Dask cluster to run on.
        checkpoint: a file that keeps the work done, and from which the same claim and seed resume.
        timeout: the seconds after which one trial is stopped, which ends the search as inconclusive.
            By default it is 20, or ``seconds`` if that is more.
        isolate: run a user's claim in a worker even with one job, so that a crash cannot end this process.
        progress: called now and then with the result so far.
    """
    checked_claim(claim)
    checked_count(seed, "seed", 0)
    if trials is not None:
        checked_count(trials, "trials")
    if seconds is None:
        seconds = SECONDS if trials is None else math.inf
    checked_range(seconds, "seconds", 0, math.inf)

    state = _Progress()
    halts: list[Halt] = []
    file = Checkpoint(checkpoint, [claim], ("falsify", seed), lambda: state.to_document())
    patience = max(SHORT_TIMEOUT, seconds) if seconds < math.inf else SHORT_TIMEOUT
    with Workers(jobs, scheduler, timeout, isolate, patience) as workers:

        def unchanged(saved: _Progress) -> bool:
            return workers.call(reproduces, claim, saved.tally()) is True

        state = file.read(_Progress.from_document, unchanged) or state
        for old in (found for found in file.carried if found.claim == claim.id):
            if (again := Tally.of([workers.call(retest, claim, old.case)])).counterexample:
                return again.result(claim, seed)

        began, alone, turn = time.monotonic(), jobs is None and scheduler is None, _TURNS[0]
        with file:
            while (left := began + seconds - time.monotonic()) > 0 and not (
                halts or _hopeless(state.tally())
            ):
                lanes = 1 if alone else workers.count
                if not (waiting := state.waiting(trials, 64 * lanes)):
                    break
                shares = filter(None, (waiting[k::lanes] for k in range(lanes)))
                tasks = [(claim, share, seed, trials, min(turn, left)) for share in shares]
                for _, output in workers.run(take_turn, tasks, alone):
                    if isinstance(output, Halt):
                        halts.append(output)
                    else:
                        state.record(output)
                file.tick()
                if progress is not None:
                    progress(state.tally().result(claim, seed))
                alone, turn = False, min(_TURNS[1], max(_TURNS[0], (time.monotonic() - began) / 4))

        total = Tally.of([state.tally(), *halts[:1]])
        if episode := state.refuting():
            limit = max(began + seconds - time.monotonic(), seconds / 3, 3.0)
            shrunk = workers.call(_shrunk, claim, episode, seed, limit)
            total.counterexample = total.counterexample if isinstance(shrunk, Halt) else shrunk
    return total.result(claim, seed)


def _shrunk(claim: Claim, episode: Episode, seed: int, seconds: float) -> Counterexample | None:
    found = episode.tally.counterexample
    return found and shrink.shrink(claim, episode.last_values(claim, seed), found, seconds)


def _hopeless(total: Tally) -> bool:
    """A claim whose code has raised, and has yet to give one answer, is broken."""
    return total.error is not None and not total.counts[Verdict.HELD] and total.counts.total() >= 200
