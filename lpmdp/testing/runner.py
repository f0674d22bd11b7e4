"""Runs checks on one solver, and shrinks each distinct failure once."""

import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from lpmdp.claims.storage.code import python_code
from lpmdp.errors import LpmdpError
from lpmdp.instances.cases import model_of
from lpmdp.instances.family import Family
from lpmdp.instances.record import Draws
from lpmdp.instances.sources import Seeded
from lpmdp.testing.cases.family import family, preset
from lpmdp.testing.checks import Check
from lpmdp.testing.contract import Instance
from lpmdp.testing.findings import Fault, Finding, NoCertifiedAnswer, Skip
from lpmdp.testing.limitations import Advice, Limitation, explanation
from lpmdp.testing.process.session import Session
from lpmdp.testing.report import CheckResult, Failure, Status
from lpmdp.testing.shrinking import Shrinker, relative_size

_LARGER = 100  # times as large an error counts as another fault
_MAX_SHRUNK = 6  # failures in a run
_MAX_NATIVE_CRASHES = 5  # checks that may end in one, since each costs a new process
# Seconds in the solver, after which a check or a run that has already failed tries no more instances.
_FAILED_CHECK_SECONDS, _FAILED_RUN_SECONDS = 10.0, 120.0


class Runner:
    def __init__(
        self, session: Session, seed: int, effort: float, given: Sequence[Instance] | None, exit_first: bool
    ) -> None:
        self.session, self.seed = session, seed
        self._effort, self._given, self._exit_first = effort, given, exit_first
        self._failures: dict[Failure, tuple[object, ...]] = {}  # with what the same fault would share
        self._evidence: dict[Limitation, list[tuple[Instance, Finding]]] = {}
        self._native_crashes, self._stop = 0, ""

    @property
    def solver_name(self) -> str:
        solver = self.session.solver
        return getattr(solver.func if isinstance(solver, partial) else solver, "__name__", "solver")

    @property
    def has_instances(self) -> bool:
        return self._given is None or bool(self._given)

    def advice(self) -> Advice | None:
        """Only a whole run can show that a solver has no other failures."""
        if self._stop or not self._failures or not all(failure.fits for failure in self._failures):
            return None
        return Advice.of(self.session.contract, self._evidence)

    def run(self, check: Check) -> CheckResult:
        if reason := check.refusal or self._stop:
            return CheckResult(check.name, Status.SKIPPED, reason=reason)
        passed, undecided, reason, began = 0, 0, "", self.session.seconds
        source = family(self.session.contract, check.kind)
        failures: dict[Failure, None] = {}
        for instance, draws in self._instances(check, source):
            try:
                check.judge(self.session, instance)
                passed += 1
            except NoCertifiedAnswer as cause:
                undecided += 1
                reason = f"{undecided} inconclusive: {cause}"
            except Skip as skip:
                reason = str(skip)
                break
            except Finding as finding:  # go on if possible, so that one fault does not hide another
                failures[self._failure(check, finding, instance, draws, source)] = None
                self._native_crashes += finding.kind is Fault.NATIVE_CRASH
                if (
                    self._exit_first
                    or finding.kind is Fault.HANG
                    or self._native_crashes >= _MAX_NATIVE_CRASHES
                ):
                    self._stop = f"not run after the {finding.kind} in {check.name}"
                if finding.kind is Fault.NATIVE_CRASH:
                    break
            if self._failures and self.session.seconds > _FAILED_RUN_SECONDS:
                self._stop = f"not run, as the solver has failed and has taken {self.session.seconds:.0f} s"
            if self._stop or (failures and self.session.seconds - began > _FAILED_CHECK_SECONDS):
                break
        status = Status.FAILED if failures else Status.PASSED if passed else Status.SKIPPED
        if status is Status.SKIPPED:
            reason = reason or "no instances"
        return CheckResult(check.name, status, passed, reason, tuple(failures))

    def _instances(self, check: Check, source: Family) -> Iterator[tuple[Instance, Draws | None]]:
        if self._given is not None:
            yield from ((instance, None) for instance in self._given)
            return
        for index in range(check.count(self._effort)):
            choices = Seeded([self.seed, zlib.crc32(check.name.encode()), index])
            draws = Draws(choices, preset(self.session.contract, check.kind, choices, index))
            yield source.build(draws).instance, draws

    def _failure(
        self, check: Check, finding: Finding, instance: Instance, draws: Draws | None, source: Family
    ) -> Failure:
        """One that is known already, or else a new one."""
        fits = () if self._exit_first else explanation(instance, finding, partial(self._passes, check))
        for limitation in fits:
            self._evidence.setdefault(limitation, []).append((instance, finding))
        size, key = relative_size(finding, model_of(instance)), fits or finding.group
        for failure, known in self._failures.items():
            if known == key and (fits or size < _LARGER * failure.size):
                return failure
        # A solver that has never answered may be slow to start, so each trial would take the full limit.
        can_shrink = finding.kind is not Fault.HANG or self.session.has_answered
        if draws and can_shrink and len(self._failures) < _MAX_SHRUNK and not self.session.contract.samples:
            finding, instance = Shrinker(self.session, check.judge, source).run(finding, instance, draws)
        failure = Failure(
            check.name, finding.kind, finding.subject, finding.message, finding.cause, instance,
            finding.expected, finding.actual, self._code(check, instance), self.seed, size, finding.place,
            tuple(limitation.words for limitation in fits),
        )  # fmt: skip
        self._failures[failure] = key
        return failure

    def _passes(self, check: Check, instance: Instance) -> bool:
        try:
            check.judge(self.session, instance)
        except (Finding, Skip, NoCertifiedAnswer, LpmdpError):
            return False
        return True

    def _code(self, check: Check, instance: Instance) -> str:
        name = getattr(self.session.solver, "__name__", "")  # a partial has none, since it binds more
        name = name if name.isidentifier() else "solver"
        only, arguments = re.sub(r"^correct\..*", "correct.*", check.name), self.session.contract.arguments()
        return (
            self._import(name) + f"{python_code(instance, 'instance').rstrip()}\n"
            f"print(lpmdp.testing.check_solver({name}, {arguments}, on=[instance], only={only!r}))"
        )

    def _import(self, name: str) -> str:
        """The line that imports the solver, if its file is in the current folder and is not the script."""
        module = sys.modules.get(getattr(self.session.solver, "__module__", ""))
        if module is None or module.__name__ == "__main__" or not hasattr(module, name):
            return ""
        file = Path(getattr(module, "__file__", None) or "")
        return f"from {file.stem} import {name}\n" * (file.parent == Path.cwd() and file.stem.isidentifier())
