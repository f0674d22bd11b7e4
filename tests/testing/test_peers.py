"""Real faults, as seen in quantecon 0.11.4, pymdptoolbox 4.0b3 and mdpsolver 0.10.2."""

from functools import partial

import pytest

from lpmdp import testing
from lpmdp.testing import Accepts, adapters

pytestmark = pytest.mark.filterwarnings("ignore")
POSITIVE = {"accepts": Accepts(masks=False, discount=(0.01, 1))}
UNICHAIN = {"criterion": "average", "accepts": Accepts(masks=False, chains="unichain")}


@pytest.mark.parametrize(
    ("library", "method", "provides", "kind", "options", "words"),
    [
        ("quantecon", "value_iteration", "values", "long-horizon", {}, "values is off"),
        ("quantecon", "linear_programming", "policy", "tiny-rewards", {}, "policy loses"),
        ("mdptoolbox", "ValueIteration", "values", "plain", POSITIVE, "stopped too soon"),
        ("mdptoolbox", "ValueIteration", "values", "constant-rewards", POSITIVE, "crash"),
        ("mdptoolbox", "ValueIterationGS", "policy", "fast-mixing", POSITIVE, "policy loses"),
        ("mdptoolbox", "RelativeValueIteration", "gain", "periodic", UNICHAIN, "gain is off"),
    ],
)
def test_a_known_fault_is_found(library, method, provides, kind, options, words):
    pytest.importorskip(library)
    solver = partial(getattr(adapters, library), method=method)
    report = testing.check_solver(solver, {provides}, only=f"correct.{kind}", timeout=None, **options)
    assert any(words in str(failure) for failure in report.failures)


def test_quantecon_policy_iteration_fails_only_past_its_250_iterations(monkeypatch):
    pytest.importorskip("quantecon")
    monkeypatch.setattr("lpmdp.testing.shrinking._TRIALS", 0)
    report = testing.check_solver(adapters.quantecon, {"values", "policy"}, timeout=None)
    assert [result.name for result in report.results if result.failures] == [
        "correct.hundreds-of-improvements"
    ]


def test_quantecon_backward_induction_passes():
    pytest.importorskip("quantecon")
    report = testing.check_solver(
        adapters.quantecon_backward_induction, criterion="horizon", timeout=None, effort=0.3
    )
    assert report.passed, report


@pytest.mark.parametrize(("update", "passes"), [("standard", True), ("gs", False)])
def test_mdpsolver_under_average_reward(update, passes):
    pytest.importorskip("mdpsolver")
    solver = partial(adapters.mdpsolver, update=update, parallel=False)
    accepts = Accepts(masks=False, chains="aperiodic")
    options = {
        "criterion": "average",
        "accepts": accepts,
        "only": "correct.plain",
        "timeout": 0.2,
        "exit_first": True,
    }
    assert testing.check_solver(solver, {"policy"}, **options).passed == passes
