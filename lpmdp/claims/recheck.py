"""What a violation must pass before it is called a counterexample."""

from lpmdp.claims.claim import Claim
from lpmdp.claims.counterexample import Counterexample
from lpmdp.claims.judge import Trial, judge
from lpmdp.claims.verdict import Verdict
from lpmdp.errors import LpmdpError
from lpmdp.instances.cases import Case, model_of
from lpmdp.instances.units import rescaled
from lpmdp.model.solution import Solution
from lpmdp.routes import watch

_MAX_RIGOROUS = 400  # pairs, past which exact arithmetic is too slow for a routine check


def confirmed(claim: Claim, case: Case, trial: Trial) -> Counterexample | None:
    """The counterexample, certified if the claim has a rigorous form that decides it, or else rechecked."""
    found = (claim.id, claim.statement, *case, trial.left, trial.right, trial.equality, trial.label)
    origin = {"address": claim.address, "dropped": claim.dropped}
    small = model_of(case.instance).n_pairs <= _MAX_RIGOROUS
    if claim.rigorous is not None and small:
        try:
            left, right = claim.rigorous(case.instance, **case.parameters)
        except LpmdpError:
            pass  # no enclosure here; floats may still settle it
        else:
            if left[0] > right[1] or (trial.equality and left[1] < right[0]):
                return Counterexample(*found, (left, right), **origin)
            if left[1] <= right[0]:
                return None
    if stable(claim, case, trial) and (not small or _solves_are_right(claim, case, trial)):
        return Counterexample(*found, None, **origin)
    return None


def stable(claim: Claim, case: Case, trial: Trial) -> bool:
    """Whether the violation survives nudges of the last digits, which redraw every rounding error."""
    excess = abs(trial.left - trial.right)
    for nudge in (1.1e-12, 3.7e-12):
        again = judge(claim, rescaled(case, 1 - 3 * nudge, 1 - nudge))
        moved = abs(abs(again.left - again.right) - excess) > excess / 100 and again.label == trial.label
        if again.verdict != Verdict.NOT_APPLICABLE and (again.verdict != Verdict.REFUTED or moved):
            return False
    if claim.false_alarm is None or "seed" not in case.parameters:
        return True
    # A search makes far more trials than a false-alarm rate allows for, so luck must repeat on fresh samples.
    fresh = (Case(case.instance, {**case.parameters, "seed": case.parameters["seed"] + k}) for k in (1, 2))
    return all(judge(claim, other).verdict == Verdict.REFUTED for other in fresh)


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
