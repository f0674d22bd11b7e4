import math
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp import models
from lpmdp.routes.crosscheck import ROUTES
from lpmdp.routes.watch import watching
from tests import cases

routes = pytest.mark.parametrize("route", ROUTES)
both_forms = pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QLP])


def bandit(rewards, discount=0.5):
    return lpmdp.MDP(np.ones((1, len(rewards), 1)), [rewards], discount)


@routes
@both_forms
@pytest.mark.parametrize("name", cases.DISCOUNTED)
def test_small_discounted_models(name, kind, route):
    mdp, expected = cases.small_model(name), cases.SMALL[name]["expected"]
    solution, V = lpmdp.solve(kind(mdp), route), cases.floats(expected["V"])
    visited = solution.occupancy.sum(axis=1) > 0
    assert solution.objective == pytest.approx((1 - mdp.discount) * mdp.initial @ V, rel=1e-10, abs=0)
    np.testing.assert_allclose(solution.values[visited], V[visited], atol=1e-10 * np.abs(V).max())
    for x in np.flatnonzero(visited):
        assert solution.policy[x, expected["optimal_actions"][x]].sum() == pytest.approx(1)


@routes
@both_forms
@pytest.mark.parametrize("name", cases.AVERAGE)
def test_small_average_models(name, kind, route):
    solution = lpmdp.solve(kind(cases.small_model(name)), route)
    gains = cases.floats(cases.SMALL[name]["expected"]["gain"])
    assert solution.objective == pytest.approx(gains.mean(), abs=1e-10)
    np.testing.assert_allclose(solution.gains, gains, atol=1e-10)


@routes
@pytest.mark.parametrize("name", cases.WITH_REPS)
def test_small_reps_problems(name, route):
    solution, value = (
        lpmdp.solve(cases.small_reps(name), route),
        float(cases.SMALL[name]["expected"]["reps_value"]),
    )
    assert solution.objective == pytest.approx(value, abs=1e-12 if route == "auto" else 1e-7)
    assert solution.bounds[0] <= value <= solution.bounds[1]


@routes
def test_one_step(route):
    solution, expected = lpmdp.solve(cases.one_step(), route), cases.RUNS["one_step"]
    assert solution.objective == pytest.approx(
        float(expected["objective"]), abs=1e-10 if route == "auto" else 1e-7
    )
    np.testing.assert_allclose(solution.policy, cases.floats(expected["policy"]), atol=2e-4)


@routes
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("discount", [0, 0.9, 1 - 1e-7])
def test_a_budget_buys_a_share_of_the_better_action(scale, discount, route):
    problem = lpmdp.LP(bandit([3 * scale, scale], discount), constraints=[([[4, 0]], 1)])
    solution = lpmdp.solve(problem, route)
    assert solution.objective == pytest.approx(1.5 * scale, rel=1e-7, abs=0)
    np.testing.assert_allclose(solution.policy, [[0.25, 0.75]], rtol=1e-7)
    np.testing.assert_allclose(solution.shadow_prices, [scale / 2], rtol=1e-6)


@routes
@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS])
def test_an_infeasible_budget_says_how_far_off_it_is(kind, route):
    with pytest.raises(lpmdp.Infeasible, match=r"costs 2 against a budget of 1\.5, which is 0\.5 too much"):
        lpmdp.solve(kind(bandit([1, 0]), constraints=[([[4, 2]], 1.5)]), route)


@routes
def test_a_budget_must_be_met_where_the_reference_has_mass(route):
    problem = lpmdp.REPS(bandit([1, 0]), ref_policy=[0], constraints=[([[1, 0]], 0.5)])
    with pytest.raises(lpmdp.Infeasible, match="where the reference has mass"):
        lpmdp.solve(problem, route)


@routes
def test_features_that_miss_the_constant_keep_the_masses_summing_to_one(route):
    # Two absorbing states, and only the first one's flow is kept. Σμ = 1 bounds the second.
    mdp = lpmdp.MDP(np.eye(2)[:, None], [[0], [1]], 0.5, [0.25, 0.75])
    assert lpmdp.solve(lpmdp.LP(mdp, features=[[1], [0]]), route).objective == pytest.approx(0.75)


@routes
def test_nearly_dependent_features_that_span_everything(route):
    mdp = models.garnet(7, 2, 3, discount=0.9)
    relaxed = lpmdp.LP(mdp, features=np.vander(np.arange(1.0, 8)))
    assert lpmdp.solve(relaxed, route).objective == pytest.approx(
        lpmdp.solve(lpmdp.LP(mdp)).objective, rel=1e-7
    )


@pytest.mark.parametrize("discount", [0.9, 1 - 1e-7])
def test_a_slack_budget_leaves_the_optimum_at_every_state(discount):
    mdp = models.riverswim(12, discount=discount)
    slack, free = lpmdp.solve(lpmdp.LP(mdp, constraints=[(np.ones((12, 2)), 2)])), lpmdp.solve(lpmdp.LP(mdp))
    assert slack.objective == pytest.approx(free.objective, rel=1e-10)
    np.testing.assert_allclose(slack.values, free.values, rtol=1e-9)


@routes
def test_an_optimum_split_between_two_classes_gets_a_policy_that_joins_them(route):
    mdp = lpmdp.MDP(
        [[[1, 0], [0, 1]], [[0, 1], [1, 0]]], [[1, -1], [0, -1]], initial=[1, 0], criterion="average"
    )
    solution = lpmdp.solve(lpmdp.LP(mdp, constraints=[([[1, 1], [0, 0]], 0.3)]), route)
    assert solution.objective == pytest.approx(0.3)
    assert lpmdp.expected_return(mdp, solution.policy) == pytest.approx(0.3, abs=1e-8)


@routes
def test_an_optimum_that_no_stationary_policy_attains_has_no_policy(route):
    mdp = lpmdp.MDP(
        [[[1, 0], [0, 1]], [[0, 1], [0, 1]]], [[1, 0], [0, 0]], initial=[1, 0], criterion="average"
    )
    solution = lpmdp.solve(lpmdp.LP(mdp, constraints=[([[1, 0], [0, 0]], 0.3)]), route)
    np.testing.assert_allclose(solution.bounds, 0.3, atol=1e-10)
    with pytest.raises(lpmdp.UnsupportedChain, match="no stationary policy"):
        _ = solution.policy


@pytest.mark.parametrize("route", ["primal", "dual"])
def test_cvxpy_is_right_where_rare_states_mislead_its_default_settings(route):
    problem = lpmdp.QREPS(models.riverswim(60, discount=0.99), 5, 2)
    assert lpmdp.solve(problem, route).objective == pytest.approx(lpmdp.solve(problem).objective, rel=1e-6)


def test_an_accuracy_out_of_reach_raises_with_the_best_point():
    with pytest.raises(lpmdp.NotConverged, match="places the optimum only in") as raised:
        lpmdp.solve(lpmdp.REPS(bandit([1, 0])), "primal", tolerance=1e-17)
    assert raised.value.partial.objective == pytest.approx(math.log((math.e + 1) / 2))


def test_a_problem_too_large_for_cvxpy_names_the_route_to_use():
    with pytest.raises(lpmdp.TooLarge, match='method="auto"'):
        lpmdp.solve(lpmdp.LP(models.garnet(8000, 2, 5)), "primal")


@pytest.mark.parametrize("options", [{"method": "simplex"}, {"tolerance": 0}, {"tolerance": "tight"}])
def test_bad_options(options):
    with pytest.raises(lpmdp.InvalidProblem):
        lpmdp.solve(lpmdp.LP(bandit([1, 0])), **options)


def test_a_model_is_not_a_problem():
    with pytest.raises(lpmdp.InvalidProblem, match=r"lpmdp\.LP\(mdp\)"):
        lpmdp.solve(bandit([1, 0]))


@routes
def test_solutions_can_be_sent_to_other_processes(route):
    solution = lpmdp.solve(cases.one_step(), route)
    assert pickle.loads(pickle.dumps(solution)).bounds == solution.bounds


def test_our_own_route_does_without_cvxpy():
    script = (
        "import sys, lpmdp; m = lpmdp.models.forest(); lpmdp.solve(lpmdp.LP(m, [[1], [2], [4]])).bounds;"
        "assert 'cvxpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_mixture_of_policies_matches_the_whole_lp(monkeypatch):
    mdp, costs = models.garnet(40, 3, 3, discount=0.95), np.random.default_rng(0).random((2, 40, 3))
    problem, tight = (lpmdp.LP(mdp, constraints=[(cost, budget) for cost in costs]) for budget in (0.42, 0.1))
    whole = lpmdp.solve(problem)
    with pytest.raises(lpmdp.Infeasible) as refused:
        lpmdp.solve(tight)
    monkeypatch.setattr("lpmdp.solvers.thresholds.MIXTURE_STATES", 0)
    mixed = lpmdp.solve(problem)
    assert mixed.method != whole.method
    assert whole.shadow_prices.min() > 0
    np.testing.assert_allclose(mixed.shadow_prices, whole.shadow_prices, rtol=1e-8)
    np.testing.assert_allclose(mixed.policy, whole.policy, atol=1e-8)
    with pytest.raises(lpmdp.Infeasible, match=re.escape(str(refused.value))):
        lpmdp.solve(tight)


@routes
@both_forms
def test_sparse_features(kind, route):
    mdp = models.garnet(6, 2, 3, discount=0.9)
    groups = lpmdp.features.aggregated(np.arange(12 if kind.q_form else 6) % 3)
    solution = lpmdp.solve(kind(mdp, sparse.csr_array(groups)), route)
    assert solution.objective == pytest.approx(lpmdp.solve(kind(mdp, groups)).objective, rel=1e-9)
    assert 0.1 * mdp.initial @ solution.values == pytest.approx(solution.objective, rel=1e-9)


@routes
def test_a_huge_penalty_that_is_never_paid_costs_no_accuracy(route):
    P, r = models.garnet(8, 3, 3, discount=0.9).to_arrays()
    r[:, 2], cost = -1e9, np.tile([1.0, 0, 0], (8, 1))
    without = lpmdp.solve(lpmdp.LP(lpmdp.MDP(P[:, :2], r[:, :2], 0.9), constraints=[(cost[:, :2], 0.2)]))
    solution = lpmdp.solve(lpmdp.LP(lpmdp.MDP(P, r, 0.9), constraints=[(cost, 0.2)]), route)
    assert solution.objective == pytest.approx(without.objective, rel=1e-7)


def test_a_watch_sees_a_late_solve_by_another_route():
    problem = lpmdp.LP(lpmdp.models.chain(2))
    with watching() as seen:
        for _ in range(1100):
            lpmdp.solve(problem)
        lpmdp.solve(problem, "primal")
    assert len(seen) == 1001 and seen[-1].by_cvxpy
