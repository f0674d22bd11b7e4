import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import optimize, special

import lpmdp
from lpmdp import penalties
from lpmdp.model.terms import chi_squared

BANDIT = lpmdp.MDP([[[1], [1]]], [[1, 0]], 0.5)
# Each penalty at rate 1, where the first action has probability p.
BY_HAND = {
    "kl": lambda p: math.log(2) - special.entr(p) - special.entr(1 - p),
    "chi_squared": lambda p: 2 * (p - 0.5) ** 2,
    "reverse_kl": lambda p: -math.log(4 * p * (1 - p)) / 2,
    "hellinger": lambda p: 2 - math.sqrt(2 * p) - math.sqrt(2 - 2 * p),
    "entropy": lambda p: math.log(2) - special.entr(p) - special.entr(1 - p),
    "sparse": lambda p: (p - 0.5) ** 2,
}


@pytest.mark.parametrize("names", [*zip(BY_HAND), *itertools.combinations(BY_HAND, 2)], ids="+".join)
def test_a_bandit_matches_a_line_search(names):
    problem = lpmdp.Convex(BANDIT, [getattr(penalties, name)(0.75) for name in names])
    best = optimize.minimize_scalar(
        lambda p: sum(BY_HAND[name](p) for name in names) / 0.75 - p, bounds=(0, 1), options={"xatol": 1e-12}
    )
    good = lpmdp.certify_solution(problem, {"policy": [[best.x, 1 - best.x]], "values": [0]})
    assert float(good.lower) == pytest.approx(-best.fun, abs=1e-14)
    assert 0 <= good.width < 1e-13
    poor = lpmdp.certify_solution(problem, {"policy": [[0.3, 0.7]], "values": [5]})
    assert poor.lower < good.lower <= poor.upper
    assert not poor.accepts(0.01)


def test_mass_off_the_reference_costs_the_limit():
    # Hellinger's distance from (0, 1) is 2 − 2√(1 − p), so with η = 2 the best p is 3/4.
    problem = lpmdp.Convex(BANDIT, penalties.hellinger(2, [[0, 1]]))
    certificate = lpmdp.certify_solution(problem, {"policy": [[0.75, 0.25]], "values": [0]})
    assert certificate.lower <= Fraction(1, 4) <= certificate.upper < certificate.lower + 1e-14


@pytest.mark.parametrize(
    "criterion", [{"discount": 0.9}, {"criterion": "average"}, {"horizon": 3}, {"goal": [5]}], ids=str
)
@pytest.mark.parametrize("name", BY_HAND)
def test_our_solver_is_accepted_and_agrees_with_cvxpy(name, criterion):
    P, r = lpmdp.models.garnet(6, 3, 3).to_arrays()
    mdp, cost = lpmdp.MDP(P, -r, **criterion), np.random.default_rng(0).random((6, 3))
    limit = (cost * lpmdp.occupancy(mdp, np.full((6, 3), 1 / 3))).sum()
    for features, constraints in (None, []), (lpmdp.features.random(6, 3), [(cost, 0.9 * limit)]):
        problem = lpmdp.Convex(mdp, getattr(penalties, name)(3.0), features, constraints)
        certificate = lpmdp.certify_solution(problem, lpmdp.solve(problem))
        assert certificate.accepts()
        assert abs(lpmdp.solve(problem, "primal").objective - certificate.lower) < 1e-5


class clipped(chi_squared):
    def conjugate(self, y):
        return (np.maximum(1 + y, 0) ** 2 - 1) / 2


class in_floats(chi_squared):
    def conjugate(self, y):
        return (np.maximum(1 + y.astype(float), 0) ** 2 - 1) / 2


def test_a_users_formulas_are_run_on_balls_or_refused():
    answer = {"policy": [[1, 0]], "values": [0]}
    certificate = lpmdp.certify_solution(lpmdp.Convex(BANDIT, clipped(8)), answer)
    assert certificate.lower <= Fraction(15, 16) <= certificate.upper < certificate.lower + 1e-14
    with pytest.raises(lpmdp.InvalidProblem, match="conjugate does not run on balls"):
        lpmdp.certify_solution(lpmdp.Convex(BANDIT, in_floats(8)), answer)
    with pytest.raises(lpmdp.InvalidProblem, match="bounds"):
        lpmdp.certify_solution(lpmdp.Convex(BANDIT, lambda mu: mu[0, 0] ** 2), answer)


def test_a_budget_that_empties_a_pair_makes_the_reverse_kl_infeasible():
    def is_infeasible(penalty, budget):
        return lpmdp.certify_infeasible(lpmdp.Convex(BANDIT, penalty, constraints=[([[1, 0]], budget)]))

    assert is_infeasible(penalties.reverse_kl(1.0), 0)
    assert not is_infeasible(penalties.reverse_kl(1.0), 1e-30)
    assert not is_infeasible(penalties.hellinger(1.0), 0)
