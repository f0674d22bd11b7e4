"""One trial in floating point: evaluate a claim, and say whether numerical error could explain the result."""

import math

import numpy as np

from lpmdp.claims.confirmation import outside_solvers, tolerances
from lpmdp.claims.confirmation.comparison import BY_GRAVITY, compare
from lpmdp.claims.confirmation.tolerances import Accuracy
from lpmdp.claims.confirmation.trial import SET_ASIDE, Trial, larger
from lpmdp.claims.running.supervision import Timed, claims_own_traceback
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.relations import Relation
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.errors import ConfirmsOnly, NotConverged, TooLarge, UnsupportedChain, WrongAnswer
from lpmdp.instances.cases import Case, NotApplicable, model_of
from lpmdp.routes.watch import watching


def judge(claim: Claim, case: Case) -> Trial:
    """A refuted trial has a reason only if a route was caught giving a wrong answer."""
    with Timed(case), np.errstate(all="ignore"), outside_solvers.InaccuracyWarnings() as warned:
        try:
            return _judge(claim, case, warned)
        except WrongAnswer as error:
            left, right = (float(getattr(error, name, math.nan)) for name in ("reported", "certified"))
            return Trial(Verdict.REFUTED, 1.0, left, right, equality=True, reason=str(error))
        except (NotApplicable, UnsupportedChain) as error:
            return set_aside(str(error))
        except TooLarge as error:
            return set_aside(f"too costly: {error}")
        except NotConverged as error:
            return Trial(Verdict.INCONCLUSIVE, reason=str(error))
        except (Exception, SystemExit) as error:
            reason = f"the claim raised {type(error).__name__}: {error}"
            return Trial(Verdict.INCONCLUSIVE, reason=reason, traceback=claims_own_traceback(error))


def set_aside(reason: str) -> Trial:
    return Trial(Verdict.NOT_APPLICABLE, SET_ASIDE, reason=reason)


def _judge(claim: Claim, case: Case, warned: list[Warning | str]) -> Trial:
    claim.check_assumes(case.instance)
    with watching() as solutions:  # each relation is judged by the solves that came before it
        found = [
            (relation, max(map(tolerances.accuracy_of, solutions), default=Accuracy.ROUNDING))
            for relation in claim.each_relation(case)
        ]
    doubtful = Trial(Verdict.INCONCLUSIVE, reason=f"a solver warned: {warned[0]}") if warned else None
    if doubtful and not all(isinstance(warning, ConfirmsOnly) for warning in warned):
        return doubtful

    trials, profiled = [], None
    for position, (relation, accuracy) in enumerate(found):
        if not getattr(relation.left, "size", 1):
            continue
        if any(hasattr(side, "solver") for side in relation.optima):  # a program's, which CVXPY solved
            accuracy = max(accuracy, Accuracy.LINEAR_PROGRAM)
        trial = _weigh(claim, case, relation, position, accuracy)
        if trial.verdict != Verdict.HELD and accuracy < Accuracy.CONE_PROGRAM:
            profiled = profiled or outside_solvers.accuracies(claim, case)
            if position < len(profiled) and profiled[position] > accuracy:
                trial = _weigh(claim, case, relation, position, profiled[position])
        trials.append(trial)
    if not trials:
        raise NotApplicable("the claim has nothing to compare")
    trial = trials[0] if len(trials) == 1 else _combined(trials)
    return trial if doubtful is None or trial.verdict == Verdict.HELD else doubtful


def _combined(trials: list[Trial]) -> Trial:
    worst = max(trials, key=lambda trial: (BY_GRAVITY.index(trial.verdict), trial.score))
    tightness = residual = None
    for trial in trials:
        tightness, residual = larger(tightness, trial.tightness), larger(residual, trial.residual)
    ratio, unsettled = max(trial.ratio for trial in trials), any(trial.unsettled for trial in trials)
    return worst._replace(tightness=tightness, residual=residual, ratio=ratio, unsettled=unsettled)


def _weigh(claim: Claim, case: Case, relation: Relation, position: int, accuracy: Accuracy) -> Trial:
    def at_size(size: float) -> Trial:
        if not size < math.inf:
            return Trial(Verdict.INCONCLUSIVE, unsettled=True, reason="the numbers behind the sides overflow")
        allowance = tolerances.allowance(relation, case, accuracy, size)
        trial = compare(relation, position, allowance)
        if trial.verdict == Verdict.REFUTED and relation.optima:
            error = tolerances.solver_error(relation)
            trial = compare(relation, position, allowance._replace(solver_error=error))
        return trial._replace(unsettled=False) if accuracy else trial

    linear = tolerances.size_of(claim, case, 1)
    if relation.scale is not None or relation.optima:
        return at_size(linear)

    # The sides may be probabilities, rewards or squares of rewards. Find out which only where it matters.
    sizes = tolerances.size_of(claim, case, 0), linear, 1e-7 * linear * linear
    trial = at_size(max(sizes))
    if trial.verdict == Verdict.REFUTED or (
        trial.verdict == Verdict.HELD and _clear(relation, trial, accuracy)
    ):
        return trial
    least = min(*sizes[:2], linear * model_of(case.instance).reward_scale)
    if trial.verdict == Verdict.HELD and at_size(least).verdict == Verdict.HELD:
        return trial
    degree = tolerances.degree_of(claim, case, relation, position)
    return trial if degree is None else at_size(tolerances.size_of(claim, case, degree))


def _clear(relation: Relation, trial: Trial, accuracy: Accuracy) -> bool:
    """Whether a relation that held would hold at any scale."""
    return not (trial.unsettled or accuracy or relation.tolerance is not None)
