"""Runs claims on their stored examples and on seeded instances of their families, or on a user's model."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from lpmdp.claims.search.result import Result
from lpmdp.claims.search.shrink import shrink
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.search.workers import Workers
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.checkpoint import Checkpoint, fingerprint
from lpmdp.errors import InvalidProblem
from lpmdp.formats.files import PathLike
from lpmdp.instances.cases import NotApplicable
from lpmdp.instances.draws import Draws
from lpmdp.instances.sources import Seeded
from lpmdp.model.checks import checked_count
from lpmdp.model.mdp import MDP
from lpmdp.solvers.warm_up import PARTS

_MANY = 30  # stretches from which a sweep is taken to need every kernel
_STRETCH = 25  # instances in one task
_SHRINKING = 300  # trials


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
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> list[Result]:
    """One result for each claim, whatever the number of workers.

    Args:
        instances: how many to draw for each claim, in place of its own number.
        model: run on this model, in place of the families' own and of the stored examples.
        jobs: the number of workers; by default one for each core.
        scheduler: the address of a Dask cluster to run on.
        checkpoint: a file that keeps the work done, and from which the same call resumes.
    """
    checked_count(seed, "seed", 0)
    if instances is not None:
        checked_count(instances, "instances", 0)
    done: dict[tuple[int, int], Tally] = {}
    tasks, placed = [], []
    for index, claim in enumerate(claims):
        if not isinstance(claim, Claim):
            raise InvalidProblem(f"A {type(claim).__name__} is not a claim. Decorate it with @lpmdp.claim.")
        try:
            placed.append(claim if model is None else _around(claim, model))
        except NotApplicable as error:
            done[index, 0] = Tally.set_aside(str(error))
            continue
        count = _count(placed[-1], seed) if instances is None else instances
        step = count if claim.expected == Verdict.REFUTED else _STRETCH  # a stored example ends it at once
        for start in range(0, count or 1, step or 1):
            tasks.append((placed[-1], index, seed, start, min(start + step, count)))

    def state() -> list[object]:
        return [[*key, tally.to_document()] for key, tally in done.items()]

    file = Checkpoint(checkpoint, lambda: fingerprint(claims, seed, instances, mdp=model), state)
    done |= file.read(lambda rows: {(i, start): Tally.from_document(x) for i, start, x in rows}) or {}
    waiting = [task for task in tasks if (task[1], task[3]) not in done]
    with Workers(jobs, scheduler) as workers, file:
        progress(len(tasks) - len(waiting), len(tasks))
        if len(waiting) >= _MANY and scheduler is None and workers.count > 1:
            list(workers.run(_rehearse, [(waiting[0][0], part) for part in range(len(PARTS))]))
        outputs = workers.run(_stretch, waiting, here=len(waiting) <= 1 and scheduler is None)
        for count, (key, tally) in enumerate(outputs, len(tasks) - len(waiting) + 1):
            done[key] = tally
            file.tick()
            progress(count, len(tasks))

    totals = [Tally() for _ in claims]
    for index, start in sorted(done):
        if totals[index].counterexample is None:
            totals[index].add(done[index, start])
    results = [
        total.result(claim, seed, model is not None) for total, claim in zip(totals, claims, strict=True)
    ]
    return [unless_false_in_general(result) for result in results]


def _rehearse(_: Claim, part: int) -> None:
    PARTS[part]()


def unless_false_in_general(result: Result) -> Result:
    """Finding no counterexample to a claim that is known to have one settles nothing."""
    if result.verdict == Verdict.HELD and result.claim.expected == Verdict.REFUTED:
        return replace(result, reason="it is false in general, but held on the instances tried")
    return result


def _around(claim: Claim, model: MDP) -> Claim:
    family = claim.family.around(model)
    if model.n_pairs > claim.max_pairs:
        raise NotApplicable(f"too costly: it takes at most {claim.max_pairs:,} state-action pairs")
    return replace(claim, family=family, examples=tuple)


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
    return max(1, min(claim.instances, 8, 1200 // model.n_pairs)) if varies else 1


def _stretch(claim: Claim, index: int, seed: int, start: int, stop: int) -> tuple[tuple[int, int], Tally]:
    """Instances start … stop − 1, up to a counterexample. The first stretch has the stored ones too."""
    tally = Tally()
    for case in claim.stored_cases() if start == 0 else ():
        if tally.test(claim, case).verdict == Verdict.REFUTED:
            return (index, start), tally
    for number in range(start, stop):
        draws = Draws(Seeded([seed, zlib.crc32(claim.id.encode()), number]))
        try:
            case = claim.family.build(draws)
        except NotApplicable as error:
            tally.add(Tally.set_aside(str(error)))
            continue
        tally.test(claim, case)
        if tally.counterexample is not None:
            if claim.family.model is None and claim.expected == Verdict.HELD:
                tally.counterexample = shrink(claim, draws.made, tally.counterexample, _SHRINKING)
            break
    return (index, start), tally
