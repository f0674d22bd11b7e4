"""One fault seen on one instance, and the checks on form that every answer passes first."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import pair_policy
from lpmdp.numerics.arrays import Floats
from lpmdp.testing.answer import Parts

NO_FACTOR = "a missing factor 1−γ"
WRONG_AXIS = "a softmax or log-sum-exp over the wrong axis: states, not actions"

Reading = dict[str, Floats]  # a well-formed answer; its policy is [S, A]


class Fault(StrEnum):
    WRONG = "wrong answer"
    CRASH = "crash"
    NATIVE_CRASH = "native crash"
    HANG = "hang"


class Finding(Exception):
    """Raised by a judge. ``subject`` is the quantity that is wrong, or the exception or signal."""

    def __init__(
        self,
        subject: str,
        message: str,
        expected: Any = None,
        actual: Any = None,
        cause: str | None = None,
        kind: Fault = Fault.WRONG,
    ) -> None:
        super().__init__(message)
        self.subject, self.message, self.cause, self.kind = subject, message, cause, kind
        self.expected, self.actual = expected, actual

    def is_like(self, kind: Fault, subject: str) -> bool:
        return (self.kind, self.subject) == (kind, subject)


class Skip(Exception):
    """Raised by a judge that cannot go on, with the reason."""


class Undecided(Exception):
    """Raised by a judge whose own reference is in doubt on this instance."""


def require_close(
    subject: str,
    expected: Any,
    actual: Any,
    allowed: float,
    guesses: Iterable[tuple[str, Any]] = (),
    setting: str = "",
) -> None:
    """Compare entry by entry. ``guesses`` are slips with what each gives, and are read on failure."""
    error = np.abs(np.subtract(actual, expected))
    if error.max() <= allowed:
        return
    place = f" at {[int(i) for i in np.unravel_index(error.argmax(), error.shape)]}" if error.ndim else ""
    message = f"{setting}{subject} is off by {error.max():.3g}{place}; {allowed:.3g} is allowed."
    raise Finding(subject, message, expected, actual, likely_cause(expected, actual, guesses))


def likely_cause(expected: Any, actual: Any, guesses: Iterable[tuple[str, Any]]) -> str | None:
    """The first slip that gives the answer to a thousandth of its error, and of its size."""
    near = min(np.abs(np.subtract(actual, expected)).max(), np.abs(actual).max()) / 1000
    with np.errstate(all="ignore"):  # a slipped formula may overflow, and then it is no match
        return next((cause for cause, guess in guesses if np.abs(actual - guess).max() <= near), None)


def well_formed(mdp: MDP, parts: Parts, slack: float, theta: Floats | None = None) -> Reading:
    """Check shapes, finiteness and masks. Probabilities may miss their bounds by ``slack``."""
    S, A = mdp.available.shape
    table = [(S, A)]
    shapes: dict[str, list[tuple[int, ...]]] = {
        "values": [(S,)],
        "values_up_to_constant": [(S,)],
        "policy": [(S,), (S, A)],
        "gain": [(S,), ()],
        "objective": [()],
        "loss": [()],
        "gradient": [] if theta is None else [theta.shape, (theta.size,)],
    }
    reading = {}
    for name, numbers in sorted(parts.items()):
        if numbers is None:
            field = name.removesuffix("_up_to_constant")
            raise Finding(name, f"The answer has no {field}. Return testing.Answer({field}=...).")
        if isinstance(numbers, str):
            raise Finding(name, numbers)
        if numbers.shape not in (fitting := shapes.get(name, table)):
            wanted = " or ".join(map(str, fitting))
            raise Finding(name, f"{name} has shape {numbers.shape}. It must be {wanted}.", actual=numbers)
        if name == "q_values":
            numbers = np.where(mdp.available, numbers, 0.0)
        if not np.isfinite(numbers).all():
            raise Finding(name, f"{name} is not finite.", actual=numbers)
        reading[name] = numbers
    if "policy" in reading:
        reading["policy"] = _policy(mdp, reading["policy"], slack)
    return reading


def _policy(mdp: MDP, given: Floats, slack: float) -> Floats:
    policy = given
    if given.ndim == 2:
        cleaned = np.where(mdp.available, given.clip(0), 0.0)
        totals = cleaned.sum(axis=1, keepdims=True)
        if np.abs(cleaned - given).max() <= slack and np.abs(totals - 1).max() <= slack:
            policy = cleaned / totals
    try:
        return mdp.to_table(pair_policy(mdp, policy))
    except InvalidProblem as error:
        across = given.ndim == 2 and np.allclose(given.sum(axis=0), 1)
        raise Finding("policy", str(error), actual=given, cause=WRONG_AXIS if across else None) from None
