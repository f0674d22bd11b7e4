"""The catalogue of claims, one topic a module. Every claim at the top level of a module here is in it."""

import importlib
import pkgutil
from functools import cache

from lpmdp.claims.statements.claim import Claim

_TOPICS = ("lp", "qlp", "reps", "qreps", "lbe", "sbe", "bias", "game", "propagation", "factored", "variant")


@cache
def catalogue() -> dict[str, Claim]:
    """The claims by id, in the order of the talk."""
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    claims = [value for module in modules for value in vars(module).values() if isinstance(value, Claim)]
    return {claim.id: claim for claim in sorted(claims, key=_place)}


def _place(claim: Claim) -> int:
    topic = claim.id.partition(".")[0]
    return _TOPICS.index(topic) if topic in _TOPICS else len(_TOPICS)
