import csv
import json
import math
import shlex
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

import lpmdp
from lpmdp.cli.main import main

HEADER = "state,action,next_state,probability,reward\n"
FILES = {
    "puterman.csv": HEADER + "0,0,0,0.5,5\n0,0,1,0.5,5\n0,1,1,1,10\n1,0,1,1,-1\n",
    "bandit.csv": HEADER + "0,0,0,1,1\n0,1,0,1,0\n",
    "labels.csv": HEADER + "[red]x[/],=A1,\x1b[2Jend,1,1\n",
    "costs.mdp": "discount: 0.9 values: cost states: 1 actions: dear cheap T:* identity R:0 3 R:1 0.1",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def run(arguments):
    return CliRunner().invoke(main, ["solve", *shlex.split(arguments)], catch_exceptions=False)


def solved(arguments):
    result = run(arguments + " --json -")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.parametrize("options", ["", "--problem QLP", "--method dual"])
def test_putermans_example(options):
    answer = solved(f"puterman.csv --discount 0.95 {options}")
    assert answer["values"] == pytest.approx([-60 / 7, -20])
    assert answer["objective"] == pytest.approx(-5 / 7)
    assert answer["start_value"] == pytest.approx(-100 / 7)
    assert answer["policy"] == [pytest.approx([1, 0], abs=1e-6)] * 2
    assert answer["q_values"][1][1] is None


def test_the_certificate_is_about_the_exact_discount():
    lower, upper = map(Fraction, solved("puterman.csv --discount 0.95 --certify")["certified"])
    assert lower <= Fraction(-5, 7) <= upper < lower + Fraction(1, 10**9)


def test_costs_are_reported_as_costs():
    answer = solved("costs.mdp --certify")
    assert (answer["objective"], *answer["values"], *answer["q_values"][0]) == pytest.approx((0.1, 1, 3.9, 1))
    assert Fraction(answer["certified"][0]) <= Fraction(1, 10) <= Fraction(answer["certified"][1])
    assert answer["bounds"] == pytest.approx([0.1, 0.1])
    assert run("costs.mdp").output.splitlines()[-1].split() == ["0", "1", "cheap"]


def test_average_reward():
    assert solved("puterman.csv --criterion average")["gains"] == pytest.approx([-1, -1])


@pytest.mark.parametrize(("options", "beta"), [("reps --eta 2", 2), ("qreps --eta 2 --alpha 1/2", 0.4)])
def test_one_state_has_a_closed_form(options, beta):
    answer = solved(f"bandit.csv --discount 0.5 --problem {options}")
    assert answer["objective"] == pytest.approx(math.log((math.exp(beta) + 1) / 2) / beta)


def test_a_stored_problem_keeps_its_constraints():
    lpmdp.save(lpmdp.LP(lpmdp.load("bandit.csv", 0.5), constraints=[([[1, 0]], 0.25)]), "budget.json")
    answer = solved("budget.json")
    assert (answer["objective"], *answer["shadow_prices"]) == pytest.approx((0.25, 1))
    assert run("budget.json --problem reps").exit_code == 2


def test_built_in_and_gymnasium_models():
    assert solved("forest")["values"] == pytest.approx([26.244, 29.484, 33.484])
    pytest.importorskip("gymnasium")
    assert solved("gym:FrozenLake-v1 --discount 0.99")["start_value"] == pytest.approx(0.542, abs=5e-4)


def test_labels_stay_text():
    output = run("labels.csv --discount 0.5 --csv out.csv").output
    assert "[red]x[/]" in output
    assert "terminal" in output
    assert "\x1b" not in output
    first = next(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert (first["state"], first["action"], float(first["value"])) == ("[red]x[/]", "'=A1", pytest.approx(1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("puterman.csv", "--discount 0.95"),
        ("puterman.csv --discount 1 --criterion discounted", "--criterion total"),
        ("puterman.csv --discount 0,9", "such as 0.9"),
        ("puterman.csv --discount 0.9 --criterion average", "only one"),
        ("puterman.csv --discount 0.9 --csv ./puterman.csv", "is an input"),
        ("forest --json nowhere/out.json", "does not exist"),
        ("forest --eta 2", "--problem reps or qreps"),
        ("forest --problem reps --eta 0", "positive"),
        ("forest --outcome 1", "--outcome"),
        ("forrest", "Did you mean forest"),
        ("missing.csv", "no file"),
    ],
)
def test_bad_input_exits_with_2_and_loses_nothing(arguments, message):
    result = run(arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
    assert Path("puterman.csv").read_text() == FILES["puterman.csv"]


def printed_json(line):
    result = CliRunner().invoke(main, ["solve", *line.split(), "--json", "-"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def test_a_built_in_model_with_settings_a_start_and_a_horizon():
    found = printed_json("chain,states=3,slip=0 --horizon 4 --start 1 --certify")
    assert (found["objective"], found["horizon"], found["values"][0]) == (3, 4, [2, 3, 4])
    rows = (
        CliRunner()
        .invoke(main, ["solve", "chain,states=3", "--horizon", "4", "--csv", "-"])
        .stdout.splitlines()
    )
    assert (len(rows), rows[0][:17], rows[-1][:9]) == (25, "step,state,action", "3,2,right")


def test_a_goal_costs_and_a_state_that_cannot_reach_it(tmp_path):
    (tmp_path / "paths.csv").write_text(
        "s,a,next,p,r\nA,far,G,1,10\nA,near,B,1,1\nB,go,G,1,2\nC,stay,C,1,0\n"
    )
    line = f"{tmp_path / 'paths.csv'} --goal G --minimise"
    found = printed_json(f"{line} --start A")
    assert (found["objective"], found["values"], found["criterion"]) == (3, [3, 2, None, 0], "total")
    assert printed_json(line)["objective"] is None


def test_a_penalty_by_name():
    values = printed_json("chain,states=1 --problem entropy --alpha 2 --discount 0.5")["values"]
    assert values == pytest.approx([2])
