"""``lpmdp.sharpen``: the best constant in an inequality."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpmdp.claims.constants import worst_case
from lpmdp.claims.constants.formulas import guess_formula
from lpmdp.claims.constants.worst_case import Given, Record, WorstCase
from lpmdp.claims.running.workers import Halt, Workers
from lpmdp.claims.statements.claim import Claim, checked_claim
from lpmdp.claims.storage import display
from lpmdp.claims.storage.counterexample import Counterexample
from lpmdp.errors import InvalidProblem, NotConverged
from lpmdp.instances.bounds import checked_range
from lpmdp.instances.cases import NotApplicable, model_of
from lpmdp.instances.record import Draw, Draws
from lpmdp.instances.sources import Seeded
from lpmdp.model.checks import checked_count, printable, quoted

SECONDS = 20.0
_POINTS = 8  # of a curve, at most
_DISCOUNTS = (0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
_DRAWS = {"states": "state", "actions": "action", "features": "feature"}
_SYMBOLS = {"discount": "γ", "states": "S", "actions": "A", "horizon": "H", "eta": "η", "alpha": "α"}


@dataclass(frozen=True, eq=False, repr=False)
class BestConstant:
    """The largest left ÷ right that was found. The true supremum is at least ``constant``."""

    claim: Claim
    constant: float
    witness: Counterexample  # to the claim with any smaller constant
    trials: int
    unbounded: str  # why the ratio seems to have no bound, or ""
    by: str = ""
    curve: tuple[tuple[float, float], ...] = ()  # the worst case found at each value of ``by``
    formula: str = ""  # a guess that fits the curve

    @property
    def instance(self) -> Any:
        return self.witness.instance

    @property
    def parameters(self) -> Any:
        return self.witness.parameters

    @property
    def certified(self) -> bool:
        return self.witness.certified

    def __repr__(self) -> str:
        found, mdp = self.witness, model_of(self.instance)
        heading = f"{self.claim.id}: left ÷ right reaches {self.constant:.6g}, {found.check}"
        lines = [f"{heading} ({self.trials:,} trials)"]
        lines += [f"It seems unbounded: {self.unbounded}."] if self.unbounded else []
        if not self.by and 1 < mdp.n_states == self.claim.family.bounds.max_states:
            lines.append("The instance has as many states as the family allows, so more may give more.")
        if self.curve:
            top = max((y for _, y in self.curve if y < math.inf), default=0.0) or 1.0
            lines.append(f"  {self.by:>10}   worst case")
            lines += [f"  {x:>10.4g}   {y:<10.5g} {'█' * round(40 * min(y / top, 1))}" for x, y in self.curve]
            lines.append(f"A guess that fits: {self.formula}" if self.formula else "No simple formula fits.")
        lines.append(f"Attained at left = {found.left:.10g}, right = {found.right:.10g}")
        return "\n".join([*map(printable, lines), display.text(found.layout, mdp), *found.remarks])


def sharpen(
    claim: Claim,
    *,
    seconds: float | None = None,
    trials: int | None = None,
    seed: int = 0,
    by: str | None = None,
    timeout: float | None = None,
    isolate: bool = False,
) -> BestConstant:
    """Find the largest left ÷ right among a claim's inequalities, and a small instance that attains it.

    Args:
        seconds: for the whole call; 20 by default.
        trials: a budget under which the result depends on the seed alone.
        by: "discount", "states", "actions" or the name of a parameter, to find the worst case as a curve.
        timeout, isolate: as in ``falsify``.

    Raises:
        NotConverged: no instance gave a positive ratio that could be confirmed.
    """
    checked_claim(claim)
    checked_count(seed, "seed", 0)
    budget = math.inf if trials is None else checked_count(trials, "trials")
    default = SECONDS if trials is None else math.inf
    time = checked_range(default if seconds is None else seconds, "seconds", 0, math.inf)[0]
    grid = _grid(claim, by) if by else {}
    found: list[WorstCase] = []

    with Workers(1, None, timeout, isolate) as workers:

        def call(*task: Any) -> Any:
            if isinstance(output := workers.call(*task), Halt):
                raise NotConverged(f"{claim.id} gave no answer: {output.reason}.")
            return output

        def search(pinned: Given, share: float) -> list[Record]:
            starts = [one.records[-1].given for one in found if one.records]
            found.append(
                call(
                    worst_case.search, claim, pinned, starts, [seed, len(found)], share * budget, share * time
                )
            )
            return found[-1].records

        curve, records = [], [] if grid else search({}, 0.75)
        for pinned in grid.values():  # a first pass, so that each point can start from the others' instances
            search(pinned, 0.4 / len(grid))
        for x, pinned in grid.items():
            records += (here := search(pinned, 0.4 / len(grid)))
            curve.append((x, (call(worst_case.attained, claim, here, 0) or [0.0])[0]))
        records.sort(key=lambda record: record.ratio.least)
        best = call(worst_case.attained, claim, records, max(0.1 * time, 1.0))
        if best is None:
            reason = next((f" One trial: {one.reason}." for one in found if one.reason), "")
            raise NotConverged(f"No inequality of {claim.id} was found with a positive left side.{reason}")

        ratio, given = records[-1]
        unbounded = ""
        if best[0] == math.inf or ratio.left > 2 * ratio.least * ratio.right or ratio.least > 1e5:
            unbounded = "the right side can vanish beside the left"
        elif given.get("discount", 0) >= 0.99 and claim.family.bounds.discount is None:
            shorter = search({"discount": 1 - 10 * (1 - given["discount"])}, 0.1)
            if shorter and ratio.least > 2 * shorter[-1].ratio.least:
                unbounded = "it keeps growing as the discount nears 1"

    formula = guess_formula(curve, _SYMBOLS.get(by, by)) if by else ""
    return BestConstant(
        claim, best[0], best[1], sum(one.trials for one in found), unbounded, by or "", tuple(curve), formula
    )


def _grid(claim: Claim, by: str) -> dict[float, Given]:
    """The values of a quantity at which to search, and the draw that pins each."""
    scalars: dict[str, Draw] = {}
    for seed in range(20):
        with suppress(NotApplicable):
            claim.family.build(draws := Draws(Seeded(seed)))
            scalars |= {
                name: draw for name, draw in draws.made.items() if not draw.axes and draw.low < draw.high
            }
    name = f"parameter {by}" if by in claim.family.parameters else _DRAWS.get(by, by)
    options = getattr(claim.family.parameters.get(by), "options", None)
    if name not in scalars or (scalars[name].kind == "option" and not _numeric(options)):
        raise InvalidProblem(
            f"The family does not vary a number called {quoted(by)}. "
            "Use discount, states, actions, or the name of a numeric parameter."
        )
    kind, _, low, high, _ = scalars[name]
    values = (np.geomspace if kind == "log" else np.linspace)(low, high, _POINTS).tolist()
    if kind in ("size", "count", "option"):
        values = sorted({round(x) for x in values})
    elif kind == "discount" and len(usual := [x for x in _DISCOUNTS if low <= x <= high]) > _POINTS // 2:
        values = usual
    return {x if options is None else options[x]: {name: x} for x in values}


def _numeric(options: Any) -> bool:
    return options is not None and all(isinstance(x, int | float) for x in options[:1000])
