from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import lpmdp
from tests.formats.samples import SAVED_AS, assert_same_model, load_text

stormpy = pytest.importorskip("stormpy")
EXAMPLES = Path(stormpy.__file__).parent / "examples/files"

# Trying succeeds with probability p and takes 1. Paying always succeeds, and takes 5.
RETRY = """mdp
const double p;
module retry
  s : [0..1] init 0;
  [try] s=0 -> p : (s'=1) + 1-p : true;
  [pay] s=0 -> (s'=1);
endmodule
rewards "time"
  s=0 : 1;
  [pay] true : 4;
endrewards
rewards "money"
  [pay] true : 1;
endrewards
label "done" = s=1;
"""
DRN = """@type: MDP
@parameters

@reward_models
time
@nr_states
2
@nr_choices
3
@model
state 0 [1] init
\taction try [0]
\t\t0 : 2/3
\t\t1 : 1/3
\taction pay [4]
\t\t1 : 1
state 1 [0] done
\taction __NOLABEL__ [0]
\t\t1 : 1
"""
EXPLICIT = {
    "m.lab": "#DECLARATION\ninit done\n#END\n0 init\n1 done\n",
    "m.trans.rew": "0 0 0 1\n0 0 1 1\n0 1 1 5\n",
    "m.tra": "mdp\n0 0 0 0.75\n0 0 1 0.25\n0 1 1 1\n1 0 1 1\n",
}
CHOICES = {"constants": {"p": Fraction(1, 3)}, "rewards": "time", "goal": "done", "minimise": True}


def load(folder, text=RETRY, name="m.nm", **options):
    return load_text(folder, text, name, None, **CHOICES | options)


def cost_of(mdp, action):
    policy = np.where(mdp.available[:, action], action, mdp.available.argmax(axis=1))
    return -lpmdp.expected_return(mdp, policy)


@pytest.mark.parametrize("goal", ["done", '"done"', ["done"], "s=1", [1]])
def test_prism_with_constants_rewards_and_a_goal(tmp_path, goal):
    mdp = load(tmp_path, goal=goal)
    assert (mdp.state_labels, mdp.goal, mdp.costs) == (("s=0", "s=1"), (1,), True)
    assert [cost_of(mdp, mdp.action_labels.index(name)) for name in ("try", "pay")] == pytest.approx([3, 5])
    assert mdp.exact.transitions[mdp.action_labels.index("try")][1] == Fraction(1, 3)


def test_jani_gives_the_model_of_its_prism_file(tmp_path):
    expected = load(tmp_path)
    stormpy.io.export_jani_to_file(
        tmp_path / "m.jani", stormpy.parse_prism_program(tmp_path / "m.nm").to_jani([])[0]
    )
    found = lpmdp.load(tmp_path / "m.jani", **CHOICES)
    assert sorted(found.exact.rewards) == sorted(expected.exact.rewards) and found.goal == expected.goal


@pytest.mark.parametrize("change", SAVED_AS)
def test_files_read_the_same_however_they_are_saved(tmp_path, change):
    assert_same_model(load(tmp_path, change(RETRY)), load(tmp_path))
    mdp = load(tmp_path, change(DRN), "m.drn", constants=None)
    assert (cost_of(mdp, 0), cost_of(mdp, 1), mdp.action_labels[:2]) == (pytest.approx(3), 5, ("try", "pay"))
    for name, text in EXPLICIT.items():
        (tmp_path / name).write_bytes(change(text).encode())
    mdp = lpmdp.load(tmp_path / "m.tra", goal="done", minimise=True)
    assert (cost_of(mdp, 0), cost_of(mdp, 1)) == (pytest.approx(4), 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constants": None}, "no value: p"),
        ({"rewards": None}, 'structures are "money", "time"'),
        ({"goal": "finished"}, 'no label "finished"'),
        ({"goal": None}, "no discount"),
        ({"text": RETRY.replace("endmodule", "")}, "Storm cannot read this"),
        ({"text": RETRY.replace("1-p", "p")}, "Storm cannot read this|sum to"),
        ({"text": RETRY.replace("mdp", "ctmc")}, "type is CTMC"),
        ({"text": DRN.replace("\n2\n", "\n2000000000\n"), "name": "m.drn", "constants": None}, "declares"),
        (
            {"text": "mdp module m s : [0..999999999]; [] true -> (s'=s+1); endmodule", "constants": None},
            "limit",
        ),
    ],
)
def test_errors_name_the_cause(tmp_path, options, message, monkeypatch, capfd):
    monkeypatch.setattr("lpmdp.formats.storm.building.MAX_STATES", 1000)
    with pytest.raises(lpmdp.InvalidModel, match=message):
        load(tmp_path, **options)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("two_dice.nm", {"goal": "done"}, Fraction(22, 3)),
        (
            "two_dice.tra",
            {"goal": "done", "rewards": EXAMPLES / "rew/two_dice.flip.trans.rew"},
            Fraction(22, 3),
        ),
        ("leader4.nm", {"goal": "elected"}, Fraction(30, 7)),
    ],
)
def test_storms_examples_are_certified(name, options, expected):
    problem = lpmdp.LP(lpmdp.load(EXAMPLES / "mdp" / name, criterion="total", minimise=True, **options))
    certificate = lpmdp.certify_solution(problem, lpmdp.solve(problem))
    assert certificate.lower <= -expected <= certificate.upper < certificate.lower + 1e-9
