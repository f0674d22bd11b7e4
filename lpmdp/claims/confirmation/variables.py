"""Reads a claim's local variables."""

import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.relations import Relation
from lpmdp.instances.cases import Case


@contextmanager
def profiling(notice: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    """Report every call and return inside to ``notice``."""
    before = sys.getprofile()
    sys.setprofile(notice)
    try:
        yield
    finally:
        sys.setprofile(before)


def traced(claim: Claim, case: Case, position: int) -> tuple[Relation, dict[str, Any]]:
    """A relation, and the function's local variables when it was returned or yielded."""
    function = inspect.unwrap(claim.function)
    snapshots: list[dict[str, Any]] = []

    def notice(frame: FrameType, event: str, _: Any) -> None:
        if event == "return" and frame.f_code is getattr(function, "__code__", None):
            snapshots.append(dict(frame.f_locals))

    with profiling(notice):
        relation = claim.relations(case)[position]
    return relation, snapshots[position if inspect.isgeneratorfunction(function) else -1] if snapshots else {}
