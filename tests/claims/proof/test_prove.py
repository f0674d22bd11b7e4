"""What is proved, what is refuted, and what is honestly left open."""

import _thread
import signal
import threading
import time

import numpy as np
import pytest
import z3
from click.testing import CliRunner

import lpmdp
from lpmdp import assume, at_most, claim, draws, equal, families, prove
from lpmdp import quantities as q
from lpmdp.claims.proof.methods import METHODS
from lpmdp.claims.proof.obligations import obligations
from lpmdp.cli.main import main

WITH_V = families.mdps(parameters={"V": draws.values()})


def over(family=WITH_V):
    return claim(over=family)


@over()
def greedy_loses_little(mdp, V):
    best = q.optimal_values(mdp)
    loss = q.norm(best - q.policy_values(mdp, q.greedy(mdp, V)))
    return at_most((1 - mdp.discount) * loss, 2 * mdp.discount * q.norm(V - best))


def test_a_proof_states_its_scope_and_another_solver_can_check_it(tmp_path):
    proof = prove(greedy_loses_little)
    assert (proof.verdict, proof.proved) == ("proved", ((1, 1), (1, 2), (2, 1), (2, 2)))
    assert "up to 2 states and 2 actions; every discount in [0, 1), every reward" in proof.scope
    proof.save(tmp_path / "proof.smt2")
    context = z3.Context()
    answers = z3.Z3_eval_smtlib2_string(context.ref(), (tmp_path / "proof.smt2").read_text(encoding="utf-8"))
    assert answers.split() == ["unsat"] * len(proof.queries) and len(proof.queries) >= 8


@pytest.mark.parametrize("name", ["bellman.contraction", "occupancy.rounding", "model.shaping", "alp.upper"])
def test_three_states(name):
    assert prove(lpmdp.catalogue()[name], states=3).verdict == "proved"


def test_plain_numpy_with_a_linear_system_is_proved():
    @over(families.policies(rewards=(0, 1)))
    def bounded(point):
        (mdp, policy), (P, r) = point, point.mdp.to_arrays()
        V = np.linalg.solve(
            np.eye(len(P)) - mdp.discount * np.einsum("xa,xay->xy", policy, P), (policy * r).sum(1)
        )
        return [at_most(0, V), at_most(max(V), 1 / (1 - mdp.discount)), equal(V, lpmdp.policy_values(*point))]

    assert prove(bounded).verdict == "proved"
    assert prove(bounded.without("rewards")).verdict == "refuted"


@pytest.mark.parametrize("name", ["bellman.contraction", "greedy.value-error", "occupancy.shift"])
def test_a_bound_cut_by_a_thousandth_is_refuted_with_a_certificate(name):
    proof = prove(lpmdp.catalogue()[name].altered(right=lambda side: 0.999 * side))
    assert proof.verdict == "refuted" and proof.counterexample.certified


@pytest.mark.parametrize("name", ["bellman.contraction", "occupancy.rounding", "model.difference"])
def test_no_method_proves_a_false_twin(name):
    twin = lpmdp.catalogue()[name].altered(right=lambda side: 0.999 * side)
    obligation = next(obligations(twin, 2, 1))[0]
    assert not any(method(obligation, 0.5).queries for method in METHODS)


@pytest.mark.parametrize(
    "false",
    [
        lambda mdp, V: at_most(mdp.discount, 0.999999),
        lambda mdp, V: at_most(mdp.rewards, 1e9),
        lambda mdp, V: at_most(V, 1e12 * q.norm(mdp.rewards) + 1e12),
    ],
)
def test_a_proof_covers_more_than_the_family_draws(false):
    proof = prove(over()(false))
    assert proof.verdict == "refuted" and proof.counterexample.certified


def test_the_sizes_below_a_counterexample_are_kept():
    proof = prove(over()(lambda mdp, V: at_most(q.span(q.optimal_values(mdp)), 0)))
    assert (proof.verdict, proof.proved) == ("refuted", ((1, 1), (1, 2)))
    assert proof.counterexample.instance.n_states == 2


@pytest.mark.parametrize(
    "assumption, true",
    [
        ({"deterministic": True}, lambda mdp: equal(mdp.transitions**2, mdp.transitions)),
        (
            {"communicating": True},
            lambda mdp: at_most(int(mdp.n_states > 1 and not mdp.to_arrays()[0][0, :, -1].any()), 0),
        ),
        ({"discount": (0, 0.5)}, lambda mdp: at_most(q.norm(q.optimal_values(mdp)), 2 * q.norm(mdp.rewards))),
        ({"rewards": (0, 1), "horizon": (1, 2)}, lambda mdp: at_most(q.optimal_values(mdp), mdp.horizon)),
    ],
)
def test_assumptions_are_used_and_needed(assumption, true):
    lemma = over(families.mdps(**assumption))(true)
    assert prove(lemma).verdict == "proved"
    assert prove(lemma.without(next(iter(assumption)))).verdict == "refuted"


def test_masks_and_options_are_covered():
    every_action = over(families.mdps(masks=True))(lambda mdp: equal(mdp.n_pairs, mdp.available.size))
    short = over(families.mdps(parameters={"k": range(4)}))(lambda mdp, k: at_most(k, 2))
    assert prove(every_action).verdict == prove(short).verdict == "refuted"


def test_assumptions_that_cannot_be_met_prove_nothing():
    def vacuous(mdp, V):
        assume(q.norm(q.bellman(mdp, V) - q.bellman(mdp, 0 * V)) > q.norm(V))
        return at_most(1, 0)

    proof = prove(over()(vacuous), actions=1)
    assert proof.verdict == "inconclusive" and "cannot be met" in proof.reason and not proof.proved


def test_a_division_by_zero_is_a_case_of_its_own():
    def ratio(mdp, V):
        return at_most(q.norm(q.bellman(mdp, V) - q.bellman(mdp, 0 * V)) / q.norm(V), mdp.discount)

    def guarded(mdp, V):
        assume(q.norm(V) > 0)
        return ratio(mdp, V)

    proof = prove(over()(ratio))
    assert proof.verdict == "inconclusive" and "division by zero (test_prove.py, line" in proof.reason
    assert prove(over()(guarded)).verdict == "proved"


def test_a_singular_system_is_not_assumed_away():
    def inverse(mdp, V):
        return equal(V * np.linalg.solve(np.diag(V), np.ones(len(V))), 1)

    assert prove(over()(inverse)).verdict == "inconclusive"


@pytest.mark.parametrize(
    "lemma, words",
    [
        (over()(lambda mdp, V: at_most(1 + V, np.exp(V))), "uses exp"),
        (over()(lambda mdp, V: at_most(float(V[0]), V)), "rounded to a float"),
        (over(families.qreps_problems())(lambda problem: at_most(0, 1)), "exp or log"),
        (over(families.mdps(parameters={"seed": range(2**31)}))(lambda mdp, seed: at_most(0, 1)), "options"),
        (over(families.mdps(criterion="average"))(lambda mdp: at_most(0, 1)), "discount or a finite horizon"),
    ],
)
def test_what_is_out_of_scope_says_so(lemma, words):
    proof = prove(lemma)
    assert (proof.verdict, proof.in_scope) == ("inconclusive", False) and words in proof.reason
    with pytest.raises(lpmdp.InvalidProblem, match="no proof"):
        proof.to_smtlib()


def test_the_time_limit_stops_a_solver_and_an_endless_claim():
    def endless(mdp, V):
        while True:
            pass

    for lemma in (lpmdp.catalogue()["model.simulation"], over()(endless)):
        assert "the time ran out" in prove(lemma, states=4, seconds=1).reason


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there is no timer to interrupt with")
def test_the_time_limit_stops_a_slow_method_and_a_slow_confirmation(monkeypatch):
    def slow_in_floats(mdp, V):
        time.sleep(60 * (V.dtype == float))
        return at_most(V, 0)

    assert "the time ran out" in prove(over()(slow_in_floats), seconds=1).reason
    monkeypatch.setattr("lpmdp.claims.proof.methods.METHODS", [lambda obligation, seconds: time.sleep(60)])
    assert "the time ran out" in prove(greedy_loses_little, seconds=1).reason


def test_a_model_near_a_deterministic_one_may_lie_at_any_smaller_distance():
    nearby = {"other": draws.nearby_model(0.25, same_rewards=True)}

    @over(families.mdps(deterministic=True, parameters=nearby))
    def all_or_nothing(mdp, other):
        distance = q.total_variation(mdp.transitions, other.transitions)
        return equal(distance * (distance - 0.25), 0)

    assert prove(all_or_nothing, actions=1).verdict == "refuted"


def test_ctrl_c_stops_a_proof(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    timer = threading.Timer(1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        prove(lpmdp.catalogue()["model.simulation"], states=4)


@pytest.mark.parametrize("options", [{"states": 0}, {"states": 10**9}, {"actions": 1.5}, {"seconds": -1}])
def test_bad_options(options):
    with pytest.raises(lpmdp.InvalidProblem, match=next(iter(options))):
        prove(greedy_loses_little, **options)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return CliRunner().invoke(main, ["prove", *arguments])

    proved = run("bellman.contraction", "--smtlib", "proof.smt2")
    assert proved.exit_code == 0 and "(check-sat)" in (tmp_path / "proof.smt2").read_text(encoding="utf-8")
    assert run("model.simulation", "--drop", "rewards", "-o", "found.json").exit_code == 1
    assert CliRunner().invoke(main, ["replay", "found.json"]).exit_code == 0
    assert run("lbe.convex").exit_code == 3
    assert run("bellman.contraction", "--smtlib", "found.json").exit_code == 2
