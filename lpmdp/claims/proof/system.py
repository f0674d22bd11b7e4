"""The unknowns of one symbolic run, what defines them, and what its branch assumes."""

import functools
import math
import sys
import traceback
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from flint import fmpq_mpoly, fmpq_mpoly_ctx

from lpmdp.arithmetic import matrices
from lpmdp.arithmetic.arrays import exact, objects
from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.arithmetic.reals import Real, real
from lpmdp.arithmetic.symbols import Symbol
from lpmdp.claims.exact.rebinding import place_of
from lpmdp.claims.proof import smt
from lpmdp.claims.proof.branches import Branch
from lpmdp.claims.proof.formulas import Atom, Clause, Formula, Sense, Unknown, terms_of
from lpmdp.claims.proof.products import Relaxation, TooMany

MAX_UNKNOWNS = 400
_RING = fmpq_mpoly_ctx.get(("x", MAX_UNKNOWNS), "lex")
_QUICK = 0.5  # seconds to rule a branch out before it is run


class System:
    """A definition, unlike a condition, can be met whatever the other unknowns are.

    So a formula needs only the definitions of the unknowns that it mentions.
    """

    def __init__(self, branch: Branch) -> None:
        self.branch = branch
        self.unknowns: list[Unknown] = []
        self.definitions: dict[int, list[Clause]] = {}
        self.conditions: list[Clause] = []
        self.divisors: list[Any] = []
        self.value_functions: dict[Any, Any] = {}  # the vectors whose extremes a proof may need
        self.linear_systems: list[tuple[list[int], list[Any]]] = []  # unknowns, and equations for them
        self.division_by_zero: str | None = None  # where this branch has one
        self._totals: list[Any] = []  # the sums that are 1
        self._rewritten = _RING.gens()  # each unknown, or for a mass its share times the total
        self._named: dict[Any, Any] = {}  # so that one maximum or solution is not named twice
        self._candidates: dict[str, list[Any]] = {}  # of each maximum

    def new(
        self, name: str, shape: tuple[int, ...] = (), sense: Sense | None = None, simplex: bool = False
    ) -> Any:
        """New unknowns. With ``simplex`` they sum to 1."""
        first, size = len(self.unknowns), int(np.prod(shape))
        if first + size > MAX_UNKNOWNS:
            stop(NotRunnable(f"the claim needs more than {MAX_UNKNOWNS} unknowns"))
        name = "".join(c if c.isascii() and (c.isalnum() or c in "_,") else "_" for c in name)
        name += f".{first}" * any(one.name.partition("[")[0] == name for one in self.unknowns)
        together = tuple(range(first, first + size)) if simplex else ()
        self._totals += [sum(map(_RING.gen, together))] * simplex
        for place in np.ndindex(shape):
            self.unknowns.append(
                Unknown(name + (str(list(place)).replace(" ", "") if place else ""), sense, together)
            )
        return exact(
            np.array([Symbol(self, _RING.gen(first + k)) for k in range(size)], object).reshape(shape)
        )

    def index(self, unknown: Symbol) -> int:
        return next(iter(terms_of(unknown.numerator)))[0]

    def atom(self, number: Any, sense: Sense) -> Atom:
        return Atom((number if type(number) is Symbol else self.constant(real(number))).numerator, sense)

    def define(self, unknowns: Any, clauses: Iterable[Clause]) -> None:
        clauses = list(clauses)
        for unknown in objects(unknowns).flat:
            self.definitions.setdefault(self.index(unknown), []).extend(clauses)

    def formula(self, clauses: Iterable[Clause]) -> Formula:
        """The clauses, with every definition that they rest on."""
        found, used = dict.fromkeys(clauses), set[int]()
        waiting = [index for clause in found for atom in clause for index in atom.unknowns]
        while waiting:
            if (index := waiting.pop()) not in used:
                used.add(index)
                found |= dict.fromkeys(more := self.definitions.get(index, []))
                waiting += [
                    *self.unknowns[index].simplex,
                    *(i for c in more for atom in c for i in atom.unknowns),
                ]
        return Formula({index: self.unknowns[index] for index in sorted(used)}, tuple(found))

    # What a symbol asks

    def constant(self, number: Real) -> Symbol:
        """An irrational constant is any number in its ball."""
        if number.is_rational:
            return Symbol(self, _RING.constant(number.value))
        if (key := number.enclosure()) not in self._named:
            self._named[key] = unknown = self.new("constant", sense=">" if key[0] > 0 else None)
            self.define(unknown, [(self.atom(unknown - key[0], ">="),), (self.atom(key[1] - unknown, ">="),)])
        return self._named[key]

    def simplified(self, polynomial: Any) -> Any:
        """With 1 for the sum of a distribution, wherever that makes it shorter."""
        for total in self._totals:
            quotient, remainder = divmod(polynomial, total)
            polynomial = min(polynomial, quotient + remainder, key=len)
        return polynomial

    def divisor(self, polynomial: Any) -> int:
        if polynomial not in self.divisors:
            self.divisors.append(polynomial)
        return self.divisors.index(polynomial)

    def note_values(self, V: Any) -> None:
        self.value_functions[_texts(V)] = V.copy()

    def note_division_by_zero(self) -> None:
        self.division_by_zero = place_of(traceback.walk_stack(sys._getframe()))

    def decide(self, polynomial: Any, signs: tuple[int, ...]) -> bool:
        """Whether a polynomial's sign is one of ``signs`` on this branch."""
        cases = {
            True: _with_sign(polynomial, signs),
            False: _with_sign(polynomial, tuple({-1, 0, 1} - set(signs))),
        }

        def options() -> list[tuple[bool, bool]]:
            for answer in (True, False):
                if self._rules_out(cases[not answer]):
                    return [(answer, False)]
            return [(True, True), (False, True)]

        answer, is_assumed = self.branch.choose(f"{polynomial} {signs}", options)
        if is_assumed:
            self.conditions += self._split(cases[answer])
        return answer

    def _split(self, clause: Clause) -> list[Clause]:
        """A sum of masses is at most 0 only if each of them is 0, which is easier to use."""
        if len(clause) > 1 or clause[0].sense == ">" or not self._is_nonnegative(-clause[0].polynomial):
            return [clause]
        return [(Atom(_RING.term(exp_vec=powers), "="),) for powers in clause[0].polynomial.monoms()]

    def _rules_out(self, clause: Clause) -> bool:
        """A quick test, from the facts about the clause's own unknowns alone."""
        if all(atom.sense == ">" and self._is_nonnegative(-atom.polynomial) for atom in clause):
            return True
        own = {other for index in clause[0].unknowns for other in (index, *self.unknowns[index].simplex)}
        facts = dict.fromkeys(
            [*self.conditions, *(c for index in sorted(own) for c in self.definitions.get(index, ()))]
        )
        near = [fact for fact in facts if all(atom.unknowns <= own for atom in fact)]
        try:
            return _is_impossible(
                Relaxation(Formula({i: self.unknowns[i] for i in sorted(own)}, (*near, clause)), 1).text()
            )
        except TooMany:
            return False

    def _is_nonnegative(self, polynomial: Any) -> bool:
        """Whether that is plain from the signs of its coefficients and unknowns."""
        return all(c > 0 for c in polynomial.coeffs()) and all(
            self.unknowns[index].sense or monomial.count(index) % 2 == 0
            for monomial in terms_of(polynomial)
            for index in monomial
        )

    def largest(self, polynomials: Sequence[Any]) -> Any:
        """An unknown that is at least each of them, and equal to one."""
        if self._rewritten != _RING.gens():
            polynomials = [self.simplified(p.compose(*self._rewritten)) for p in polynomials]
        weight = functools.reduce(fmpq_mpoly.gcd, polynomials).term_content()
        if not weight.is_constant() and self._is_nonnegative(weight):  # |πx| = π|x| has fewer cases
            return weight * self.largest([p / weight for p in polynomials])
        named = {str(q): q for p in polynomials for q in self._candidates.get(str(p), [p])}
        kept = [
            p
            for p in named.values()
            if not any(q is not p and self._is_nonnegative(q - p) for q in named.values())
        ]
        if len(kept) == 1:
            return kept[0]
        if (key := frozenset(map(str, kept))) not in self._named:
            nonnegative = any(self._is_nonnegative(p) or str(-p) in key for p in kept)
            top = self.new("max", sense=">=" if nonnegative else None)
            self.define(top, _maximum(top.numerator, kept))
            self._named[key], self._candidates[str(top.numerator)] = top.numerator, kept
        return self._named[key]

    def root(self, number: Symbol, order: int) -> Symbol:
        if (key := (order, *_texts(number))) not in self._named:
            self._named[key] = root = self.new("root", sense=">=")
            self.define(root, [(self.atom(root**order - number, "="),)])
        return self._named[key]

    def solve(self, matrix: Any, columns: Any) -> Any:
        """A claim's own linear system. Unless it is plainly like I − γP, a singular one is a branch."""
        A = exact(matrix)
        signs = all(self._is_known(-x, ">=") for x in A[~np.eye(len(A), dtype=bool)])
        dominant = signs and any(all(self._is_known(x, ">") for x in A.sum(axis)) for axis in (1, 0))
        if not dominant and matrices.determinant(matrix).reciprocal().special is not None:
            raise np.linalg.LinAlgError("Singular matrix")
        return objects([self.solution_of(A, column, dominant) for column in columns.T]).T

    def _is_known(self, number: Any, sense: Sense) -> bool:
        opposite = self.atom(-number, ">" if sense == ">=" else ">=")
        return self.branch.choose(f"{opposite.polynomial}", lambda: [self._rules_out((opposite,))])

    def solution_of(self, matrix: Any, right: Any, monotone: bool = True, are_values: bool = True) -> Any:
        """Unknowns defined by a system that is not singular. ``monotone`` says that its inverse is ≥ 0."""
        if (key := _texts(matrix, right)) not in self._named:
            nonnegative = monotone and all(self._is_known(x, ">=") for x in right)
            self._named[key] = x = self.new("solution", (len(right),), ">=" if nonnegative else None)
            self.determine(x, matrix @ x - right)
            if are_values:
                self.note_values(x)
        return self._named[key].copy()

    def determine(self, unknowns: Any, residuals: Any) -> None:
        """State linear equations that are not singular in these unknowns."""
        atoms = [self.atom(residual, "=") for residual in residuals]
        self.define(unknowns, [(atom,) for atom in atoms])
        self.linear_systems.append(([self.index(x) for x in unknowns], [atom.polynomial for atom in atoms]))

    def distribution(self, row: Any) -> Any:
        """A distribution of quotients as new unknowns, which keeps its denominator out of other formulas."""
        if not any(type(x) is Symbol and x.denominator for x in row):
            return row
        if (key := ("distribution", *_texts(row))) not in self._named:
            self._named[key] = shares = self.new("share", row.shape, ">=", simplex=True)
            self.determine(shares[:-1], (shares - row)[:-1])
            self.define(shares, [(self.atom(shares[-1] - row[-1], "="),)])
            for share, x in zip(shares, row, strict=True):
                if type(x) is Symbol and x.numerator in self._rewritten:
                    total = math.prod(self.divisors[index] for index in x.denominator.elements())
                    mass = share.numerator * total
                    self._rewritten = tuple(mass if one == x.numerator else one for one in self._rewritten)
        return self._named[key]

    def optimal_values(self, flow: Any) -> Any:
        """Unknowns defined by Bellman's equation, which has one solution under a discount."""
        if (key := ("optimal", *_texts(flow.M, flow.rewards))) not in self._named:
            nonnegative = all(self._is_known(r, ">=") for r in flow.rewards)
            self._named[key] = V = self.new("optimal", (flow.n_states,), ">=" if nonnegative else None)
            for gaps in np.split(-flow.bellman_error(V), flow.pair_offsets[1:-1]):
                self.define(V, _maximum(0, [-self.atom(gap, "=").polynomial for gap in gaps]))
        return self._named[key].copy()


def _maximum(top: Any, candidates: Sequence[Any]) -> list[Clause]:
    attained = tuple(Atom(top - p, "=") for p in candidates)
    return [attained, *((Atom(top - p, ">="),) for p in candidates if len(candidates) > 1)]


def _with_sign(polynomial: Any, signs: tuple[int, ...]) -> Clause:
    atoms = tuple(Atom(sign * polynomial, ">=" if 0 in signs else ">") for sign in signs if sign)
    return atoms or (Atom(polynomial, "="),)


def _texts(*arrays: Any) -> tuple[Any, ...]:
    entries = (x for array in arrays for x in objects(array).flat)
    return tuple(
        (str(x.numerator), *x.denominator.items()) if type(x) is Symbol else x.enclosure() for x in entries
    )


@functools.lru_cache(4096)
def _is_impossible(text: str) -> bool:
    return smt.check(text, _QUICK).status == "unsat"
