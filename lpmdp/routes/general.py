"""The routes through general-purpose solvers: what each tries, in order, until the bounds are tight."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

import numpy as np

from lpmdp.model.loss_terms import exact_terms
from lpmdp.model.point import Point, column_scales
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Bools, Floats, dense
from lpmdp.routes.attempts import first_good
from lpmdp.solvers.linear.highs import highs_point

P = TypeVar("P", bound=Problem)
Attempts = Iterator[tuple[str, Callable[[], Point]]]
_MAX_WHITENED = 1e9  # rows × features², the cost of the decomposition


def solve_by_highs(problem: Problem, tolerance: float | None) -> Solution:
    ways: list[tuple[str, Callable[..., Point]]] = [
        ("HiGHS", highs_point),
        ("HiGHS", partial(highs_point, careful=True)),
    ]
    accepted = 1e-8 if tolerance is None else tolerance
    return first_good(problem, _attempts(problem, ways), min(1e-10, accepted), accepted)


def solve_by_cvxpy(problem: Problem, side: str, tolerance: float | None, margin: float = 10) -> Solution:
    """A few more solves are spent on getting within the tolerance by the factor ``margin``."""
    from lpmdp.programs.scaled import ways_to_solve

    accepted = 1e-6 if tolerance is None else tolerance
    return first_good(problem, _attempts(problem, ways_to_solve(problem, side)), accepted / margin, accepted)


def _attempts(problem: Problem, ways: list[tuple[str, Callable[..., Point]]]) -> Attempts:
    for name, way in ways:
        yield name, partial(way, problem)
        if (
            problem.basis is not None
            and np.prod(problem.basis.shape) * problem.basis.shape[1] < _MAX_WHITENED
        ):
            yield name, partial(_solved_whitened, way, problem)


def whitened(problem: P) -> tuple[P, Floats, Floats]:
    """The same problem with centred, orthogonal features; the map back to θ; and the features' means.

    As Σμ = 1, a constant added to a feature changes nothing. A solver's tolerance would let it ignore the
    small difference between two nearly equal features.
    """
    mdp, felt = problem.mdp, _rows_with_mass(problem)
    basis = dense(problem.basis)[felt]
    scales, means = column_scales(basis), basis.mean(axis=0)
    _, strengths, directions = np.linalg.svd(
        (basis - means) / scales / np.sqrt(len(basis)), full_matrices=False
    )
    kept = strengths > 1e-13
    to_theta = (
        directions[kept].T / strengths[kept] / scales[:, None] if kept.any() else np.zeros((len(scales), 1))
    )
    features = np.zeros((len(felt), to_theta.shape[1]))
    features[felt] = (basis - means) @ to_theta
    if problem.q_form:
        features = mdp.to_table(features).reshape(-1, features.shape[1])
    return problem.replace(features=features), to_theta, means


def _rows_with_mass(problem: Problem) -> Bools:
    """The rows of the features that enter a constraint. Two features may be nearly equal on those alone."""
    if isinstance(problem, Regularised):
        return exact_terms(problem).with_mass
    return np.ones(problem.mdp.n_pairs if problem.q_form else problem.mdp.n_states, bool)


def _solved_whitened(way: Callable[[Problem], Point], problem: Problem) -> Point:
    equivalent, to_theta, means = whitened(problem)
    point = way(equivalent)
    assert point.theta is not None and problem.basis is not None
    theta = to_theta @ point.theta
    felt, shift, scores = _rows_with_mass(problem), means @ theta, problem.basis @ theta
    if problem.q_form:
        q = None if point.q is None else np.where(felt, point.q + shift, scores)
        return point._replace(theta=theta, values=point.values + shift, q=q)
    return point._replace(theta=theta, values=np.where(felt, point.values + shift, scores))
