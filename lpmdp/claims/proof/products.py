"""A linear relaxation of a formula, after Sherali and Adams. If it has no solution, the formula has none.

Each monomial becomes an unknown of its own. Multiplying the constraints by monomials puts back part of what
that forgets: an equation by any, and an inequality by one that is not negative. The proofs of MDP theory go
the same way: weigh the bounds on each next state by its probability, and add them up. The solver is then left
with cases and linear programs, which it settles in rationals far sooner than polynomial ones.
"""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction

from lpmdp.claims.proof.formulas import Atom, Formula, Monomial, Sense, Terms, call, comparison, script

_MAX_TERMS = 400_000  # in all the products together


class TooMany(Exception):
    """The relaxation would be too large to be of use."""


class Relaxation:
    """Each of the ``rounds`` multiplies the constraints so that they meet the monomials found so far.

    Each round after the first may raise the degree by one. With ``discounted``, every product is also
    multiplied by γ and by 1 − γ, as a proof in two stages needs. The inequalities that are ``implied`` by
    the formula are added to it, and share their multipliers.
    """

    def __init__(
        self,
        formula: Formula,
        rounds: int,
        discounted: bool = False,
        implied: Sequence[Atom] = (),
        deadline: float = math.inf,
    ) -> None:
        formula = Formula(formula.unknowns, (*formula.clauses, *((atom,) for atom in implied)))
        self.formula, self.senses = formula, {index: one.sense for index, one in formula.unknowns.items()}
        self.multipliers: dict[Atom, set[Monomial]] = {
            atom: {()} for clause in formula.clauses for atom in clause
        }
        for atom in (clause[0] for clause in formula.clauses if len(clause) == 1):
            if len(atom.terms) == 1 and atom.sense != "=":
                ((monomial, coefficient),) = atom.terms.items()
                if len(monomial) == 1 and coefficient > 0 and self.senses[monomial[0]] != ">":
                    self.senses[monomial[0]] = atom.sense
        self.monomials: set[Monomial] = set()
        self.sums: set[tuple[Monomial, tuple[int, ...]]] = set()  # a monomial times a simplex's sum is itself
        self._targets: set[Monomial] = set()
        self._fresh: list[Monomial] = []
        self._terms, self._deadline = 0, deadline
        for monomial in [
            *((index,) for index in formula.unknowns),
            *(m for atom in self.multipliers for m in atom.terms),
        ]:
            self._include(monomial)
        degree = max(map(len, self.monomials), default=0) + rounds - 1
        for _ in range(rounds):
            self._multiply(degree)
        shared = {multiplier for atom in implied for multiplier in self.multipliers[atom]}
        for atom, multiplier in itertools.product(implied, shared):
            self._add(atom, multiplier)
        # Whatever is multiplied by γ is multiplied by 1 − γ too, and so is every strict inequality.
        for gamma, rest in sorted({one.simplex for one in formula.unknowns.values() if one.is_complement}):
            for atom, multipliers in self.multipliers.items():
                scaled = {
                    _times(m, (gamma,)) for m in multipliers if discounted or (atom.sense == ">" and not m)
                }
                for multiplier in scaled | {m for m in multipliers if gamma in m}:
                    place = multiplier.index(gamma)
                    self._add(atom, multiplier)
                    self._add(atom, _times(multiplier[:place] + multiplier[place + 1 :], (rest,)))

    def _sense(self, monomial: Monomial) -> Sense | None:
        senses = {self.senses[index] or (None if monomial.count(index) % 2 else ">=") for index in monomial}
        return None if None in senses else ">=" if ">=" in senses else ">"

    def _include(self, monomial: Monomial, is_target: bool = True) -> None:
        if is_target and monomial not in self._targets:
            self._targets.add(monomial)
            self._fresh.append(monomial)
        if monomial in self.monomials:
            return
        self.monomials.add(monomial)
        for place, index in enumerate(monomial):
            simplex, rest = self.formula.unknowns[index].simplex, monomial[:place] + monomial[place + 1 :]
            if simplex and (rest, simplex) not in self.sums:
                self.sums.add((rest, simplex))
                self._terms += len(simplex)
                for other in (rest, *(_times(rest, (sibling,)) for sibling in simplex)):
                    self._include(other, is_target=False)

    def _multiply(self, degree: int) -> None:
        owners: dict[Monomial, list[Atom]] = defaultdict(list)
        for atom in self.multipliers:
            for monomial in atom.terms.keys() - {()}:
                owners[monomial].append(atom)
        room = {atom: degree - max(map(len, atom.terms), default=0) for atom in self.multipliers}
        targets, self._fresh = self._fresh, []
        for part, rest in (split for target in targets for split in _splits(target)):
            for atom in owners.get(part, ()):
                allowed = atom.sense == "=" or self._sense(rest) is not None
                if allowed and len(rest) <= room[atom]:
                    self._add(atom, rest)

    def _add(self, atom: Atom, multiplier: Monomial) -> None:
        if multiplier not in self.multipliers[atom]:
            self.multipliers[atom].add(multiplier)
            self._terms += len(atom.terms)
            for monomial in atom.terms:
                self._include(_times(monomial, multiplier))
        if self._terms > _MAX_TERMS:
            raise TooMany
        self._check_time()

    def _check_time(self) -> None:
        if time.monotonic() > self._deadline:
            raise TimeoutError

    def text(self) -> str:
        """The relaxation in linear real arithmetic. An unknown is named after its monomial."""
        names = {
            m: "|" + "*".join(self.formula.unknowns[i].name for i in m) + "|" for m in sorted(self.monomials)
        }
        name, one = names.__getitem__, Fraction(1)

        def products(atom: Atom) -> str:
            parts = []
            for multiplier in sorted(self.multipliers[atom]):
                self._check_time()
                terms: Terms = {_times(monomial, multiplier): c for monomial, c in atom.terms.items()}
                weak = atom.sense == ">" and self._sense(multiplier) != ">"
                parts.append(comparison(terms, ">=" if weak else atom.sense, name))
            return call("and", parts)

        lines = [f"(declare-const {names[m]} Real)" for m in names if m]
        lines += [f"(assert ({sense} {names[m]} 0))" for m in names if m and (sense := self._sense(m))]
        for rest, simplex in sorted(self.sums):
            self._check_time()
            terms = {rest: -one} | {_times(rest, (index,)): one for index in simplex}
            lines.append(f"(assert {comparison(terms, '=', name)})")
        lines += [
            f"(assert {call('or', [products(atom) for atom in clause])})" for clause in self.formula.clauses
        ]
        return script("QF_LRA", lines)


def _times(first: Monomial, second: Monomial) -> Monomial:
    return tuple(sorted(first + second))


def _splits(monomial: Monomial) -> Iterator[tuple[Monomial, Monomial]]:
    """Every way to write it as a product of two monomials, neither of them 1."""
    for size in range(1, len(monomial)):
        parts = list(itertools.combinations(monomial, size))
        yield from zip(
            parts, reversed(list(itertools.combinations(monomial, len(monomial) - size))), strict=True
        )
