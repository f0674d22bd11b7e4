"""Finds claims by id, by pattern or in a user's file, and replays a saved counterexample on its claim."""

import difflib
import fnmatch
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from lpmdp.claims.loading import load_file, load_named
from lpmdp.claims.running.workers import LONG_TIMEOUT, Workers
from lpmdp.claims.search.replay import retest
from lpmdp.claims.search.result import Result
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.storage import counterexample
from lpmdp.errors import InvalidProblem
from lpmdp.formats.files import PathLike
from lpmdp.model.checks import printable, quoted
from lpmdp.theorems import catalogue


def select(pattern: str) -> list[Claim]:
    """The claims that an id, a glob of ids, ``FILE.py:NAME`` or ``FILE.py`` stands for."""
    if pattern.endswith(".py"):
        found = [(pattern, *item) for item in vars(load_file(pattern)).items() if isinstance(item[1], Claim)]
        if not found:
            raise InvalidProblem(f"{quoted(pattern)} has no claim. Decorate a function with @lpmdp.claim.")
        return [_from_file(*parts) for parts in found]
    if ":" in pattern:
        file, _, name = pattern.rpartition(":")
        return [_from_file(file, name, load_named(pattern))]
    claims = [claim for name, claim in catalogue().items() if fnmatch.fnmatchcase(name, pattern)]
    if not claims:
        near = difflib.get_close_matches(pattern, catalogue(), n=1)
        cure = f"Did you mean {near[0]}?" if near else "`lpmdp claims` lists them; your own is FILE.py:NAME."
        raise InvalidProblem(f"No claim matches {quoted(pattern)}. {cure}")
    return claims


def find(name: str) -> Claim:
    first, *others = select(name)
    if others:
        raise InvalidProblem(
            f"{quoted(name)} stands for {len(others) + 1} claims. Name one: {quoted(first.address)}."
        )
    return first


def _from_file(file: str, name: str, claim: object) -> Claim:
    if not isinstance(claim, Claim):
        raise InvalidProblem(f"{quoted(name)} is not a claim. Decorate it with @lpmdp.claim(over=...).")
    return replace(
        claim,
        id=name if claim.id in ("<lambda>", "duality") else claim.id,
        address=f"{Path(file).resolve()}:{name}",
    )


def from_source(claims: Iterable[Claim], source: str) -> list[Claim]:
    """Those with this source, such as "talk", or whose topic or authors contain the word."""
    word = source.casefold()
    found = [c for c in claims if word == c.source or word in f"{c.topic} {c.after}".casefold()]
    if not found:
        raise InvalidProblem(
            f"No claim has the source {quoted(source)}. Use talk, literature, derived, an author or a topic."
        )
    return found


def replay(path: PathLike, claim: Claim | None = None, *, isolate: bool = False) -> Result:
    """Evaluate a claim afresh on a saved counterexample. The sides and the check in the file are not trusted.

    A claim of the catalogue is found by its id. Any other must be given, because a data file may never choose
    code to run. If it is the claim that the file names, the assumptions that were dropped are dropped again.
    """
    found = counterexample.load(path)
    claim = claim or catalogue().get(found.address)
    if claim is None:
        address = (
            shlex.quote(counterexample.relative(found.address)) if ":" in found.address else "FILE.py:NAME"
        )
        raise InvalidProblem(
            f"{quoted(found.claim)} is not in the catalogue, and replay runs only a file that you name. "
            f"If you trust it, add --claim {printable(address)}, or in Python pass claim=."
        )
    if claim.id == found.claim:
        for name in found.dropped:
            if name in claim.assumption_names:
                claim = claim.without(name)
    with Workers(1, isolate=isolate, patience=LONG_TIMEOUT) as workers:
        return Tally.of([workers.call(retest, claim, found.case)]).result(claim, 0)
