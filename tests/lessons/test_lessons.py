import functools
import importlib
import pkgutil
import sys
from pathlib import Path

import marimo
import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure

import lpmdp
from lpmdp import lessons
from lpmdp.cli.main import main

NAMES = sorted(one.name for one in pkgutil.iter_modules(lessons.__path__) if one.name.startswith("lesson_"))


def run(number, **definitions):
    return importlib.import_module(f"lpmdp.lessons.{NAMES[number - 1]}").app.run(defs=definitions)


untouched = functools.cache(run)


def shown(outputs, kind):
    return [output for output in outputs if isinstance(output, kind)]


def lines(axes):
    return {line.get_label(): np.array(line.get_xydata()) for line in axes.lines}


@pytest.mark.parametrize("number", range(1, len(NAMES) + 1))
def test_a_lesson_runs_and_waits_for_answers(number):
    outputs, _ = untouched(number)
    assert [one.correct for one in shown(outputs, lessons.Feedback)] == [None] * (3 if number == 5 else 2)
    # Markdown takes a line that starts with a sign for a list, and then leaves the formula as it is.
    assert not any("$" in output.text for output in shown(outputs, marimo.Html))


def test_editing_a_lessons_model_leaves_its_checker_alone():
    outputs, _ = run(1, mdp=lessons.machine(0.9), good_mass=1 / 3)
    assert shown(outputs, lessons.Feedback)[0].correct


def test_relaxed_values_lie_above_the_optimal_ones():
    names = untouched(3)[1]
    for solution in names["relaxed"].values():
        assert (solution.values >= names["exact"].values - 1e-7).all()


def test_policy_iteration_jumps_twice_and_q_reps_has_its_own_path():
    drawn = lines(shown(untouched(4)[0], Figure)[0].axes[0])
    assert len(drawn["policy iteration"]) == 3
    along_reps = np.linspace(drawn["REPS"][:-1], drawn["REPS"][1:]).reshape(-1, 2)
    assert max(np.linalg.norm(along_reps - point, axis=1).min() for point in drawn["Q-REPS"]) > 0.04


def test_the_gridworlds_long_arrows_lead_to_the_paying_corner():
    arrows = shown(untouched(5)[0], Figure)[1].axes[0].collections[0]
    long = (np.hypot(arrows.U, arrows.V) > 0.15) & (arrows.X + arrows.Y < 5)
    assert len({*zip(arrows.X[long], arrows.Y[long], strict=True)}) == 11
    assert (arrows.U + arrows.V)[long].min() > 0


def test_the_bias_shrinks_with_eta_below_its_bound():
    drawn = lines(shown(untouched(6)[0], Figure)[0].axes[1])
    bias = drawn["logistic error"][:, 1]
    assert (np.diff(bias) > 0).all()
    assert bias[0] < bias[-1] / 50
    assert (bias <= drawn["its bound"][:, 1]).all()


def test_the_mirror_run_stays_below_the_bound_that_is_taught():
    axes = shown(untouched(6)[0], Figure)[1].axes[0]
    assert axes.get_title().startswith("B₀ = D(d*‖μ₀)/η + H(d*‖π₀)/α = 2.04")
    assert lines(axes)["regret"][-1, 1] == pytest.approx(1.8125, abs=1e-4)


def test_the_claims_end_as_the_text_says():
    def verdicts(number):
        return [output.verdict for output in untouched(number)[0] if hasattr(output, "verdict")]

    assert verdicts(6) == verdicts(7) == ["refuted"]
    assert verdicts(8) == ["refuted", "proved", "held"]
    assert [output.formula for output in untouched(8)[0] if hasattr(output, "formula")] == ["1/(1−γ)"]


def test_chi_squared_empties_a_pair():
    dots = lines(shown(untouched(7)[0], Figure)[0].axes[0])["the four pairs"]
    assert dots[:, 1] == pytest.approx(np.maximum(1 + dots[:, 0], 0), abs=1e-6)
    assert dots[:, 1].min() < 1e-9


def test_a_slider_keeps_a_value_between_its_steps():
    assert lessons.slider("η", [1, 2, 4], value=3).value == 3
    with pytest.raises(lpmdp.InvalidProblem, match="mirror, on-policy"):
        lessons.choice("reference", ["mirror", "on-policy"], value="other")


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
