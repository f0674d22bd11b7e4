import dataclasses
import decimal
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp.certify.policy import exact_optimum
from lpmdp.certify.problem.polytope import Polytope
from lpmdp.certify.solution import certify_infeasible
from tests import cases

KINDS = [lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS]
CRITERIA = [{"discount": 0.9}, {"criterion": "average"}]
TABLES = ("values", "q_values", "policy", "occupancy", "shadow_prices")


@pytest.fixture(autouse=True)
def _many_digits():
    with decimal.localcontext(prec=120, Emin=decimal.MIN_EMIN):
        yield


def certified(problem):
    return lpmdp.certify_solution(problem, lpmdp.solve(problem))


def holds(certificate, optimum, width=1e-12):
    """Whether the interval is narrow and holds a number known to 100 digits."""
    slack = Fraction(1, 10**100)
    return (
        certificate.lower - slack <= Fraction(optimum) <= certificate.upper + slack
        and certificate.width < width
    )


def garnet_problem(kind, objective, featured, budgets):
    mdp, rng = lpmdp.models.garnet(6, 3, 3, **objective), np.random.default_rng(1)
    features = lpmdp.features.random(18 if kind.q_form else 6, 3, constant=False) if featured else None
    rates = {"eta": 2.0} if kind is lpmdp.REPS else {"eta": 2.0, "alpha": 0.5} if kind is lpmdp.QREPS else {}
    return kind(
        mdp, features=features, constraints=[(rng.random((6, 3)), 0.47) for _ in range(budgets)], **rates
    )


@pytest.mark.parametrize("name", cases.DISCOUNTED + cases.AVERAGE)
def test_lps_hold_the_known_optimum(name):
    mdp, expected = cases.small_model(name), cases.SMALL[name]["expected"]
    worth = [Fraction(x) for x in expected.get("V") or expected["gain"]]
    optimum = (1 - mdp.exact.discount or 1) * np.dot(mdp.exact.initial, worth)
    assert holds(certified(lpmdp.LP(mdp)), optimum)


@pytest.mark.parametrize("name", cases.WITH_REPS)
def test_reps_holds_the_known_optimum(name):
    certificate = certified(cases.small_reps(name))
    optimum = Fraction(cases.SMALL[name]["expected"]["reps_value"])
    assert max(abs(certificate.lower - optimum), abs(certificate.upper - optimum)) < 1e-15


@pytest.mark.parametrize("scale", [1e-9, 1.0, 1e9])
@pytest.mark.parametrize("eta", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("alpha", [1e-6, 1e6])
def test_a_bandit_across_the_ranges(scale, eta, alpha):
    problem = lpmdp.QREPS(lpmdp.MDP([[[1], [1], [1]]], [[scale, 0, 0]], 1 - 1e-7), eta, alpha)
    beta = 1 / (1 / Decimal(eta) + 1 / Decimal(alpha))
    optimum = Decimal(scale) + ((1 + 2 * (-beta * Decimal(scale)).exp()) / 3).ln() / beta
    solution = lpmdp.solve(problem)
    answer = {"values": solution.values, "policy": solution.policy}
    assert holds(lpmdp.certify_solution(problem, answer), optimum, 1e-8 * scale)


@pytest.mark.parametrize("states", [5, 40])
@pytest.mark.parametrize("objective", CRITERIA)
def test_the_default_reference_is_the_true_occupancy(states, objective):
    # With no reward the optimum is 0 only if the reference is a flow. Its float image gives about 1e-16/η.
    mdp = lpmdp.models.garnet(states, 2, 3, **objective).replace(rewards=np.zeros((states, 2)))
    policy = np.random.default_rng(0).dirichlet([1, 1], states)
    answer = {"policy": policy, "values": np.zeros(states)}
    assert holds(lpmdp.certify_solution(lpmdp.REPS(mdp, 1e-6, ref_policy=policy), answer), 0, 1e-24)


def test_a_reference_mass_of_e_to_the_minus_1e15():
    # The second action is worth 3e9, and costs 1e15/η + 1e15/α = 2e9.
    problem = lpmdp.QREPS(lpmdp.MDP([[[1], [1]]], [[0, 3e9]], 0.5), 1e6, 1e6).with_reference(
        np.array([0, -1e15])
    )
    assert holds(lpmdp.certify_solution(problem, {"values": [0.0]}), 10**9)


@pytest.mark.parametrize("budgets", [0, 2])
@pytest.mark.parametrize("featured", [False, True])
@pytest.mark.parametrize("objective", CRITERIA)
@pytest.mark.parametrize("kind", KINDS)
def test_good_answers_are_accepted_and_perturbed_ones_are_not(kind, objective, featured, budgets):
    problem, rng = garnet_problem(kind, objective, featured, budgets), np.random.default_rng(0)
    solution = lpmdp.solve(problem)
    good = lpmdp.certify_solution(problem, solution)
    assert good.width < 1e-12
    assert good.accepts()
    assert abs(lpmdp.solve(problem, "primal").objective - good.lower) < 1e-6
    assert not lpmdp.certify_solution(
        problem, dataclasses.replace(solution, objective=solution.objective + 1e-8)
    ).accepts()
    parts = {name: getattr(solution, name) for name in TABLES} | {
        "theta": solution.theta if featured else None
    }
    judged = lpmdp.certify_solution(problem, SimpleNamespace(**parts))
    assert judged.accepts()
    for name in judged.errors:
        alone = lpmdp.certify_solution(problem, {name: parts[name], "shadow_prices": solution.shadow_prices})
        assert max(alone.lower, good.lower) <= min(alone.upper, good.upper)
        assert alone.accepts() or (featured and name in ("policy", "occupancy"))
        for noise in (1e-2, 10, 1e200, np.nan):
            moved = parts[name] + noise * rng.normal(size=parts[name].shape)
            poor = lpmdp.certify_solution(problem, parts | {name: moved})
            assert max(poor.lower, good.lower) <= min(poor.upper, good.upper)
            assert poor.errors[name] > 1e-8
            assert not poor.accepts()


def test_a_policy_that_loses_two_to_the_minus_fifty():
    problem = lpmdp.LP(lpmdp.MDP([[[1], [1]]], [[1, 1 - 2.0**-50]], 0.5))
    certificate = lpmdp.certify_solution(problem, {"policy": [1]})
    assert (certificate.lower, certificate.upper) == (1 - Fraction(1, 2**50), 1)
    assert not certificate.accepts(2.0**-51)
    assert lpmdp.certify_solution(problem, {"policy": [0]}).accepts(0)


def test_lp_values_that_are_off_by_a_constant_are_rejected():
    problem = lpmdp.LP(cases.small_model("span_stop_value"))
    assert lpmdp.certify_solution(problem, {"values": [27, 30]}).accepts()
    assert float(lpmdp.certify_solution(problem, {"values": [26, 29]}).errors["values"]) == pytest.approx(0.1)


def test_a_policy_that_breaks_its_budget_is_rejected():
    problem = lpmdp.LP(lpmdp.MDP([[[1], [1]]], [[1, 0]], 0.5), constraints=[([[1, 0]], 0.25)])
    certificate = lpmdp.certify_solution(problem, {"policy": [0]})
    assert holds(certificate, Fraction(1, 4))
    assert not certificate.accepts(0.1)


def test_an_empty_occupancy_is_not_a_stationary_distribution():
    problem = lpmdp.LP(
        lpmdp.MDP([[[1], [1]]], [[-1, -2]], criterion="average"), constraints=[([[1, 0]], 0.5)]
    )
    assert holds(lpmdp.certify_solution(problem, {"occupancy": [[0, 0]]}), -1.5, 1)


def test_a_multichain_model_with_and_without_a_budget():
    # Action 0 enters a class that pays 1 with chance 1/4, and action 1 one that pays 1/8 surely.
    P = np.zeros((4, 2, 4))
    P[0, 0, 1:3], P[0, 1, 3], P[1, :, 1], P[2, :, 2], P[3, :, 3] = (0.25, 0.75), 1, 1, 1, 1
    paid = np.array([[0, 0], [1, 1], [0, 0], [0.125, 0.125]])
    mdp = lpmdp.MDP(P, paid, initial=[1, 0, 0, 0], criterion="average")
    assert holds(certified(lpmdp.LP(mdp)), Fraction(1, 4))
    assert holds(certified(lpmdp.LP(mdp, constraints=[(paid == 1, 0.125)])), Fraction(3, 16))
    assert lpmdp.certify_solution(lpmdp.LP(mdp), {"policy": [1, 0, 0, 0]}).lower == Fraction(1, 8)


def test_features_that_depend_on_each_other_up_to_rounding():
    rng, mdp = np.random.default_rng(0), lpmdp.models.garnet(5, 2, 3, discount=0.9)
    Phi = rng.dirichlet(np.ones(3), 10)
    plain = certified(lpmdp.QREPS(mdp, features=Phi[:, :2]))
    padded = certified(lpmdp.QREPS(mdp, features=np.column_stack([Phi, Phi @ [0.1, 0.7, 1 / 3]])))
    assert (len(plain.dependent_features), len(padded.dependent_features)) == (0, 2)
    assert abs(plain.lower - padded.upper) < 1e-14


def test_a_featured_dual_that_is_not_attained():
    tabular = cases.small_reps("reps_dual_not_attained")
    assert holds(certified(tabular.replace(features=[[1.0], [3.0]])), ((Decimal(1).exp() + 1) / 4).ln())


def test_infeasible_problems_are_proved_so():
    mdp = lpmdp.MDP([[[1], [1]]], [[1, 0]], 0.5)
    edge, past = (lpmdp.REPS(mdp, constraints=[([[2, 1]], budget)]) for budget in (1, 1 - 2.0**-53))
    assert (certify_infeasible(edge), certify_infeasible(past)) == (False, True)
    assert holds(lpmdp.certify_solution(edge, {"policy": [1]}), -Decimal(2).ln())
    with pytest.raises(lpmdp.Infeasible, match="exact arithmetic"):
        lpmdp.certify_solution(past, {"policy": [1]})


@pytest.mark.parametrize("seed", range(6))
def test_lps_hold_the_exact_optimum_of_floats_with_next_state_rewards(seed):
    rng = np.random.default_rng(seed)
    mdp = lpmdp.MDP(rng.dirichlet(np.ones(4), (4, 2)), rng.normal(size=(4, 2, 4)), **CRITERIA[seed % 2])
    optimum = exact_optimum(mdp)
    for features in (None, np.eye(4)):
        assert holds(certified(lpmdp.LP(mdp, features)), optimum.objective)
    assert (
        0
        <= optimum.objective - lpmdp.certify_solution(lpmdp.LP(mdp), {"policy": optimum.policy}).lower
        < 1e-60
    )


@pytest.mark.parametrize("featured", [False, True])
@pytest.mark.parametrize("model", ["garnet", "riverswim"])
def test_a_thousand_states_need_no_exact_lp(model, featured, monkeypatch):
    monkeypatch.delattr(Polytope, "minimise")
    features = lpmdp.features.random(1000 * (5 if model == "garnet" else 2), 5) if featured else None
    problem = lpmdp.QREPS(getattr(lpmdp.models, model)(1000, discount=0.99), 5, 5, features)
    assert certified(problem).accepts(1e-11)


def test_limits_name_the_route_to_use():
    problem = lpmdp.QREPS(lpmdp.models.chain(7000, discount=0.5), features=sparse.eye_array(14_000, 2_000))
    with pytest.raises(lpmdp.TooLarge, match=r"solve\(problem\).bounds"):
        lpmdp.certify_solution(problem, {"theta": np.zeros(2_000)})


@pytest.mark.parametrize("answer", [None, {"objective": 1}, {"values": [1, 2, 3]}, {"policy": "left"}])
def test_what_is_not_an_answer_is_refused(answer):
    with pytest.raises(lpmdp.InvalidProblem):
        lpmdp.certify_solution(cases.one_step(), answer)


def test_printing_rounds_outwards_in_the_users_sign():
    mdp = lpmdp.MDP([[[1]]], [["-1/3"]], "1/2", costs=True)
    certificate = certified(lpmdp.LP(mdp))
    for shown in (repr(certificate), certificate._repr_html_()):
        assert "least cost in [0.33333333333333333, 0.33333333333333334]" in shown


def test_threads_do_not_reset_each_others_precision():
    problem = lpmdp.QREPS(lpmdp.models.riverswim(12, discount=0.95), 20, 20)
    answer = lpmdp.solve(problem)
    with ThreadPoolExecutor(2) as pool:
        widths = set(pool.map(lambda _: lpmdp.certify_solution(problem, answer).width, range(60)))
    assert widths == {lpmdp.certify_solution(problem, answer).width}


@pytest.mark.parametrize("kind", ["monomials", "radial"])
def test_ill_conditioned_features_are_all_kept(kind):
    # Twenty features of exact rank 20 on 20 states constrain as much as the flow itself.
    x = np.linspace(0, 1, 20)
    features = np.vander(x, increasing=True) if kind == "monomials" else np.exp(-8 * (x[:, None] - x) ** 2)
    tabular = lpmdp.REPS(lpmdp.models.garnet(20, 3, 3, discount=0.9), 20)
    answer, problem = lpmdp.solve(tabular), tabular.replace(features=features)
    certificate = lpmdp.certify_solution(problem, {"values": answer.values, "occupancy": answer.occupancy})
    assert certificate.accepts(1e-12)
    assert abs(certificate.lower - answer.objective) < 1e-12


@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QLP])
def test_degenerate_vertices_and_budgets_need_no_exact_lp(kind, monkeypatch):
    monkeypatch.delattr(Polytope, "minimise")
    mdp, x = lpmdp.models.riverswim(120, discount=0.5), np.linspace(0, 1, 120)[:, None]
    features = np.kron(x ** np.arange(4), np.eye(1 + kind.q_form))
    swimming, drifting = np.tile([0.0, 1.0], (120, 1)), np.tile([1.0, 0.0], (120, 1))
    assert certified(kind(mdp, features, [(drifting, 0.3)])).accepts()
    assert certified(kind(mdp, None, [(drifting, 0.3), (swimming, 0.8)])).accepts()
    for basis in None, features:
        assert certify_infeasible(kind(mdp, basis, [(drifting, 0.3), (swimming, 0.69)]))


@pytest.mark.parametrize("kind", KINDS)
def test_two_wells_whose_bias_no_float_resolves(kind):
    x, eye = np.arange(60), np.eye(60)
    up = np.where(x < 28, 0.15, 0.85)[:, None, None] + np.array([-0.02, 0.02])[:, None]
    P = up * eye[(x + 1).clip(max=59), None] + (1 - up) * eye[(x - 1).clip(0), None]
    problem = kind(lpmdp.MDP(P, np.repeat(x < 30, 2).reshape(60, 2), criterion="average"))
    problem = problem if problem.is_linear else problem.replace(ref_occupancy=np.full((60, 2), 1 / 120))
    solution = lpmdp.solve(problem)
    assert np.ptp(solution.values) > 1e16
    assert lpmdp.certify_solution(problem, solution).accepts()
    moved = {"values": solution.values * 1.001, "policy": solution.policy}
    assert not lpmdp.certify_solution(problem, moved).accepts(1e-4)
