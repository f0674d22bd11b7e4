"""The running totals of a stretch of trials. Stretches add up, so workers and checkpoints deal in them."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from lpmdp.claims.confirmation.confirm import confirm
from lpmdp.claims.confirmation.judge import judge, set_aside
from lpmdp.claims.confirmation.trial import Trial, larger
from lpmdp.claims.running.workers import Halt
from lpmdp.claims.search.coverage import Coverage
from lpmdp.claims.search.result import ClaimCrash, Result, Tightest
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage import counterexample, saved
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.instances.cases import Case, NotApplicable, model_of
from lpmdp.instances.record import Draws

_MAX_PAIRS = 500
_MAX_KEPT = 2000  # transitions of a tightest instance, or a large model would fill every checkpoint
# Many true claims compare a rounding error with 0 on every trial. So of the trials that held only within the
# tolerance, a stretch settles these in exact arithmetic.
_SETTLED = (1, 4, 16, 64, 256)
_FEW, _ENOUGH = 0.1, 50  # a claim that applied on less than this share of its trials needs so many instances


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)  # by verdict
    reasons: dict[str, str] = field(default_factory=dict)  # the first, by verdict, and of an error
    unsettled: Counter[str] = field(default_factory=Counter)  # trials that held only within the tolerance
    coverage: Coverage = field(default_factory=Coverage)
    tightness: float | None = None
    residual: float | None = None
    pairs: list[tuple[float, float]] = field(default_factory=list)
    closeness: tuple[float, float] = (-9.0, 0.0)  # of the tightest
    tightest: Tightest | None = None
    error: ClaimCrash | None = None
    counterexample: Counterexample | None = None

    @classmethod
    def of(cls, parts: Iterable["Tally | Halt"]) -> Self:
        """The sum of stretches, up to the first counterexample."""
        total = cls()
        for part in parts:
            if isinstance(part, Halt):
                total.count(Trial(Verdict.INCONCLUSIVE, reason=part.reason))
                total.reasons["error"] = f"the claim gave no answer: {part.reason}"
                total.error = total.error if part.case is None else ClaimCrash(*part.case, part.traceback)
            elif total.counterexample is None:
                total.add(part)
        return total

    def draw_and_test(self, claim: Claim, draws: Draws, settle: bool = True) -> Trial:
        try:
            case = claim.family.build(draws)
        except NotApplicable as error:
            return self.count(set_aside(str(error)))
        return self.test(claim, case, settle)

    def test(self, claim: Claim, case: Case, settle: bool = True) -> Trial:
        """Judge a case and count it. It is refuted only once that is confirmed.

        ``settle`` says whether to look exactly at some of what holds within the tolerance.
        """
        trial = judge(claim, case)
        look_closer = trial.verdict == Verdict.REFUTED or trial.unsettled
        if trial.verdict == Verdict.HELD and trial.unsettled:
            kind = "against 0" if trial.left == 0 or trial.right == 0 else "other"
            self.unsettled[kind] += 1
            look_closer = settle and self.unsettled[kind] in _SETTLED
        if look_closer:
            trial, self.counterexample = confirm(claim, case, trial)
        if trial.traceback and self.error is None:
            self.error, self.reasons["error"] = ClaimCrash(*case, trial.traceback), trial.reason
        if trial.verdict in (Verdict.HELD, Verdict.REFUTED):
            self._measure(case, trial)
        return self.count(trial)

    def count(self, trial: Trial) -> Trial:
        self.counts[trial.verdict] += 1
        if trial.reason:
            self.reasons.setdefault(trial.verdict, trial.reason)
        return trial

    def _measure(self, case: Case, trial: Trial) -> None:
        mdp, closeness = model_of(case.instance), (trial.score, trial.residual or 0.0)
        self.coverage.count(mdp)
        if math.isnan(trial.left):
            return
        self.tightness = larger(self.tightness, trial.tightness)
        self.residual = larger(self.residual, trial.residual)
        if len(self.pairs) < _MAX_PAIRS:
            self.pairs.append((trial.left, trial.right))
        if closeness > self.closeness:
            small = len(mdp.successors.states) <= _MAX_KEPT
            self.closeness = closeness
            self.tightest = Tightest(*case, trial.left, trial.right, trial.label) if small else None

    def add(self, later: "Tally") -> None:
        self.counts.update(later.counts)
        self.unsettled.update(later.unsettled)
        self.coverage.add(later.coverage)
        self.reasons = later.reasons | self.reasons
        self.tightness = larger(self.tightness, later.tightness)
        self.residual = larger(self.residual, later.residual)
        self.pairs += later.pairs[: _MAX_PAIRS - len(self.pairs)]
        if later.closeness > self.closeness:
            self.closeness, self.tightest = later.closeness, later.tightest
        self.error = self.error or later.error
        self.counterexample = self.counterexample or later.counterexample

    def result(self, claim: Claim, seed: int, own_model: bool = False) -> Result:
        skipped = self.counts[Verdict.NOT_APPLICABLE]
        verdict, reason = self._verdict(claim, own_model)
        return Result(
            claim=claim,
            verdict=verdict,
            instances=self.counts.total() - skipped,
            inconclusive=self.counts[Verdict.INCONCLUSIVE],
            not_applicable=skipped,
            reason=reason,
            coverage=self.coverage,
            tightness=self.tightness,
            residual=self.residual,
            pairs=tuple(self.pairs),
            counterexample=self.counterexample,
            tightest=self.tightest,
            error=self.error,
            seed=seed,
            own_model=own_model,
        )

    def _verdict(self, claim: Claim, own_model: bool) -> tuple[Verdict, str]:
        trials, inconclusive = self.counts.total(), self.counts[Verdict.INCONCLUSIVE]
        instances = trials - self.counts[Verdict.NOT_APPLICABLE]
        reason = self.reasons.get("error") or self.reasons.get(Verdict.INCONCLUSIVE, "")
        if self.counterexample is not None:
            return Verdict.REFUTED, reason
        if not instances:
            verdict = Verdict.NOT_APPLICABLE if trials else Verdict.INCONCLUSIVE
            return verdict, self.reasons.get(Verdict.NOT_APPLICABLE, "no trial was made")
        allowed = min(math.ceil(claim.inconclusive * instances), instances / 2)
        if "error" in self.reasons or inconclusive > allowed:
            return Verdict.INCONCLUSIVE, reason
        if instances < _FEW * trials and not own_model:
            reason = f"it applied on only {instances:,} of {trials:,} trials"
            reason += f" ({self.reasons[Verdict.NOT_APPLICABLE]})"
            return Verdict.HELD if instances >= _ENOUGH else Verdict.INCONCLUSIVE, reason
        if claim.expected == Verdict.REFUTED:
            reason = "it is false in general, but held on the instances tried"
        return Verdict.HELD, reason

    def to_document(self) -> dict[str, Any]:
        document: dict[str, Any] = vars(self) | {"coverage": vars(self.coverage)}
        for name in ("tightest", "error"):
            if found := document[name]:
                document[name] = [saved.case_document(Case(*found[:2])), *found[2:]]
        return document | {"counterexample": self.counterexample and self.counterexample.to_document()}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        fields: dict[str, Any] = document | {
            "counts": Counter(document["counts"]),
            "unsettled": Counter(document["unsettled"]),
            "coverage": Coverage.from_document(document["coverage"]),
            "pairs": list(map(tuple, document["pairs"])),
            "closeness": tuple(document["closeness"]),
            "counterexample": document["counterexample"]
            and counterexample.from_document(document["counterexample"]),
        }
        for name, kind in (("tightest", Tightest), ("error", ClaimCrash)):
            if found := document[name]:
                fields[name] = kind(*saved.read_case(found[0]), *found[1:])
        return cls(**fields)
