"""Settles a trial that floating point could not clear: in exact arithmetic if possible, or by a recheck."""

from contextlib import suppress
from typing import NamedTuple

from lpmdp.claims.confirmation import recheck
from lpmdp.claims.confirmation.explanation import explained
from lpmdp.claims.confirmation.judge import set_aside
from lpmdp.claims.confirmation.trial import Trial
from lpmdp.claims.exact.run import ExactRun, Outcome, run_exactly
from lpmdp.claims.running.supervision import Overdue, Timed
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.errors import LpmdpError
from lpmdp.instances.cases import Case


class Confirmation(NamedTuple):
    """The trial as it stands after a closer look. It has a counterexample if and only if it is refuted."""

    trial: Trial
    counterexample: Counterexample | None = None


def confirm(claim: Claim, case: Case, trial: Trial) -> Confirmation:
    violated = trial.verdict == Verdict.REFUTED
    if violated and trial.reason:  # a route's answer was already shown to be wrong
        return Confirmation(trial, _counterexample(claim, case, trial, note=trial.reason))
    run = exact_run(claim, case, trial)

    if run.outcome == Outcome.VIOLATED:
        sides = {"left": run.left, "right": run.right, "equality": run.equality}
        score = trial.score if violated else 0.0
        trial = trial._replace(verdict=Verdict.REFUTED, score=score, reason="", **sides)  # type: ignore[arg-type]
        return Confirmation(trial, _counterexample(claim, case, trial, run))
    if run.outcome == Outcome.NOT_APPLICABLE:
        return Confirmation(set_aside(run.reason))
    if run.outcome == Outcome.HOLDS:
        if violated and not claim.by_user and recheck.is_stable(claim, case, trial, 3):
            # The catalogue tests the floating-point code too, so a fault there must not pass.
            return _inconclusive("floating point gives a steady violation that exact arithmetic does not")
        return Confirmation(trial if trial.verdict == Verdict.HELD else Trial(Verdict.HELD))
    if not violated:
        return Confirmation(trial)
    if run.outcome == Outcome.UNDECIDED:
        return _inconclusive(f"exact arithmetic could not decide a violation: {run.reason}")
    if not recheck.passes_recheck(claim, case, trial):
        return _inconclusive("a violation did not survive the recheck")
    note = f"Not certified: {run.reason}" + (f" ({run.place})" if run.place else "")
    return Confirmation(trial, _counterexample(claim, case, trial, note=note))


def exact_run(claim: Claim, case: Case, trial: Trial) -> ExactRun:
    """The claim's own rigorous form where it has one that decides, and otherwise its function."""
    if claim.false_alarm is not None:
        return ExactRun(Outcome.NOT_RUNNABLE, reason="the claim is statistical")
    try:
        with Timed(case):
            if claim.rigorous is not None and recheck.is_small(case):
                with suppress(LpmdpError):
                    left, right = claim.rigorous(case.instance, **case.parameters)
                    if left[0] > right[1] or (trial.equality and left[1] < right[0]):
                        sides = {"left": trial.left, "right": trial.right, "equality": trial.equality}
                        return ExactRun(Outcome.VIOLATED, enclosures=(left, right), position=-1, **sides)  # type: ignore[arg-type]
                    if left[1] <= right[0] and (not trial.equality or right[1] <= left[0]):
                        return ExactRun(Outcome.HOLDS)
            return run_exactly(claim, case)
    except Overdue:
        return ExactRun(Outcome.NOT_RUNNABLE, reason="the exact run passed the time limit")


def _inconclusive(reason: str) -> Confirmation:
    return Confirmation(Trial(Verdict.INCONCLUSIVE, reason=reason))


def _counterexample(
    claim: Claim, case: Case, trial: Trial, run: ExactRun | None = None, note: str = ""
) -> Counterexample:
    found = Counterexample(
        claim=claim.id,
        statement=claim.statement,
        instance=case.instance,
        parameters=case.parameters,
        left=trial.left,
        right=trial.right,
        equality=trial.equality,
        label="",
        enclosures=None if run is None else run.enclosures,
        address=claim.address,
        dropped=claim.dropped,
        note=note,
    )
    position, entry = (
        (trial.position, trial.entry) if run is None or run.position < 0 else (run.position, run.entry)
    )
    return found if trial.reason else explained(found, claim, position, entry)
