"""Makes a failing instance small and its numbers round, while it keeps failing in the same way."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from lpmdp.errors import LpmdpError
from lpmdp.instances import simpler
from lpmdp.instances.cases import model_of
from lpmdp.instances.family import Family
from lpmdp.instances.record import Draws, values_of
from lpmdp.instances.sources import Seeded
from lpmdp.model.mdp import MDP
from lpmdp.testing.contract import Instance
from lpmdp.testing.findings import Fault, Finding, NoCertifiedAnswer, Skip
from lpmdp.testing.process.session import Session
from lpmdp.testing.tolerance import horizon

_TRIALS = 500  # on small models; a larger one counts as several
_SECONDS = 4.0  # in the solver
RESTARTS = {Fault.HANG: 5, Fault.NATIVE_CRASH: 8}  # trials that may each cost a new process


class _Spent(Exception):
    """A budget has run out."""


def relative_size(finding: Finding, mdp: MDP) -> float:
    """The error as a share of the largest possible value, and at most 1."""
    return min(finding.error / (mdp.reward_scale * horizon(mdp)), 1.0)


class Shrinker:
    def __init__(self, session: Session, judge: Callable[[Session, Instance], None], family: Family) -> None:
        self._session, self._judge, self._family = session, judge, family
        self._trials, self._restarts = 0.0, 0

    def run(self, finding: Finding, instance: Instance, draws: Draws) -> tuple[Finding, Instance]:
        """The simplest instance reached on which the error is not much smaller than at first."""
        self._finding, self._instance, self._made = finding, instance, draws.made
        self._cause = finding.cause
        self._least = relative_size(finding, model_of(instance)) / 10
        self._deadline = self._session.seconds + _SECONDS
        with suppress(_Spent), self._session.hurried():
            before = None
            while before is not self._made:
                before = self._made
                for size in simpler.sizes(self._made):
                    while any(map(self._take, self._smaller(size))):
                        pass
                for place in simpler.places(self._made):
                    any(map(self._take, simpler.rounder(self._made, place)))
        if finding.kind is Fault.HANG and self._instance is not instance:  # it was seen under a shorter limit
            again = self._attempt(self._instance)
            return (again, self._instance) if again and again.kind is Fault.HANG else (finding, instance)
        self._finding.cause = finding.cause  # round numbers fit many causes by chance
        return self._finding, self._instance

    def _smaller(self, size: str) -> Iterator[dict[str, Any]]:
        if (draw := self._made.get(size)) is None:  # an earlier step took this size away
            return
        for count in sorted({int(draw.low), 2, draw.value // 2, 3 * draw.value // 4}):
            if draw.low <= count < draw.value - 1:
                yield values_of(self._made) | {size: count}
        if draw.value > draw.low:
            yield from simpler.smaller(self._made, size)

    def _take(self, given: dict[str, Any]) -> bool:
        old, draws = self._finding, Draws(Seeded(0), given)
        self._trials += max(1, given["state"] / 8)
        spent = self._trials > _TRIALS or self._session.seconds > self._deadline
        if spent or self._restarts >= RESTARTS.get(old.kind, 2):
            raise _Spent
        try:
            candidate = self._family.build(draws).instance
        except LpmdpError:
            return False
        if (new := self._attempt(candidate)) is None:
            return False
        self._restarts += new.kind in RESTARTS
        is_alike = new.group == old.group and self._cause in (None, new.cause)
        if taken := is_alike and relative_size(new, model_of(candidate)) >= self._least:
            self._finding, self._instance, self._made = new, candidate, draws.made
        return taken

    def _attempt(self, instance: Instance) -> Finding | None:
        try:
            self._judge(self._session, instance)
        except Finding as finding:
            return finding
        except (Skip, NoCertifiedAnswer):
            pass
        return None
