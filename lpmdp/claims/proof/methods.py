"""The ways to discharge an obligation. None suits every claim, so they take turns, with growing limits."""

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from lpmdp.claims.proof import elimination, smt
from lpmdp.claims.proof.formulas import Atom, Clause, Formula
from lpmdp.claims.proof.obligations import Obligation
from lpmdp.claims.proof.products import Relaxation, TooMany

_FIRST_TURN = 0.5  # seconds
_GROWTH = 4


class ProofAttempt(NamedTuple):
    """``queries`` is a proof if there are any: scripts in SMT-LIB, each of them unsatisfiable."""

    queries: tuple[str, ...] = ()
    solution: dict[str, float] | None = None
    needs_time: bool = False


Method = Callable[[Obligation, float], ProofAttempt]


def nonlinear(obligation: Obligation, seconds: float) -> ProofAttempt:
    """z3's decision procedure for polynomials, which is the one method that finds counterexamples."""
    text = obligation.formula.text()
    status, values = smt.check(text, seconds, with_values=True)
    return ProofAttempt(
        (text,) * (status == "unsat"), values if status == "sat" else None, status == "unknown"
    )


def expanded(obligation: Obligation, seconds: float) -> ProofAttempt:
    identities, deadline = obligation.identities, time.monotonic() + seconds
    try:
        if not identities or not elimination.vanish(obligation.system, identities, deadline):
            return ProofAttempt()
    except TimeoutError:
        return ProofAttempt(needs_time=True)
    return ProofAttempt(
        ("; An identity, which was proved by expanding polynomials.\n" + obligation.formula.text(),)
    )


def _relaxed(formula: Formula, seconds: float, rounds: int, **options: Any) -> ProofAttempt:
    deadline = time.monotonic() + seconds
    try:
        text = Relaxation(formula, rounds, deadline=deadline, **options).text()
    except (TooMany, TimeoutError) as error:
        return ProofAttempt(needs_time=isinstance(error, TimeoutError))
    status = smt.check(text, deadline - time.monotonic()).status
    if status != "unsat":
        return ProofAttempt(needs_time=status == "unknown")
    original = "".join(f"; {line}\n" for line in formula.text().splitlines())
    return ProofAttempt((f"; A linear relaxation of this formula follows it.\n{original}{text}",))


def products(obligation: Obligation, seconds: float, rounds: int) -> ProofAttempt:
    return _relaxed(obligation.formula, seconds, rounds)


def extremes(obligation: Obligation, seconds: float, discounted: bool) -> ProofAttempt:
    """Many proofs look at the state where two value functions differ most, which no claim names."""
    system = obligation.system
    tops = (system.atom(difference.max(), "=") for difference in obligation.differences())
    definitions = [
        clause for top in tops for index in top.unknowns for clause in system.definitions.get(index, ())
    ]
    return _relaxed(
        system.formula([*obligation.formula.clauses, *definitions]), seconds, 1, discounted=discounted
    )


def pairs(obligation: Obligation, seconds: float) -> ProofAttempt:
    """Hölder's inequality multiplies a bound on probabilities by one on values, as in simulation lemmas."""
    formula = obligation.formula
    units = [atom for atom, *others in formula.clauses if not others and atom.sense != "="]
    linear = [atom for atom in units if max(map(len, atom.terms), default=0) == 1]
    probable = {index for index, one in formula.unknowns.items() if one.simplex}
    for _ in linear:
        probable |= {index for atom in linear if atom.unknowns & probable for index in atom.unknowns}
    weights, bounds = (
        [atom for atom in linear if (atom.unknowns <= probable) == kind] for kind in (True, False)
    )
    found = tuple(Atom(weight.polynomial * bound.polynomial, ">=") for weight in weights for bound in bounds)
    return _relaxed(formula, seconds, 1, implied=found) if found else ProofAttempt()


def orderings(obligation: Obligation, seconds: float) -> ProofAttempt:
    """First proves which value functions lie below which, as V^π does below V*."""
    system, deadline = obligation.system, time.monotonic() + seconds
    lemmas: list[Clause] = []
    queries: tuple[str, ...] = ()
    hurried = False
    for difference in obligation.differences():
        exceeds = (system.atom(difference.max(), ">"),)
        formula, turn = system.formula([*system.conditions, exceeds]), (deadline - time.monotonic()) / 4
        is_scaled = any(getattr(entry, "denominator", None) for entry in difference)  # by 1/(1 − γ), say
        proof = _relaxed(formula, turn, 1, discounted=is_scaled)
        hurried |= proof.needs_time
        if proof.queries:
            lemmas += [(system.atom(-entry, ">="),) for entry in difference]
            queries += proof.queries
    formula = system.formula([*obligation.formula.clauses, *lemmas])
    for rounds in (1, 2, 3):
        attempt = _relaxed(formula, deadline - time.monotonic(), rounds)
        if attempt.queries or attempt.needs_time:
            break
    return ProofAttempt(
        attempt.queries and queries + attempt.queries, needs_time=hurried or attempt.needs_time
    )


METHODS: tuple[Method, ...] = (
    functools.partial(products, rounds=1),
    nonlinear,
    expanded,
    functools.partial(extremes, discounted=False),
    functools.partial(products, rounds=2),
    orderings,
    pairs,
    functools.partial(extremes, discounted=True),
)


class Portfolio:
    """The method that last succeeded goes first, since the branches of one claim are alike."""

    def __init__(self, deadline: float) -> None:
        self._deadline, self._methods, self._turn = deadline, list(METHODS), _FIRST_TURN

    def rounds(self, obligation: Obligation) -> Iterator[ProofAttempt]:
        """What each round of turns comes to, until one settles the obligation or the time is up."""
        hopeful = list(self._methods)
        for number in itertools.count():
            for method in list(hopeful):
                if (began := time.monotonic()) >= self._deadline:
                    return
                turn = max(_FIRST_TURN * _GROWTH**number, self._turn * (method is self._methods[0]))
                attempt = method(obligation, min(turn, self._deadline - began))
                if attempt.queries or attempt.solution is not None:
                    self._methods.sort(key=lambda other: other is not method)
                    self._turn = _GROWTH * (time.monotonic() - began)
                    yield attempt
                    return
                if not attempt.needs_time:
                    hopeful.remove(method)
            yield ProofAttempt(needs_time=True)
