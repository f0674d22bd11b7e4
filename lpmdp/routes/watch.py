"""Lets the claims engine see which solutions a claim was computed from, and so how far to trust it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from lpmdp.model.solution import Solution

_seen: ContextVar[list[Solution] | None] = ContextVar("solutions", default=None)


def noted(solution: Solution) -> Solution:
    """Every route passes its answer through here."""
    seen = _seen.get()
    # A long loop of solves would fill the memory. The engine needs at least one of each accuracy.
    if seen is not None and (len(seen) < 1000 or _kind(solution) not in map(_kind, reversed(seen))):
        seen.append(solution)
    return solution


def _kind(solution: Solution) -> tuple[bool, bool]:
    return solution.by_cvxpy, solution.problem.is_linear


@contextmanager
def watching() -> Iterator[list[Solution]]:
    """Collect the solutions made inside. A watch inside another shares its list."""
    outer = _seen.get()
    seen = [] if outer is None else outer
    token = _seen.set(seen)
    try:
        yield seen
    finally:
        _seen.reset(token)
