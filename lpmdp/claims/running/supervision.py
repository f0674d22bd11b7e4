"""Stops a trial that does not end, and keeps Ctrl-C from being lost inside one.

A signal handler raises an exception in whatever code is running. That code may swallow it, and numba turns it
into a SystemError. So the handler also records the exception, which is raised again when the trial ends.
"""

import os
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from lpmdp.instances.cases import Case

_GRACE = 5.0  # seconds past the limit, after which a worker that cannot be stopped otherwise is ended
_LONGEST_GAP = 5.0  # seconds charged between two ticks, so that a suspended process is not taken to hang
_SHORTEST_TICK = 0.01  # seconds; at shorter intervals the handler would leave no time for anything else
_ENGINE = Path(__file__).parents[1]


class Overdue(BaseException):
    """A trial passed its time limit. Like Ctrl-C, it is not caught by ``except Exception``."""

    case: Case | None


class _Clock(threading.local):
    limit = float("inf")
    in_worker = False
    ticked = 0.0
    started: float | None = None  # of the trial that is running
    pending: BaseException | None = None


_clock = _Clock()


class Timed:
    """The context in which a claim's code is evaluated on one case, or on symbols."""

    def __init__(self, case: Case | None = None) -> None:
        self._case = case

    def __enter__(self) -> None:
        _clock.started = time.monotonic()

    def __exit__(self, kind: Any, error: BaseException | None, trace: Any) -> None:
        pending, _clock.pending, _clock.started = _clock.pending, None, None
        if isinstance(pending, Overdue):
            pending.case = self._case
        if pending is not None and pending is not error:
            raise pending from None


@contextmanager
def supervised(limit: float, in_worker: bool = False) -> Iterator[None]:
    """Allow each trial inside ``limit`` seconds. Only the main thread can handle signals."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) is signal.default_int_handler:
                    stack.callback(signal.signal, number, signal.signal(number, _interrupt))
            if hasattr(signal, "setitimer") and signal.getsignal(signal.SIGALRM) is not None:
                _clock.limit, _clock.in_worker = limit, in_worker
                period = min(max(limit / 4, _SHORTEST_TICK), 1.0)
                if in_worker:
                    stack.callback(signal.setitimer, signal.ITIMER_PROF, 0)
                    _postpone_exit()
                previous = signal.signal(signal.SIGALRM, _tick)
                stack.callback(signal.setitimer, signal.ITIMER_REAL, *signal.getitimer(signal.ITIMER_REAL))
                stack.callback(signal.signal, signal.SIGALRM, previous)
                stack.callback(signal.setitimer, signal.ITIMER_REAL, 0)
                signal.setitimer(signal.ITIMER_REAL, period, period)
        yield


def _interrupt(number: int, frame: FrameType | None) -> NoReturn:
    _raise(KeyboardInterrupt())


def _tick(number: int, frame: FrameType | None) -> None:
    before = _clock.ticked
    now = _clock.ticked = time.monotonic()
    if _clock.in_worker:
        _postpone_exit()
    if _clock.started is None:
        return
    _clock.started += max(now - max(before, _clock.started) - _LONGEST_GAP, 0.0)
    modules = (caller.f_globals.get("__name__") for caller, _ in traceback.walk_stack(frame))
    if "numba.core.compiler" in modules:  # compiling is not charged to the claim
        _clock.started = now
    if _clock.in_worker and now - _clock.started > _clock.limit + _GRACE:
        os._exit(1)  # the claim swallows every exception
    if now - _clock.started > _clock.limit:
        _raise(Overdue(f"a trial did not end within {_clock.limit:g} s (--timeout allows more)"))


def _postpone_exit() -> None:
    """No handler runs while native code loops. This timer counts CPU time, and then ends the process."""
    signal.setitimer(signal.ITIMER_PROF, min(_clock.limit + _GRACE, 1e8))


def _raise(error: BaseException) -> NoReturn:
    if _clock.started is not None:
        _clock.pending = error
    raise error


def claims_own_traceback(error: BaseException) -> str:
    """The traceback without the frames of the engine."""
    shown = traceback.TracebackException.from_exception(error)
    shown.stack[:] = [frame for frame in shown.stack if not Path(frame.filename).is_relative_to(_ENGINE)]
    return "".join(shown.format())
