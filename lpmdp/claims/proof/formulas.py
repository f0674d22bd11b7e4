"""Conjunctions of clauses about polynomials, and their text in SMT-LIB."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from lpmdp.arithmetic.reals import fraction

Monomial = tuple[int, ...]  # the indices of its unknowns, in order, with repeats
Terms = Mapping[Monomial, Fraction]
Sense = Literal[">=", ">", "="]


class Unknown(NamedTuple):
    name: str
    sense: Sense | None = None  # how it compares with 0, if that is known
    simplex: tuple[int, ...] = ()  # the unknowns, itself among them, whose sum is 1
    is_complement: bool = False  # whether it is 1 − γ, or 1 minus some other share


@dataclass(frozen=True, eq=False)
class Atom:
    """``polynomial`` ≥ 0, > 0 or = 0."""

    polynomial: Any
    sense: Sense

    @cached_property
    def terms(self) -> Terms:
        return terms_of(self.polynomial)

    @cached_property
    def unknowns(self) -> frozenset[int]:
        return frozenset(index for monomial in self.terms for index in monomial)


Clause = tuple[Atom, ...]  # one of them holds


@dataclass(frozen=True)
class Formula:
    """All the clauses hold, as do the senses and the simplices of the unknowns."""

    unknowns: Mapping[int, Unknown]
    clauses: tuple[Clause, ...]

    def text(self) -> str:
        """The formula in nonlinear real arithmetic."""

        def name(monomial: Monomial) -> str:
            return call("*", [f"|{self.unknowns[index].name}|" for index in monomial])

        lines = [f"(declare-const {name((index,))} Real)" for index in self.unknowns]
        lines += [
            f"(assert ({one.sense} {name((index,))} 0))" for index, one in self.unknowns.items() if one.sense
        ]
        for simplex in sorted({one.simplex for one in self.unknowns.values()} - {()}):
            lines.append(f"(assert (= {call('+', [name((index,)) for index in simplex])} 1))")
        for clause in self.clauses:
            lines.append(
                f"(assert {call('or', [comparison(atom.terms, atom.sense, name) for atom in clause])})"
            )
        return script("QF_NRA", lines)


def terms_of(polynomial: Any) -> Terms:
    used = np.flatnonzero(np.array(polynomial.degrees(), int) > 0).tolist()
    return {
        tuple(index for index in used for _ in range(int(powers[index]))): fraction(coefficient)
        for powers, coefficient in polynomial.terms()
    }


def call(function: str, arguments: list[str]) -> str:
    return arguments[0] if len(arguments) == 1 else f"({function} {' '.join(arguments)})"


def comparison(terms: Terms, sense: Sense, name: Callable[[Monomial], str]) -> str:
    parts = []
    for monomial, coefficient in terms.items():
        if not monomial:
            parts.append(_number(coefficient))
        else:
            parts.append(
                name(monomial) if coefficient == 1 else f"(* {_number(coefficient)} {name(monomial)})"
            )
    return f"({sense} {call('+', parts or ['0'])} 0)"


def script(logic: str, lines: Iterable[str]) -> str:
    return "\n".join([f"(set-logic {logic})", *lines, "(check-sat)\n"])


def _number(value: Fraction) -> str:
    size = f"(/ {abs(value.numerator)} {value.denominator})" if value.denominator > 1 else str(abs(value))
    return f"(- {size})" if value < 0 else size
