"""What a solver hands back."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.numerics.arrays import Floats

Parts = dict[str, Floats | str | None]  # by quantity: its numbers, why they could not be read, or nothing


@dataclass(frozen=True, eq=False, kw_only=True)
class Answer:
    """A solver's result. Fill in what ``provides`` declares; an ``lpmdp.Solution`` serves as well.

    Under a horizon, values, policies and tables have a first axis of H steps.
    """

    values: ArrayLike | None = None  # [S]; under average reward, a bias
    policy: ArrayLike | None = None  # [S] of actions, or [S, A] of probabilities
    q_values: ArrayLike | None = None  # [S, A]
    occupancy: ArrayLike | None = None  # [S, A], summing to 1; or expected visits
    gain: ArrayLike | None = None  # [S], or one number: the gain from the start distribution
    objective: ArrayLike | None = None  # ⟨μ*, r⟩, less any penalty; with a discount, (1−γ)⟨ν₀, V*⟩
    theta: ArrayLike | None = None  # the weights of a problem's features
    shadow_prices: ArrayLike | None = None  # λ ≥ 0, one for each budget
    loss: ArrayLike | None = None  # G(θ)
    gradient: ArrayLike | None = None  # ∇G(θ), shaped like θ
    update: ArrayLike | None = None  # π_θ, [S, A]

    def __repr__(self) -> str:
        given = (f"{name}={value!r}" for name, value in vars(self).items() if value is not None)
        return f"Answer({', '.join(given)})"


QUANTITIES = (*(field.name for field in fields(Answer)), "values_up_to_constant")
OCCASIONAL = frozenset({"theta", "shadow_prices"})
_FIELDS = {"values_up_to_constant": ("values",), "gain": ("gain", "gains")}


def read(result: Any, provides: Set[str]) -> Parts:
    """The provided quantities as plain arrays, which can leave the worker whatever library made them.

    Those that only some problems have are read whenever they are there.
    """
    if len(provides) == 1 and not isinstance(result, Mapping) and not hasattr(result, "policy"):
        return {name: _numbers(result, name) for name in provides}
    present = {name for name in OCCASIONAL if _field(result, name) is not None}
    return {name: _numbers(_field(result, name), name) for name in {*provides, *present}}


def _field(result: Any, name: str) -> Any:
    for field in _FIELDS.get(name, (name,)):
        value = result.get(field) if isinstance(result, Mapping) else getattr(result, field, None)
        if value is not None:
            return value
    return None


def _numbers(value: Any, name: str) -> Floats | str | None:
    if value is None:
        return None
    try:
        numbers = np.asarray(value)
        if np.iscomplexobj(numbers):
            return f"{name} holds complex numbers."
        return numbers.astype(float)
    except (TypeError, ValueError) as error:
        return f"{name} is not an array of numbers: {error}"
