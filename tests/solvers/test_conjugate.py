"""Our own route for the penalties, against CVXPY, hand derivations and the optimality conditions."""

import numpy as np
import pytest

import lpmdp
from lpmdp import models, penalties
from lpmdp.model.terms.penalty import positive_part
from lpmdp.solvers import thresholds
from lpmdp.solvers.conjugate import solve as route
from lpmdp.solvers.conjugate.solve import solve_conjugate

DIVERGENCES = [penalties.kl, penalties.chi_squared, penalties.reverse_kl, penalties.hellinger]
PENALTIES = [[kind(3.0)] for kind in (*DIVERGENCES, penalties.entropy, penalties.sparse)]
PENALTIES += [
    [penalties.kl(3.0), penalties.entropy(2.0)],
    [penalties.chi_squared(9.0), penalties.sparse(4.0)],
]
CRITERIA = [{"discount": 0.9}, {"criterion": "average"}, {"horizon": 3, "discount": 1}, {"goal": [4]}]


class cubic(penalties.Divergence):
    """A seventh penalty, from outside the package: f(w) = (w³ − 3w + 2)/6."""

    def f(self, w):
        return (w**3 - 3 * w + 2) / 6

    def slope(self, w):
        return (w * w - 1) / 2

    def curvature(self, w):
        return w

    def conjugate(self, y):
        return (self.maximiser(y) ** 3 - 1) / 3

    def maximiser(self, y):
        return np.sqrt(positive_part(1 + 2 * y))

    def primal_form(self, cp, mu, reference):
        return cp.multiply(reference, cp.power(mu / reference, 3) + 2) / 6 - mu / 2

    def dual_form(self, cp, y):
        return (cp.power(cp.pos(1 + 2 * y), 1.5) - 1) / 3


def small(objective):
    mdp = models.garnet(5, 2, 3)
    return mdp.replace(rewards=-0.1 - mdp.to_table(mdp.rewards) ** 2, **objective)


def relaxation(name, mdp):
    uniform = lpmdp.occupancy(mdp, np.full((5, 2), 0.5))
    cost = np.tile([1.0, 0.0], (5, 1))
    return {
        "tabular": {},
        "budget": {"constraints": [(cost, 0.7 * (uniform * cost).sum())]},
        "state features": {"features": lpmdp.features.random(5, 3)},
        "pair features": {"features": lpmdp.features.aggregated(np.arange(10) % 4)},
    }[name]


@pytest.mark.parametrize("form", ["tabular", "budget", "state features", "pair features"])
@pytest.mark.parametrize("objective", CRITERIA, ids=str)
@pytest.mark.parametrize("penalty", PENALTIES, ids=str)
def test_the_objective_is_within_its_bounds_and_agrees_with_cvxpy(penalty, objective, form):
    mdp = small(objective)
    problem = lpmdp.Convex(mdp, penalty, **relaxation(form, mdp))
    solution = lpmdp.solve(problem)
    assert np.ptp(solution.bounds) < 1e-10 * max(1, abs(solution.objective))
    assert solution.objective == pytest.approx(lpmdp.solve(problem, "primal").objective, abs=1e-6)


@pytest.mark.parametrize("objective", CRITERIA, ids=str)
def test_a_penalty_from_outside_works_on_all_three_routes(objective):
    problem = lpmdp.Convex(small(objective), cubic(2.0))
    ours = lpmdp.solve(problem)
    assert lpmdp.certify_solution(problem, ours).accepts(1e-9)
    for method in ("primal", "dual"):
        assert lpmdp.solve(problem, method).objective == pytest.approx(ours.objective, abs=1e-6)


@pytest.mark.parametrize("form", ["tabular", "budget"])
@pytest.mark.parametrize("objective", CRITERIA, ids=str)
@pytest.mark.parametrize("penalty", PENALTIES, ids=str)
def test_the_path_agrees_with_the_quick_methods(penalty, objective, form, monkeypatch):
    mdp = small(objective)
    problem = lpmdp.Convex(mdp, penalty, **relaxation(form, mdp))
    quick = lpmdp.solve(problem)
    monkeypatch.setattr(route, "_directly", lambda *_: None)
    if form == "budget":  # the other side of the thresholds of the linear algebra
        monkeypatch.setattr(thresholds, "WHOLE_NEWTON_SYSTEM", 0)
        monkeypatch.setattr(thresholds, "DENSE_NEWTON_CELLS", 0)
    slow = solve_conjugate(problem, None, lpmdp.Solution.bounder)
    assert slow.objective == pytest.approx(quick.objective, abs=1e-11)
    assert slow.policy == pytest.approx(quick.policy, abs=1e-7)
    assert slow.shadow_prices == pytest.approx(quick.shadow_prices, abs=1e-7)
    if not mdp.flow.has_gain:
        assert slow.values == pytest.approx(quick.values, abs=1e-7)


def test_one_state_by_hand():
    """With rewards (1, 0), χ² at η = 1 moves 1/4 of the mass, and sparse at α = 1/2 does too."""
    mdp = lpmdp.MDP(np.ones((1, 2, 1)), [[1, 0]], 0.5)
    for penalty in penalties.chi_squared(1.0), penalties.sparse(0.5):
        solution = lpmdp.solve(lpmdp.Convex(mdp, penalty))
        assert solution.policy[0] == pytest.approx([0.75, 0.25], abs=1e-13)
        assert solution.objective == pytest.approx(0.625, abs=1e-13)
    assert lpmdp.solve(lpmdp.Convex(mdp, penalties.chi_squared(5.0))).policy.tolist() == [[1, 0]]


@pytest.mark.parametrize("discount", [0.9, 1 - 1e-7])
def test_soft_values_solve_the_soft_bellman_equation_at_every_state(discount):
    mdp, alpha = models.riverswim(300, discount=discount), np.linspace(1, 200, 300)
    solution = lpmdp.solve(lpmdp.Convex(mdp, penalties.entropy(alpha)))
    q = mdp.to_table(mdp.rewards + discount * (mdp.transitions @ solution.values))
    soft = (np.logaddexp(*(alpha * q.T)) - np.log(2)) / alpha
    assert solution.values == pytest.approx(soft, rel=1e-14, abs=1e-13)


@pytest.mark.parametrize("eta", [1e-9, 1.0, 300.0])
@pytest.mark.parametrize("kind", DIVERGENCES[1:])
def test_rare_states_meet_the_optimality_conditions(kind, eta):
    """The reference falls below 1e-86. Everywhere μ is its policy's occupancy, and ηδ is f′(μ/μ_ref)."""
    mdp = models.riverswim(200, discount=0.95)
    problem = lpmdp.Convex(mdp, kind(eta))
    solution, (term,) = lpmdp.solve(problem), problem.penalties
    assert term.log_reference.min() < -200
    assert solution.log_occupancy == pytest.approx(mdp.flow.log_occupancy(solution.log_policy), rel=1e-9)
    errors = mdp.rewards + 0.95 * (mdp.transitions @ solution.values) - solution.values[mdp.pair_state]
    w = np.exp(solution.log_occupancy - term.log_reference)
    assert eta * errors[w > 0] == pytest.approx(term.slope(w[w > 0]), rel=1e-7, abs=1e-8)
    assert (term.maximiser(eta * errors[w == 0]) < 1e-8).all()
    if eta < 1e-6:  # every divergence then acts as a square, and V is of the size of the rewards
        square = lpmdp.solve(lpmdp.Convex(mdp, penalties.chi_squared(1e-4))).values
        assert solution.values == pytest.approx(square, rel=1e-2, abs=1e-4)


def test_a_state_that_chi_squared_empties_has_the_value_of_a_first_visit():
    """State 1 costs 10 a step, less the 1/η that the first unit of mass on an empty pair earns."""
    P = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]])
    mdp = lpmdp.MDP(P, [[0, 0], [-10, -11]], 0.5, initial=[1, 0])
    solution = lpmdp.solve(lpmdp.Convex(mdp, penalties.chi_squared(2.0)))
    assert solution.policy.tolist() == [[1, 0], [1, 0]]
    assert solution.values[1] == pytest.approx((-10 + 0.5) / 0.5)


def test_mass_off_the_reference_costs_the_limit_of_the_slope():
    """Hellinger at η = 1 charges 1 a unit for the arm that pays 3. The other keeps μ with 1 − 1/√μ = −2."""
    mdp = lpmdp.MDP(np.ones((1, 2, 1)), [[0, 3]], 0.5)
    solution = lpmdp.solve(lpmdp.Convex(mdp, penalties.hellinger(1.0, [[1, 0]])))
    assert solution.occupancy[0] == pytest.approx([1 / 9, 8 / 9])


@pytest.mark.parametrize("kind", [lpmdp.REPS, lpmdp.QREPS])
def test_masses_below_the_smallest_float_over_a_horizon(kind):
    mdp = models.riverswim(6).replace(horizon=12, discount=1)
    problem = kind(mdp, *[3000.0] * (1 + kind.q_form))
    solution = lpmdp.solve(problem)
    assert solution.log_occupancy[np.isfinite(solution.log_occupancy)].min() < -800
    assert lpmdp.certify_solution(problem, solution).accepts(1e-10)


def test_a_run_of_millions_of_steps_is_resolved():
    mdp = models.riverswim(18)
    mdp = mdp.replace(rewards=-1e-3 - mdp.to_table(mdp.rewards), goal=[17])
    problem = lpmdp.Convex(mdp, penalties.chi_squared(1e-6))
    solution = lpmdp.solve(problem)
    assert solution.occupancy.sum() > 1e6
    assert lpmdp.certify_solution(problem, solution).errors["objective"] < 1e-10 * abs(solution.objective)


LOOP = lpmdp.MDP(np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]]), [[1, 0], [0, 0]], goal=[1], initial=[1, 0])


@pytest.mark.parametrize("features", [None, np.eye(2)])
@pytest.mark.parametrize(
    "penalty", [penalties.entropy(2.0), penalties.sparse(2.0), penalties.hellinger(2.0)], ids=str
)
def test_a_cycle_that_outearns_its_penalty_is_named(penalty, features):
    with pytest.raises(lpmdp.Unbounded, match="state 0, action 0"):
        lpmdp.solve(lpmdp.Convex(LOOP, penalty, features))


def test_a_reference_that_waits_for_ever_unpaid_has_no_best_policy():
    with pytest.raises(lpmdp.UnsupportedChain, match="no policy is best"):
        lpmdp.solve(lpmdp.Convex(LOOP.replace(rewards=[[0, -1], [0, 0]]), penalties.sparse(1.0, [0, 0])))


def test_circling_is_not_free_just_because_it_costs_less_than_rounding():
    """The reference leaves with probability 1e-6, so never leaving costs only 1e-18 a step."""
    penalty = penalties.sparse(1e6, [[1 - 1e-6, 1e-6], [1, 0]])
    solution = lpmdp.solve(lpmdp.Convex(LOOP.replace(rewards=[[0, -1], [0, 0]]), penalty))
    assert solution.objective == pytest.approx(-1, abs=1e-10)


def test_a_penalty_can_bound_a_cycle():
    """V = log((e^{α(1 + V)} + 1)/2)/α has a solution while e^α < 2."""
    solution = lpmdp.solve(lpmdp.Convex(LOOP, penalties.entropy(0.5)))
    assert solution.objective == pytest.approx(-2 * np.log(2 - np.exp(0.5)), abs=1e-12)


@pytest.mark.parametrize(
    ("penalty", "options", "message"),
    [
        (penalties.chi_squared(1.0), {"constraints": [(np.ones((2, 2)), 0.5)]}, "too much"),
        (penalties.entropy(1.0), {"constraints": [(np.ones((2, 2)), 0.5)]}, "too much"),
        (penalties.chi_squared(1.0, [[0, 0], [1, 1]]), {}, "where the reference has mass"),
        (
            penalties.chi_squared(1.0, [[0, 0], [1, 1]]),
            {"features": np.eye(2)},
            "where the reference has mass",
        ),
        (penalties.reverse_kl(1.0, np.ones((2, 2))), {}, "state 1, action 0"),
        (penalties.reverse_kl(1.0, np.ones((2, 2))), {"features": np.eye(2)}, "state 1, action 0"),
    ],
)
def test_an_infeasible_problem_says_why(penalty, options, message):
    stuck = lpmdp.MDP(np.eye(2)[:, None].repeat(2, 1), np.ones((2, 2)), 0.9, initial=[1, 0])
    with pytest.raises(lpmdp.Infeasible, match=message):
        lpmdp.solve(lpmdp.Convex(stuck, penalty, **options))


@pytest.mark.parametrize(
    "kind", [penalties.kl, penalties.chi_squared, penalties.hellinger, penalties.entropy]
)
def test_a_budget_of_zero_forbids_an_action(kind):
    """Only the policy that takes action 1 is left, so the optimum is its own objective."""
    mdp = small({"discount": 0.9})
    problem = lpmdp.Convex(mdp, kind(2.0), constraints=[(np.tile([1.0, 0.0], (5, 1)), 0.0)])
    log_mu = mdp.flow.log_occupancy(np.tile([-np.inf, 0.0], 5))
    only = np.exp(log_mu) @ mdp.rewards - problem.penalties[0].value(log_mu)
    assert lpmdp.solve(problem).objective == pytest.approx(only, abs=1e-10)


def test_soft_values_settle_when_the_best_action_is_unlikely_under_the_reference():
    mdp = models.garnet(30, 3, 2, discount=0.95)
    rewards = 1e-6 + np.eye(30, 3)
    problem = lpmdp.Convex(
        mdp.replace(rewards=rewards),
        penalties.entropy(
            3.0, np.where(rewards > 1, 1e-4, 1) / np.where(rewards > 1, 1e-4, 1).sum(1, keepdims=True)
        ),
    )
    assert np.ptp(lpmdp.solve(problem).bounds) < 1e-12
