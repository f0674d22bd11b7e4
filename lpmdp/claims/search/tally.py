"""The running totals of a stretch of trials. Stretches add up, so workers and checkpoints deal in them."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from lpmdp.claims.confirmation.judge import Trial, judge
from lpmdp.claims.confirmation.recheck import confirmed
from lpmdp.claims.search.result import Failure, Result, Tightest
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.verdict import Verdict
from lpmdp.claims.storage import saved
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.instances.cases import Case, model_of

_MAX_PAIRS = 500
_MAX_KEPT = 2000  # transitions of a tightest instance, or a large model would fill every checkpoint


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)  # by verdict
    reasons: dict[str, str] = field(default_factory=dict)  # the first, by verdict
    tightness: float | None = None
    residual: float | None = None
    pairs: list[tuple[float, float]] = field(default_factory=list)
    closeness: tuple[float, float] = (-9.0, 0.0)  # of the tightest
    tightest: Tightest | None = None
    error: Failure | None = None
    counterexample: Counterexample | None = None

    @classmethod
    def set_aside(cls, reason: str) -> "Tally":
        """One trial that was not applicable."""
        return cls(Counter({Verdict.NOT_APPLICABLE: 1}), {Verdict.NOT_APPLICABLE: reason})

    def test(self, claim: Claim, case: Case) -> Trial:
        """Judge a case and count it. It is refuted only if the recheck agrees."""
        trial = judge(claim, case)
        if trial.verdict == Verdict.REFUTED:
            self.counterexample = confirmed(claim, case, trial)
            if self.counterexample is None:
                trial = Trial(Verdict.INCONCLUSIVE, reason="a violation did not survive the recheck")
        self.counts[trial.verdict] += 1
        if trial.reason:
            self.reasons.setdefault(trial.verdict, trial.reason)
        if trial.traceback and self.error is None:
            self.error, self.reasons["error"] = Failure(*case, trial.traceback), trial.reason
        if trial.verdict in (Verdict.HELD, Verdict.REFUTED):
            sides, closeness = (trial.left, trial.right), (trial.score, trial.residual or 0.0)
            small = len(model_of(case.instance).successors.states) <= _MAX_KEPT
            tightest = Tightest(*case, *sides) if small else None
            self.add(Tally(Counter(), {}, trial.tightness, trial.residual, [sides], closeness, tightest))
        return trial

    def add(self, later: "Tally") -> None:
        self.counts.update(later.counts)
        self.reasons = later.reasons | self.reasons
        self.tightness = _larger(self.tightness, later.tightness)
        self.residual = _larger(self.residual, later.residual)
        self.pairs += later.pairs[: _MAX_PAIRS - len(self.pairs)]
        if later.closeness > self.closeness:
            self.closeness, self.tightest = later.closeness, later.tightest
        self.error = self.error or later.error
        self.counterexample = self.counterexample or later.counterexample

    def result(self, claim: Claim, seed: int, own_model: bool = False) -> Result:
        doubtful, skipped = self.counts[Verdict.INCONCLUSIVE], self.counts[Verdict.NOT_APPLICABLE]
        instances = self.counts.total() - skipped
        reason = self.reasons.get("error") or self.reasons.get(Verdict.INCONCLUSIVE, "")
        if self.counterexample is not None:
            verdict = Verdict.REFUTED
        elif not instances:
            verdict = Verdict.NOT_APPLICABLE if skipped else Verdict.INCONCLUSIVE
            reason = self.reasons.get(Verdict.NOT_APPLICABLE, "no trial was made")
        elif self.error is not None or doubtful > min(
            math.ceil(claim.inconclusive * instances), instances / 2
        ):
            verdict = Verdict.INCONCLUSIVE
        else:
            verdict = Verdict.HELD
        return Result(
            claim=claim,
            verdict=verdict,
            instances=instances,
            inconclusive=doubtful,
            not_applicable=skipped,
            reason=reason,
            tightness=self.tightness,
            residual=self.residual,
            pairs=tuple(self.pairs),
            counterexample=self.counterexample,
            tightest=self.tightest,
            error=self.error,
            seed=seed,
            own_model=own_model,
        )

    def to_document(self) -> dict[str, Any]:
        document = dict(vars(self))
        for name in ("tightest", "error"):
            if found := document[name]:
                document[name] = [saved.case_document(Case(*found[:2])), *found[2:]]
        return document | {"counterexample": self.counterexample and saved.to_document(self.counterexample)}

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> "Tally":
        fields: dict[str, Any] = document | {
            "counts": Counter(document["counts"]),
            "pairs": list(map(tuple, document["pairs"])),
            "closeness": tuple(document["closeness"]),
            "counterexample": document["counterexample"] and saved.from_document(document["counterexample"]),
        }
        for name, kind in (("tightest", Tightest), ("error", Failure)):
            if found := document[name]:
                fields[name] = kind._make([*saved.read_case(found[0]), *found[1:]])
        return cls(**fields)


def _larger(first: float | None, second: float | None) -> float | None:
    return second if first is None else first if second is None else max(first, second)
