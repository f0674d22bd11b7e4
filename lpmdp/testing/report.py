"""The outcome of a run: every check, every skip with its reason, and each distinct failure once."""

import textwrap
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from itertools import zip_longest
from typing import Any

import numpy as np

from lpmdp.testing.contract import Instance
from lpmdp.testing.findings import Fault

_ROWS = 12  # of expected beside actual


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
    cause: str | None  # a usual slip that would give this very answer
    instance: Instance
    expected: Any
    actual: Any
    code: str  # builds the instance and repeats the check

    def __str__(self) -> str:
        parts = [self.message]
        parts += [f"Likely cause: {self.cause}."] if self.cause else []
        parts += [_side_by_side(self.expected, self.actual)] if self.actual is not None else []
        body = textwrap.indent("\n".join(parts), "  ")
        return f"{self.check}: {self.kind} on {self.instance!r}\n{body}\n\n{self.code}"

    def __repr__(self) -> str:
        return f"Failure({self.check}: {self.kind}, {self.cause or self.subject}, on {self.instance!r})"


@dataclass(frozen=True)
class Result:
    """One check. Checks that fail in the same way share a ``Failure``."""

    name: str
    status: Status
    instances: int = 0  # that passed
    reason: str = ""  # for a skip, or for a part that was left out
    failures: tuple[Failure, ...] = ()

    @property
    def note(self) -> str:
        if not self.failures:
            count = f"{self.instances} instance{'s' * (self.instances != 1)}" if self.instances else ""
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
    results: tuple[Result, ...]

    @property
    def failures(self) -> list[Failure]:
        return list(dict.fromkeys(failure for result in self.results for failure in result.failures))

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
        return f"{self.solver} {verdict} (checks: {tally}; seed {self.seed})"

    def __repr__(self) -> str:
        width = max((len(result.name) for result in self.results), default=0)
        table = "\n".join(f"{r.name:{width}}  {r.status:7}  {r.note}" for r in self.results)
        return "\n\n".join(filter(None, [table, *map(str, self.failures), self.summary]))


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
