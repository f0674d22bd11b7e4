"""An LP with features that floats cannot resolve, by iterative refinement with exact residuals.

Smooth features are nearly dependent on the few states that hold the mass. The multipliers then reach 10⁹, and
the last digit of a constraint moves the optimum by 10⁻⁷. Under total reward, features may let a flow gain
10⁻¹³ a step for ever. So the constraints and both points are kept in rationals, and HiGHS solves only for
corrections (Gleixner, Steffy and Wolter, 2016).
"""

import itertools
from typing import Any

import numpy as np
from scipy import linalg, sparse

from lpmdp.certify.balls import rationals
from lpmdp.certify.problem.polytope import QUICK_CELLS, Polytope
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.simplex import dual_simplex
from lpmdp.errors import NotConverged, Unbounded
from lpmdp.model.conditioning import conditioned
from lpmdp.model.point import Point, solution_at
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS, Matrix
from lpmdp.numerics.highs import Highs, Method, SolverStatus
from lpmdp.routes.bounds import with_bounds
from lpmdp.routes.offsets import with_offsets_in_values
from lpmdp.solvers.linear.highs import featured_point
from lpmdp.solvers.linear.iterative_refinement import UNBOUNDED

_MAX_WORK = 3e7  # operations on rationals to set the program up, which take about ten seconds
_ROUNDS = 20
_METHODS = (Method.DUAL_SIMPLEX, Method.PRIMAL_SIMPLEX) * 2  # after each failure HiGHS starts afresh
_MAGNIFICATION = 1e3  # the most that one round adds
_LARGEST = 1e9  # a magnified cost or bound. One of this size does not bind
_CAP = 2.0**300  # stands for infinity in the exact simplex method, which needs bounds to start from
_EXACT = 1e-30  # a violation that stays below rounding error when any accepted multiplier weighs it
_WEIGHT_ERROR = 1e-6  # of the objective's scale: how far rounding θ to floats may move Φθ


class OutOfReach(NotConverged):
    """The program is too large for rationals, or HiGHS's corrections do not settle."""


def refined_solution(problem: Problem) -> Solution:
    """An optimum of an LP or QLP with features. The objective's only error is its rounding to a float."""
    conditioned(problem)  # which refuses features whose span is ambiguous
    point = _optimum(problem)
    error = EPS * (abs(point.objective) + problem.mdp.reward_scale)
    solution = with_offsets_in_values(solution_at(problem, point, "HiGHS with exact residuals"))
    return with_bounds(solution, point.objective - error, point.objective + error)


def _optimum(problem: Problem) -> Point:
    polytope = Polytope(BallProblem(problem))
    flow, features = polytope.problem.flow, polytope.problem.features
    ends, free = np.cumsum([0, *(len(one.kept) for one in features)]), np.flatnonzero(polytope.support)
    if not len(free) or (polytope.height + np.diff(ends).max() ** 2) * polytope.size > _MAX_WORK:
        raise OutOfReach("The program is empty, or too large to refine in rational arithmetic.")
    system = polytope.exact[:, np.append(free, -1)]
    steps = [slice(*pair) for pair in itertools.pairwise(ends)]  # the rows of each step's features
    whitenings = [_whiten(system[rows]) for rows in steps]
    unit = rationals(problem.mdp.reward_scale)
    z, rewards = rationals(np.zeros((2, polytope.size)))
    rewards[: flow.n_pairs] = flow.exact.rewards
    if not problem.flow.has_fixed_mass:
        _require_bounded(rewards[free] / unit, system[:, :-1])
    z[free], y = _minimise(-rewards[free] / unit, system[:, :-1], -system[:, -1])
    y = -y * unit

    basis: Matrix = problem.basis
    kept = [np.isin(np.arange(basis.shape[1] // len(features)), one.kept) for one in features]
    theta = np.zeros(np.size(kept))
    theta[np.ravel(kept)] = np.concatenate([y[rows] @ T for rows, T in zip(steps, whitenings, strict=True)])
    objective = float(rewards @ z)
    scale = max(problem.mdp.reward_scale, abs(objective))
    if EPS * (abs(basis) @ np.abs(theta)).max() > _WEIGHT_ERROR * scale:
        raise NotConverged(
            "The optimal weights are so large that no θ in floats is optimal: where the mass lies, the "
            "features are nearly dependent. Use fewer features, or local ones."
        )
    mu, d = (part[~flow.stops].astype(float) for part in polytope.split(z))
    prices = y[len(y) - len(polytope.units) :].astype(float) / polytope.units
    point = Point(objective, mu, np.zeros(0), None, prices, d)
    return featured_point(problem, point, theta, basis @ theta)


def _whiten(rows: Any) -> Any:
    """Make rows of [A, −b] orthogonal in place, with entries near 1. Returns the matrix that does so."""
    used = np.flatnonzero((rows != 0).any(axis=0))
    floats = rows[:, :-1].astype(float)
    left, strengths, _ = linalg.svd(floats, full_matrices=len(floats) > floats.shape[1])
    strengths = np.pad(strengths, (0, len(floats) - len(strengths)))  # there may be more rows than masses
    scales = np.sqrt(len(used)) / strengths.clip(EPS * strengths.max(initial=EPS))
    matrix = rationals(scales[:, None] * left.T)
    rows[:, used] = matrix @ rows[:, used]
    return matrix


def _require_bounded(rewards: Any, matrix: Any) -> None:
    """Raise ``Unbounded`` if some x ≥ 0 gains and has matrix·x = 0. The best one with Σx ≤ 1 is found."""
    system = rationals(np.zeros(np.add(matrix.shape, 1)))
    system[:-1, :-1], system[-1] = matrix, rationals(1.0)
    costs = np.append(-rewards, rationals(0.0))
    if costs @ _minimise(costs, system, system[:, -1].copy())[0] < rationals(-EPS):
        raise Unbounded(UNBOUNDED)


def _minimise(costs: Any, matrix: Any, right: Any) -> tuple[Any, Any]:
    """min ⟨costs, x⟩ with matrix·x = right and x ≥ 0, in rationals. Returns x and the rows' multipliers."""
    try:
        return _by_corrections(costs, matrix, right)
    except OutOfReach:
        if matrix.size > QUICK_CELLS:
            raise
    x, y = dual_simplex(costs, matrix, right, [rationals(_CAP) if cost < 0 else None for cost in costs])
    if costs @ x != right @ y:  # the difference is what the caps are worth, so one of them binds
        raise Unbounded(UNBOUNDED)
    return x, y


def _by_corrections(costs: Any, matrix: Any, right: Any) -> tuple[Any, Any]:
    """Each round magnifies the exact residuals of x and y, and has HiGHS solve for what removes them."""
    rows, columns = np.nonzero(matrix)
    entries = matrix[rows, columns]
    floats = sparse.csc_array((entries.astype(float), (rows, columns)), matrix.shape)
    starts = (Highs(floats, method, 1e-7, presolve=method is Method.PRIMAL_SIMPLEX) for method in _METHODS)
    highs: Any = next(starts)
    x, y, scales = 0 * costs, 0 * right, np.full(2, 1 / _MAGNIFICATION)
    for _ in range(_ROUNDS):
        unmet, reduced = right.copy(), costs.copy()
        np.subtract.at(unmet, rows, entries * x[columns])
        np.subtract.at(reduced, columns, entries * y[rows])
        unmet, reduced, masses = unmet.astype(float), reduced.astype(float), x.astype(float)
        primal_violation = max(np.abs(unmet).max(initial=0), -masses.min())
        dual_violation = max(-reduced.min(), np.abs(reduced * masses).max())
        violations = np.array([primal_violation, dual_violation])
        if violations.max() < _EXACT:
            return x, y
        primal, dual = scales = np.minimum(scales * _MAGNIFICATION, 1 / violations.clip(_EXACT, 1))
        lower, magnified = (-primal * masses).clip(-_LARGEST), (dual * reduced).clip(None, _LARGEST)
        status, dx, dy, _ = highs.minimise(magnified, lower, primal * unmet, primal * unmet)
        if status is SolverStatus.POINT:
            x, y = x + rationals(dx) / rationals(primal), y + rationals(dy) / rationals(dual)
        elif (highs := next(starts, None)) is None:
            break
        else:
            scales = scales / (10 * _MAGNIFICATION)
    raise OutOfReach("Iterative refinement did not settle.")
