import pytest
from click.testing import CliRunner

from lpmdp.cli.main import main

SOLVERS = """
from verification.solver_zoo import policy_iteration

def sound(mdp):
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
