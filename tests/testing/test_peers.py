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
        ("mdptoolbox", "ValueIteration", "values", "plain", POSITIVE, "off by a constant"),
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


def test_quantecon_policy_iteration_passes():
    pytest.importorskip("quantecon")
    assert testing.check_solver(adapters.quantecon, {"values", "policy"}, timeout=None).passed


@pytest.mark.parametrize(("update", "passes"), [("standard", True), ("gs", False)])
def test_mdpsolver_under_average_reward(update, passes):
    pytest.importorskip("mdpsolver")
    solver = partial(adapters.mdpsolver, update=update, parallel=False)
    accepts = Accepts(masks=False, chains="aperiodic")
    options = {"criterion": "average", "accepts": accepts, "only": "correct.plain", "timeout": 0.2}
    assert testing.check_solver(solver, {"policy"}, **options).passed == passes
