"""The two sides of a claim on one instance, and how well they are known."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.instances.cases import NotApplicable

TOLERANCE = 1e-9
_PLAIN = (float, int, bool, np.float64, Fraction, Decimal, type(None))


@dataclass(frozen=True, eq=False)
class Relation:
    """left ≤ right, or left = right, entry by entry. ``at_most`` explains the fields."""

    left: Any
    right: Any
    equality: bool
    scale: Any = None
    tolerance: float | None = None
    doubt: Any = 0.0
    label: str = ""

    @property
    def excess(self) -> Any:
        """By how much it fails: left − right, or its size for an equality."""
        with np.errstate(invalid="ignore", over="ignore"):
            difference = np.where(self.left == self.right, 0.0, self.left - self.right)
        return np.abs(difference) if self.equality else difference[()]

    @property
    def size(self) -> Any:
        """What the tolerance is a share of."""
        sides = np.maximum(np.abs(self.left), np.abs(self.right))
        return np.maximum(np.where(np.isfinite(sides), sides, 0.0), 0.0 if self.scale is None else self.scale)

    def __bool__(self) -> bool:
        """Whether it holds to within its tolerance and doubt."""
        tolerance = TOLERANCE if self.tolerance is None else self.tolerance
        return bool(np.all(self.excess <= tolerance * self.size + self.doubt))

    def __repr__(self) -> str:
        left, right = (np.array2string(np.asarray(x), precision=10) for x in (self.left, self.right))
        return f"{'equal' if self.equality else 'at_most'}({left}, {right})"


def at_most(
    left: ArrayLike,
    right: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    tolerance: float | None = None,
    doubt: ArrayLike = 0.0,
    label: str = "",
) -> Relation:
    """left ≤ right, for numbers or for arrays that broadcast.

    It holds if left − right + doubt is within the tolerance, and is refuted if left − right − doubt is past
    ten times the tolerance, or past 1e-6 if none is given. In between it is inconclusive.

    Args:
        scale: the size of the numbers that the sides were computed from, such as ``mdp.reward_scale``.
            By default the engine works it out from the instance.
        tolerance: a share of the largest of |left|, |right| and ``scale``; 1e-9 by default.
        doubt: an absolute bound on the sides' numerical error, such as the width of ``solution.bounds``.
        label: names this relation, where a claim has several.
    """
    return _relation(left, right, False, scale, tolerance, doubt, label)


def equal(
    left: ArrayLike,
    right: ArrayLike,
    *,
    scale: ArrayLike | None = None,
    tolerance: float | None = None,
    doubt: ArrayLike = 0.0,
    label: str = "",
) -> Relation:
    """left = right. The keywords are those of ``at_most``."""
    return _relation(left, right, True, scale, tolerance, doubt, label)


def assume(condition: Any, reason: str = "an assumption fails") -> None:
    """Inside a claim, set the instance aside as not applicable unless ``condition`` is true."""
    if not condition:
        raise NotApplicable(reason)


def _relation(
    left: Any, right: Any, equality: bool, scale: Any, tolerance: float | None, doubt: Any, label: str
) -> Relation:
    if _is_exact(left) or _is_exact(right):  # the sides are kept as they are, and need no allowance
        left, right = np.broadcast_arrays(np.asarray(left, object), np.asarray(right, object))
        return Relation(left, right, equality, label=label)
    left, right = _numbers(left, "left"), _numbers(right, "right")
    scale, doubt = (None, 0.0) if _is_exact(scale) or _is_exact(doubt) else (scale, _numbers(doubt, "doubt"))
    scale = None if scale is None else abs(_numbers(scale, "scale"))
    if tolerance is not None and not 0 <= tolerance < np.inf:
        raise InvalidProblem(f"tolerance is {tolerance}. It must be finite and not negative.")
    if not isinstance(left, float) or not isinstance(right, float):
        try:
            left, right = np.broadcast_arrays(left, right)
        except ValueError:
            raise InvalidProblem(f"The sides have shapes {np.shape(left)} and {np.shape(right)}.") from None
    return Relation(left, right, equality, scale, tolerance, abs(doubt), label)


def _numbers(given: Any, name: str) -> Any:
    if isinstance(given, float):
        return float(given)
    if given is None:  # NumPy would read it as NaN
        raise InvalidProblem(f"{name} is None. It must be a number or an array of numbers.")
    array = np.array(given, float)
    return array if array.ndim else float(array)


def _is_exact(given: Any) -> bool:
    """Whether it holds a ball, a symbol or another number that turning it into a float would spoil."""
    if given is None or isinstance(given, float | int):
        return False
    array = np.asarray(given)
    return array.dtype == object and not all(type(x) in _PLAIN for x in array.flat)
