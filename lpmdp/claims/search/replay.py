"""Evaluates a claim again on instances that were saved."""

import math

from lpmdp.claims.confirmation.judge import judge, set_aside
from lpmdp.claims.search.tally import Tally
from lpmdp.claims.statements.claim import Claim
from lpmdp.instances.cases import Case, model_of


def retest(claim: Claim, case: Case) -> Tally:
    """One trial on a case that may lie outside the claim's family."""
    tally = Tally()
    if reason := claim.family.bounds.unmet(model_of(case.instance)):
        tally.count(set_aside(reason))
    else:
        tally.test(claim, case)
    return tally


def reproduces(claim: Claim, tally: Tally) -> bool:
    """Whether the claim still gives what a tally recorded of its most telling instances."""
    if tally.error is not None and not judge(claim, Case(*tally.error[:2])).traceback:
        return False
    if tally.counterexample is not None:
        return retest(claim, tally.counterexample.case).counterexample is not None
    if tally.tightest is None:
        return True
    instance, parameters, left, right, _ = tally.tightest
    again = judge(claim, Case(instance, parameters))
    return math.isclose(again.left, left) and math.isclose(again.right, right)
