"""One fault seen on one instance, and the comparisons that raise it."""

import math
from collections.abc import Callable, Iterable
from enum import StrEnum
from typing import Any

import numpy as np

NO_FACTOR = "a missing factor 1−γ"
WRONG_AXIS = "a softmax or log-sum-exp over the wrong axis: states, not actions"


class Fault(StrEnum):
    WRONG = "wrong answer"
    CRASH = "crash"
    NATIVE_CRASH = "native crash"
    HANG = "hang"


class Finding(Exception):
    """Raised by a judge. ``subject`` is the quantity that is wrong, or the exception or signal.

    ``error`` is in units of reward, and is infinite where no number measures the fault.
    """

    def __init__(
        self,
        subject: str,
        message: str,
        expected: Any = None,
        actual: Any = None,
        cause: str | None = None,
        kind: Fault = Fault.WRONG,
        error: float = math.inf,
        place: str = "",
    ) -> None:
        super().__init__(message)
        self.subject, self.message, self.cause, self.kind = subject, message, cause, kind
        self.expected, self.actual, self.error, self.place = expected, actual, float(error), place

    @property
    def group(self) -> tuple[Fault, str, str]:
        """Findings with the same group are taken for one fault, unless they differ much in size."""
        return self.kind, self.subject, self.place


class Skip(Exception):
    """Raised by a judge that cannot go on, with the reason."""


class NoCertifiedAnswer(Exception):
    """Raised by a judge that has no certified answer to compare with on this instance."""


def judge_each(names: Iterable[str], judge: Callable[[str], None]) -> None:
    """Judge every quantity, and raise the largest finding, so that a small one hides nothing."""
    findings = []
    for name in sorted(names):
        try:
            judge(name)
        except Finding as finding:
            findings.append(finding)
    if findings:
        raise max(findings, key=lambda finding: finding.error)


def require_close(
    subject: str,
    expected: Any,
    actual: Any,
    allowed: float,
    guesses: Iterable[tuple[str, Any]] = (),
    setting: str = "",
) -> None:
    """Compare entry by entry. ``guesses`` are mistakes with what each gives, and are read on failure."""
    error = _distances(expected, actual)
    if error.max() <= allowed:
        return
    place = f" at {[int(i) for i in np.unravel_index(error.argmax(), error.shape)]}" if error.ndim else ""
    message = f"{setting}{subject} is off by {error.max():.3g}{place}; {allowed:.3g} is allowed."
    cause = likely_cause(expected, actual, guesses)
    raise Finding(subject, message, expected, actual, cause, error=error.max())


def _distances(first: Any, second: Any) -> Any:
    with np.errstate(invalid="ignore"):  # two values of −∞ agree
        return np.where(np.equal(first, second), 0.0, np.abs(np.subtract(first, second)))


def likely_cause(expected: Any, actual: Any, guesses: Iterable[tuple[str, Any]]) -> str | None:
    """The first mistake that gives the answer to a thousandth of its error, and of its size."""
    near = min(_distances(expected, actual).max(), np.abs(actual).max()) / 1000
    if not np.isfinite(expected).all() or not np.isfinite(actual).all():
        return None
    with np.errstate(all="ignore"):  # a mistaken formula may overflow, and then it is no match
        return next((cause for cause, guess in guesses if np.abs(actual - guess).max() <= near), None)
