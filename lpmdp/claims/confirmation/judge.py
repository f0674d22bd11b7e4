"""One trial: evaluate a claim on a case, and say whether numerical error could explain what came out."""

import traceback
from typing import NamedTuple

import numpy as np

from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.relations import TOLERANCE, Relation
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.errors import NotConverged, TooLarge, UnsupportedChain
from lpmdp.instances.cases import Case, NotApplicable
from lpmdp.instances.units import rescaled, unit
from lpmdp.routes.watch import watching

# Shares of the scale up to which a relation holds, and past which it is refuted, if it states no tolerance.
# The gap is wide because a square root turns a rounding error of 1e-14 into 1e-7.
_OWN, _CVXPY = (TOLERANCE, 1e-6), (1e-6, 1e-3)
UNINFORMATIVE = -3.0  # the score of a trial that shows a search no way forward
_BY_GRAVITY = (Verdict.HELD, Verdict.INCONCLUSIVE, Verdict.REFUTED)


class Trial(NamedTuple):
    """The outcome, with the sides of the entry that decided it or came closest."""

    verdict: Verdict
    score: float = UNINFORMATIVE  # the relative slack, which a search climbs; positive past equality
    left: float = np.nan
    right: float = np.nan
    equality: bool = False
    label: str = ""
    tightness: float | None = None  # the largest left ÷ right among inequalities
    residual: float | None = None  # the largest relative miss among equalities
    reason: str = ""
    traceback: str = ""


def judge(claim: Claim, case: Case) -> Trial:
    try:
        with np.errstate(all="ignore"):
            return _judge(claim, case)
    except (NotApplicable, UnsupportedChain) as error:
        return Trial(Verdict.NOT_APPLICABLE, reason=str(error))
    except TooLarge as error:
        return Trial(Verdict.NOT_APPLICABLE, reason=f"too costly: {error}")
    except NotConverged as error:
        return Trial(Verdict.INCONCLUSIVE, reason=str(error))
    except Exception as error:
        reason = f"the claim raised {type(error).__name__}: {error}"
        return Trial(Verdict.INCONCLUSIVE, reason=reason, traceback=_claims_own_traceback(error))


def _claims_own_traceback(error: Exception) -> str:
    shown = traceback.TracebackException.from_exception(error)
    while shown.stack and shown.stack[0].name in ("judge", "_judge", "relations"):
        shown.stack.pop(0)
    return "".join(shown.format())


def _judge(claim: Claim, case: Case) -> Trial:
    for name, test in claim.assumes.items():
        if not test(case.instance):
            raise NotApplicable(f"needs {name}")
    with watching() as solutions:
        relations = claim.relations(case)
    loose = any("primal" in one.method or "dual" in one.method for one in solutions)
    trials = [
        _weigh(claim, case, relation, position, _CVXPY if loose else _OWN)
        for position, relation in enumerate(relations)
        if np.size(relation.left)
    ]
    if not trials:
        raise NotApplicable("the claim has nothing to compare")
    worst = max(trials, key=lambda trial: (_BY_GRAVITY.index(trial.verdict), trial.score))
    return worst._replace(
        tightness=max((t.tightness for t in trials if t.tightness is not None), default=None),
        residual=max((t.residual for t in trials if t.residual is not None), default=None),
    )


def _weigh(claim: Claim, case: Case, relation: Relation, position: int, usual: tuple[float, float]) -> Trial:
    shares = usual if relation.tolerance is None else (relation.tolerance, 10 * relation.tolerance)
    if relation.scale is not None:
        return _compare(relation, relation.scale, relation.scale, shares)

    def within(size: float) -> Trial:
        rounding = size / 100 if shares is _OWN else size  # our own solvers do far better than TOLERANCE
        return _compare(relation, rounding, size, shares)

    # The sides may be probabilities, rewards or squares of rewards. Only look closer where that matters.
    plain, linear = unit(case.instance, 0), unit(case.instance, 1)
    trial = within(max(plain, linear, 1e-7 * linear * linear))
    if trial.verdict == Verdict.REFUTED or np.all(relation.excess <= shares[0] * relation.size):
        return trial
    degree = _degree(claim, case, relation, position)
    return trial if degree is None else within(unit(case.instance, degree))


def _degree(claim: Claim, case: Case, relation: Relation, position: int) -> float | None:
    """The power of the rewards that both sides grow with, if there is one."""
    try:
        other = claim.relations(rescaled(case, 16.0))[position]
        before, after = (np.stack([one.left, one.right, one.excess]) for one in (relation, other))
        before, after = before[np.isfinite(before)], after[np.isfinite(before)]
        degree = np.round(np.log2(np.abs(after).max() / np.abs(before).max()) / 2) / 2
        return float(degree) if np.allclose(after, before * 16.0**degree, rtol=1e-3, atol=0) else None
    except Exception:  # the rescaled instance may lie outside what the claim was written for
        return None


def _compare(relation: Relation, rounding: float, scale: float, shares: tuple[float, float]) -> Trial:
    left, right, excess = np.ravel(relation.left), np.ravel(relation.right), np.ravel(relation.excess)
    doubt, rounding_, scale_ = (
        np.broadcast_to(x, np.shape(relation.left)).ravel() if np.ndim(x) else x
        for x in (relation.doubt, rounding, scale)
    )
    sides = np.maximum(np.abs(left), np.abs(right))
    sides[~np.isfinite(sides)] = 0.0
    size = np.maximum(sides, scale_)
    held = excess + doubt <= shares[0] * np.maximum(sides, rounding_)
    noise = shares[1] * size + doubt
    refuted = (excess > noise) & (excess < np.inf)  # an infinity may be an overflow

    # The noise counts against the slack, so that neither 0/0 nor a region of large errors attracts a search.
    # The last term gives a slope where one side is 0, and the ratio therefore flat.
    score = (excess - noise) / (sides + 10 * noise) - 10 * noise / (sides + 10 * noise)
    score += 1e-3 * np.tanh(excess / size)
    telling = refuted | (held & (excess < -noise) & (excess > -np.inf))
    score = np.where(telling, score, UNINFORMATIVE)

    verdict = Verdict.REFUTED if refuted.any() else Verdict.HELD if held.all() else Verdict.INCONCLUSIVE
    tightness = residual = None
    if relation.equality:
        misses = np.nan_to_num(excess / size, nan=0.0, posinf=0.0)
        residual = float(misses.max())
    elif (clear := (right > 100 * noise) & (held | refuted) & (excess > -np.inf)).any():
        tightness = float((left[clear] / right[clear]).max())
    if verdict == Verdict.HELD:
        i = (misses if relation.equality else score).argmax()
    else:
        i = np.where(refuted, score, -np.inf).argmax() if verdict == Verdict.REFUTED else held.argmin()
    reason = ""
    if verdict == Verdict.INCONCLUSIVE:
        reason = "the sides differ by no more than numerical error could explain"
        reason = reason if np.isfinite(excess[i]) else "a side is not a finite number"
    entry = f"[{', '.join(map(str, np.unravel_index(i, relation.left.shape)))}]" if len(left) > 1 else ""
    found = float(score[i]), float(left[i]), float(right[i]), relation.equality, relation.label + entry
    return Trial(verdict, *found, tightness, residual, reason)
