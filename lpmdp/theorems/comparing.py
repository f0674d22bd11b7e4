"""What the claims that go through CVXPY share: a cost limit, and how two answers are compared."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lpmdp.claims.statements.relations import Relation, equal
from lpmdp.errors import NotConverged, TooLarge
from lpmdp.model.point import gauged
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.programs.size import factorisation_work
from lpmdp.routes.general import solve_by_cvxpy

LINEAR_PAIRS, CONIC_PAIRS = 20_000, 5_000  # the largest models on which an instance takes a few seconds
LINEAR, CONIC = 1e-8, 1e-6  # tolerances on an objective
MASSES = 1e-4  # on a cone program's masses, which are known to about the square root of its gap


def affordable(problem: Problem) -> None:
    if factorisation_work(problem) > (5e7 if isinstance(problem, Regularised) else 5e8):
        raise TooLarge("the model's graph is too densely linked for CVXPY to solve it within seconds")


def by_cvxpy(problem: Problem, side: str, margin: float = 10) -> Solution:
    affordable(problem)
    try:
        return solve_by_cvxpy(problem, side, None, margin)
    except (
        NotConverged
    ) as failure:  # the claims measure against the largest reward, and solve against a typical one
        if failure.partial is None or not gap(failure.partial) <= CONIC * problem.mdp.reward_scale:
            raise
        return gauged(failure.partial)


def gap(*solutions: Solution) -> float:
    return sum(one.bounds[1] - one.bounds[0] for one in solutions)


def agree(left: Any, right: Any, label: str, *, scale: Any, tolerance: float, doubt: Any) -> Relation:
    """Two independent answers. Their error bound is pessimistic, so it only guards a refutation."""
    differ = np.abs(left - right) > tolerance * scale
    return equal(
        left, right, scale=scale, tolerance=tolerance, doubt=np.where(differ, doubt, 0.0), label=label
    )


def same_objective(left: Solution, right: Solution, label: str) -> Relation:
    tolerance = CONIC if isinstance(left.problem, Regularised) else LINEAR
    scale, doubt = left.problem.mdp.reward_scale, gap(left, right)
    return agree(left.objective, right.objective, label, scale=scale, tolerance=tolerance, doubt=doubt)


def routes_agree(own: Solution) -> Iterator[Relation]:
    """The CVXPY primal and dual of a solution's problem have its objective."""
    for side in ("primal", "dual"):
        label = f"{type(own.problem).__name__} {side} = {own.method}"
        yield same_objective(by_cvxpy(own.problem, side), own, label)
