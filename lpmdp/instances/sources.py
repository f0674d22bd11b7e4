"""Where a recipe's raw choices come from: a seeded generator here, Hypothesis in ``lpmdp.testing``."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from lpmdp.numerics.arrays import Floats

T = TypeVar("T")


class Source(Protocol):
    """Bounds are inclusive. The simplest value is ``low``, the first option, or False."""

    def integer(self, low: int, high: int) -> int: ...

    def real(self, low: float, high: float) -> float: ...

    def choice(self, options: Sequence[T]) -> T: ...

    def flag(self, chance: float) -> bool: ...

    def integers(self, shape: tuple[int, ...], low: int, high: int) -> np.ndarray: ...

    def reals(self, shape: tuple[int, ...], low: float, high: float) -> Floats: ...


class Seeded:
    """Uniform draws from a NumPy generator, or from anything that seeds one."""

    def __init__(self, seed: Any) -> None:
        self._rng = np.random.default_rng(seed)

    def integer(self, low: int, high: int) -> int:
        return low + int(self._rng.random() * (high - low + 1))

    def real(self, low: float, high: float) -> float:
        return low + self._rng.random() * (high - low)

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def flag(self, chance: float) -> bool:
        return self._rng.random() < chance

    def integers(self, shape: tuple[int, ...], low: int, high: int) -> np.ndarray:
        return self._rng.integers(low, high + 1, shape)

    def reals(self, shape: tuple[int, ...], low: float, high: float) -> Floats:
        return low + self._rng.random(shape) * (high - low)
