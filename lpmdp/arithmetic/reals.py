"""Real numbers: rationals while they can be, and balls once exp, log or a root appears.

A ball is a midpoint and a radius that together enclose the true number. Its exponent is unbounded, so a mass
of e^−4704 is an ordinary positive number here. ±∞ and NaN follow the rules of floats.
"""

import math
import numbers
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from lpmdp.arithmetic.constants import simple_fraction
from lpmdp.arithmetic.number import Enclosure, Number
from lpmdp.arithmetic.obstacles import Undecided, spend, stop

_LONGEST = 96  # a rational with more bits than this many times the precision becomes a ball
_ROUNDED = 2.0**-44  # the error allowed for in a float that is no simple fraction, as a share of max(|x|, 1)
_STORED_BITS = 9000  # of an enclosure's ends, which keeps them within the 4,300 digits that Python prints
_RATIONAL_POINTS = {"exp": (0, 1), "log": (1, 0), "expm1": (0, 0), "log1p": (0, 0), "tanh": (0, 0)}
_DOMAINS = {"log": 0, "log1p": -1}  # where each function starts, at −∞


class Real(Number):
    """``value`` is flint's ``fmpq`` or ``arb``, or a float that is not finite."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        if type(value) is fmpq:
            bits = value.height_bits()
            if bits > 1000:
                spend((bits / 1000) ** 1.5)
                value = arb(value) if bits > _LONGEST * ctx.prec else value
        elif type(value) is arb:
            if value.is_zero():
                value = fmpq(0)
            elif not value.is_finite():
                stop(Undecided("a ball has grown too wide to compute with"))
        self.value = value

    @property
    def special(self) -> float | None:
        return self.value if type(self.value) is float else None

    @property
    def is_zero(self) -> bool:
        return type(self.value) is fmpq and not self.value

    @property
    def is_rational(self) -> bool:
        return type(self.value) is fmpq

    def __add__(self, other: Any) -> Any:
        if type(other) is not Real and (other := _operand(other)) is None:
            return NotImplemented
        a, b = self.value, other.value
        if type(a) is float or type(b) is float:
            return Real((self.special or 0.0) + (other.special or 0.0))
        spend(1)
        return self if other.is_zero else other if self.is_zero else Real(a + b)

    def __sub__(self, other: Any) -> Any:
        if type(other) is not Real:
            return super().__sub__(other)
        return ZERO if self.value is other.value and self.special is None else self + -other

    def __mul__(self, other: Any) -> Any:
        if type(other) is not Real and (other := _operand(other)) is None:
            return NotImplemented
        a, b = self.value, other.value
        if type(a) is float or type(b) is float:
            return Real((self.special or self._sign()) * (other.special or other._sign()))
        if self.is_zero or other.is_zero:
            return ZERO
        spend(1)
        return Real(a * b)

    def __truediv__(self, other: Any) -> Any:
        if type(other) is Real and type(self.value) is type(other.value) is fmpq and other.value:
            spend(1)
            return Real(self.value / other.value)
        same = type(other) is Real and self.value is other.value and self.special is None
        return ONE if same and self._sign() else super().__truediv__(other)

    def __neg__(self) -> "Real":
        return Real(-self.value)

    def reciprocal(self) -> "Real":
        if self.special is not None:
            return ZERO if math.isinf(self.value) else self
        return Real(1 / self.value if self._sign() else math.inf)

    def power(self, exponent: Any) -> Number:
        if type(exponent) is not Real:
            return (exponent * self.apply("log")).apply("exp")
        base, e = self.value, exponent.value
        if self.special is not None or exponent.special is not None or self.is_zero:
            size = self.special or self._sign() * 2.0 ** (abs(self) - 1)._sign()
            return real(np.power(size, approximate(exponent)))
        spend(10)
        if exponent.is_rational and e.q == 1:
            if e < 0:
                return self.reciprocal().power(-exponent)
            if self.is_rational and base.height_bits() * e <= _LONGEST * ctx.prec:
                return Real(base ** int(e))
            return Real(_whole_power(arb(base), int(e)))
        if base < 0:
            return NAN
        if self.is_rational and exponent.is_rational and e.q < 100:
            root = fmpq(base.p.root(int(e.q)), base.q.root(int(e.q)))
            if root ** int(e.q) == base:
                return Real(root).power(Real(fmpq(e.p)))
        if base > 0 or not e > 0:
            return Real(arb(base) ** e)
        # The ball holds 0. This encloses the root wherever the root is defined.
        return Real(arb(0).union(base.abs_upper() ** e))

    def apply(self, function: str) -> "Real":
        if self.special is not None:
            return real(getattr(np, function)(self.value))
        if function in _DOMAINS and (side := (self - _DOMAINS[function])._sign()) <= 0:
            return NAN if side else Real(-math.inf)
        point, there = _RATIONAL_POINTS.get(function, (None, 0))
        if self.is_rational and self.value == point:
            return real(there)
        spend(10)
        return Real(getattr(arb(self.value), function)())

    def _sign(self) -> int:
        if self.value > 0:
            return 1
        if self.value < 0:
            return -1
        if not self.is_zero:
            stop(Undecided("two numbers are too close to tell which is larger"))
        return 0

    def compare(self, other: Any, signs: tuple[int, ...]) -> Any:
        if type(other) is not Real and (other := _operand(other)) is None:
            return NotImplemented
        if self.special is not None or other.special is not None:
            a, b = self.special or 0.0, other.special or 0.0
            return np.bool_(not math.isnan(a) and not math.isnan(b) and (a > b) - (a < b) in signs)
        if self.is_rational and other.is_rational:
            spend(1)
            return np.bool_((self.value > other.value) - (self.value < other.value) in signs)
        return np.bool_((self - other)._sign() in signs)

    def maximum(self, other: Any) -> Number:
        if type(other) is not Real:
            return other.maximum(self) if isinstance(other, Number) else self.maximum(real(other))
        a, b = self.value, other.value
        if type(a) is float or type(b) is float:
            return self if self >= other else other if other > self else NAN
        spend(1)
        return self if a is b or a >= b else other if b > a else Real(arb(a).max(arb(b)))

    def minimum(self, other: Any) -> Number:
        larger = self.maximum(other)
        return other if larger is self and larger is not NAN else super().minimum(other)

    def __floor__(self) -> int:
        if self.special is not None:
            return math.floor(self.value)
        whole = self.value.floor() if self.is_rational else self.value.floor().unique_fmpz()
        if whole is None:
            stop(Undecided("a number is too close to an integer to be rounded down"))
        return int(whole)

    def __hash__(self) -> int:
        if type(self.value) is arb:
            stop(Undecided("a ball cannot be a key, since it may equal another"))
        return hash(fraction(self.value) if self.is_rational else self.value)

    def __repr__(self) -> str:
        """The sign ≈ keeps anyone from reading the text back as a float."""
        return f"≈{approximate(self):.10g}"

    def enclosure(self) -> Enclosure:
        """Fractions below and above it. They are equal if it is a rational of moderate length."""
        if self.special is not None:
            return (-math.inf, math.inf) if math.isnan(self.value) else (self.value, self.value)
        if self.is_rational and self.value.height_bits() <= _STORED_BITS:
            return fraction(self.value), fraction(self.value)
        ball = arb(self.value)
        return -_rounded_up(-ball.lower()), _rounded_up(ball.upper())


def _whole_power(base: arb, exponent: int) -> arb:
    """By squaring, since flint's own power is undefined on a ball that holds 0."""
    if not exponent:
        return arb(1)
    half = _whole_power(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def _rounded_up(end: arb) -> Fraction | float:
    """An end of a ball as a fraction. One such as e^(10¹⁵) would fill the memory."""
    largest = arb((1, _STORED_BITS))
    if abs(end) > largest:
        return math.inf if end > 0 else -Fraction(2**_STORED_BITS)
    if abs(end) < 1 / largest:
        return Fraction(int(end > 0), 2**_STORED_BITS)
    return fraction(end.fmpq())


ZERO, ONE, NAN = Real(fmpq(0)), Real(fmpq(1)), Real(math.nan)


def fraction(rational: fmpq) -> Fraction:
    return Fraction(int(rational.p), int(rational.q))


def real(given: Any, *, is_data: bool = False) -> Any:
    """A Python or NumPy number as a ``Real``. A ``Number`` is left as it is.

    A float is the simple fraction that rounds to it. If there is none, a float that ``is_data`` is the binary
    fraction that it stores. Any other, such as ``math.log(2)``, has been rounded, and becomes a ball.
    """
    if type(given) is Real:
        return given
    if isinstance(given, int | np.integer | np.bool_):
        return Real(fmpq(int(given)))
    if not isinstance(given, float):  # which is quicker to rule out than the abstract classes are
        if isinstance(given, Number):
            return given
        if isinstance(given, Fraction):
            return Real(fmpq(given.numerator, given.denominator))
        if not isinstance(given, numbers.Real):
            raise TypeError(f"A {type(given).__name__} is not a real number")
    if not math.isfinite(x := float(given)):
        return Real(x)
    if (simple := simple_fraction(x)) is not None:
        return Real(fmpq(simple.numerator, simple.denominator))
    return Real(fmpq(*x.as_integer_ratio()) if is_data else arb(x, _ROUNDED * max(abs(x), 1)))


def _operand(other: Any) -> Real | None:
    """None for an array or a symbol, which then takes the operation over."""
    return real(other) if isinstance(other, numbers.Real | np.bool_) else None


def approximate(number: Real) -> float:
    """A float near it, for a first guess or a message. No enclosure may rest on it."""
    return float(arb(number.value)) if number.is_rational else float(number.value)


def midpoint(number: Real) -> Real:
    """A ball of radius 0 near it. An iteration that corrects itself need not carry error bounds along."""
    return Real(arb(number.value).mid()) if number.special is None else number


def widened(number: Real, radius: Real) -> Real:
    """A ball around every number within ``radius`` of this one."""
    return number if radius.is_zero else Real(number.value + arb(0, arb(radius.value).abs_upper()))


def radius(number: Real) -> Real:
    return Real(arb(number.value).rad())
