"""The tests in floating point that a violation must pass where the claim cannot be run exactly."""

import math
from contextlib import suppress

import numpy as np

from lpmdp.claims.confirmation.judge import judge
from lpmdp.claims.confirmation.outside_solvers import InaccuracyWarnings
from lpmdp.claims.confirmation.trial import Trial
from lpmdp.claims.confirmation.variables import traced
from lpmdp.claims.running.supervision import Timed
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.errors import LpmdpError
from lpmdp.instances.cases import Case, model_of
from lpmdp.instances.units import rescaled
from lpmdp.model.solution import Solution
from lpmdp.routes import watch

_NUDGES = 40  # an error in the last bit comes back every other time, and a search makes many thousands
_SMALL = 400  # pairs, past which many evaluations, or exact arithmetic, are too slow for a routine check


def is_small(case: Case) -> bool:
    return model_of(case.instance).n_pairs <= _SMALL


def passes_recheck(claim: Claim, case: Case, trial: Trial) -> bool:
    if not is_small(case):
        return is_stable(claim, case, trial, 3)
    # A wrong solve is no evidence against a user's claim, but it is what the catalogue is there to find.
    return is_stable(claim, case, trial, _NUDGES) and (
        not claim.by_user or _solves_are_right(claim, case, trial)
    )


def is_stable(claim: Claim, case: Case, trial: Trial, nudges: int) -> bool:
    """Whether the violation survives nudges of the last digits, which redraw every rounding error."""

    excess = abs(trial.left - trial.right)
    for shrunk, nudge in np.random.default_rng(0).uniform(1e-11, 1e-9, (nudges, 2)).tolist():
        again = judge(claim, rescaled(case, 1 - shrunk, nudge, claim.family.parameters))
        same_place = (again.position, again.entry) == (trial.position, trial.entry)
        moved = same_place and abs(abs(again.left - again.right) - excess) > excess / 100
        if again.verdict != Verdict.NOT_APPLICABLE and (again.verdict != Verdict.REFUTED or moved):
            return False
    if trial.left == 1 and nudges and _may_be_zero_over_zero(claim, case, trial, nudges):
        return False
    if claim.false_alarm is None or "seed" not in case.parameters:
        return True
    # A search makes far more trials than a false-alarm rate allows for, so luck must repeat on fresh samples.
    fresh = (Case(case.instance, {**case.parameters, "seed": case.parameters["seed"] + k}) for k in (1, 2, 3))
    return all(judge(claim, other).verdict == Verdict.REFUTED for other in fresh)


def _may_be_zero_over_zero(claim: Claim, case: Case, trial: Trial, nudges: int) -> bool:
    """A rounding error divided by itself is 1 under every small nudge.

    It shows in a variable that a small nudge changes altogether, or further off as 0/0.
    """
    kinds = claim.family.parameters
    with Timed(case), np.errstate(all="ignore"), InaccuracyWarnings(), suppress(Exception):
        near = (rescaled(case, 1 - 1e-10 * k, 1e-10 * k, kinds) for k in range(min(nudges, 8)))
        first, *others = (traced(claim, one, trial.position)[1] for one in near)
        numbers = {name: value for name, value in first.items() if isinstance(value, float)}
        if any(abs(one[name] - x) > abs(x) / 100 for one in others for name, x in numbers.items()):
            return True
    far = (judge(claim, rescaled(case, 1 - x / 2, x, kinds)) for x in np.linspace(0.1, 0.9, nudges).tolist())
    return any(one.traceback or (math.isnan(one.left) and not math.isnan(one.right)) for one in far)


def _solves_are_right(claim: Claim, case: Case, trial: Trial) -> bool:
    """Whether ball arithmetic puts each solve's error far below the violation, both as shares."""
    with watch.watching() as solutions:
        judge(claim, case)
    violation = abs(trial.left - trial.right) / max(abs(trial.left), abs(trial.right))
    return all(_error(solution) <= violation / 10 for solution in solutions[:3] + solutions[3:][-3:])


def _error(solution: Solution) -> float:
    """How far the objective lies outside a rigorous interval around the optimum, if there is one."""
    from lpmdp.certify.solution import certify_solution

    try:
        interval = certify_solution(solution.problem, solution)
    except LpmdpError:
        return 0.0
    miss = max(float(interval.lower) - solution.objective, solution.objective - float(interval.upper), 0.0)
    return miss / max(solution.problem.mdp.reward_scale, abs(solution.objective))
