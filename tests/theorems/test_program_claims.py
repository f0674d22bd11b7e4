"""The claims on the programs hold, and each notices a fault planted in one side's mathematics."""

from dataclasses import replace

import numpy as np
import pytest

import lpmdp
from lpmdp import programs
from lpmdp.claims.search import verify as sweep
from lpmdp.model import flow, policies
from lpmdp.theorems import average, catalogue, comparing, constrained, factored, lp, regularised, variants


def solving(change):
    """A solver that answers a slightly different problem, and is sure of its answer."""

    def solve(problem):
        solution = lpmdp.solve(change(problem))
        return replace(solution, problem=problem, bounder=lambda _: solution.bounds)

    return solve


def shorter_horizon(problem):
    return problem.replace(mdp=problem.mdp.replace(discount=0.9 * problem.mdp.discount))


def richer(problem):
    mdp = problem.mdp
    return problem.replace(mdp=mdp.replace(rewards=mdp.to_table(mdp.rewards + 0.01 * mdp.reward_scale)))


def bolder(problem):
    return problem.replace(eta=1.2 * problem.eta)


def doubled_prices(problem):
    solution = lpmdp.solve(problem)
    return replace(solution, shadow_prices=2 * solution.shadow_prices + problem.mdp.reward_scale)


def squared_backup(mdp, values, rewards):
    return flow.backup(mdp, values, rewards) ** 2 / mdp.reward_scale


FAULTS = {
    "lp.strong-duality": (lp, "solve", solving(shorter_horizon)),
    "lp.complementary-slackness": (lp, "backup", lambda mdp, V: mdp.rewards + mdp.transitions @ V),
    "lp.occupancy-policy": (lp, "log_conditional", lambda mdp, _: policies.log_uniform_policy(mdp)),
    "lp.vertices": (lp, "occupancy", lambda mdp, pi: policies.occupancy(mdp.replace(discount=0.5), pi)),
    "lp.q-form": (lp, "solve", solving(richer)),
    "lp.relaxation": (lp, "solve", solving(richer)),
    "qlp.relaxation": (lp, "solve", solving(richer)),
    "reps.duality": (regularised, "solve", solving(bolder)),
    "reps.closed-form": (regularised, "bellman_error", lambda mdp, V: flow.backup(mdp, V)),
    "qreps.duality": (regularised, "solve", solving(bolder)),
    "qreps.closed-form": (regularised, "solve", solving(lambda p: p.replace(alpha=p.eta))),
    "qreps.tabular-reduction": (
        regularised,
        "bellman_error",
        lambda *given: 1.01 * flow.bellman_error(*given),
    ),
    "factored.dual-realisability": (factored, "backup", squared_backup),
    "factored.primal-realisability": (factored, "QLP", lambda mdp, Phi: lpmdp.QLP(mdp, Phi[:, :1])),
    "variant.no-entropy": (programs.variants, "no_entropy", programs.variants.joint_kl),
    "variant.joint-kl": (programs.variants, "joint_kl", programs.variants.no_entropy),
    "variant.fully-relaxed": (variants, "solve", solving(richer)),
    "variant.trust-region": (variants, "solve", solving(bolder)),
    "average.duality": (average, "solve", solving(richer)),
    "average.discount-limit": (average, "span", lambda _: 0.0),
    "constrained.duality": (constrained, "solve", doubled_prices),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_claim_holds(name):
    assert catalogue()[name].check(instances=8).inconclusive == 0


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_refutes_it(name, monkeypatch):
    monkeypatch.setattr(*FAULTS[name])
    monkeypatch.setattr(sweep, "shrink", lambda claim, draws, found, budget: found)  # to save time
    assert lpmdp.verify_claim(catalogue()[name], instances=20).verdict == "refuted"


def test_the_update_with_eta_is_refuted_and_certified():
    result = lpmdp.verify_claim(regularised.update_with_eta)
    assert (result.verdict, result.certified) == ("refuted", True)
    stored = regularised.update_with_eta.examples()[0]
    odds = np.exp([2 / 3, 1 / 3])
    assert regularised.update_with_eta(stored).left == pytest.approx(np.ptp(odds / (1 + odds)))


def test_the_update_with_alpha_holds():
    def with_equal_rates(problem):
        return regularised.update_with_eta(problem.replace(alpha=problem.eta))

    mended = replace(regularised.update_with_eta, function=with_equal_rates, rigorous=None)
    assert lpmdp.verify_claim(mended, instances=20).verdict == "held"


def test_a_densely_linked_model_is_too_costly():
    with pytest.raises(lpmdp.TooLarge):
        comparing.by_cvxpy(lpmdp.QREPS(lpmdp.models.garnet(1000)), "primal")


def test_nearly_equal_features_fake_no_refutation():
    mdp = lpmdp.MDP([[[0, 1], [1, 0]], [[1, 0], [1, 0]]], [[0, 0], [0, 1]], 0.25, [1, 0])
    problem = lpmdp.REPS(mdp, features=[[1, 1 - 3.1e-7], [1, 1 - 2.9e-7]])
    assert all(lpmdp.catalogue()["variant.trust-region"](problem))


def test_features_that_are_nearly_equal_only_where_there_is_mass():
    moves = np.eye(4)[[[3, 3], [3, 2], [2, 1], [1, 1]]]  # state 0 is never entered
    mdp = lpmdp.MDP(moves, [[0, 0], [-1, 1], [0, 0], [0, 0]], 0.3, [0, 1, 0, 0])
    problem = lpmdp.REPS(mdp, features=[[0, 5], [1, 1], [0, 1e-8], [0, 0]])
    assert all(lpmdp.catalogue()["variant.trust-region"](problem))
    nearer = problem.replace(features=[[0, 5], [1, 1], [0, 1e-9], [0, 0]])
    assert all(lpmdp.catalogue()["variant.trust-region"](nearer))
    tabular = lpmdp.solve(lpmdp.REPS(mdp)).objective
    assert lpmdp.solve(problem, "primal", tolerance=1e-5).objective == pytest.approx(tabular, abs=1e-5)
