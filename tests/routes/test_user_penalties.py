import math

import cvxpy as cp
import numpy as np
import pytest

import lpmdp
from lpmdp import models, penalties
from lpmdp.programs.runner import dual_bound, solvers

BANDIT = lpmdp.MDP([[[1], [1]]], [[1, 0]], 0.5)

# With μ = (p, 1 − p), each optimum is that of p − penalty. Together they use every kind of cone.
BY_HAND = {
    "linear": (lambda mu: 2 * cp.max(mu), -0.5),
    "quadratic": (cp.sum_squares, 0.125),
    "second-order": (lambda mu: 5 * cp.norm(mu[0]), 0.5 - 3.5),
    "exponential": (lambda mu: -cp.sum(cp.entr(mu)), math.log(1 + math.e)),
    "power": (lambda mu: cp.power(mu[0, 0], 3, approx=False), 2 / 27**0.5),
    "semidefinite": (lambda mu: 2 * cp.lambda_max(cp.diag(mu[0])), -0.5),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_the_bounds_hold_the_optimum_tightly(name):
    penalty, optimum = BY_HAND[name]
    lower, upper = lpmdp.solve(lpmdp.Convex(BANDIT, penalty)).bounds
    assert optimum - 1e-6 < lower <= optimum <= upper < optimum + 1e-6


@pytest.mark.parametrize("name", BY_HAND)
def test_the_bounds_do_not_rest_on_the_solver_s_word(monkeypatch, name):
    """The solver is given another objective, and reports that program's optimum in good faith."""
    for solver in solvers.Clarabel, solvers.HiGHS:

        def lying(self, compiled, form, true=solver.__call__):
            return true(self, compiled, form._replace(c=form.c + 2 * (np.arange(len(form.c)) == 0)))

        monkeypatch.setattr(solver, "__call__", lying)
    penalty, optimum = BY_HAND[name]
    try:
        lower, upper = lpmdp.solve(lpmdp.Convex(BANDIT, penalty)).bounds
    except lpmdp.NotConverged as refusal:
        lower, upper = refusal.partial.bounds
    assert lower <= optimum <= upper


def test_multipliers_outside_the_cone_bound_nothing(monkeypatch):
    monkeypatch.setattr(dual_bound, "_corrected", lambda form, z: -z)
    assert lpmdp.programs.primal(lpmdp.Convex(BANDIT, cp.sum_squares)).bound(0.125) == np.inf


@pytest.mark.parametrize("criterion", [{}, {"criterion": "average"}, {"horizon": 3, "discount": 1}])
def test_a_built_in_penalty_written_by_hand(criterion):
    mdp = models.garnet(6, 2, 4).replace(**criterion)
    reference, budget = np.full((*mdp.flow.steps, 6, 2), 1 / 12), [(np.tile([1.0, 0], (6, 1)), 0.3)]
    own = lpmdp.solve(lpmdp.Convex(mdp, penalties.kl(2, reference), constraints=budget))
    check = lpmdp.crosscheck(lpmdp.Convex(mdp, lambda mu: cp.sum(cp.kl_div(mu, reference)) / 2, None, budget))
    assert check.verdict == "agree", check
    for found in check.solutions.values():
        assert found.objective == pytest.approx(own.objective, abs=1e-7)
        np.testing.assert_allclose(found.shadow_prices, own.shadow_prices, atol=1e-4)
        assert np.ptp(found.values - own.values) < 1e-3


def test_two_penalties_of_one_kind_add_up():
    mdp = models.garnet(6, 2, 3)
    check = lpmdp.crosscheck(
        lpmdp.Convex(mdp, [penalties.kl(2), penalties.kl(2), *[penalties.entropy(6)] * 2])
    )
    assert check.verdict == "agree", check
    assert check.solutions["auto"].objective == pytest.approx(lpmdp.solve(lpmdp.QREPS(mdp, 1, 3)).objective)


def test_a_missing_action_has_no_mass():
    mdp = lpmdp.MDP([[[1], [1], [1]]], [[1, 5, 0]], 0.5, available=[[True, False, True]])
    np.testing.assert_allclose(lpmdp.solve(lpmdp.Convex(mdp, cp.sum_squares)).occupancy, [[0.75, 0, 0.25]])


@pytest.mark.parametrize(
    ("penalty", "message"),
    [
        (lambda mu: cp.sum_squares(mu) + cp.sum(cp.entr(mu)), r"which is concave: Sum\(entr\(mu\)"),
        (lambda mu: cp.max(mu) + cp.sum(cp.multiply(mu, cp.log(mu))), r"unknown curvature: mu \* log\(mu\)"),
        (cp.square, "must be one number"),
        (lambda mu: "small", "must return a CVXPY expression"),
        (lambda mu: cp.sum_squares(mu - cp.Variable(name="t")), "a variable of its own, t"),
    ],
)
def test_a_bad_penalty_is_refused_with_the_part_at_fault(penalty, message):
    with pytest.raises(lpmdp.InvalidProblem, match=message):
        lpmdp.solve(lpmdp.Convex(BANDIT, penalty))
