"""Array types, and objects that cannot be changed."""

from dataclasses import FrozenInstanceError
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.integer]
Bools: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any  # a 2-d ndarray or a scipy csr_array; both take `@` and `.T`

EPS = float(np.finfo(float).eps)

T = TypeVar("T")


def read_only(value: T) -> T:
    """Lock an array, a sparse matrix or a named tuple of them in place. Other values pass through."""
    if isinstance(value, np.ndarray):
        value.setflags(False)  # type: ignore[call-arg]  # twice as quick as with the keyword
    elif isinstance(value, tuple) and type(value) is not tuple:
        for part in value:
            read_only(part)
    elif type(value) is csr_array:
        for part in (value.data, value.indices, value.indptr):  # type: ignore[attr-defined]
            read_only(part)
    return value


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def span(vector: Floats) -> float:
    """max − min."""
    return float(vector.max() - vector.min())


NO_FLOATS = read_only(np.zeros(0))


class Frozen:
    """Attributes are set once, through ``_set``, and their arrays are read-only, after pickling too."""

    def _set(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            self.__dict__[name] = read_only(value)

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__)
        return other

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def __setattr__(self, name: str, value: Any) -> None:
        raise FrozenInstanceError(f"A {type(self).__name__} cannot be changed. Build a new one.")

    def __delattr__(self, name: str) -> None:
        self.__setattr__(name, None)
