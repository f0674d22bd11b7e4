"""The interface that rationals, balls and symbols share."""

import math
import numbers
from abc import abstractmethod
from collections.abc import Callable
from fractions import Fraction
from typing import Any, ClassVar, NoReturn

import numpy as np

from lpmdp.arithmetic.obstacles import NotRunnable, stop

Enclosure = tuple[Fraction | float, Fraction | float]  # an end is a float only where it is infinite

# What a NumPy scalar offers, and a number borrows from an array without axes.
_SCALAR_ATTRIBUTES = {
    *("T", "dtype", "ndim", "real", "shape", "size"),
    *("all", "any", "clip", "max", "mean", "min", "prod", "round", "sum"),
    *("astype", "copy", "flatten", "item", "ravel", "reshape", "squeeze", "tolist"),
}


class Number(numbers.Number):
    """A real number that is never rounded. It acts as a NumPy scalar, but refuses to become a float.

    Every operation is built from the abstract methods.
    """

    __slots__ = ()
    array_type: ClassVar[Any]  # set by the module of arrays, which builds on this one
    __iter__ = None

    @abstractmethod
    def __add__(self, other: Any) -> Any: ...

    @abstractmethod
    def __mul__(self, other: Any) -> Any: ...

    @abstractmethod
    def __neg__(self) -> "Number": ...

    @abstractmethod
    def reciprocal(self) -> "Number":
        """1/x, where 1/0 is ∞."""

    @abstractmethod
    def power(self, exponent: Any) -> "Number": ...

    @abstractmethod
    def compare(self, other: Any, signs: tuple[int, ...]) -> Any:
        """Whether the sign of self − other is one of ``signs``. It never is if one of them is NaN."""

    @abstractmethod
    def maximum(self, other: Any) -> "Number":
        """The larger of two, without deciding which that is."""

    @abstractmethod
    def apply(self, function: str) -> "Number":
        """exp, log, or another function of one variable, by its name in flint."""

    @abstractmethod
    def __floor__(self) -> int: ...

    @property
    def special(self) -> float | None:
        """±∞ or NaN, if it is one of those."""
        return None

    @property
    def is_zero(self) -> bool:
        """Whether it is the constant 0. This decides nothing about a ball or a symbol."""
        return False

    def conjugate(self) -> "Number":
        return self

    def minimum(self, other: Any) -> "Number":
        return -(-self).maximum(-other)

    def __radd__(self, other: Any) -> Any:
        return self.__add__(other)

    def __rmul__(self, other: Any) -> Any:
        return self.__mul__(other)

    def __sub__(self, other: Any) -> Any:
        return self + -1 * other if isinstance(other, Number) else np.subtract(self, other)

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * other.reciprocal() if isinstance(other, Number) else np.divide(self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self.reciprocal() * other

    def __pow__(self, other: Any) -> Any:
        return np.power(self, other)

    def __rpow__(self, other: Any) -> Any:
        return np.power(other, self)

    def __floordiv__(self, other: Any) -> Any:
        return np.floor(self / other)

    def __mod__(self, other: Any) -> Any:
        return self - other * (self // other)

    def __ceil__(self) -> int:
        return -math.floor(-self)

    def __int__(self) -> int:
        return 0 if abs(self) < 1 else math.floor(self) if self > 0 else math.ceil(self)

    def __round__(self, digits: int | None = None) -> Any:
        """A half goes to the even neighbour, as it does in floats."""
        if digits is not None:
            unit = Fraction(10) ** digits
            return self if self.special is not None else np.rint(self * unit) / unit
        whole = math.floor(self + 0.5)
        return whole - 1 if whole % 2 and self + 0.5 == whole else whole

    def __pos__(self) -> "Number":
        return self

    def __abs__(self) -> "Number":
        return self.maximum(-self)

    def __lt__(self, other: Any) -> Any:
        return self.compare(other, (-1,))

    def __le__(self, other: Any) -> Any:
        return self.compare(other, (-1, 0))

    def __gt__(self, other: Any) -> Any:
        return self.compare(other, (1,))

    def __ge__(self, other: Any) -> Any:
        return self.compare(other, (0, 1))

    def __eq__(self, other: Any) -> Any:
        return self.compare(other, (0,))

    def __ne__(self, other: Any) -> Any:
        equal = self.compare(other, (0,))
        return equal if equal is NotImplemented else ~equal

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __float__(self) -> NoReturn:
        stop(NotRunnable("a number is rounded to a float"))

    __complex__ = __float__

    def __format__(self, specification: str) -> str:
        return repr(self)

    def __deepcopy__(self, memo: Any) -> "Number":
        return self

    def _as_array(self) -> Any:
        return np.array(self, object).view(self.array_type)

    def __getitem__(self, index: Any) -> Any:
        return self._as_array()[index]

    def __getattr__(self, name: str) -> Any:
        if name not in _SCALAR_ATTRIBUTES:
            raise AttributeError(f"An exact number has no attribute {name!r}")
        return getattr(self._as_array(), name)

    def __array_ufunc__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.array_type.__array_ufunc__(self, *arguments, **keywords)

    def __array_function__(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.array_type.__array_function__(self, function, *arguments)
