"""The losses under a finite horizon and total reward."""

import math

import numpy as np
import pytest

import lpmdp
from lpmdp import features, losses, models

HORIZON = models.garnet(4, 2).replace(horizon=3, discount=0.8)
# Each action ends the run with some probability.
TOTAL = lpmdp.MDP(
    [[[0.2, 0.3, 0.5], [0, 0.9, 0.1]], [[0.5, 0, 0.5], [0, 0.7, 0.3]], [[0, 0, 1]] * 2],
    [[1, -1], [0.5, 0.2], [0, 0]],
    initial=[1, 0, 0],
    criterion="total",
)


def test_two_steps_of_one_state_by_hand():
    mdp = lpmdp.MDP([[[1], [1]]], [[1, 0]], horizon=2)
    loss = lpmdp.logistic_bellman_error(lpmdp.REPS(mdp, 2), [[5], [-3]])
    assert loss.value == pytest.approx(math.log((1 + math.e**2) / 2))


def test_one_move_to_the_end_by_hand():
    mdp = lpmdp.MDP([[[0, 1]], [[0, 1]]], [[3], [0]], initial=[1, 0], criterion="total")
    loss = lpmdp.logistic_bellman_error(lpmdp.REPS(mdp, 2), [1, 0])
    assert loss.value == pytest.approx(math.expm1(2 * (3 - 1)) / 2 + 1)


@pytest.mark.parametrize("mdp", [HORIZON, TOTAL], ids=["horizon", "total"])
@pytest.mark.parametrize("kind", [lpmdp.REPS, lpmdp.QREPS])
@pytest.mark.parametrize("size", [None, 2])
@pytest.mark.parametrize("mass", [None, 0.3])
def test_the_loss_is_least_at_the_optimum_and_has_its_derivatives(mdp, kind, size, mass):
    basis = size and features.random(mdp.n_pairs if kind.q_form else mdp.n_states, size, constant=False)
    problem = kind(mdp, 2, features=basis)
    problem = problem if mass is None else problem.replace(ref_occupancy=mass * problem.ref_occupancy**0.5)
    solution = lpmdp.solve(problem)
    least = lpmdp.logistic_bellman_error(problem, solution.weights)
    assert least.value == pytest.approx(solution.objective, abs=1e-9)
    assert np.abs(least.gradient).max() < 1e-8

    theta, u = np.random.default_rng(0).normal(size=(2, len(least.theta))) / 3
    at, up, down = (lpmdp.logistic_bellman_error(problem, theta + h * u) for h in (0, 1e-5, -1e-5))
    assert at.gradient @ u == pytest.approx((up.value - down.value) / 2e-5, rel=1e-7)
    assert at.hessian_product(u) == pytest.approx((up.gradient - down.gradient) / 2e-5, abs=1e-7)
    assert at.hessian() @ u == pytest.approx(at.hessian_product(u), abs=1e-12)


@pytest.mark.parametrize("mdp", [HORIZON, TOTAL], ids=["horizon", "total"])
def test_what_needs_one_distribution_says_so(mdp):
    problem = lpmdp.QREPS(mdp)
    theta, terms = np.zeros(mdp.flow.n_pairs), losses.exact_terms(problem)
    for function in lpmdp.limit_loss, lpmdp.squared_bellman_error, losses.squared_estimate:
        with pytest.raises(lpmdp.InvalidProblem, match="discounted and average"):
            function(problem, theta)
    for function in lpmdp.minimise, lpmdp.play_game, lpmdp.fitted_q_iteration, lpmdp.descend_squared:
        with pytest.raises(lpmdp.InvalidProblem, match="discounted or average"):
            function(terms)
