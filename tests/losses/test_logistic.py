import math

import numpy as np
import pytest
from scipy import sparse

import lpmdp

MDP = lpmdp.models.garnet(6, 3, 2, seed=1)
PROBLEMS = [
    lpmdp.QREPS(MDP, 2, 0.5),
    lpmdp.QREPS(MDP, 2, 0.5, features=lpmdp.features.random(18, 4)),
    lpmdp.QREPS(MDP, 2, 0.5, features=sparse.csr_array(lpmdp.features.aggregated(np.arange(18) % 5))),
    lpmdp.REPS(MDP, 3),
    lpmdp.REPS(MDP.replace(criterion="average"), 3, features=lpmdp.features.random(6, 3)),
]


def test_one_state_by_hand():
    problem = lpmdp.QREPS(lpmdp.MDP([[[1], [1]]], [[1, 0]], 0.5), eta=2, alpha=3)
    V = math.log((math.exp(3) + 1) / 2) / 3
    expected = math.log((math.exp(2 * (1 + V / 2 - 1)) + math.exp(2 * V / 2)) / 2) / 2 + V / 2
    assert lpmdp.logistic_bellman_error(problem, [[1, 0]]).value == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_derivatives_match_finite_differences(problem):
    size = problem.basis.shape[1] if problem.basis is not None else 18 if problem.q_form else 6
    theta, u = np.random.default_rng(0).standard_normal((2, size))
    here, ahead, behind = (lpmdp.logistic_bellman_error(problem, theta + h * u) for h in (0, 1e-5, -1e-5))
    assert here.gradient @ u == pytest.approx((ahead.value - behind.value) / 2e-5, rel=1e-7)
    assert here.hessian_product(u) == pytest.approx((ahead.gradient - behind.gradient) / 2e-5, abs=1e-7)
    assert here.hessian() @ u == pytest.approx(here.hessian_product(u), abs=1e-12)


def test_a_tiny_eta_loses_no_digits():
    problem = lpmdp.QREPS(MDP, 1e-14, 1e-14)
    expected = lpmdp.expected_return(MDP, problem.ref_policy)
    assert lpmdp.logistic_bellman_error(problem, np.zeros(18)).value == pytest.approx(expected, rel=1e-12)


def test_theta_of_the_wrong_size_is_refused():
    with pytest.raises(lpmdp.InvalidProblem, match="takes 18 weights"):
        lpmdp.logistic_bellman_error(PROBLEMS[0], np.zeros(5))
