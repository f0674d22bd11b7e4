import re

import lpmdp
from lpmdp.lessons import machine


def cells(shown):
    return [re.findall(r"<t[hd][^>]*>(.*?)</t", row) for row in shown._repr_html_().split("<tr>")[1:]]


def test_a_model_a_problem_and_a_solution_are_tables():
    assert cells(machine())[1] == ["good", "run", "2", "good (0.5), worn (0.5)"]
    problem = lpmdp.QREPS(machine(), constraints=[([[0, 7], [0, 7]], 3)])
    assert cells(problem)[2] == ["good", "repair", "1", "good (1)", "7", "0.5"]
    assert cells(lpmdp.solve(lpmdp.LP(machine())))[2] == ["good", "repair", "2.8", "2.4", "0", "0"]


def test_costs_keep_their_sign():
    mdp = lpmdp.MDP([[[1]]], [[-3]], 0.5, costs=True)
    assert cells(mdp) == [["state", "action", "cost", "next states"], ["0", "0", "3", "0 (1)"]]
    assert cells(lpmdp.solve(lpmdp.LP(mdp)))[1][2:4] == ["6", "6"]


def test_labels_stay_text():
    mdp = lpmdp.MDP([[[1]]], [[1]], 0.5, state_labels=["<img>"], action_labels=["<img>"], notes=["<img>"])
    for shown in (mdp, lpmdp.LP(mdp), lpmdp.solve(lpmdp.LP(mdp))):
        assert "<img" not in shown._repr_html_()
        assert "&lt;img&gt;" in shown._repr_html_()


def test_a_large_model_is_cut_short():
    mdp = lpmdp.models.chain(10_000)
    assert len(cells(mdp)) == 21
    assert "19,980 more pairs" in mdp._repr_html_()
