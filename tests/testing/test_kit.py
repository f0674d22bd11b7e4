"""The kit on the zoo, and what it reports."""

import importlib
import sys
from functools import partial

import numpy as np
import pytest

import lpmdp
from lpmdp import testing
from verification import solver_zoo as zoo

BOTH = {"values", "policy"}
EVERYTHING = testing.Accepts(time_varying=True, episodes="any", max_states=100)
check = partial(testing.check_solver, timeout=None)


def first_failure(solver, provides=BOTH, **options):
    return next(iter(check(solver, provides, exit_first=True, **options).failures), None)


# These show first in a late check, and the study of faulty solvers has the whole runs.
LATE = {
    "γ capped at 0.99": "long-horizon",
    "γ capped at 0.999": "extreme-discount",
    "γ capped at 0.99999": "extreme-discount",
    "probabilities below 1e-8 dropped": "small-probabilities",
    "only the first 16 actions": "many-actions",
    "float32": "single-precision",
    "transitions stored in float32": "single-precision",
    "10 improvement steps": "long-chain",
    "100 improvement steps": "hundreds-of-improvements",
    "250 improvement steps": "hundreds-of-improvements",
    "a relative margin of 1e-5": "near-ties",
    "evaluation by 4,096 sweeps": "long-horizon",
    "actions stored in a byte": "hundreds-of-actions",
    "the input overwritten": "input-unchanged",
    "dense transitions assumed": "long-chain",
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", zoo.FAULTY)
def test_a_faulty_solver_is_caught(name, monkeypatch):
    monkeypatch.setattr("lpmdp.testing.shrinking._TRIALS", 0)
    assert first_failure(zoo.FAULTY[name], only=f"*.{LATE.get(name, '*')}").kind == (
        "crash" if "assumed" in name else "wrong answer"
    )


@pytest.mark.parametrize("name", zoo.SOUND)
def test_a_sound_solver_passes(name):
    accepts = testing.Accepts(discount=(0, 0.999 if name == "value iteration" else 1))
    report = check(zoo.SOUND[name], BOTH, accepts=accepts, effort=0.25)
    assert report.passed, report


@pytest.mark.parametrize("criterion", ["discounted", "average", "horizon", "total"])
@pytest.mark.parametrize("solves", [lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS, lpmdp.Convex])
def test_our_own_solvers_pass(solves, criterion):
    report = check(
        lpmdp.solve, solves=solves, criterion=criterion, tolerance=1e-8, effort=0.2, accepts=EVERYTHING
    )
    assert report.passed, report
    assert "inconclusive" not in str(report)


@testing.parametrize_checks(zoo.policy_iteration, provides={"values", "policy", "q_values"}, effort=0.2)
def test_the_decorator(check):
    check()


def outcomes(mark):
    found = {}
    for parameter in mark.args[1]:
        try:
            found[parameter.id] = parameter.values[0]()
        except (AssertionError, pytest.skip.Exception, pytest.fail.Exception) as outcome:
            found[parameter.id] = outcome
    return found


def test_the_decorator_fails_and_skips():
    decorate = partial(testing.parametrize_checks, zoo.FAULTY["the mask ignored"], BOTH, timeout=None)
    assert "not available" in str(outcomes(decorate(only="correct.masks"))["correct.masks"])
    found = outcomes(decorate(only="correct.masks", accepts=testing.Accepts(masks=False)))
    assert isinstance(found["correct.masks"], pytest.skip.Exception)
    assert isinstance(found["nothing-ran"], pytest.fail.Exception)


def test_a_run_of_skips_fails():
    report = check(zoo.policy_iteration, BOTH, only="correct.masks", accepts=testing.Accepts(masks=False))
    assert (report.passed, report.failures) == (False, [])
    assert report.skipped == {"correct.masks": "declared Accepts(masks=False)"}


def test_a_failure_is_small_and_its_code_repeats_it(capsys):
    def floored(mdp):
        return zoo.policy_iteration(mdp).values.clip(0)

    report = check(floored, {"values"}, effort=0.3)
    failure = report.failures[0]
    assert (failure.kind, failure.instance.n_pairs) == ("wrong answer", 1)
    (reward,) = failure.instance.rewards
    assert (failure.instance.discount, reward) == (0.5, round(reward, 1))
    assert (failure.expected.tolist(), failure.actual.tolist()) == ([2 * reward], [0.0])
    assert str(report) == str(check(floored, {"values"}, effort=0.3))
    exec(failure.code, {"floored": floored})
    assert "floored FAILED" in capsys.readouterr().out


def test_only_declared_input_is_given():
    def fussy(mdp):
        assert mdp.available.all()
        assert mdp.initial.all()
        assert isinstance(mdp.transitions, np.ndarray)
        assert 0.3 <= mdp.discount <= 0.95
        assert mdp.n_states <= most
        assert rewards[0] <= mdp.rewards.min() <= mdp.rewards.max() <= rewards[1]
        return zoo.policy_iteration(mdp)

    for most, rewards in ((3, (0, 1)), (1000, (-50, np.inf)), (4, (-30, -20))):
        accepts = testing.Accepts(
            masks=False,
            sparse=False,
            unreachable=False,
            discount=(0.3, 0.95),
            max_states=most,
            rewards=rewards,
        )
        report = check(fussy, BOTH, accepts=accepts, effort=0.5)
        assert report.passed, report


def test_values_up_to_a_constant():
    shifted = partial(zoo.editing, lambda answer, mdp: {"values": answer.values - answer.values[0]})
    assert check(shifted, {"values_up_to_constant"}, effort=0.2).passed
    assert "off by a constant" in first_failure(shifted).cause
    assert "too soon" in first_failure(zoo.FAULTY["the span rule with no extrapolation"]).cause
    assert first_failure(zoo.FAULTY["values times 1−γ"], {"values_up_to_constant"})


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("reward-shift", zoo.misreads(r=lambda P, r, gamma: np.where(r.max() < 0, r / 2, r))),
        ("reward-scale", zoo.misreads(r=lambda P, r, gamma: np.minimum(r, 1))),
        ("potential-shaping", zoo.misreads(gamma=lambda P, r, gamma: gamma / 2)),
        ("relabelling", zoo.misreads(r=lambda P, r, gamma: r + np.arange(r.shape[1]))),
        ("duplicated-action", zoo.misreads(r=lambda P, r, gamma: r / r.shape[1])),
        ("duplicated-state", zoo.misreads(r=lambda P, r, gamma: r - r[np.isfinite(r)].mean())),
        ("dense-against-sparse", zoo.assuming_dense),
        ("input-unchanged", zoo.overwriting),
    ],
)
def test_each_invariant_can_fail(name, fault):
    assert first_failure(fault, {"values"}, only=f"invariant.{name}")


@pytest.mark.parametrize(
    ("name", "spoil", "words"),
    [
        ("occupancy", lambda s: s.occupancy / (1 - s.problem.mdp.discount), "1−γ"),
        ("occupancy", lambda s: s.problem.mdp.initial[:, None] * s.policy, "flow constraint"),
        ("objective", lambda s: s.problem.mdp.initial @ s.values, "1−γ"),
        ("q_values", lambda s: s.q_values - s.values[:, None], "q_values is off"),
        ("values", lambda s: s.values[:, None], "has shape"),
        ("values", lambda s: None, "has no values"),
        ("values", lambda s: "text", "not an array"),
        ("policy", lambda s: 2 * s.policy, "sum to 2"),
    ],
)
def test_each_quantity_is_judged(name, spoil, words):
    assert words in str(first_failure(lambda problem: spoil(lpmdp.solve(problem)), {name}, solves=lpmdp.LP))


def test_average_reward():
    def failure(solver, chains, provides=("gain", "policy", "values")):
        return first_failure(
            solver, provides, criterion="average", accepts=testing.Accepts(chains=chains), effort=0.5
        )

    damped, plain = (partial(zoo.relative_values, damping=d, sweeps=3000) for d in (0.5, 1))
    assert failure(damped, "communicating") is None
    assert failure(plain, "aperiodic") is None
    assert failure(plain, "unichain")
    assert failure(damped, "multichain")
    assert failure(zoo.nearly_undiscounted, "aperiodic", {"gain"})
    assert (
        "optimality equation" in failure(lambda mdp: damped(mdp).values / 2, "aperiodic", {"values"}).message
    )


@pytest.mark.parametrize(("limit", "passes"), [(0.9995, True), (0.95, False)])
def test_giving_up_is_fair_only_on_extreme_discounts(limit, passes):
    def solver(mdp):
        if mdp.discount > limit:
            raise lpmdp.NotConverged("Too slow.")
        return zoo.policy_iteration(mdp)

    assert check(solver, BOTH, effort=0.1).passed == passes


def test_a_solver_that_slows_with_the_horizon_is_not_pushed(monkeypatch):
    def attempt(function, *arguments):
        reply = real(function, *arguments)
        return reply._replace(seconds=2e-4 / (1 - arguments[-1].discount))

    real = importlib.import_module("lpmdp.testing.process.session").attempt
    monkeypatch.setattr("lpmdp.testing.process.session.attempt", attempt)
    (result,) = check(zoo.policy_iteration, BOTH, only="*extreme*").results
    assert (result.status, result.instances) == ("passed", 1)
    assert "past γ = 0.9999" in result.reason


@pytest.mark.parametrize(
    "options",
    [
        {"provides": set()},
        {"provides": {"value"}},
        {"provides": {"gain"}},
        {"provides": {"loss"}},
        {"tolerance": float("nan")},
        {"solves": "QREPS"},
        {"criterion": "finite"},
        {"absolute": -1},
        {"exclude": "tiny"},
        {"sampling": True, "false_alarm": 0},
        {"seed": -1},
        {"timeout": 0},
        {"accepts": {"masks": False}},
        {"on": [3]},
    ],
)
def test_a_bad_declaration_is_refused(options):
    with pytest.raises(testing.InvalidDeclaration, match=r"\.$"):
        testing.check_solver(zoo.policy_iteration, **options)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    with pytest.raises(lpmdp.MissingExtra, match=r"\[testing\]"):
        importlib.reload(testing)
