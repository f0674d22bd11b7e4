"""Compares the two sides of one relation, allowing for numerical error."""

import itertools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from lpmdp.claims.confirmation.trial import UNINFORMATIVE, Ratio, Trial, ratio_score
from lpmdp.claims.statements.relations import TOLERANCE, Relation
from lpmdp.claims.statements.verdict import Verdict

BY_GRAVITY = (Verdict.HELD, Verdict.INCONCLUSIVE, Verdict.REFUTED)
_HELD, _INCONCLUSIVE, _REFUTED = range(3)


class Allowance(NamedTuple):
    """A relation holds up to one share of a scale, and is refuted past a larger one.

    Each scale is replaced by the larger side where that is more.
    """

    holds_within: float
    holding_scale: Any
    refuted_past: float
    refuting_scale: Any
    solver_error: float = 0.0  # an absolute bound that is too pessimistic to do more than guard a refutation


def compare(relation: Relation, position: int, allowance: Allowance) -> Trial:
    holds_within, holding_scale, refuted_past, refuting_scale, solver_error = allowance
    equality, shape = relation.equality, getattr(relation.left, "shape", ())
    columns = relation.left, relation.right, relation.doubt, holding_scale, refuting_scale
    entries = zip(*(_entries(column, shape) for column in columns), strict=True) if shape else [columns]
    worst, worst_key, unsettled = (0, math.nan, math.nan), (-1, 0.0, 0.0), False
    tightness, residual, ratio = -math.inf, 0.0, Ratio()

    for index, (left, right, error, holding, refuting) in enumerate(entries):
        excess = 0.0 if left == right else abs(left - right) if equality else left - right
        sides = max(abs(left), abs(right))
        sides = sides if sides < math.inf else 0.0
        size = max(sides, refuting) or 1e-300
        noise = refuted_past * size + error + solver_error
        allowed = holds_within * max(sides, holding)
        if excess + error <= allowed:
            gravity = _HELD
        else:  # an infinite excess may be an overflow
            gravity = _REFUTED if noise < excess < math.inf else _INCONCLUSIVE
        unsettled = unsettled or gravity == _INCONCLUSIVE or excess > TOLERANCE * sides

        score, miss = UNINFORMATIVE, 0.0
        if gravity == _REFUTED:
            score = (excess - noise) / (sides + 10 * noise)
        elif gravity == _HELD and relation.counts and not equality and right >= 0:
            score = ratio_score(max(left, 0.5) / (right + 1))  # a count must pass its bound by a whole step
        elif gravity == _HELD and -math.inf < excess < -noise:
            # The noise counts against the ratio, so that neither 0/0 nor large errors attract a search.
            # Where a side is 0 the ratio is flat, and the gap gives a slope.
            near = (sides + excess - noise) / (sides + 10 * noise)
            score = ratio_score(near) if near > 0 else near - 1 + 1e-3 * math.tanh(excess / size)
        if gravity != _INCONCLUSIVE and math.isfinite(excess):
            miss = excess / (sides if 0 < excess <= TOLERANCE * sides else size) if equality else 0.0
            residual = max(residual, miss)
            if right > min(100 * noise, 1e4 * (allowed + error)):
                tightness = max(tightness, left / right)
        if not equality and math.inf > left > ratio.least * (most := max(right, 0.0) + noise) + noise:
            ratio = Ratio((left - noise) / (most or 1e-300), left, right)
        if (gravity, score, miss) > worst_key:
            worst, worst_key = (index, left, right), (gravity, score, miss)

    (index, left, right), (gravity, score, _) = worst, worst_key
    reason = ""
    if gravity == _INCONCLUSIVE:
        reason = "the sides differ by no more than numerical error could explain"
        reason = reason if math.isfinite(left - right) else "a side is not a finite number"
    return Trial(
        BY_GRAVITY[gravity],
        score,
        float(left),
        float(right),
        equality,
        position,
        index,
        None if equality or tightness == -math.inf else float(tightness),
        float(residual) if equality else None,
        ratio,
        unsettled and not relation.states_its_error,
        reason,
        label=relation.label,
    )


def _entries(column: Any, shape: tuple[int, ...]) -> Iterable[float]:
    if isinstance(column, float):
        return itertools.repeat(column, math.prod(shape))
    return (column if column.shape == shape else np.broadcast_to(column, shape)).ravel().tolist()
