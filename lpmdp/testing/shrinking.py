"""Makes a failing instance small and its numbers round, while it keeps failing in the same way."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from lpmdp.instances import simpler
from lpmdp.instances.family import Family
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.sources import Seeded
from lpmdp.testing.contract import Instance
from lpmdp.testing.findings import Fault, Finding, Skip, Undecided
from lpmdp.testing.session import Session

_TRIALS = 500
_SECONDS = 4.0  # in the solver
RESTARTS = {Fault.HANG: 5, Fault.NATIVE_CRASH: 8}  # trials that may each cost a new process


class _Spent(Exception):
    """A budget has run out."""


class Shrinker:
    """``finding`` and ``instance`` are the simplest so far."""

    def __init__(self, finding: Finding, instance: Instance, family: Family, draws: Draws) -> None:
        self.finding, self.instance, self._family, self._made = finding, instance, family, draws.made
        self._trials = self._restarts = 0

    def run(self, session: Session, judge: Callable[[Session, Instance], None]) -> None:
        deadline = session.seconds + _SECONDS

        def take(given: dict[str, Any]) -> bool:
            self._trials += 1
            spent = self._trials > _TRIALS or session.seconds > deadline
            if spent or self._restarts >= RESTARTS.get(self.finding.kind, 2):
                raise _Spent
            return self._take(given, lambda instance: judge(session, instance))

        with suppress(_Spent), session.hurried():
            before = None
            while before is not self._made:
                before = self._made
                for size in simpler.sizes(self._made):
                    while any(map(take, self._smaller(size))):
                        pass
                for place in simpler.places(self._made):
                    any(map(take, simpler.rounder(self._made, place)))

    def _smaller(self, size: str) -> Iterator[dict[str, Any]]:
        draw = self._made[size]
        for count in sorted({int(draw.low), 2, draw.value // 2, 3 * draw.value // 4}):
            if draw.low <= count < draw.value - 1:
                yield values_of(self._made) | {size: count}
        if draw.value > draw.low:
            yield from simpler.smaller(self._made, size)

    def _take(self, given: dict[str, Any], judge: Callable[[Instance], None]) -> bool:
        draws, old = Draws(Seeded(0), given), self.finding
        candidate = self._family.build(draws).instance
        try:
            judge(candidate)
        except (Skip, Undecided):
            pass
        except Finding as new:
            self._restarts += new.kind in RESTARTS
            if new.is_like(old.kind, old.subject) and old.cause in (None, new.cause):
                self.finding, self.instance, self._made = new, candidate, draws.made
                return True
        return False
