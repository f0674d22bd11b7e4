"""Proves identities, at which z3 is poor, by eliminating the linear systems and expanding what is left."""

import time
from collections.abc import Sequence
from typing import Any

from flint import fmpq_mpoly_ctx

from lpmdp.claims.proof.system import System

_MAX_WORK = 1e7  # products of terms in one step, which takes about a second and cannot be interrupted


def vanish(system: System, polynomials: Sequence[Any], deadline: float) -> bool:
    """Whether all are 0 for every solution of the system's linear equations.

    None of its systems is singular. So by Cramer's rule it is enough that they vanish as rational functions.
    """
    simplices = sorted({one.simplex for one in system.unknowns} - {()})
    ring = fmpq_mpoly_ctx.get(("x", len(system.unknowns)), "lex")  # the system's own has room to spare
    zeros = [atom.polynomial for atom, *others in system.conditions if not others and atom.sense == "="]
    generators = [
        ring.gen(index) if index < ring.nvars() and one not in zeros else ring.constant(0)
        for index, one in enumerate(polynomials[0].context().gens())
    ]
    for *others, last in simplices:
        generators[last] = ring.constant(1) - sum(generators[index] for index in others)
    targets = [polynomial.compose(*generators, ctx=ring) for polynomial in polynomials]
    for unknowns, given in reversed(system.linear_systems):
        equations = [equation.compose(*generators, ctx=ring) for equation in given]
        # As in Bareiss's method, the last pivot divides the next step's results.
        divisor = ring.constant(1)
        for unknown in unknowns:
            pivot = min((one for one in equations if one.degrees()[unknown] > 0), key=len, default=None)
            others = [one for one in equations if one is not pivot]
            if pivot is None or any(_work(unknown, pivot, one) > _MAX_WORK for one in (*others, *targets)):
                return False
            equations, targets = (
                [_without(unknown, pivot, one, divisor, deadline) for one in part]
                for part in (others, targets)
            )
            divisor = pivot.derivative(unknown)
    return not any(targets)


def _work(unknown: int, pivot: Any, polynomial: Any) -> float:
    return len(polynomial) * len(pivot) ** int(polynomial.degrees()[unknown]) if polynomial else 0


def _without(unknown: int, pivot: Any, polynomial: Any, divisor: Any, deadline: float) -> Any:
    if time.monotonic() > deadline:
        raise TimeoutError
    if polynomial.degrees()[unknown] <= 0:
        return polynomial
    eliminated = pivot.resultant(polynomial, unknown)
    quotient, remainder = divmod(eliminated, divisor)
    return eliminated if remainder else quotient
