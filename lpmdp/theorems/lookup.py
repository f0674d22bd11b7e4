"""Finds claims by id, by pattern or in a user's file, and replays a saved counterexample on its claim."""

import ast
import difflib
import fnmatch
import functools
from dataclasses import replace
from pathlib import Path

from lpmdp.claims.loading import load_file, load_named
from lpmdp.claims.search.result import Result
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.storage import saved
from lpmdp.errors import InvalidProblem
from lpmdp.formats.files import PathLike
from lpmdp.instances.cases import model_of
from lpmdp.model.checks import quoted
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
        claim, id=name if claim.id == "<lambda>" else claim.id, address=f"{Path(file).resolve()}:{name}"
    )


def replay(path: PathLike, claim: Claim | None = None) -> Result:
    """Evaluate a claim afresh on a saved counterexample. The sides and the check in the file are not trusted.

    By default the claim is the one that the file names, in the catalogue or in a user's file of claims.
    """
    found = saved.load(path)
    if claim is None:
        claim = functools.reduce(Claim.without, found.dropped, _named_by(found.address))
    if reason := claim.family.bounds.unmet(model_of(found.instance)):
        return Tally.set_aside(reason).result(claim, 0)
    tally = Tally()
    tally.test(claim, found.case)
    return tally.result(claim, 0)


def _named_by(address: str) -> Claim:
    """A data file must not be able to run any script that it likes, so only a file of claims is run."""
    file = address.rpartition(":")[0]
    if not address or address.endswith(".py") or (file and not _holds_claims(Path(file))):
        where = (
            f"{quoted(file)} is missing or defines no claim"
            if file
            else "It names no claim that can be found"
        )
        raise InvalidProblem(f"{where}. Name the claim with --claim FILE.py:NAME, or claim= in Python.")
    return find(address)


def _holds_claims(file: Path) -> bool:
    try:
        tree = ast.parse(file.read_bytes() if file.suffix == ".py" and file.is_file() else "")
    except (SyntaxError, ValueError):
        return False
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return any(
        ast.unparse(call.func).endswith("claim") and any(keyword.arg == "over" for keyword in call.keywords)
        for call in calls
    )
