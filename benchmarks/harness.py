"""Times a piece of work in a forked process, checks its answer there, and stops it at a time limit."""

import multiprocessing
import resource
import signal
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

SLACK = 0.1  # seconds on top of a limit, for the page faults of a new process
_REPEAT_FOR, _SINGLE_FROM = 0.05, 1.5  # seconds
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class Options(NamedTuple):
    """How much to run: ``tiny`` only shows that the benchmark works."""

    size: str

    def pick(self, tiny, default, more=()):
        return {"tiny": [*tiny], "default": [*default], "full": [*default, *more]}[self.size]

    @property
    def patience(self):
        """The most seconds that a peer's setting may take."""
        return {"tiny": 1, "default": 15, "full": 300}[self.size]


class Entry(NamedTuple):
    """``prepare()`` is not timed, and returns the call that is. ``error`` judges that call's result."""

    name: str
    prepare: Callable[[], Callable[[], Any]]
    error: Callable[[Any], float]


class Timing(NamedTuple):
    name: str
    seconds: float
    megabytes: float = float("nan")
    error: float = float("nan")
    finished: bool = True


def in_child(function):
    """The function's result, or None if its process ran out of time."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(function()))
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        if child.exitcode != -signal.SIGALRM:
            raise RuntimeError(f"A measurement failed with exit status {child.exitcode}.") from None
        return None
    finally:
        child.join()


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT / 1e6


def measure(entry, limit=600.0, repeat=True):
    """The best time of some repetitions, and the growth of resident memory in the first."""

    def run():
        times, start = [], time.perf_counter()
        while True:
            call, before = entry.prepare(), peak_megabytes()
            signal.setitimer(signal.ITIMER_REAL, 0 if times else limit + SLACK)
            began = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - began)
            signal.setitimer(signal.ITIMER_REAL, 0)
            if len(times) == 1:
                megabytes, error = peak_megabytes() - before, float(entry.error(result))
                start = time.perf_counter() - times[0]
            del call, result
            enough = time.perf_counter() - start > _REPEAT_FOR and (len(times) > 1 or times[0] > _SINGLE_FROM)
            if enough or not repeat:
                return Timing(entry.name, min(times), megabytes, error)

    return in_child(run) or Timing(entry.name, limit, finished=False)


def fastest(entries, accuracy, limit, best=None):
    """The fastest accurate entry. Each is stopped at ``limit``, or once it has lost to an earlier one.

    If none finished, the result is the limit; if all that finished were wrong, it is None.
    """
    for entry in entries:
        timing = measure(entry, best.seconds if best and best.finished else limit)
        if timing.finished and timing.error <= accuracy:
            best = timing if not (best and best.finished) or timing.seconds < best.seconds else best
        elif not timing.finished:
            best = best or timing
    return best


class Table:
    """A Markdown table, printed row by row. ``failures`` counts missed targets and wrong answers."""

    failures = 0
    judges_speed = True

    def __init__(self, title, *headings):
        print(f"\n### {title}\n")
        self.row(*headings)
        self.row(*["---"] * len(headings))

    def row(self, *cells):
        print("|", " | ".join(map(str, cells)), "|", flush=True)

    @staticmethod
    def verdict(met, word="MISSED"):
        if word != "WRONG" and not Table.judges_speed:
            return "not judged"
        Table.failures += not met
        return "met" if met else word


class Comparison(Table):
    def __init__(self, title, *headings):
        ours, theirs = ("lpmdp", "MB", "error"), ("Fastest peer", "time", "MB", "error")
        super().__init__(title, *headings, *ours, *theirs, "Ratio", "Target")

    def compare(self, case, ours, peer, target, accuracy):
        """Print one row, and return the ratio. Without a target it is only measured."""
        ratio = peer.seconds / ours.seconds if peer else float("inf")
        if not ours.error <= accuracy:
            verdict = self.verdict(False, "WRONG")
        elif not target:
            verdict = "measured"
        else:
            verdict = self.verdict(
                ratio >= target, "MISSED" if peer is None or peer.finished else "UNDECIDED"
            )
        if peer is None:
            theirs = "none was accurate", "", "", "", ""
        elif peer.finished:
            theirs = peer.name, *figures(peer), f"{ratio:.3g}×"
        else:
            theirs = "all stopped", f"> {duration(peer.seconds)}", "", "", f"> {ratio:.3g}×"
        self.row(*case, *figures(ours), *theirs, f"{target:g}× {verdict}" if target else verdict)
        return ratio


def figures(timing):
    return duration(timing.seconds), f"{timing.megabytes:.0f}", f"{timing.error:.0e}"


def duration(seconds):
    scale, unit = (1e6, "µs") if seconds < 1e-3 else (1e3, "ms") if seconds < 1 else (1, "s")
    return f"{seconds * scale:.3g} {unit}" if seconds * scale < 999 else f"{seconds * scale:.0f} {unit}"
