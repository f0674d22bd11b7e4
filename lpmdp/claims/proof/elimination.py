"""Proves identities, at which z3 is poor, by eliminating the linear systems and expanding what is left."""

from collections.abc import Sequence
from typing import Any

from lpmdp.claims.proof.system import System

_MAX_WORK = 3e7  # products of terms in one step, which takes about a second and cannot be interrupted


def vanish(system: System, polynomials: Sequence[Any]) -> bool:
    """Whether all are 0 for every solution of the system's linear equations.

    None of its systems is singular. So by Cramer's rule it is enough that they vanish as rational functions.
    """
    simplices = sorted({one.simplex for one in system.unknowns} - {()})
    ring = polynomials[0].context()
    generators = list(ring.gens())
    for *others, last in simplices:
        generators[last] = 1 - sum(generators[index] for index in others)
    targets = [polynomial.compose(*generators) for polynomial in polynomials]
    for unknowns, given in reversed(system.linear_systems):
        equations = [equation.compose(*generators) for equation in given]
        for unknown in unknowns:
            pivot = min((one for one in equations if one.degrees()[unknown] > 0), key=len, default=None)
            if pivot is None:
                return False
            equations = [one for one in equations if one is not pivot]
            if any(
                len(one) * len(pivot) ** int(one.degrees()[unknown]) > _MAX_WORK
                for one in (*equations, *targets)
                if one
            ):
                return False
            equations, targets = (
                [_without(unknown, pivot, one) for one in part] for part in (equations, targets)
            )
    return not any(targets)


def _without(unknown: int, pivot: Any, polynomial: Any) -> Any:
    return pivot.resultant(polynomial, unknown) if polynomial.degrees()[unknown] > 0 else polynomial
