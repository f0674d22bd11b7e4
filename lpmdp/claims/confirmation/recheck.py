"""What a violation must pass before it is called a counterexample."""

from dataclasses import replace

import numpy as np

from lpmdp.claims.confirmation.judge import Trial, judge
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.errors import LpmdpError
from lpmdp.instances.cases import Case, model_of
from lpmdp.instances.units import rescaled
from lpmdp.model.solution import Solution
from lpmdp.routes import watch

_NUDGES = 40  # an error in the last bit comes back every other time, and a search makes many thousands
_MAX_RIGOROUS = 400  # pairs, past which exact arithmetic is too slow for a routine check


def confirmed(claim: Claim, case: Case, trial: Trial) -> Counterexample | None:
    """The counterexample, certified if the claim has a rigorous form that decides it, or else rechecked."""
    found = Counterexample(
        claim.id,
        claim.statement,
        *case,
        trial.left,
        trial.right,
        trial.equality,
        trial.label,
        None,
        claim.address,
        claim.dropped,
    )
    small = model_of(case.instance).n_pairs <= _MAX_RIGOROUS
    if claim.rigorous is not None and small:
        try:
            left, right = claim.rigorous(case.instance, **case.parameters)
        except LpmdpError:
            pass  # no enclosure here; floats may still settle it
        else:
            if left[0] > right[1] or (trial.equality and left[1] < right[0]):
                return replace(found, enclosures=(left, right))
            if left[1] <= right[0]:
                return None
    if stable(claim, case, trial, _NUDGES if small else 3) and (
        not small or _solves_are_right(claim, case, trial)
    ):
        return found
    return None


def stable(claim: Claim, case: Case, trial: Trial, nudges: int) -> bool:
    """Whether the violation survives nudges of the last digits, which redraw every rounding error."""
    excess = abs(trial.left - trial.right)
    for shrunk, nudge in np.random.default_rng(0).uniform(1e-11, 1e-9, (nudges, 2)).tolist():
        again = judge(claim, rescaled(case, 1 - shrunk, nudge))
        moved = abs(abs(again.left - again.right) - excess) > excess / 100 and again.label == trial.label
        if again.verdict != Verdict.NOT_APPLICABLE and (again.verdict != Verdict.REFUTED or moved):
            return False
    if trial.left == 1 and any(
        _undefined(claim, case, nudge) for nudge in np.linspace(0.1, 0.9, nudges).tolist()
    ):
        return False
    if claim.false_alarm is None or "seed" not in case.parameters:
        return True
    # A search makes far more trials than a false-alarm rate allows for, so luck must repeat on fresh samples.
    fresh = (Case(case.instance, {**case.parameters, "seed": case.parameters["seed"] + k}) for k in (1, 2, 3))
    return all(judge(claim, other).verdict == Verdict.REFUTED for other in fresh)


def _undefined(claim: Claim, case: Case, nudge: float) -> bool:
    """A rounding error divided by itself is 1 under every small nudge. Further off it is sometimes 0/0."""
    there = judge(claim, rescaled(case, 1 - nudge / 2, nudge))
    return "ZeroDivisionError" in there.reason or (np.isnan(there.left) and not np.isnan(there.right))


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
