"""What must be impossible for a claim to hold at one size: one formula for each branch and relation."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lpmdp.arithmetic.arrays import exact, objects
from lpmdp.arithmetic.obstacles import NotRunnable, recording
from lpmdp.arithmetic.precision import working_precision
from lpmdp.claims.exact.relations import GenericRelation
from lpmdp.claims.exact.run import PRECISIONS, Outcome, generic_relations, stopped
from lpmdp.claims.proof.branches import branches
from lpmdp.claims.proof.formulas import Clause, Formula
from lpmdp.claims.proof.instances import Symbolic
from lpmdp.claims.proof.system import System
from lpmdp.claims.statements.claim import Claim

_WORK = 2e7  # for one branch; it stops an endless loop where no signal can


@dataclass(frozen=True)
class Obligation:
    """The branch's conditions and ``failure`` cannot hold together.

    ``fault`` says what is wrong on the branch, where that is not a relation failing.
    """

    symbolic: Symbolic
    failure: tuple[Clause, ...] = ()
    fault: str = ""
    identities: tuple[Any, ...] = ()  # polynomials whose vanishing rules the failure out

    @property
    def system(self) -> System:
        return self.symbolic.system

    @cached_property
    def formula(self) -> Formula:
        return self.system.formula([*self.system.conditions, *self.failure])

    def differences(self) -> Iterator[Any]:
        """V − W, for any two of the value functions in the formula, and for each of them and 0."""
        system, used = self.system, self.formula.unknowns.keys()
        vectors = [
            V for V in system.value_functions.values() if all(system.atom(x, "=").unknowns <= used for x in V)
        ]
        for V, W in itertools.permutations([*vectors, np.zeros(1)], 2):
            if len(V) == len(W) or 1 in (len(V), len(W)):
                yield V - W


def obligations(claim: Claim, states: int, actions: int) -> Iterator[list[Obligation]]:
    """The obligations of each branch in turn. Raises ``NotRunnable`` if the claim has no symbolic form."""
    for branch in branches():
        symbolic = Symbolic(System(branch), claim.family, states, actions)
        with working_precision(PRECISIONS[0]), np.errstate(all="ignore"), recording(_WORK) as ledger:
            failure: Any = None
            try:
                relations = generic_relations(claim, symbolic.case())
                found = [one for relation in relations for one in _violations(symbolic, relation)]
            except Exception as error:
                failure = error
        if failure := ledger.obstacle or failure:
            run = stopped(failure)
            reason = run.reason + f" ({run.place})" * bool(run.place)
            if ledger.obstacle is not None:
                raise NotRunnable(reason)
            found = [] if run.outcome == Outcome.NOT_APPLICABLE else [Obligation(symbolic, fault=reason)]
        yield found


def _violations(symbolic: Symbolic, relation: GenericRelation) -> Iterator[Obligation]:
    """The relation fails if the largest excess of any entry is positive."""
    system, excesses = symbolic.system, []
    for left, right in np.broadcast(objects(relation.left), objects(relation.right)):
        if left.special is None or left.special != right.special:
            excesses += [left - right, right - left][: 1 + relation.equality]
    if not excesses:
        return
    largest = exact(excesses).max()
    if largest.special is None or largest.special < 0:
        failure = (system.atom(-1 if largest.special else largest, ">"),)
        identities = (system.atom(x, "=").polynomial for x in excesses[::2] if relation.equality)
        yield Obligation(symbolic, (failure,), identities=tuple(identities))
    elif math.isnan(largest.special):
        division = system.division_by_zero
        place = "" if division is None else f" after a division by zero ({division})"
        yield Obligation(symbolic, fault=f"a side is undefined{place}. Exclude that case with assume")
    else:
        yield Obligation(symbolic)
