import numpy as np
import pytest

import lpmdp
from lpmdp import families, models
from lpmdp.solvers import thresholds
from lpmdp.solvers.linear.master import Master


def assert_certified(problem, solution):
    certificate = lpmdp.certify_solution(problem, solution)
    allowance = 1e-8 * max(problem.mdp.reward_scale, abs(solution.objective))
    assert certificate.lower - allowance <= solution.objective <= certificate.upper + allowance
    assert certificate.width <= allowance
    assert solution.bounds[0] <= certificate.upper and certificate.lower <= solution.bounds[1]


@pytest.mark.parametrize("mixtures", [False, True])
@pytest.mark.parametrize("criterion", ["discounted", "average", "total", "horizon"])
def test_budgets_by_either_method(monkeypatch, criterion, mixtures):
    monkeypatch.setattr(thresholds, "MIXTURE_STATES", 0 if mixtures else 10**6)
    for problem in families.lp_problems(criterion=criterion, constraints=(1, 3), masks=True).sample(25):
        assert_certified(problem, lpmdp.solve(problem))


@pytest.mark.parametrize("family", [families.lp_problems, families.qlp_problems])
@pytest.mark.parametrize("criterion", ["total", "horizon"])
def test_features_under_a_horizon_or_total_reward(family, criterion):
    solved = 0
    for problem in family("any", criterion=criterion, constraints=(0, 1)).sample(30):
        try:
            solution = lpmdp.solve(problem)
        except lpmdp.Unbounded:  # few features leave the number of visits free
            assert criterion == "total" and problem.features is not None
            continue
        assert_certified(problem, solution)
        solved += 1
    assert solved >= 15


@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QLP])
def test_a_queue_with_one_budget(kind):
    mdp = models.queue(100, discount=0.95, initial=np.full(100, 0.01))
    problem = kind(mdp, constraints=[(np.tile([0, 0, 1.0], (100, 1)), 0.17)])
    assert lpmdp.solve(problem).objective == pytest.approx(-0.553170720192, rel=1e-10)


def test_the_approximate_lp_with_monomials():
    """The value is from an exact simplex method."""
    problem = lpmdp.LP(models.queue(100, discount=0.95), features=np.vander(np.linspace(0, 1, 100), 9))
    assert lpmdp.solve(problem).objective == pytest.approx(-0.066048706, rel=1e-8)


def slow_chain():
    """Crossing takes 1e13 steps, and the first state holds 3/4 of the mass."""
    e = 1e-13
    return lpmdp.MDP([[[1 - e, e]], [[3 * e, 1 - 3 * e]]], [[1.0], [0.0]], criterion="average")


def test_a_budget_that_cannot_bind_on_a_slow_chain():
    problem = lpmdp.LP(slow_chain(), constraints=[(np.ones((2, 1)), 2)])
    assert lpmdp.solve(problem).objective == pytest.approx(0.75)


def test_a_slow_chain_with_features_is_refused_with_true_bounds():
    with pytest.raises(lpmdp.NotConverged) as refused:
        lpmdp.solve(lpmdp.LP(slow_chain(), np.eye(2)))
    lower, upper = refused.value.partial.bounds
    assert lower <= 0.75 <= upper


@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QLP])
def test_features_that_span_everything_give_the_values_of_every_step(kind):
    mdp = models.garnet(6, 2, 6).replace(horizon=4)
    features = lpmdp.features.random(*[mdp.n_pairs if kind.q_form else mdp.n_states] * 2)
    assert lpmdp.solve(kind(mdp, features)).values == pytest.approx(lpmdp.solve(kind(mdp)).values)


@pytest.mark.parametrize("options", [{"horizon": 5}, {"discount": 0.9}])
def test_a_mixture_has_the_values_of_the_priced_model(options):
    mdp = models.garnet(thresholds.MIXTURE_STATES, 2).replace(**options)
    cost = np.tile([0.0, 1.0], (mdp.n_states, 1))
    solution = lpmdp.solve(lpmdp.LP(mdp, constraints=[(cost, 0.1)]))
    priced = mdp.replace(rewards=mdp.to_arrays()[1] - solution.shadow_prices * cost)
    assert solution.shadow_prices > 0
    assert solution.values == pytest.approx(lpmdp.solve(lpmdp.LP(priced)).values)


@pytest.mark.parametrize("gain", [1e-13, 1e-17, 1e-20])
@pytest.mark.parametrize(("kind", "rows"), [(lpmdp.LP, 2), (lpmdp.QLP, 4)])
def test_a_loop_that_gains_less_than_rounding_error_is_unbounded(kind, rows, gain):
    stay_or_end = [[[1, 0], [0, 1]], [[0, 1], [0, 1]]]
    mdp = lpmdp.MDP(stay_or_end, [[gain, 1], [0, 0]], criterion="total", initial=[1, 0])
    with pytest.raises(lpmdp.Unbounded):
        lpmdp.solve(kind(mdp, features=np.eye(rows)))


def test_a_mixture_that_rounding_takes_past_a_budget_is_not_called_infeasible(monkeypatch):
    solve = Master._solve

    def with_an_error(master):
        solve(master)
        master.weights = (1 - 1e-9) * master.weights
        master.weights[0] += 1e-9  # the first policy, which ignores the budget

    mdp = models.queue(200, discount=0.95, initial=np.full(200, 0.005))
    cost = np.tile([1.0, 0, 0], (200, 1))
    problem = lpmdp.LP(mdp, constraints=[(cost, (lpmdp.solve(lpmdp.LP(mdp)).occupancy * cost).sum() / 2)])
    expected = lpmdp.solve(problem).objective
    monkeypatch.setattr(Master, "_solve", with_an_error)
    solution = lpmdp.solve(problem)
    assert solution.method == "HiGHS" and solution.objective == pytest.approx(expected, rel=1e-9)
