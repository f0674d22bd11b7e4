"""verify, claims, falsify and replay, as a user runs them."""

import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from lpmdp.claims.running import workers
from lpmdp.cli.main import main

MINE = '''
import lpmdp

models = lpmdp.families.mdps(rewards=(0, 1))


@lpmdp.claim(over=models)
def bounded(mdp):
    """[bold]V ≤ 1/(1−γ)"""
    return lpmdp.at_most(lpmdp.solve(lpmdp.LP(mdp)).values, 1 / (1 - mdp.discount))


too_bold = bounded.altered(right=lambda bound: 0.95 * bound)
broken = lpmdp.claim(over=models)(lambda mdp: mdp.no_such_thing)
'''


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "_pickled", lambda claim: None)  # run here: test_runs.py tests workers
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    Path("mine.py").write_text(MINE, encoding="utf-8")

    def run(line, status):
        result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


def test_verify_writes_json_and_each_command_reproduces_its_claim(run):
    line = "verify --claim lbe.convex --claim sbe.convex --instances 5 --seed 3 --jobs 1 --json -"
    report = json.loads(run(line, 0).stdout)
    held, refuted = report["claims"]
    assert (report["format"], report["seed"]) == (1, 3) and "numpy" in report["versions"]
    assert (held["verdict"], held["instances"], held["inconclusive"]) == ("held", 5, 0)
    assert (refuted["expected"], refuted["verdict"], refuted["certified"]) == ("refuted", "refuted", True)
    again = run(held["command"].removeprefix("lpmdp") + " --json -", 0)
    assert json.loads(again.stdout)["claims"] == [held]


def test_users_claims_run_in_verify(run):
    run("verify --claim mine.py:bounded --instances 9 --jobs 1", 0)
    assert "Counterexample" in run("verify --claim mine.py:too_bold --jobs 1", 1).output
    assert "no_such_thing" in run("verify --claim mine.py:broken --jobs 1", 3).output
    assert "not-applicable" in run("verify forest --discount 0.9 --claim mine.py:bounded", 0).output


def test_falsify_saves_and_replay_rechecks(run):
    shown = run("falsify mine.py:too_bold --trials 300 --jobs 1 --show latex --show python", 1).output
    assert r"\begin{array}" in shown and "lpmdp.MDP(" in shown
    run("falsify mine.py:bounded --drop rewards --trials 300 --jobs 1", 1)
    assert "--claim mine.py:too_bold" in run("replay bounded.counterexample.json", 2).output
    run(shown.partition("again with: lpmdp")[2], 0)
    run("replay bounded-2.counterexample.json --claim mine.py:bounded", 0)  # without the dropped assumption
    run("replay bounded.counterexample.json --claim mine.py:bounded", 1)
    assert not list(Path("cache").rglob("*.checkpoint"))


def test_falsify_reports_a_survivor_and_a_broken_claim(run):
    assert "Tightest instance" in run("falsify mine.py:bounded --trials 100 --jobs 1", 0).output
    assert "not a refutation" in run("falsify mine.py:broken --trials 100000 --jobs 1", 3).output
    assert "certified" in run("falsify qreps.update-with-eta --trials 100 --jobs 1", 0).output


def test_sharpen_prints_and_plots_a_curve(run):
    shown = run("sharpen mine.py:bounded --trials 600 --by discount --plot curve.svg", 0).output
    assert "reaches 1, certified" in shown and "<svg" in Path("curve.svg").read_text(encoding="utf-8")
    assert "no_such_thing" in run("sharpen mine.py:broken --trials 5", 3).output


def test_claims_lists_and_explains(run):
    assert "lp.strong-duality" in run("claims", 0).output
    assert "tight" in run("claims lbe.lipschitz", 0).output
    assert "[bold]V" in run("claims mine.py:bounded", 0).output


@pytest.mark.parametrize(
    "line",
    ["verify --claim nothing.*", "verify --discount 0.5", "verify --jobs 0", "verify --json no/such.json",
     "falsify lp.*", "falsify mine.py:models", "falsify mine.py:absent", "falsify absent.py:x",
     "falsify mine.py:bounded --drop ergodic", "falsify mine.py:bounded -o mine.py",
     "falsify mine.py:bounded --seconds nan", "replay mine.py", "replay absent.json", "claims lp.duality",
     "verify --source nobody", "verify --timeout 0", "verify --json a.json --html a.json"],
)  # fmt: skip
def test_bad_input_exits_with_2(run, line):
    assert "Error" in run(line, 2).stderr
    assert Path("mine.py").read_text(encoding="utf-8") == MINE


def test_verify_runs_one_source_and_shows_the_counterexample_of_a_single_claim(run):
    report = json.loads(run("verify --claim 'lbe.*' --source talk --instances 1 --jobs 1 --json -", 0).stdout)
    assert {claim["source"] for claim in report["claims"]} == {"talk"}
    assert "Counterexample to sbe.convex, certified" in run("verify --claim sbe.convex --jobs 1", 0).output


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_verdicts_survive_a_report_that_cannot_be_written(run):
    assert "held" in run("verify --claim mine.py:bounded --instances 3 --jobs 1 --json /dev/full", 2).stdout


def test_a_report_never_replaces_a_counterexample(run):
    line = "falsify mine.py:too_bold --trials 300 --jobs 1 --json"
    run(f"{line} bounded.counterexample.json", 1)
    run(f"{line} bounded-2.counterexample.json", 2)
    assert json.loads(Path("bounded-2.counterexample.json").read_text())["kind"] == "counterexample"


def test_an_unexpected_exception_is_no_verdict(run, monkeypatch):
    monkeypatch.setattr("lpmdp.cli.verify.verify", lambda *arguments, **options: 1 / 0)
    assert "ZeroDivisionError" in run("verify --claim sbe.convex", 4).stderr
