"""The solvers in plain floats, against the balance equations in log space and the NumPy loss."""

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp import features, models
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised import solve

RNG = np.random.default_rng(0)


def both_ways(monkeypatch, problem):
    quick = lpmdp.solve(problem)
    monkeypatch.setattr(solve, "solve_by_descent", lambda *_: None)
    careful = lpmdp.solve(problem)
    assert (quick.method, careful.method) == ("descent", "newton")
    assert quick.objective == pytest.approx(careful.objective, abs=1e-13)
    assert quick.log_mu == pytest.approx(careful.log_mu, rel=1e-10, abs=1e-9)
    assert quick.log_policy == pytest.approx(careful.log_policy, abs=1e-9)
    return quick, careful


@pytest.mark.parametrize(
    "mdp",
    [
        models.garnet(10),
        models.garnet(300),
        models.garnet(30, 3, 30),
        models.gridworld(14),
        models.gridworld(20),
        models.riverswim(80),
        models.chain(400),
    ],
)
@pytest.mark.parametrize("kind", ["REPS", "QREPS", "off-policy"])
def test_tabular_descent_agrees_state_by_state(monkeypatch, mdp, kind):
    problem = lpmdp.REPS(mdp, 3) if kind == "REPS" else lpmdp.QREPS(mdp, 3, 2)
    if kind == "off-policy":
        tilts = np.random.default_rng(1).uniform(0.5, 2, mdp.available.shape)
        problem = problem.replace(ref_occupancy=problem.ref_occupancy * tilts)
    quick, careful = both_ways(monkeypatch, problem)
    assert quick.values == pytest.approx(careful.values, abs=1e-8)
    assert quick.q_values == pytest.approx(careful.q_values, abs=1e-8)


def test_a_queue_agrees_under_either_reference(monkeypatch):
    problem = lpmdp.QREPS(models.queue(80), 3, 2)
    tilts = np.random.default_rng(1).uniform(0.5, 2, problem.mdp.available.shape)
    off_policy = problem.replace(ref_occupancy=problem.ref_occupancy * tilts)
    found = lpmdp.solve(off_policy)
    assert np.abs(lpmdp.logistic_bellman_error(off_policy, found.q_values).gradient).max() < 1e-12
    both_ways(monkeypatch, problem)


@pytest.mark.parametrize("basis", [None, [[0], [1]]])
def test_a_tiny_objective_keeps_its_digits(basis):
    # A reward that is met once in 1e12 steps: to first order, it is worth its tilted share of that mass.
    mdp = lpmdp.MDP([[[1, 0], [1, 0]], [[0, 1], [0, 1]]], [[0, 0], [0, 1]], 0.5, [1 - 1e-12, 1e-12])
    solution = lpmdp.solve(lpmdp.REPS(mdp, 2, basis))
    assert solution.method == "descent"
    assert solution.objective == pytest.approx(1e-12 * np.log((1 + np.e**2) / 2) / 2, rel=1e-9, abs=0)


BASES = {
    "few": features.random(300, 5),
    "many": features.random(300, 70, constant=False),
    "repeated": np.tile(features.random(300, 4), 2),
    "groups": sparse.csr_array(features.aggregated(np.arange(300) % 100)),
    "tiles": sparse.csr_array(np.hstack([features.aggregated(RNG.integers(9, size=300)) for _ in "ab"])),
    "any scale": features.random(300, 9) * 10.0 ** np.arange(-40, 41, 10),
}


@pytest.mark.parametrize("name", BASES)
@pytest.mark.parametrize("q_form", [True, False])
def test_descent_with_features_agrees_state_by_state(monkeypatch, name, q_form):
    basis = BASES[name]
    problem = (
        lpmdp.QREPS(models.garnet(60), 3, 1, basis) if q_form else lpmdp.REPS(models.garnet(300), 3, basis)
    )
    quick, careful = both_ways(monkeypatch, problem)
    if q_form:
        assert quick.log_d == pytest.approx(careful.log_d, abs=1e-10)


@pytest.mark.parametrize("tails", ["normal", "heavy", "any scale"])
def test_many_features_of_any_scale_reach_a_zero_gradient(tails):
    rng = np.random.default_rng(0)
    basis = rng.standard_t(3, (1005, 70)) if tails == "heavy" else rng.standard_normal((1005, 70))
    basis *= 10.0 ** rng.integers(-60, 60, 70) if tails == "any scale" else 1
    problem = lpmdp.QREPS(models.garnet(201), 5, 5, basis)
    solution = lpmdp.solve(problem)
    loss = lpmdp.logistic_bellman_error(problem, solution.theta)
    assert solution.method == "descent"
    assert np.abs(loss.gradient / basis.std(axis=0)).sum() < 1e-12
    assert solution.objective == pytest.approx(loss.value, abs=1e-14)
    assert solution.log_mu == pytest.approx(loss.log_mu, abs=1e-12)


@pytest.mark.parametrize("tolerance", [None, 1e-6])
@pytest.mark.parametrize("apart", [1e-3, 1e-7, 1e-11])
def test_two_nearly_equal_features_count_as_two(apart, tolerance):
    mdp, basis = models.garnet(20), features.random(100, 4)
    mixed = basis.copy()
    mixed[:, 3] = basis[:, 2] + apart * basis[:, 3]
    found = lpmdp.solve(lpmdp.QREPS(mdp, 5, 5, mixed), tolerance=tolerance)
    expected, without = (lpmdp.solve(lpmdp.QREPS(mdp, 5, 5, basis[:, :size])).objective for size in (4, 3))
    assert abs(found.objective - expected) < 1e-3 * abs(without - expected)


@pytest.mark.parametrize("work", [0, np.inf])
def test_ill_conditioned_features_are_solved_whichever_method_goes_first(monkeypatch, work):
    powers = np.linspace(0, 1, 300)[:, None] ** np.arange(5)
    monkeypatch.setattr(thresholds, "NEWTON_FIRST_WORK", work)
    both_ways(monkeypatch, lpmdp.QREPS(models.garnet(60), 3, 1, powers))


@pytest.mark.parametrize("size", [None, 10, 100])
def test_a_tolerance_bounds_the_imbalance_and_saves_steps(size):
    problem = lpmdp.QREPS(models.garnet(200), 5, 5, size and features.random(1000, size))
    rough, fine = lpmdp.solve(problem, tolerance=1e-6), lpmdp.solve(problem)
    gradient = lpmdp.logistic_bellman_error(problem, rough.theta if size else rough.q_values).gradient
    assert np.abs(gradient).sum() < 1e-5
    assert rough.iterations < fine.iterations


@pytest.mark.parametrize("mdp", [models.garnet(12), models.garnet(80), models.gridworld(6)])
@pytest.mark.parametrize("size", [None, 6])
def test_average_reward_agrees_state_by_state(monkeypatch, mdp, size):
    basis = size and features.random(mdp.n_pairs, size)
    both_ways(monkeypatch, lpmdp.QREPS(mdp.replace(criterion="average"), 3, 2, basis))


@pytest.mark.parametrize("mdp", [models.garnet(10), models.garnet(80), models.queue(40)])
@pytest.mark.parametrize("size", [None, 6])
def test_budgets_agree_and_cost_a_few_solves(monkeypatch, mdp, size):
    free = lpmdp.QREPS(mdp, 3, 2, size and features.random(mdp.n_pairs, size))
    plain, costs = lpmdp.solve(free), np.random.default_rng(0).random((3, *mdp.available.shape))
    budgets = (costs * plain.occupancy).sum(axis=(1, 2)) * [0.95, 0.97, 3]
    quick, careful = both_ways(monkeypatch, free.replace(constraints=list(zip(costs, budgets, strict=True))))
    assert quick.shadow_prices == pytest.approx(careful.shadow_prices, abs=1e-9)
    assert quick.shadow_prices[2] == 0 < quick.shadow_prices[:2].max()
    assert quick.iterations < 10 * plain.iterations


@pytest.mark.parametrize("eta", [3, 1e6])
@pytest.mark.parametrize("budget", [1, 2])
def test_a_budget_that_cannot_bind_changes_nothing(eta, budget):
    free = lpmdp.REPS(models.double_chain(), eta)
    found = lpmdp.solve(free.replace(constraints=[(np.ones((9, 2)), budget)]))
    assert found.objective == pytest.approx(lpmdp.solve(free).objective, abs=1e-13)
    assert found.shadow_prices == 0
