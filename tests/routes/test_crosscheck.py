from dataclasses import replace

import pytest

import lpmdp
from lpmdp import families, models
from lpmdp.programs import regularised, size
from tests import cases


@pytest.mark.parametrize(
    "family", [families.lp_problems, families.qlp_problems, families.reps_problems, families.qreps_problems]
)
def test_the_routes_agree(family):
    for problem in family("any", criterion="both", constraints=(0, 2), max_discount=0.99).sample(15):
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
