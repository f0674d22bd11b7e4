"""Symbols: quotients of polynomials in the unknowns of a system.

The system answers what a polynomial cannot. It names a maximum or a root by a new unknown, and it decides a
comparison by choosing a branch.
"""

import math
import numbers
from collections import Counter
from typing import Any

import numpy as np

from lpmdp.arithmetic.number import Number
from lpmdp.arithmetic.obstacles import NotRunnable, spend, stop
from lpmdp.arithmetic.reals import NAN, ONE, ZERO, Real, real

_LARGEST_WHOLE = 50  # a symbol that is rounded to an integer branches on each one


class Symbol(Number):
    """``numerator`` over a product of powers of ``system.divisors``, each of which is positive."""

    __slots__ = ("denominator", "numerator", "system")

    def __init__(self, system: Any, numerator: Any, denominator: Counter[int] | None = None) -> None:
        self.system, self.numerator, self.denominator = system, numerator, denominator or Counter()

    def _quotient(self, numerator: Any, denominator: Counter[int]) -> Number:
        """In lowest terms, and a ``Real`` if no unknown is left."""
        spend(10 + len(numerator))
        denominator = Counter(denominator)
        for index in denominator:
            while (
                denominator[index] and (parts := divmod(numerator, self.system.divisors[index]))[1].is_zero()
            ):
                numerator, denominator[index] = parts[0], denominator[index] - 1
        if numerator.is_constant() and not +denominator:
            return ZERO if numerator.is_zero() else Real(numerator.leading_coefficient())
        return Symbol(self.system, numerator, +denominator)

    def _over(self, denominator: Counter[int]) -> Any:
        """The numerator that goes with a multiple of the denominator."""
        missing = (denominator - self.denominator).items()
        return math.prod(
            (self.system.divisors[index] ** power for index, power in missing), start=self.numerator
        )

    def _operand(self, other: Any) -> Any:
        """A symbol, or a ``Real`` that is not finite, or None for an array."""
        if not isinstance(other, Number | numbers.Real | np.bool_):
            return None
        other = real(other)
        return self.system.constant(other) if type(other) is Real and other.special is None else other

    def __add__(self, other: Any) -> Any:
        if type(other := self._operand(other)) is not Symbol:
            return NotImplemented if other is None else other
        common = self.denominator | other.denominator
        return self._quotient(self.system.simplified(self._over(common) + other._over(common)), common)

    def __mul__(self, other: Any) -> Any:
        if type(other := self._operand(other)) is not Symbol:
            return NotImplemented if other is None else other * np.sign(self)
        return self._quotient(self.numerator * other.numerator, self.denominator + other.denominator)

    def __neg__(self) -> "Symbol":
        return Symbol(self.system, -self.numerator, self.denominator)

    def reciprocal(self) -> Number:
        """Branches on the sign of each factor, so that a division by zero is a case of its own."""
        content, factors = self.numerator.factor()
        numerator = Symbol(self.system, self.numerator * 0 + 1 / content)._over(self.denominator)
        denominator: Counter[int] = Counter()
        for factor, power in factors:
            if not self.system.decide(factor, (1,)):
                if not self.system.decide(factor, (-1,)):
                    self.system.note_division_by_zero()
                    return Real(math.inf)
                factor, numerator = -factor, numerator * (-1) ** int(power)
            denominator[self.system.divisor(factor)] += int(power)
        return self._quotient(numerator, denominator)

    def power(self, exponent: Any) -> Number:
        if type(exponent) is not Real or not exponent.is_rational:
            return self.apply("exp")
        whole, root = int(exponent.value.p), int(exponent.value.q)
        if root > 1 and self < 0:
            return NAN
        base = self if root == 1 else self.system.root(self, root)
        return math.prod([base if whole >= 0 else base.reciprocal()] * abs(whole), start=ONE)

    def apply(self, function: str) -> Number:
        stop(NotRunnable(f"the claim uses {function}, and proofs cover only algebraic functions"))

    def compare(self, other: Any, signs: tuple[int, ...]) -> Any:
        if (other := self._operand(other)) is None:
            return NotImplemented
        difference = self + -other
        if type(difference) is Real:
            return difference.compare(ZERO, signs)
        return np.bool_(self.system.decide(difference.numerator, signs))

    def maximum(self, other: Any) -> Number:
        if type(other := self._operand(other)) is Real:
            return self if other.special == -math.inf else other
        common = self.denominator | other.denominator
        return self._quotient(self.system.largest([self._over(common), other._over(common)]), common)

    def solve(self, matrix: Any, columns: Any) -> Any:
        return self.system.solve(matrix, columns)

    def __floor__(self) -> int:
        whole, step = 0, 1 if self >= 0 else -1
        while not whole <= self < whole + 1:
            whole += step
            if abs(whole) > _LARGEST_WHOLE:
                stop(NotRunnable("a number that may be large is rounded to an integer"))
        return whole

    def __hash__(self) -> int:
        stop(NotRunnable("a symbol cannot be a key, since it may equal another"))

    def __repr__(self) -> str:
        return "(a symbol)"
