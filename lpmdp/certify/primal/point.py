"""An exactly feasible point, made from an answer's masses with as little change as possible."""

import numpy as np

from lpmdp.certify.balls import ZERO, Balls, distance
from lpmdp.certify.primal.budgets import within_budgets
from lpmdp.certify.primal.exact_lp import nearest
from lpmdp.certify.primal.flows import Masses, balanced
from lpmdp.certify.primal.polishing import polished
from lpmdp.certify.problem.polytope import OPTIONAL_CELLS, QUICK_CELLS, Polytope
from lpmdp.certify.problem.problem import BallProblem

_DRIFT = 1e-9


def _positive_part(masses: Balls | None) -> Balls | None:
    return None if masses is None else np.array([x if x > 0 else ZERO for x in masses], object)


def feasible_point(problem: BallProblem, mu: Balls | None, policy: Balls | None) -> Masses:
    """Balls around a feasible (μ, d), from an occupancy, a policy or both. Each is 0 or positive."""
    mu, policy = _positive_part(mu), _positive_part(policy)
    point = start = balanced(problem, mu, policy)
    if len(problem.features) > 1 and mu is not None and problem.flow_support.any():
        point = start = _nearer_over_a_horizon(problem, mu, mu if policy is None else policy, point)
    if point is None and problem.flow_support.any():
        point = balanced(problem, None, mu if policy is None else policy)
    found = None if point is None else within_budgets(problem, point)
    # In a multichain LP, an occupancy may be that of no stationary policy.
    apart = problem.classes is not None and mu is not None and (policy is None or len(problem.budgets))
    if start is not None and apart and not distance(start[0], mu) < 1e-9:
        start = None
    if found is not None and start is not None and found[1] < 1e-11:
        return found[0]
    polytope = Polytope(problem)
    if found is not None and polytope.cells > (OPTIONAL_CELLS if start is None else QUICK_CELLS):
        return found[0]
    if start is None:
        mu = policy if mu is None else mu
        shares = problem.policy(mu if policy is None else policy, problem.d_support)
        start = mu, shares * problem.flow.inflow(mu)[problem.flow.pair_state]
    exact = nearest(polytope, *start)
    if found is None or not problem.penalties:
        return exact
    # A mass that the exact program rounds to zero may have an infinite penalty.
    return exact if problem.objective(*exact) > problem.objective(*found[0]) else found[0]


def _nearer_over_a_horizon(
    problem: BallProblem, mu: Balls, policy: Balls, point: Masses | None
) -> Masses | None:
    """A projection that has drifted from ``mu`` is tried again from a better start."""
    moved = np.inf if point is None else float(distance(point[0], mu))
    if moved > _DRIFT and (start := polished(problem, mu, problem.policy(policy, problem.d_support))):
        again = balanced(problem, *start)
        if again is not None and float(distance(again[0], mu)) < moved:
            return again
    return point
