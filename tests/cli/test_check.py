import json
import shlex
import sys

import pytest
from click.testing import CliRunner

from lpmdp import testing
from lpmdp.cli.main import main

SOLVERS = """
from verification.solver_zoo import policy_iteration

def sound(mdp):
    return policy_iteration(mdp)

def unmasked(mdp):
    assert mdp.available.all() and mdp.discount > 0
    return policy_iteration(mdp)

def rude(mdp):
    raise ValueError("[bold]x[/bold] \\x1b[2J")

number = 3
"""


@pytest.fixture
def check(tmp_path):
    (tmp_path / "mine.py").write_text(SOLVERS)
    return lambda name, *more: CliRunner().invoke(main, ["check", f"{tmp_path / 'mine.py'}:{name}", *more])


def test_a_sound_solver_passes_and_skips_are_listed(check):
    result = check("sound", "--no-masks", "--effort", "0.1")
    assert result.exit_code == 0, result.output
    assert "declared Accepts(masks=False)" in result.output


def test_a_failure_exits_1_and_its_text_stays_text(check):
    result = check("rude", "--provides", "values,policy", "--only", "correct.plain")
    assert result.exit_code == 1
    assert r"ValueError: [bold]x[/bold] \x1b[2J" in result.output


def test_a_run_of_nothing_fails(check):
    result = check("sound", "--only", "nothing")
    assert (result.exit_code, "no check ran" in result.output) == (1, True)


@pytest.mark.parametrize(
    "arguments", [["absent"], ["number"], ["sound", "--provides", "x"], ["sound", "--discount", "0.9", "0.1"]]
)
def test_bad_input_exits_2(check, arguments):
    result = check(*arguments)
    assert (result.exit_code, result.output[:6]) == (2, "Error:")


def test_advice_is_given_as_flags_and_the_report_as_json(check):
    result = check("unmasked", "--only", "correct.[mz][ae][sr]*", "--json", "-")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["passed"], report["failures"][0]["seed"]) == (1, False, 0)
    assert "declare it: --no-masks --discount 0.01 1.0" in result.stderr
    assert (
        check("unmasked", "--only", "correct.[pm][la][as]*", *report["advice"]["flags"].split()).exit_code
        == 0
    )


PLANNER = """
import sys
rows = [line.split() for line in open(sys.argv[1])]
S, gamma = int(rows[0][1]), float(rows[-1][1])
V = [0.0] * S
for _ in range(int(sys.argv[2])):
    Q = [{} for _ in V]
    for _, x, a, y, r, p in (row for row in rows if row[0] == "transition"):
        Q[int(x)][a] = Q[int(x)].get(a, 0) + float(p) * (float(r) + gamma * V[int(y)])
    V = [max(q.values()) for q in Q]
for value, q in zip(V, Q):
    print(value, max(q, key=q.get))
"""


@pytest.mark.parametrize(
    ("sweeps", "status", "words"), [(300, 0, "passed"), (5, 1, "is off"), ("x", 1, "ValueError")]
)
def test_a_planner_that_reads_the_course_format(tmp_path, monkeypatch, sweeps, status, words):
    monkeypatch.setattr("lpmdp.testing.shrinking._TRIALS", 0)
    (tmp_path / "my planner.py").write_text(PLANNER)
    line = shlex.join([sys.executable, "-S", str(tmp_path / "my planner.py"), "{}", str(sweeps)])
    options = ["--format", "course", "--only", "correct.plain", "--effort", "0.3"]
    result = CliRunner().invoke(main, ["check", "--command", line, *options])
    assert (result.exit_code, words in result.output) == (status, True), result.output


def test_a_program_that_reads_and_prints_json():
    code = "import json, sys; moves = json.load(open(sys.argv[1]))['transitions']; "
    code += "print(json.dumps({'objective': max(moves['reward'])}))"
    solver = testing.program([sys.executable, "-S", "-c", code, "{}"])
    assert testing.check_solver(solver, only="correct.single-state", timeout=None, effort=0.4).passed


def test_a_command_with_an_open_quote_is_bad_input():
    result = CliRunner().invoke(main, ["check", "--command", 'python "planner.py {}'])
    assert (result.exit_code, "open quote" in result.output) == (2, True)
