"""Runs checks on one solver, and shrinks each distinct failure once."""

import math
import re
import zlib
from collections.abc import Iterator, Sequence
from functools import partial

from lpmdp.claims.storage.code import python_code
from lpmdp.instances.family import Family
from lpmdp.instances.record import Draws
from lpmdp.instances.sources import Seeded
from lpmdp.testing.checks import Plan
from lpmdp.testing.contract import Instance
from lpmdp.testing.findings import Fault, Finding, Skip, Undecided
from lpmdp.testing.kinds import family
from lpmdp.testing.report import Failure, Result, Status
from lpmdp.testing.session import Session
from lpmdp.testing.shrinking import RESTARTS, Shrinker

_AFTER_FAILURE = 15.0  # seconds in the solver, shrinking included


class Runner:
    def __init__(
        self, session: Session, seed: int, effort: float, given: Sequence[Instance] | None, exit_first: bool
    ) -> None:
        self.session, self.seed, self._effort, self._given = session, seed, effort, given
        self._failures: list[Failure] = []
        self._deadline = -math.inf if exit_first else math.inf

    @property
    def solver_name(self) -> str:
        solver = self.session.solver
        return getattr(solver.func if isinstance(solver, partial) else solver, "__name__", "solver")

    @property
    def has_instances(self) -> bool:
        return self._given is None or bool(self._given)

    def run(self, plan: Plan) -> Result:
        if reason := plan.kind.refusal or self._stopped():
            return Result(plan.name, Status.SKIPPED, reason=reason)
        passed, doubts, reason, source = 0, 0, "", family(self.session.contract, plan.kind)
        failures: dict[Failure, None] = {}
        for instance, draws in self._instances(plan, source):
            if self._stopped():
                break
            try:
                plan.judge(self.session, instance)
                passed += 1
            except Undecided as doubt:
                doubts += 1
                reason = f"{doubts} inconclusive: {doubt}"
            except Skip as skip:
                reason = str(skip)
                break
            except Finding as finding:  # go on if possible, so that one fault does not hide another
                failures[self._known(finding) or self._record(plan, finding, instance, draws, source)] = None
        status = Status.FAILED if failures else Status.PASSED if passed else Status.SKIPPED
        if status is Status.SKIPPED:
            reason = reason or "no instances"
        return Result(plan.name, status, passed, reason, tuple(failures))

    def _stopped(self) -> str:
        """Once a solver has failed, the search for further faults must stay cheap."""
        for failure in self._failures:
            if failure.kind in RESTARTS or self.session.seconds > self._deadline:
                return f"not run after the {failure.kind} in {failure.check}"
        return ""

    def _instances(self, plan: Plan, source: Family) -> Iterator[tuple[Instance, Draws | None]]:
        if self._given is not None:
            yield from ((instance, None) for instance in self._given)
            return
        for index in range(max(round(plan.kind.count * self._effort), 1)):
            choices = Seeded([self.seed, zlib.crc32(plan.name.encode()), index])
            draws = Draws(choices, plan.kind.preset(choices, index, self.session.contract.tolerance))
            yield source.build(draws).instance, draws

    def _known(self, finding: Finding) -> Failure | None:
        alike = (f for f in self._failures if finding.is_like(f.kind, f.subject))
        return next((f for f in alike if finding.cause in (None, f.cause)), None)

    def _record(
        self, plan: Plan, finding: Finding, instance: Instance, draws: Draws | None, source: Family
    ) -> Failure:
        self._deadline = min(self._deadline, self.session.seconds + _AFTER_FAILURE)
        # A solver that has never answered may be slow to start, so each trial would take the full limit.
        if draws is not None and (finding.kind is not Fault.HANG or self.session.has_answered):
            shrinker = Shrinker(finding, instance, source, draws)
            shrinker.run(self.session, plan.judge)
            finding, instance = shrinker.finding, shrinker.instance
        name = getattr(self.session.solver, "__name__", "")  # a partial has none, since it binds more
        name = name if name.isidentifier() else "solver"
        only, arguments = re.sub(r"^correct\..*", "correct.*", plan.name), self.session.contract.arguments()
        code = (
            f"{python_code(instance, 'instance').rstrip()}\n"
            f"print(lpmdp.testing.check_solver({name}, {arguments}, on=[instance], only={only!r}))"
        )
        told = (finding.kind, finding.subject, finding.message, finding.cause)
        self._failures.append(Failure(plan.name, *told, instance, finding.expected, finding.actual, code))
        return self._failures[-1]
