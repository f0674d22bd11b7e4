import importlib
import json
import math
import subprocess
import sys
from pathlib import Path

import marimo
import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib import pyplot

import lpmdp
from lpmdp import lessons
from lpmdp.cli.main import main

CHAIN_VALUES = lpmdp.exact_optimum(lpmdp.models.chain(8, discount=0.8)).values.astype(float)

# Each exercise's right answer, worked on paper, and a likely wrong one.
ANSWERS = {
    "lesson_1_occupancies": {
        "good_mass": (1 / 3, 1 / 2),
        "policy_of": (lambda mu: mu / mu.sum(axis=1, keepdims=True), lambda mu: mu / mu.sum(axis=0)),
    },
    "lesson_2_duality": {"least_constant": (4, 2), "tying_discount": (2 / 5, 0.5)},
    "lesson_3_features": {
        "one_feature_value": (2, 0.8),
        "two_features": (np.column_stack([np.ones(8), CHAIN_VALUES]), np.vander(np.arange(8), 2)),
    },
    "lesson_4_reps": {"better_probability": (3 / 4, 2 / 3), "regret_bound": (2 * math.log(4), math.log(4))},
    "lesson_5_qreps": {
        "soft_values": (
            lambda q, pi, alpha: np.log((pi * np.exp(alpha * q)).sum(axis=1)) / alpha,
            lambda q, pi, alpha: q.max(axis=1),
        ),
        "loss_at_zero": (math.log(2) / math.log(3), 0.5),
    },
    # The odds grow by e⁵, so the gap halves from p = 1/(e⁵ − 1) = 0.0068 upwards.
    "lesson_6_errors": {"first_failure": (8, 7), "stubborn_probability": (0.006, 0.007)},
}


def feedback(name, answers):
    outputs, names = importlib.import_module(f"lpmdp.lessons.{name}").app.run(defs=answers)
    assert any(isinstance(output, pyplot.Artist) for output in outputs)
    # Markdown takes a line that starts with a sign for a list, and then leaves the formula as it is.
    assert not any("$$" in output.text for output in outputs if isinstance(output, marimo.Html))
    pyplot.close("all")
    return [output.correct for output in outputs if isinstance(output, lessons.Feedback)], names


@pytest.mark.parametrize("name", ANSWERS)
def test_a_lesson_runs_and_tells_right_from_wrong(name):
    right, wrong = ({key: pair[i] for key, pair in ANSWERS[name].items()} for i in (0, 1))
    assert feedback(name, {})[0] == [None, None]
    assert feedback(name, right)[0] == [True, True]
    assert feedback(name, wrong)[0] == [False, False]


def test_relaxed_values_lie_above_the_optimal_ones_as_the_lesson_says():
    for solution in feedback("lesson_3_features", {})[1]["relaxed"].values():
        assert (solution.values >= CHAIN_VALUES - 1e-7).all()


def test_an_unusable_answer_is_feedback():
    assert lessons.check("<b>", 1.0, "").correct is False
    assert "<b>" not in lessons.check("<b>", 1.0, "")._repr_html_()


def test_export_keeps_a_students_work(tmp_path):
    def export():
        command = [sys.executable, "-m", "lpmdp", "lessons", "2", "--jupyter", "--folder", tmp_path]
        subprocess.run(command, check=True, capture_output=True)

    export()
    assert sorted(path.stem for path in tmp_path.glob("*.py")) == list(ANSWERS)
    notebook = tmp_path / "lesson_2_duality.ipynb"
    cells = json.loads(notebook.read_text(encoding="utf-8"))["cells"]
    assert cells[0]["cell_type"] == "markdown"
    names = {}
    for cell in cells:  # Jupyter runs them from the top
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    pyplot.close("all")
    assert names["mdp"].discount == 0.5

    mine = [notebook, notebook.with_suffix(".py")]
    for path in mine:
        path.write_text("mine")
    export()
    assert [path.read_text() for path in mine] == ["mine", "mine"]


def test_the_server_is_private_and_works_on_a_copy(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr("os.execv", lambda _, arguments: sys.exit(started.extend(arguments)))
    monkeypatch.setattr("subprocess.call", started.extend)
    assert CliRunner().invoke(main, ["lessons", "4", "--folder", str(tmp_path)]).exit_code == 0
    assert started[started.index("--host") + 1] == "127.0.0.1"
    assert "--token" in started
    assert Path(started[-1]) == tmp_path.resolve() / "lesson_4_reps.py"


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    done = CliRunner().invoke(main, ["lessons", "--folder", str(tmp_path)])
    assert done.exit_code == 2
    assert ".[lessons]" in done.output
