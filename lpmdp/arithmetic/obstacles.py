"""What can stop an exact computation, and a record of it that an ``except`` clause cannot erase."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import NoReturn

from lpmdp.errors import LpmdpError


class Obstacle(LpmdpError):
    """``frames`` lists the calls that led to it, with their lines, the innermost first."""

    frames: list[tuple[FrameType, int]]


class NotRunnable(Obstacle):
    """The computation rounds, calls code that does, or is too long."""


class Undecided(Obstacle):
    """A ball is too wide to settle a comparison. More precision may help."""


@dataclass
class Ledger:
    """The work that a computation may still do, in operations on small numbers, and its first obstacle."""

    work: float
    obstacle: Obstacle | None = None


_LEDGER: ContextVar[Ledger | None] = ContextVar("ledger", default=None)


@contextmanager
def recording(work: float) -> Iterator[Ledger]:
    token = _LEDGER.set(ledger := Ledger(work))
    try:
        yield ledger
    finally:
        _LEDGER.reset(token)


def stop(obstacle: Obstacle) -> NoReturn:
    """Record an obstacle and raise it. NumPy, or the claim itself, may catch it and go on."""
    obstacle.frames = list(traceback.walk_stack(sys._getframe(1)))
    if (ledger := _LEDGER.get()) is not None and ledger.obstacle is None:
        ledger.obstacle = obstacle
    raise obstacle


def spend(work: float) -> None:
    """Count work. A limit on work, unlike one on time, gives the same verdict on every machine."""
    if (ledger := _LEDGER.get()) is not None:
        ledger.work -= work
        if ledger.work < 0:
            stop(NotRunnable("the computation is too long for exact arithmetic"))
