"""The two sides of a claim on one instance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.instances.cases import NotApplicable

TOLERANCE = 1e-9


@dataclass(eq=False)
class Relation:
    """left ≤ right, or left = right, entry by entry. ``at_most`` explains the fields."""

    left: Any
    right: Any
    equality: bool
    scale: Any = None
    tolerance: float | None = None
    doubt: Any = 0.0
    label: str = ""
    optima: tuple[Any, ...] = ()  # the solutions that were given as sides
    counts: bool = False  # whether both sides were given as integers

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

    @property
    def states_its_error(self) -> bool:
        """Whether it is meant to hold only approximately."""
        return self.tolerance is not None or self.scale is not None or bool(np.count_nonzero(self.doubt))

    def __bool__(self) -> bool:
        """Whether it holds to within its tolerance and its error bound."""
        tolerance = TOLERANCE if self.tolerance is None else self.tolerance
        return bool(np.all(self.excess <= tolerance * self.size + self.doubt))

    def __repr__(self) -> str:
        left, right = (np.array2string(np.asarray(x), precision=10) for x in (self.left, self.right))
        return f"{'equal' if self.equality else 'at_most'}({left}, {right})"


def at_most(
    left: Any,
    right: Any,
    *,
    scale: ArrayLike | None = None,
    tolerance: float | None = None,
    doubt: ArrayLike = 0.0,
    label: str = "",
) -> Relation:
    """left ≤ right, for numbers or for arrays that broadcast. A solution stands for its objective.

    The engine allows for rounding and for the solvers that were used, so the first three keywords are needed
    only where the claim makes an approximation of its own, such as a finite difference.

    Args:
        scale: the size of the numbers that the sides were computed from, such as ``mdp.reward_scale``.
        tolerance: a share of the largest of |left|, |right| and ``scale``. The relation holds within it, and
            is refuted past ten times it.
        doubt: an absolute bound on the error of the sides.
        label: names this relation, where a claim has several.
    """
    return _relation(left, right, False, scale, tolerance, doubt, label)


def equal(
    left: Any,
    right: Any,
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
    if tolerance is not None and not 0 <= tolerance < np.inf:
        raise InvalidProblem(f"tolerance is {tolerance}. It must be finite and not negative.")
    counts = isinstance(left, int | np.integer) and isinstance(right, int | np.integer)
    optima = tuple(side for side in (left, right) if hasattr(side, "objective"))
    left = _numbers(getattr(left, "objective", left), "left")
    right = _numbers(getattr(right, "objective", right), "right")
    if type(left) is not float or type(right) is not float:
        try:
            left, right = np.broadcast_arrays(left, right)
        except ValueError:
            raise InvalidProblem(f"The sides have shapes {np.shape(left)} and {np.shape(right)}.") from None
    scale = None if scale is None else abs(_numbers(scale, "scale"))
    return Relation(
        left, right, equality, scale, tolerance, abs(_numbers(doubt, "doubt")), label, optima, counts
    )


def _numbers(given: Any, name: str) -> Any:
    """A float or an array of floats."""
    if isinstance(given, float | int):
        return float(given)
    if given is None:  # NumPy would read it as NaN
        raise InvalidProblem(f"{name} is None. It must be a number or an array of numbers.")
    array = np.array(given, float)
    return array if array.ndim else float(array)
