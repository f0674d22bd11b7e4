from dataclasses import FrozenInstanceError
from functools import partial

import numpy as np
import pytest

import lpmdp
from lpmdp import models
from lpmdp.solvers import regret as accounting
from tests import cases
from tests.cases import RUNS


def returns(steps):
    return [step.expected_return for step in steps]


def test_the_first_step_is_the_first_update():
    step = next(lpmdp.iterate(cases.one_step()))
    assert step.policy == pytest.approx(np.array(RUNS["one_step"]["policy"]), abs=1e-12)
    at_theta = lpmdp.logistic_bellman_error(step.problem, step.theta).value
    assert at_theta == pytest.approx(RUNS["one_step"]["objective"], abs=1e-12)
    assert (step.number, step.error, step.drift) == (1, 0, 0)
    with pytest.raises(FrozenInstanceError):
        step.expected_return = 1.0
    assert not step.policy.flags.writeable


@pytest.mark.parametrize("reference", ["on-policy", "mirror"])
def test_rare_states(reference):
    run = RUNS["rare_states"]
    steps = list(lpmdp.iterate(cases.rare_states(), 30, reference))
    assert returns(steps) == pytest.approx(run["returns"], abs=1e-9)
    assert steps[-1].bound == pytest.approx(run["B0"], abs=1e-9)
    assert steps[-1].regret == pytest.approx(30 * run["optimal_return"] - sum(run["returns"]), abs=1e-9)


@pytest.mark.parametrize(("reference", "regret"), [("on-policy", 3.0038), ("mirror", 1.8125)])
def test_factored_counterexample(reference, regret):
    run = RUNS["factored_counterexample"]
    steps = list(lpmdp.iterate(cases.factored_counterexample(), 12, reference))
    assert returns(steps) == pytest.approx(run["returns"][reference], abs=1e-10)
    assert steps[-1].sharp_bound == pytest.approx(run["B0"], abs=1e-10)
    assert steps[-1].regret == pytest.approx(regret, abs=1e-4)
    assert all(step.bound_applies and step.regret <= step.bound for step in steps)


@pytest.mark.parametrize("run", RUNS["policy_direction"]["runs"], ids=lambda run: str(run["eta"]))
def test_policy_direction(run):
    problem = cases.one_step().replace(eta=run["eta"], alpha=run["eta"])
    for loss in ("limit", "exact"):
        for bound in (None, 1e5):
            step = next(lpmdp.iterate(problem, loss=loss, bound=bound))
            assert step.policy[0, 0] == pytest.approx(run[f"{loss}_loss"], abs=1e-9)


@pytest.mark.parametrize("backlog", [10, 10**6])
def test_lazy_counterexample(backlog, monkeypatch):
    """B₀ = 2 log 10⁴, and each step drifts by log(μ_θ/π) = 1 − log(π e + 1 − π) at the best action."""
    monkeypatch.setattr(accounting, "_BACKLOG", backlog)
    error = RUNS["lazy_counterexample"]["error_of_theta_zero"]
    last = list(lpmdp.iterate(cases.lazy_counterexample(), 100, rule=lambda _: [0, 0]))[-1]
    sharp, drift = 2 * np.log(1e4) + 100 * (error + 2 * np.sqrt(error / 2)), 1 - np.log1p(1e-4 * (np.e - 1))
    assert last.error == pytest.approx(error, rel=1e-9)
    assert last.regret == pytest.approx(99.99)
    assert last.drift == pytest.approx(drift)
    assert last.sharp_bound == pytest.approx(sharp)
    assert last.bound == pytest.approx(sharp + 99 * drift)


def test_under_average_reward_the_span_of_q_scales_the_errors():
    problem = cases.lazy_counterexample()
    problem = problem.replace(mdp=problem.mdp.replace(criterion="average"))
    step = next(lpmdp.iterate(problem, rule=lambda _: [0, 0]))
    assert step.bound == pytest.approx(2 * np.log(1e4) + step.error + np.sqrt(step.error / 2))


@pytest.mark.parametrize(("reference", "rate"), [("on-policy", 0.053), ("mirror", 0.038)])
def test_a_long_run_on_the_limit_loss(reference, rate):
    problem = cases.one_step().replace(eta=1000**-0.5, alpha=1000**-0.5)
    *_, last = lpmdp.iterate(problem, 1000, reference, "limit")
    assert last.regret / 1000 == pytest.approx(rate, abs=5e-4)


LONG = {
    "riverswim": partial(models.riverswim, 200, discount=0.99),
    "average riverswim": partial(models.riverswim, 200, criterion="average"),
    "chain": partial(models.chain, 200, discount=0.99),
    "grid": partial(models.gridworld, 12, discount=0.99),
    "sure grid": partial(models.gridworld, 8, slip=0),
}


@pytest.mark.parametrize("eta", [1.0, 20.0])
@pytest.mark.parametrize("name", LONG)
def test_long_exact_runs_keep_the_true_bound(name, eta):
    mdp = LONG[name]()
    for problem in (lpmdp.QREPS(mdp, eta, eta), lpmdp.REPS(mdp, eta)):
        steps = list(lpmdp.iterate(problem, 200))
        assert all(step.regret <= step.bound for step in steps)
        assert np.diff(returns(steps)).min() > -1e-10
        assert steps[-1].expected_return == pytest.approx(
            lpmdp.expected_return(mdp, steps[-1].policy), abs=1e-10
        )


@pytest.mark.parametrize("reference", ["on-policy", "mirror"])
@pytest.mark.parametrize("objective", [{"discount": 0.8}, {"criterion": "average"}], ids=str)
@pytest.mark.parametrize("kind", [lpmdp.QREPS, lpmdp.REPS])
def test_every_loss_and_minimiser_keeps_the_running_bound(kind, objective, reference):
    problem = kind(models.garnet(4, 2, 3, **objective), 2.0)
    exact = returns(lpmdp.iterate(problem, 6))
    for options, closeness in [
        ({"rule": lpmdp.solve}, 1e-10),
        ({"minimiser": lambda terms: lpmdp.minimise(terms).theta}, 1e-10),
        ({"loss": "limit"}, 0.1),
        ({"loss": "empirical", "minimiser": "game"}, 0.2),
        ({"loss": "simulator", "draws": 10}, 0.1),
        ({"loss": "pooled", "samples": 50_000}, 0.01),
    ]:
        steps = list(lpmdp.iterate(problem, 6, reference, **options))
        assert returns(steps) == pytest.approx(exact, abs=closeness)
        assert all(step.regret <= step.bound < np.inf for step in steps)
        assert (steps[0].error > 1e-12) == ("loss" in options)


def test_a_sampled_run_is_seeded_and_shows_its_box():
    run = partial(
        lpmdp.iterate, lpmdp.QREPS(models.garnet()), 3, loss="empirical", samples=30, sampling="trajectory"
    )
    assert returns(run(seed=1)) == returns(run(seed=1)) != returns(run(seed=2))
    step = next(run(bound=2))
    assert (len(step.samples), step.minimum.bound, step.minimum.at_bound) == (30, 2, True)


@pytest.mark.parametrize("kind", [lpmdp.QREPS, lpmdp.REPS])
def test_constraints_carry_through(kind):
    """One state: the arm that pays 1 may be pulled 30% of the time, and the next best pays 0.5."""
    mdp = lpmdp.MDP(np.ones((1, 3, 1)), [[1, 0.5, 0]], 0.5)
    steps = list(lpmdp.iterate(kind(mdp, 5.0, constraints=[([[1, 0, 0]], 0.3)]), 60))
    assert all(step.policy[0, 0] <= 0.3 + 1e-10 and step.regret <= step.bound for step in steps)
    assert steps[-1].optimal_return == pytest.approx(0.65)
    assert steps[-1].expected_return == pytest.approx(0.65)


CRITERIA = [{"discount": 0.9}, {"criterion": "average"}, {"horizon": 4, "discount": 1}, {"goal": [5]}]


def costly(objective):
    """Every step costs, so that total reward is bounded."""
    mdp = models.garnet(6, 2, 3)
    return mdp.replace(rewards=-0.1 - mdp.to_table(mdp.rewards) ** 2, **objective)


@pytest.mark.parametrize("objective", CRITERIA, ids=str)
@pytest.mark.parametrize("name", ["kl", "chi_squared", "reverse_kl", "hellinger", "entropy", "sparse"])
def test_mirror_descent_rises_to_the_optimum_with_every_penalty(name, objective):
    problem = lpmdp.Convex(costly(objective), getattr(lpmdp.penalties, name)(40.0))
    steps = list(lpmdp.iterate(problem, 12))
    assert steps[0].policy == pytest.approx(lpmdp.solve(problem).policy)
    assert np.diff(returns(steps)).min() > -1e-9
    assert steps[-1].expected_return == pytest.approx(lpmdp.solve(lpmdp.LP(problem.mdp)).objective, abs=2e-3)
    assert steps[-1].bound_applies == (name in ("kl", "entropy", "sparse"))
    assert not steps[-1].bound_applies or steps[-1].regret <= steps[-1].bound < np.inf


@pytest.mark.parametrize("objective", CRITERIA[2:], ids=str)
def test_episodic_runs_follow_a_rule_and_refuse_samples(objective):
    problem = lpmdp.QREPS(costly(objective), 2.0, 3.0)
    steps = list(lpmdp.iterate(problem, 5))
    assert returns(lpmdp.iterate(problem, 5, rule=lpmdp.solve)) == pytest.approx(returns(steps), abs=1e-9)
    assert 0 < steps[-1].regret <= steps[-1].bound < np.inf
    with pytest.raises(lpmdp.InvalidProblem, match="discounted and average"):
        lpmdp.iterate(problem, loss="pooled")


def test_an_action_that_chi_squared_drops_can_come_back():
    """The first step drops the way to state 1, since its reference there takes the action that loses."""
    P = np.array([[[1, 0], [0, 1]], [[0, 1], [0, 1]]])
    mdp = lpmdp.MDP(P, [[0, 0], [1, -5]], 0.9, initial=[1, 0])
    reference = lpmdp.occupancy(mdp, [[0.5, 0.5], [1e-6, 1 - 1e-6]])
    first, *_, last = lpmdp.iterate(lpmdp.Convex(mdp, lpmdp.penalties.chi_squared(100.0, reference)), 30)
    assert first.expected_return < 1e-3
    assert last.expected_return == pytest.approx(0.9)


def test_the_bound_does_not_claim_random_features():
    assert not next(
        lpmdp.iterate(lpmdp.QREPS(models.garnet(), features=lpmdp.features.random(100, 4)))
    ).bound_applies


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"problem": lpmdp.LP(models.chain())}, "REPS and QREPS"),
        ({"problem": lpmdp.Convex(models.chain(), lambda mu: 0)}, "references it can move"),
        ({"problem": lpmdp.Convex(models.chain(), lpmdp.penalties.kl(1)), "loss": "limit"}, "exact steps"),
        ({"steps": -1}, "at least 0"),
        ({"steps": 2.5}, "integer"),
        ({"reference": "on_policy"}, "Choose from"),
        ({"loss": None}, "Choose from"),
        ({"minimiser": "adam"}, "Choose from"),
        ({"rule": 0}, "function"),
        ({"rule": lpmdp.solve, "loss": "limit"}, "Leave out"),
        ({"samples": 10}, "takes no samples"),
        ({"loss": "pooled", "draws": 3}, "simulator"),
        ({"loss": "pooled", "sampling": "trajectory", "reference": "mirror"}, "trajectory"),
        (
            {"problem": lpmdp.REPS(models.chain(2), constraints=[(np.eye(2), 1)]), "loss": "limit"},
            "constraints",
        ),
    ],
)
def test_arguments_are_checked_at_the_call(options, message):
    with pytest.raises(lpmdp.InvalidProblem, match=message):
        lpmdp.iterate(**{"problem": cases.one_step()} | options)
