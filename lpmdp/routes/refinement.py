"""An LP whose multipliers are too large for floats, by iterative refinement with exact residuals.

Smooth features are nearly dependent on the few states that hold the mass. The multipliers then reach 10⁹, and
the last digit of a constraint moves the optimum by 10⁻⁷. So the constraints and both points are kept in
rationals, and HiGHS solves only for corrections (Gleixner, Steffy and Wolter, 2016).
"""

from typing import Any

import numpy as np
from scipy import linalg, sparse

from lpmdp.certify.balls import rationals
from lpmdp.certify.problem.polytope import Polytope
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.errors import NotConverged, Unbounded
from lpmdp.model.point import Point
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.solvers.linear.highs import featured_point
from lpmdp.solvers.linear.iterative_refinement import Highs

_MAX_WORK = 3e7  # operations on rationals to set the program up, which take about ten seconds
_ROUNDS, _FAILURES = 20, 3  # solves in all, and those of them that HiGHS may fail
_MAGNIFICATION = 1e3  # the most that one round adds
_LARGEST = 1e9  # a magnified cost or bound. One of this size does not bind
_EXACT = 1e-30  # a violation that stays below rounding error when any accepted multiplier weighs it
_WEIGHT_ERROR = 1e-6  # of the largest reward: how far rounding θ to floats may move Φθ


def refined_point(problem: Problem) -> Point:
    """An optimum of an LP or QLP with features, whose objective is right to rounding error."""
    polytope = Polytope(BallProblem(problem))
    flow, features = polytope.problem.flow, polytope.problem.features
    k, free = sum(len(one.kept) for one in features), np.flatnonzero(polytope.support)
    if (polytope.height + k**2) * polytope.size > _MAX_WORK:
        raise NotConverged("The program is too large to refine in rational arithmetic.")
    system = polytope.exact[:, np.append(free, -1)]
    whitening = _whitening(system[:k, :-1].astype(float))
    system[:k] = whitening @ system[:k]
    unit, gains = rationals(problem.mdp.reward_scale), rationals(np.zeros(polytope.size))
    z, gains[: flow.n_pairs] = gains.copy(), flow.exact.rewards
    z[free], y = _minimise(-gains[free] / unit, system[:, :-1], -system[:, -1])
    y = -y * unit

    kept = [np.isin(np.arange(problem.features.shape[1]), one.kept) for one in features]  # type: ignore[union-attr]
    theta = np.zeros(np.size(kept))
    theta[np.ravel(kept)] = y[:k] @ whitening
    if EPS * (abs(problem.basis) @ np.abs(theta)).max() > _WEIGHT_ERROR * problem.mdp.reward_scale:
        raise NotConverged("The weights are so large that no θ in floats is optimal.")
    mu, d = (part[~flow.stops].astype(float) for part in polytope.split(z))
    prices = y[len(y) - len(polytope.units) :].astype(float) / polytope.units
    point = Point(float(gains @ z), mu, np.zeros(0), None, prices, d)
    return featured_point(problem, point, theta, problem.basis @ theta)


def _whitening(rows: Floats) -> Any:
    """The rational matrix that makes the rows orthogonal, with entries near 1 in size."""
    left, strengths, _ = linalg.svd(rows, full_matrices=False)
    scales = np.sqrt(rows.shape[1]) / strengths.clip(EPS * strengths.max(initial=EPS))
    return rationals(scales[:, None] * left.T)


def _minimise(costs: Any, matrix: Any, right: Any) -> tuple[Any, Any]:
    """min ⟨costs, x⟩ with matrix·x = right and x ≥ 0, in rationals. Returns x and the rows' multipliers."""
    rows, columns = np.nonzero(matrix)
    entries = matrix[rows, columns]
    floats = sparse.csc_array((entries.astype(float), (rows, columns)), matrix.shape)
    highs, failures = Highs(floats, careful=True, tolerance=1e-7), 0
    x, y, scales = 0 * costs, 0 * right, np.full(2, 1 / _MAGNIFICATION)
    for _ in range(_ROUNDS):
        unmet, reduced = right.copy(), costs.copy()
        np.subtract.at(unmet, rows, entries * x[columns])
        np.subtract.at(reduced, columns, entries * y[rows])
        unmet, reduced, masses = unmet.astype(float), reduced.astype(float), x.astype(float)
        violations = np.array(
            [max(np.abs(unmet).max(), -masses.min()), max(-reduced.min(), np.abs(reduced * masses).max())]
        )
        if violations.max() < _EXACT:
            return x, y
        primal, dual = scales = np.minimum(scales * _MAGNIFICATION, 1 / violations.clip(_EXACT, 1))
        try:
            dx, dy = highs.minimise(
                (dual * reduced).clip(None, _LARGEST), primal * unmet, (-primal * masses).clip(-_LARGEST)
            )
        except (NotConverged, Unbounded):
            if (failures := failures + 1) > _FAILURES:
                break
            highs = Highs(floats, careful=failures % 2 == 0, tolerance=1e-7)
            scales = scales / (10 * _MAGNIFICATION)
        else:
            x, y = x + rationals(dx) / rationals(primal), y + rationals(dy) / rationals(dual)
    raise NotConverged("Iterative refinement did not settle.")
