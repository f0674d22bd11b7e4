import importlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import lpmdp
from lpmdp import families, models
from lpmdp.programs import regularised, size
from lpmdp.routes.by_cvxpy import solve_by_cvxpy
from tests import cases


@pytest.mark.parametrize(
    "family", [families.lp_problems, families.qlp_problems, families.reps_problems, families.qreps_problems]
)
def test_the_routes_agree(family):
    for problem in family("any", criterion="any", constraints=(0, 2), max_discount=0.99).sample(15):
        check = lpmdp.crosscheck(problem)
        assert check.verdict == "agree", check


def test_it_prints_every_route_and_costs_in_their_own_sign():
    mdp = lpmdp.MDP([[[1], [1]]], [[-3, -2]], 0.5, costs=True)
    lines = str(lpmdp.crosscheck(lpmdp.LP(mdp))).splitlines()
    assert lines[1].split() == ["route", "method", "cost", "gap", "infeasibility"]
    assert [(line.split()[0], line.split()[-3]) for line in lines[2:5]] == [
        ("auto", "2"),
        ("primal", "2"),
        ("dual", "2"),
    ]
    assert lines[5].startswith("Verdict: agree.")
    assert "<table" in lpmdp.crosscheck(lpmdp.LP(mdp))._repr_html_()


def test_a_faulty_program_is_not_believed(monkeypatch):
    sound = regularised.reference_policy
    monkeypatch.setattr(regularised, "reference_policy", lambda s, p: sound(s, p.replace(alpha=p.eta)))
    check = lpmdp.crosscheck(lpmdp.QREPS(models.garnet(3, 2, 2), 1, 5))
    assert check.verdict == "disagree"
    assert set(check.faults) == {"primal", "dual"}


def test_answers_whose_bounds_do_not_meet_disagree():
    check = lpmdp.crosscheck(cases.one_step())
    other = lpmdp.solve(cases.one_step().replace(eta=0.123))
    assert replace(check, solutions={**check.solutions, "auto": other}).verdict == "disagree"


def test_a_route_past_its_limit_leaves_the_check_inconclusive(monkeypatch):
    monkeypatch.setattr(size, "MAX_PAIRS", 3)
    check = lpmdp.crosscheck(lpmdp.LP(models.forest()))
    assert check.verdict == "inconclusive"
    assert "too large" in str(check)


@pytest.mark.parametrize(
    "penalty", ["kl", "chi_squared", "reverse_kl", "hellinger", "entropy", "sparse", "kl+sparse"]
)
def test_the_routes_agree_on_each_penalty(penalty):
    for problem in families.convex_problems(
        "any", penalty=penalty, criterion="any", constraints=(0, 1)
    ).sample(8):
        check = lpmdp.crosscheck(problem)
        assert check.verdict == "agree", check


@pytest.fixture
def faults(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "verification")
    return importlib.import_module("planted_faults")


def test_every_planted_fault_disagrees(faults):
    for name, fault in faults.FAULTS.items():
        assert lpmdp.crosscheck(fault.problem).verdict == "agree", name
        with faults.planted(fault):
            check = lpmdp.crosscheck(fault.problem)
        assert check.verdict == "disagree", name
        assert ("auto" in check.faults) == fault.function.startswith("solvers"), check


@pytest.mark.parametrize("start", ["The LP's dual looks", "Past 100 states, our solver"])
def test_a_planted_fault_refutes_a_duality_claim(faults, start):
    (fault,) = (one for name, one in faults.FAULTS.items() if name.startswith(start))
    with faults.planted(fault):
        assert faults.verdicts(fault) == ("disagree", "refuted")


def test_a_wrong_program_raises_without_another_route(faults):
    fault = faults.FAULTS["The divergence forgets its reference"]
    with faults.planted(fault), pytest.raises(lpmdp.WrongAnswer, match="objective at its own occupancy"):
        solve_by_cvxpy(fault.problem, "primal")


def test_a_policy_that_is_not_its_occupancy_s_disagrees():
    check = lpmdp.crosscheck(cases.one_step())
    own = check.solutions["auto"]
    wrong = replace(own, log_mu=own.log_occupancy, log_policy=own.problem.log_ref_policy)
    assert set(replace(check, solutions={**check.solutions, "auto": wrong}).faults) == {"auto"}


@pytest.mark.parametrize("kind", [lpmdp.REPS, lpmdp.QREPS])
@pytest.mark.parametrize("criterion", [{"discount": 0.5}, {"horizon": 3}])
def test_a_solver_that_fails_on_extreme_rates_is_not_accused(kind, criterion):
    """Clarabel calls some of these programs unbounded, or infeasible."""
    P, r = models.garnet(3, 2, 2).to_arrays()
    problem = kind(lpmdp.MDP(P, 1e-9 * r, **criterion), eta=1e-5)
    assert not lpmdp.crosscheck(problem).faults


def test_a_constant_feature_is_not_magnified_into_a_constraint():
    """Under average reward its row of the flow is nothing but rounding error."""
    mdp = models.garnet(6, 3, 4, criterion="average")
    assert lpmdp.crosscheck(lpmdp.REPS(mdp, features=np.ones((6, 1))))
