from fractions import Fraction as F

import numpy as np
import pytest
from click.testing import CliRunner

import lpmdp
from lpmdp import models
from lpmdp.cli.main import main
from lpmdp.lessons import bandit, machine
from lpmdp.reporting.explain import explain


def test_the_machine_as_solved_on_paper():
    found = explain(machine())
    text = " ".join(str(found).split())
    assert "[good] 3/4 μ(good, run) + 1/2 μ(good, repair) - 1/2 μ(worn, repair) = 1/4" in text
    assert "[worn, repair] V(worn) - 1/2 V(good) ≥ -1" in text
    assert "primal 4/5 dual 4/5 V(good) = 14/5 V(worn) = 2/5" in text
    assert "worse μ(good, repair) = 0, slack by 2/5" in text
    assert found.reasons() == ["used", "worse", "worse", "used"]
    assert r"V(\text{worn}) - \tfrac{1}{2} V(\text{good}) \ge -1" in found.to_latex()


@pytest.mark.parametrize("options", [{"discount": 0.9}, {"criterion": "average"}, {"horizon": 1}])
@pytest.mark.parametrize("name", [name for name in models.NAMED if name != "long-riverswim"])
@pytest.mark.parametrize("costs", [False, True])
def test_the_solutions_meet_the_rows_that_are_written(name, options, costs):
    assert_solved(models.NAMED[name](**options).replace(costs=costs))


@pytest.mark.parametrize("criterion", ["horizon", "total"])
def test_the_rows_of_the_other_criteria(criterion):
    options = {
        "time_varying": True,
        "terminal_rewards": True,
        "infinite_values": True,
        "discount": (0.5, 0.9),
    }
    for index, mdp in enumerate(lpmdp.families.mdps(criterion=criterion, max_states=4, **options).sample(60)):
        if mdp.flow.usable[(mdp.flow.source > 0)[mdp.flow.pair_state]].all() and mdp.flow.source.any():
            assert_solved(mdp.replace(costs=index % 2 == 1))


def assert_solved(mdp):
    found, costs = explain(mdp), mdp.costs
    assert "Tight" in str(found) and "Tight" in found.to_latex()
    primal, dual = found.primal, found.dual
    assert all(
        primal.slack(row) == 0 if row.relation == "=" else primal.slack(row) >= 0 for row in primal.rows
    )
    assert min(primal.solution.values()) >= 0
    assert min(map(dual.slack, dual.rows)) == 0
    assert primal.value(primal.objective) == dual.value(dual.objective)
    expected = lpmdp.solve(lpmdp.LP(mdp)).objective
    assert float(primal.value(primal.objective)) == pytest.approx(-expected if costs else expected)
    assert primal.goal == ("minimise" if costs else "maximise")


def test_ties_and_unvisited_states_are_told_apart():
    assert sorted(explain(machine(0.4)).reasons()) == ["tied", "used", "used", "worse"]
    assert explain(models.two_state_stochastic()).reasons() == ["used", "worse", "unvisited", "unvisited"]


def test_floats_are_tidied_with_a_note_and_exact_numbers_are_kept():
    tidied = explain(bandit([0.1, 1 / 3], 0.9))
    assert tidied.mdp.exact.rewards == (F(1, 10), F(1, 3))
    assert "Each float" in str(tidied)
    near = F(1, 3) + F(1, 10**20)
    kept = explain(lpmdp.MDP([[[1], [1]]], [[F(1, 3), near]], 0.9))
    assert kept.mdp.exact.rewards == (F(1, 3), near)
    assert kept.reasons() == ["worse", "used"]
    assert "Each float" not in str(explain(machine()))


def test_labels_stay_text():
    found = explain(lpmdp.MDP([[[1]]], [[1]], 0.5, state_labels=["\x1b[2J$\\input{x}"], notes=["50% \x1b"]))
    assert "\x1b" not in str(found) + found.to_latex()
    assert r"\input" not in found.to_latex()
    assert r"50\%" in found.to_latex()


def test_differing_gains_are_refused():
    with pytest.raises(lpmdp.UnsupportedChain, match="discount"):
        explain(lpmdp.MDP(np.eye(2)[:, None], [[0], [1]], criterion="average"))


def test_the_command():
    run = CliRunner().invoke
    assert "V(0) = 6561/250" in run(main, ["explain", "forest"]).output  # pymdptoolbox's 26.244
    assert r"\tfrac{6561}{250}" in run(main, ["explain", "forest", "--latex"]).output
    refused = run(main, ["explain", "long-riverswim"])
    assert refused.exit_code == 2
    assert "60 states" in refused.output
