import math

import numpy as np
import pytest

import lpmdp
from lpmdp.model.policies import log_conditional
from lpmdp.numerics import linear
from lpmdp.numerics.logspace import segment_log_sum
from lpmdp.solvers import thresholds
from lpmdp.solvers.regularised import solve
from lpmdp.solvers.regularised.log_space import continuation, featured
from lpmdp.solvers.regularised.log_space.solve import solve_in_log_space
from lpmdp.solvers.regularised.solve import solve_regularised
from tests import cases

models = lpmdp.models


@pytest.fixture
def in_log_space(monkeypatch):
    """Leave out the solvers in plain floats, which would answer first."""
    monkeypatch.setattr(solve, "solve_by_descent", lambda *_: None)


@pytest.fixture(params=["as chosen", "in log space"])
def either_way(request):
    if request.param == "in log space":
        request.getfixturevalue("in_log_space")


@pytest.mark.usefixtures("either_way")
def test_one_step():
    solution, run = solve_regularised(cases.one_step()), cases.RUNS["one_step"]
    assert solution.objective == pytest.approx(run["objective"], abs=1e-12)
    assert solution.policy == pytest.approx(np.array(run["policy"]), abs=1e-12)


@pytest.mark.parametrize("name", cases.WITH_REPS)
@pytest.mark.parametrize("is_tabular", [True, False])
@pytest.mark.usefixtures("either_way")
def test_small_reps_cases(name, is_tabular):
    problem = cases.small_reps(name)
    problem = problem if is_tabular else problem.replace(features=np.eye(problem.mdp.n_states))
    expected = float(cases.SMALL[name]["expected"]["reps_value"])
    assert solve_regularised(problem).objective == pytest.approx(expected, abs=1e-13)


@pytest.mark.parametrize("basis", ["tabular", "identity", "rotated"])
@pytest.mark.usefixtures("either_way")
def test_rare_states_are_followed_in_any_basis(basis):
    features = {"tabular": None, "identity": np.eye(120), "rotated": lpmdp.features.random(120, 120)}[basis]
    problem = cases.rare_states().replace(features=features)
    for expected in cases.RUNS["rare_states"]["returns"][:12]:
        solution = solve_regularised(problem)
        assert lpmdp.expected_return(problem.mdp, solution.policy) == pytest.approx(expected, abs=1e-11)
        problem = problem.with_reference(solution.log_policy)


def test_mass_below_the_smallest_float_balances():
    mdp = models.riverswim(1500, discount=0.9)
    log_mu = solve_regularised(lpmdp.QREPS(mdp, 5, 5)).log_mu
    assert log_mu.min() < -1500
    assert segment_log_sum(log_mu, mdp.pair_offsets) == pytest.approx(mdp.flow.log_inflow(log_mu), rel=1e-12)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize(("eta", "alpha"), [(1e-6, 1e-6), (1e-6, 1e6), (1e6, 1e-6), (1e6, 1e6)])
@pytest.mark.parametrize("features", [None, np.eye(2)])
def test_one_state_has_a_closed_form_at_every_scale(scale, eta, alpha, features):
    mdp, beta = lpmdp.MDP([[[1], [1]]], [[scale, 0]], 1 - 1e-7), 1 / (1 / eta + 1 / alpha)
    expected = scale + math.log1p(math.expm1(-beta * scale) / 2) / beta
    assert solve_regularised(lpmdp.QREPS(mdp, eta, alpha, features)).objective == pytest.approx(
        expected, rel=1e-12
    )


@pytest.mark.parametrize("mdp", [models.gridworld(17), models.garnet(260), models.queue(260)])
@pytest.mark.usefixtures("in_log_space")
def test_every_linear_solver_gives_the_dense_answer(monkeypatch, mdp):
    problem = lpmdp.QREPS(mdp, 5, 2)
    chosen = solve_regularised(problem)
    monkeypatch.setattr(linear, "BAND_WORK", 0)
    monkeypatch.setattr(thresholds, "KRYLOV_STEPS", 1)
    factored = solve_regularised(problem)
    monkeypatch.setattr(linear, "DENSE_SIZE", 1000)
    monkeypatch.setattr(thresholds, "KRYLOV_STATES", 1000)
    dense = solve_regularised(problem)
    for solution in (chosen, factored):
        assert solution.log_mu == pytest.approx(dense.log_mu, abs=1e-9)
        assert solution.iterations <= dense.iterations + 2


@pytest.mark.usefixtures("either_way")
def test_a_reference_that_is_not_a_flow():
    rng = np.random.default_rng(0)
    reference = {"ref_occupancy": rng.random((5, 3)), "ref_policy": rng.dirichlet(np.ones(3), 5)}
    problem = lpmdp.QREPS(models.garnet(5, 3), 2, 0.5, **reference)
    solution = solve_regularised(problem)
    loss = lpmdp.logistic_bellman_error(problem, solution.q_values)
    assert loss.value == pytest.approx(solution.objective, abs=1e-13)
    assert np.abs(loss.gradient).max() < 1e-13
    assert loss.values == pytest.approx(solution.values, abs=1e-12)


@pytest.mark.parametrize("features", [None, np.eye(2)])
def test_the_second_order_of_a_gentle_step_counts(features):
    mdp = lpmdp.MDP([[[1], [1]]], [[1, -1]], 0.5)
    solution = solve_regularised(lpmdp.QREPS(mdp, 1e-7, 1e-7, features))
    assert solution.objective == pytest.approx(0.5e-7 / 2, rel=1e-7)  # β Var(r) / 2


def test_features_can_make_an_infeasible_reference_feasible():
    mdp, elsewhere = lpmdp.MDP([[[1, 0]], [[0, 1]]], [[0], [1]], 0.5, [1, 0]), [[0], [1]]
    with pytest.raises(lpmdp.Infeasible, match="reference has mass"):
        solve_regularised(lpmdp.REPS(mdp, ref_occupancy=elsewhere))
    relaxed = lpmdp.REPS(mdp, features=np.ones((2, 1)), ref_occupancy=elsewhere)
    assert solve_regularised(relaxed).objective == pytest.approx(1)


@pytest.mark.parametrize("eta", [5, 1e8])
@pytest.mark.parametrize("features", [None, np.ones((1, 1))])
def test_a_budget_and_its_price_by_hand(eta, features):
    mdp = lpmdp.MDP([[[1], [1]]], [[1, 0]], 0.5)
    solution = solve_regularised(
        lpmdp.REPS(mdp, eta, features, constraints=[([[1, 0]], 0.25), ([[0, 1]], 0.9)])
    )
    assert solution.occupancy == pytest.approx(np.array([[0.25, 0.75]]), abs=1e-12)
    assert solution.shadow_prices == pytest.approx([1 + math.log(3) / eta, 0], abs=1e-11)


@pytest.mark.parametrize(
    "mdp",
    [
        models.double_chain(),
        models.riverswim(60, criterion="average"),
        models.riverswim(60, discount=1 - 1e-7),
    ],
)
def test_weakly_coupled_regions_share_the_mass_as_the_policy_does(mdp):
    problem = lpmdp.QREPS(mdp, 50, 50)
    for _ in range(20):
        solution = solve_regularised(problem)
        assert solution.log_mu == pytest.approx(
            mdp.flow.log_occupancy(solution.log_policy), rel=1e-9, abs=1e-9
        )
        problem = problem.with_reference(solution.log_policy)


@pytest.mark.parametrize("features", [None, np.eye(18)])
def test_a_coupling_that_cannot_be_resolved_is_refused(monkeypatch, features):
    monkeypatch.setattr(thresholds, "DERIVATIVE_STATES", 0)
    with pytest.raises(lpmdp.NotConverged, match="separate parts"):
        solve_regularised(lpmdp.QREPS(models.double_chain(), 1000, 1000, features))


@pytest.mark.usefixtures("in_log_space")
def test_a_stalled_solve_is_tried_again_against_the_true_occupancy(monkeypatch):
    monkeypatch.setattr(continuation, "_MAX_STEPS", 3)
    problem = cases.rare_states()
    reached = lpmdp.expected_return(problem.mdp, solve_regularised(problem).policy)
    assert reached == pytest.approx(cases.RUNS["rare_states"]["returns"][0], abs=1e-13)


@pytest.mark.usefixtures("in_log_space")
def test_a_solve_that_stalls_raises_with_what_it_had(monkeypatch):
    monkeypatch.setattr(continuation, "_MAX_STEPS", 3)
    monkeypatch.setattr(thresholds, "DERIVATIVE_STATES", 0)
    with pytest.raises(lpmdp.NotConverged, match="stalled") as failure:
        solve_regularised(cases.rare_states())
    assert failure.value.partial.policy.shape == (60, 2)


def smooth(kind, rows, size):
    x = np.linspace(0, 1, rows)[:, None]
    return {
        "powers": x ** np.arange(size),
        "cosines": np.cos(np.pi * x * np.arange(size)),
        "hats": np.maximum(
            0, 1 - abs(x - np.linspace(0, 1, size)) * (size - 1)
        ),  # sum to 1, but for rounding
    }[kind]


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize(("kind", "size"), [("powers", 9), ("cosines", 8), ("hats", 6)])
@pytest.mark.parametrize("mdp", [models.gridworld(17, initial=None), models.forest(300), models.queue(40)])
def test_smooth_features_are_not_lost_among_neighbouring_pairs(kind, size, mdp):
    problem = lpmdp.QREPS(mdp, 5, 2, smooth(kind, mdp.n_pairs, size))
    solution = solve_regularised(problem)
    loss = lpmdp.logistic_bellman_error(problem, solution.theta)
    assert np.abs(loss.gradient).max() < 1e-9
    assert loss.value == pytest.approx(solution.objective, abs=1e-9)


def test_a_lost_feature_is_noticed(monkeypatch):
    monkeypatch.setattr(featured, "resolved_columns", lambda matrix: [2, 3])
    with pytest.raises(lpmdp.NotConverged, match="too nearly dependent"):
        solve_in_log_space(
            lpmdp.QREPS(models.garnet(5, 2), features=lpmdp.features.random(10, 4)), 1e-13, None
        )


def test_weights_that_do_not_give_the_masses_are_noticed(monkeypatch):
    exact = featured.echelon

    def with_wrong_weights(*given):
        basis, to_theta = exact(*given)
        return basis, 1.01 * to_theta

    monkeypatch.setattr(featured, "echelon", with_wrong_weights)
    with pytest.raises(lpmdp.NotConverged, match="Where the mass lies"):
        solve_in_log_space(
            lpmdp.QREPS(models.garnet(5, 2), features=lpmdp.features.random(10, 4)), 1e-13, None
        )


def test_a_row_that_misses_one_in_its_last_digit_makes_no_budget_infeasible():
    mdp = lpmdp.MDP([[[1.0], [1 - 2.0**-53]]], [[1, 0]], 0.9999999)
    budgets = [([[0.0192, 0.0129]], 0.0181), ([[0.0028, 0.0173]], 0.0055)]
    solution = solve_regularised(lpmdp.REPS(mdp, 18, constraints=budgets))
    assert solution.occupancy[0, 0] == pytest.approx((0.0181 - 0.0129) / (0.0192 - 0.0129), abs=1e-9)


def two_wells(states, drift=0.3):
    """A walk that drifts to the nearer end. The left half pays, and the second action leans right."""
    P, x = np.zeros((states, 2, states)), np.arange(states)
    for action in (0, 1):
        up = 0.5 + drift * np.where(x < 0.45 * states, -1, 1) + 0.02 * (2 * action - 1)
        P[x, action, (x + 1).clip(0, states - 1)] += up
        P[x, action, (x - 1).clip(0)] += 1 - up
    return lpmdp.MDP(P, 10.0 * (x < states // 2)[:, None] - [0, 0.1], criterion="average")


def test_two_wells_whose_values_differ_by_more_than_floats_resolve():
    problem = lpmdp.QREPS(two_wells(150), 5, 0.5)
    solution = solve_regularised(problem)
    assert np.ptp(solution.values) > 1e20

    def objective(log_policy):
        log_mu = problem.mdp.flow.log_occupancy(log_policy)
        return np.exp(log_mu) @ problem.mdp.rewards - sum(term.value(log_mu) for term in problem.penalties)

    assert objective(solution.log_policy) == pytest.approx(solution.objective, abs=1e-10)
    for seed in range(10):  # the problem is concave, so a local optimum is the optimum
        tilted = solution.log_policy.clip(-30) + 0.01 * np.random.default_rng(seed).normal(size=300)
        assert objective(log_conditional(problem.mdp, tilted)) < solution.objective


def test_clusters_too_large_for_the_exact_jacobian_are_corrected_by_their_occupancy(monkeypatch):
    P, r = models.garnet(12, 2, 4).to_arrays()
    joined = np.einsum("ij,xay->ixajy", [[1 - 1e-8, 1e-8], [3e-8, 1 - 3e-8]], P).reshape(24, 2, 24)
    problem = lpmdp.REPS(lpmdp.MDP(joined, np.vstack([r, r**2]), criterion="average"), 1e-3)
    exact = solve_regularised(problem)
    monkeypatch.setattr(thresholds, "DERIVATIVE_STATES", 0)
    assert solve_regularised(problem).log_mu == pytest.approx(exact.log_mu, abs=1e-9)
    assert exact.occupancy[:12].sum() == pytest.approx(0.75, abs=1e-9)


def test_other_criteria_are_refused():
    with pytest.raises(lpmdp.InvalidProblem, match="horizon 3"):
        solve_regularised(lpmdp.REPS(models.garnet(3).replace(horizon=3)))
