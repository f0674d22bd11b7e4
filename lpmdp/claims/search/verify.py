"""Runs claims on their stored examples and on seeded instances of their families, or on a user's model."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from lpmdp.claims.confirmation.judge import set_aside
from lpmdp.claims.running.workers import LONG_TIMEOUT, SHORT_TIMEOUT, Halt, Task, Workers
from lpmdp.claims.search.episodes import brief_search
from lpmdp.claims.search.replay import reproduces, retest
from lpmdp.claims.search.result import Result
from lpmdp.claims.search.shrink import shrink
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.statements.claim import Claim, checked_claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.checkpoint import Checkpoint
from lpmdp.formats.files import PathLike
from lpmdp.instances.cases import NotApplicable
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.sources import Seeded
from lpmdp.model.checks import checked_count
from lpmdp.model.mdp import MDP

_STRETCH = 25  # instances in one task
_SHRINKING = 300  # trials
# The short search of a user's claim: trials for each of the claim's instances, and seconds at most.
_SEARCH_TRIALS, _SEARCH_SECONDS = 20, 10.0
_CARRIED = -1  # where a counterexample from an outdated checkpoint stands among a claim's stretches

Stretches = dict[tuple[int, int], Tally]  # by the claim's index and the number of the first instance


def verify_claim(
    claim: Claim, *, seed: int = 0, instances: int | None = None, model: MDP | None = None
) -> Result:
    """Run one claim in this process. ``verify`` explains the arguments."""
    return verify([claim], seed=seed, instances=instances, model=model, jobs=1)[0]


def verify(
    claims: Sequence[Claim],
    *,
    seed: int = 0,
    instances: int | None = None,
    model: MDP | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    checkpoint: PathLike | None = None,
    timeout: float | None = None,
    isolate: bool = False,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Result]:
    """One result for each claim, whatever the number of workers. ``falsify`` explains the other arguments.

    Args:
        instances: how many to draw for each claim. By default each has its own number, and a user's claim
            is searched briefly as well.
        model: run on this model, in place of the families' own and of the stored examples.
    """
    checked_count(seed, "seed", 0)
    if instances is not None:
        checked_count(instances, "instances", 0)
    done: Stretches = {}
    tasks: list[Task] = []
    for index, claim in enumerate(map(checked_claim, claims)):
        try:
            tasks += _tasks(claim if model is None else _around(claim, model), index, seed, instances)
        except NotApplicable as error:
            done.setdefault((index, 0), Tally()).count(set_aside(str(error)))
    halts: dict[int, Halt] = {}

    def state() -> list[Any]:
        return [[*key, tally.to_document()] for key, tally in done.items()]

    def waiting() -> Iterator[Task]:
        for task in tasks:
            _, index, start, *_ = task
            refuted = any(one.counterexample for (i, at), one in done.items() if i == index and at < start)
            if (index, start) not in done and index not in halts and not refuted:
                yield task

    def total(stretches: Stretches, index: int) -> Tally:
        return Tally.of(stretches[key] for key in sorted(stretches) if key[0] == index)

    file = Checkpoint(checkpoint, claims, ("verify", seed, instances), state, model)
    with Workers(
        jobs, scheduler, timeout, isolate, SHORT_TIMEOUT if model is None else LONG_TIMEOUT
    ) as workers:

        def unchanged(saved: Stretches) -> bool:
            own = ((claim, total(saved, index)) for index, claim in enumerate(claims) if claim.by_user)
            return all(workers.call(reproduces, *task) is True for task in own)

        done |= (
            file.read(lambda rows: {(i, at): Tally.from_document(x) for i, at, x in rows}, unchanged) or {}
        )
        for index, claim in enumerate(claims):
            for old in (found for found in file.carried if found.claim == claim.id and model is None):
                if (again := Tally.of([workers.call(retest, claim, old.case)])).counterexample:
                    done[index, _CARRIED] = again
        with file:
            progress(len(done), len(tasks))
            for (_, index, start, *_), output in workers.run(_run, waiting(), alone=len(tasks) <= 1):
                if isinstance(output, Halt):
                    halts[index] = output
                else:
                    done[index, start] = output
                file.tick()
                progress(len(done), len(tasks))

    results = []
    for index, claim in enumerate(claims):
        tally = Tally.of([total(done, index), halts.get(index, Tally())])
        results.append(tally.result(claim, seed, own_model=model is not None))
    return results


def _around(claim: Claim, model: MDP) -> Claim:
    family = claim.family.around(model)
    if model.flow.n_pairs > claim.max_pairs:
        raise NotApplicable(f"too costly: it takes at most {claim.max_pairs:,} state-action pairs")
    if claim.too_costly is not None and (reason := claim.too_costly(model)):
        raise NotApplicable(f"too costly: {reason}")
    return replace(claim, family=family, examples=tuple)


def _tasks(claim: Claim, index: int, seed: int, instances: int | None) -> Iterator[Task]:
    count = _count(claim, seed) if instances is None else instances
    for start in range(0, count or 1, _STRETCH):
        yield claim, index, start, seed, min(start + _STRETCH, count)
    if claim.by_user and instances is None and (claim.family.model is None or count > 1):
        yield claim, index, count, seed, None


def _count(claim: Claim, seed: int) -> int:
    model = claim.family.model
    if model is None:
        return claim.instances
    draws = Draws(Seeded(seed))
    try:
        claim.family.build(draws)
    except NotApplicable:
        return 1
    varies = any(draw.low < draw.high for draw in draws.made.values())
    return max(1, min(claim.instances, 8, 1200 // model.flow.n_pairs)) if varies else 1


def _run(claim: Claim, index: int, start: int, seed: int, stop: int | None) -> Tally:
    """Instances start … stop − 1, or with no ``stop`` a short search. Either ends at a counterexample."""
    if stop is None:
        tally, given = brief_search(claim, seed, _SEARCH_TRIALS * claim.instances, _SEARCH_SECONDS)
    else:
        tally, given = _sample(claim, seed, start, stop)
    if tally.counterexample and given and claim.family.model is None and claim.expected == Verdict.HELD:
        tally.counterexample = shrink(claim, given, tally.counterexample, trials=_SHRINKING)
    return tally


def _sample(claim: Claim, seed: int, start: int, stop: int) -> tuple[Tally, dict[str, Any]]:
    tally = Tally()
    for case in claim.stored_cases() if start == 0 else ():
        if tally.test(claim, case, settle=claim.by_user).verdict == Verdict.REFUTED:
            return tally, {}
    for number in range(start, stop + 1):
        # A large model gets a single instance, which the claim's share of inconclusive ones cannot cover.
        second_chance = (
            claim.family.model and stop == 1 and claim.inconclusive and tally.counts[Verdict.INCONCLUSIVE]
        )
        if number == stop and not second_chance:
            break
        draws = Draws(Seeded([seed, zlib.crc32(claim.id.encode()), number]))
        if tally.draw_and_test(claim, draws, settle=claim.by_user).verdict == Verdict.REFUTED:
            return tally, values_of(draws.made)
    return tally, {}
