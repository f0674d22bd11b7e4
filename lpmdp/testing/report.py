"""The outcome of a run: every check, every skip with its reason, and each distinct failure once."""

import textwrap
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from itertools import zip_longest
from typing import Any

import numpy as np

from lpmdp.formats.numbers import finite_or_none
from lpmdp.instances.cases import subject_of
from lpmdp.model.checks import counted
from lpmdp.testing.contract import Instance
from lpmdp.testing.findings import Fault
from lpmdp.testing.limitations import Advice

FORMAT = 1
_ROWS = 12  # of expected beside actual
_SHOWN = 2  # failures that a short report shows in full
_LONGEST_CODE = 2500  # characters, in a short report
_LARGE = 0.01  # errors are ranked in steps of this factor


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True, eq=False, repr=False)
class Failure:
    """A fault, on the simplest instance found that shows it."""

    check: str
    kind: Fault
    subject: str  # the quantity that is wrong, or the exception or signal
    message: str
    cause: str | None  # a common mistake that would give this very answer
    instance: Instance
    expected: Any
    actual: Any
    code: str  # builds the instance and repeats the check
    seed: int
    size: float  # the error that was first seen, as a share of the largest value; 1 if it has no size
    place: str  # of a crash
    fits: tuple[str, ...]  # the limitations that would explain it

    @property
    def title(self) -> str:
        subject = subject_of(self.instance)
        instance = "a policy of " * (subject is not self.instance) + repr(subject)
        return f"{self.check}: {self.kind} on {instance}, with seed {self.seed}"

    def text(self, brief: bool = False) -> str:
        parts = [self.message]
        parts += [f"Likely cause: {self.cause}."] if self.cause else []
        parts += [_side_by_side(self.expected, self.actual)] if self.actual is not None else []
        details = textwrap.indent("\n".join(parts), "  ")
        code = self.code
        if brief and len(code) > _LONGEST_CODE:
            code = f"The code that repeats it is long. To see it, run only {self.check}, verbosely."
        return f"{self.title}\n{details}\n\n{code}"

    def __str__(self) -> str:
        return self.text()

    def to_json(self) -> dict[str, Any]:
        names = ("check", "kind", "subject", "message", "cause", "seed", "size", "place", "fits", "code")
        numbers = {name: finite_or_none(getattr(self, name)) for name in ("expected", "actual")}
        return {name: getattr(self, name) for name in names} | numbers

    def __repr__(self) -> str:
        return f"Failure({self.check}: {self.kind}, {self.cause or self.subject}, on {self.instance!r})"


@dataclass(frozen=True)
class CheckResult:
    """One check. Checks that fail in the same way share a ``Failure``."""

    name: str
    status: Status
    instances: int = 0  # that passed
    reason: str = ""  # for a skip, or for a part that was left out
    failures: tuple[Failure, ...] = ()

    @property
    def note(self) -> str:
        if not self.failures:
            count = counted(self.instances, "instance") if self.instances else ""
            return "; ".join(filter(None, (count, self.reason)))
        notes = (
            f"{failure.kind} ({failure.subject})" + f", as in {failure.check}" * (failure.check != self.name)
            for failure in self.failures
        )
        return "; ".join(dict.fromkeys(notes))


@dataclass(frozen=True, repr=False)
class Report:
    solver: str
    seed: int
    results: tuple[CheckResult, ...]
    advice: Advice | None = None  # the options to declare, if every failure fits some limitation
    unselected: int = 0  # checks that ``only`` left out
    false_alarm: float | None = None

    @property
    def failures(self) -> list[Failure]:
        """The largest first, and last those that a limitation would explain."""
        found = dict.fromkeys(failure for result in self.results for failure in result.failures)
        return sorted(
            found, key=lambda failure: (bool(failure.fits), failure.size < _LARGE, failure.size < _LARGE**2)
        )

    @property
    def skipped(self) -> dict[str, str]:
        """The reason, by check."""
        return {result.name: result.reason for result in self.results if result.status is Status.SKIPPED}

    @property
    def passed(self) -> bool:
        """Nothing failed, and something ran."""
        return not self.failures and len(self.skipped) < len(self.results)

    def __bool__(self) -> bool:
        return self.passed

    @property
    def summary(self) -> str:
        counts = Counter(result.status for result in self.results)
        tally = ", ".join(f"{counts[status]} {status}" for status in Status)
        verdict = "passed" if self.passed else "FAILED" if self.failures else "FAILED, since no check ran"
        tally += f", {self.unselected} not selected" * bool(self.unselected)
        chance = f"; chance of a false alarm at most {self.false_alarm:g}" if self.false_alarm else ""
        return f"{self.solver} {verdict} (checks: {tally}; seed {self.seed}{chance})"

    def sections(self, verbose: bool = False) -> list[str]:
        """The failures and what was not tested, or if ``verbose`` every check."""
        failures = self.failures
        if verbose:
            width = max((len(result.name) for result in self.results), default=0)
            table = "\n".join(f"{r.name:{width}}  {r.status:7}  {r.note}" for r in self.results)
            return list(filter(None, [table, *map(str, failures)]))
        shown = 1 if self.advice else _SHOWN
        others = [f"Also {x.title}: {x.message.splitlines()[-1].strip()}" for x in failures[shown:]]
        if (failed := sum(result.status is Status.FAILED for result in self.results)) > len(failures):
            others.append(
                f"All {failed} failed checks come down to the above. The verbose report lists them."
            )
        untested: dict[str, list[str]] = {}
        for result in (result for result in self.results if result.reason):
            label = "Skipped" if result.status is Status.SKIPPED else "Partly skipped"
            untested.setdefault(f"{label} ({result.reason})", []).append(result.name)
        skips = [f"{reason}: {', '.join(names)}" for reason, names in untested.items()]
        return [
            *(x.text(brief=True) for x in failures[:shown]),
            *map("\n".join, filter(None, (others, skips))),
        ]

    def text(self, verbose: bool = False) -> str:
        return "\n\n".join([*self.sections(verbose), *[str(self.advice)] * bool(self.advice), self.summary])

    def __repr__(self) -> str:
        return self.text()

    def to_json(self) -> dict[str, Any]:
        failures = self.failures
        checks = [
            {"name": r.name, "status": r.status, "instances": r.instances, "reason": r.reason}
            | {"failures": list(map(failures.index, r.failures))}
            for r in self.results
        ]
        advice = self.advice and {
            name: getattr(self.advice, name) for name in ("limitations", "keywords", "flags")
        }
        fields = {
            name: getattr(self, name) for name in ("solver", "seed", "passed", "unselected", "false_alarm")
        }
        return {
            "format": FORMAT,
            **fields,
            "checks": checks,
            "failures": [x.to_json() for x in failures],
            "advice": advice,
        }


def _side_by_side(expected: Any, actual: Any) -> str:
    left, right = ["expected", *_rows(expected)], ["actual", *_rows(actual)]
    if expected is None:
        return "\n".join(right)
    width = max(map(len, left))
    return "\n".join(f"{a:{width}}   {b}" for a, b in zip_longest(left, right, fillvalue=""))


def _rows(numbers: Any) -> list[str]:
    rows = np.atleast_1d([] if numbers is None else numbers)
    lines = [" ".join(f"{number:.12g}" for number in np.ravel(row)[:_ROWS]) for row in rows[:_ROWS]]
    return lines + ["…"] * (len(rows) > _ROWS)
