"""How much numerical error a relation is allowed, from the solvers behind it and the size of its numbers."""

from enum import IntEnum
from typing import Any

import numpy as np

from lpmdp.claims.confirmation.comparison import Allowance
from lpmdp.claims.statements.claim import Claim
from lpmdp.claims.statements.relations import TOLERANCE, Relation
from lpmdp.instances.cases import Case, model_of
from lpmdp.instances.horizons import effective_horizon
from lpmdp.instances.units import rescaled, unit
from lpmdp.model.solution import Solution


class Accuracy(IntEnum):
    """The least accurate kind of computation that a relation rests on."""

    ROUNDING = 0  # NumPy and our own solvers
    LINEAR_PROGRAM = 1  # solved through CVXPY or SciPy
    CONE_PROGRAM = 2  # or any other outside optimiser


# Shares of the scale up to which a relation holds, and past which it is refuted. The first gap is wide
# because a square root turns a rounding error of 1e-14 into 1e-7. The solution of a cone program is known to
# about the square root of its duality gap, and so less well than its objective.
_SHARES = ((TOLERANCE, 1e-6), (1e-7, 1e-3), (1e-4, 1e-3))
_OBJECTIVE_SHARES = ((TOLERANCE, 1e-6), (1e-8, 1e-6), (1e-6, 1e-5))
# A longer horizon widens only what is inconclusive, or hardly anything could fail to hold.
_LONGEST_HORIZON = 1000.0


def accuracy_of(solution: Solution) -> Accuracy:
    if not solution.by_cvxpy:
        return Accuracy.ROUNDING
    return Accuracy.LINEAR_PROGRAM if solution.problem.is_linear else Accuracy.CONE_PROGRAM


def allowance(relation: Relation, case: Case, accuracy: Accuracy, size: float) -> Allowance:
    """``size`` is that of the numbers behind the sides, which counts unless the relation states a scale."""
    shares = (_OBJECTIVE_SHARES if relation.optima else _SHARES)[accuracy]
    if relation.tolerance is not None:
        shares = relation.tolerance, 10 * relation.tolerance
    if relation.scale is not None:
        holding = refuting = relation.scale
    elif relation.tolerance is not None:
        holding = refuting = size
    elif accuracy == Accuracy.ROUNDING:
        capped = size * min(1.0, _LONGEST_HORIZON / effective_horizon(model_of(case.instance)))
        holding, refuting = capped / 100, size  # our own solvers do far better than TOLERANCE
    else:  # a solver's tolerance is not multiplied by the horizon, although its errors may be
        holding = size / effective_horizon(model_of(case.instance))
        refuting = holding if relation.optima else size
    return Allowance(shares[0], holding, shares[1], refuting)


def solver_error(relation: Relation) -> float:
    """How far from their true optima the solutions given as sides may lie."""
    widths = (
        np.ptp(one.bounds) if isinstance(one, Solution) else getattr(one, "error", 0)
        for one in relation.optima
    )
    return float(sum(widths))


def size_of(claim: Claim, case: Case, degree: float) -> float:
    """What rounding errors are a share of, in a quantity that grows as rewards to the power ``degree``."""
    size = unit(case.instance, degree)
    for name, kind in claim.family.parameters.items():
        if kind.degree and (largest := _largest(case.parameters.get(name), kind.degree)):
            reward = model_of(case.instance).reward_scale
            growth = (largest / reward) ** max(degree, 1) if degree > 0 else max(largest / reward, 1)
            size = max(size, reward**degree * growth)
    return size


def _largest(value: Any, degree: int) -> float:
    """The magnitude of a parameter, in units of reward."""
    if isinstance(value, tuple):
        return max((_largest(one, degree) for one in value), default=0.0)
    if isinstance(value, np.ndarray | float):
        return float((np.abs(value) ** degree).max(initial=0))
    return getattr(value, "reward_scale", 0.0)


def degree_of(claim: Claim, case: Case, relation: Relation, position: int) -> float | None:
    """The power of the rewards that both sides grow with, if there is one."""
    try:
        other = claim.relations(rescaled(case, 16.0, kinds=claim.family.parameters))[position]
        before, after = (np.stack([one.left, one.right, one.excess]) for one in (relation, other))
        before, after = before[np.isfinite(before)], after[np.isfinite(before)]
        degree = np.round(np.log2(np.abs(after).max() / np.abs(before).max()) / 2) / 2
        scales = np.isfinite(degree) and np.allclose(after, before * 16.0**degree, rtol=1e-3, atol=0)
        return float(degree) if scales else None  # sides that are rounding errors may vanish altogether
    except Exception:  # the rescaled instance may lie outside what the claim was written for
        return None
