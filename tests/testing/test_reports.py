"""How failures are grouped and ranked, and the options that a report suggests."""

from functools import partial

import numpy as np
import pytest
from scipy import sparse

import lpmdp
from lpmdp import testing
from verification import solver_zoo as zoo
from verification.solver_kinds import backward_induction

check = partial(testing.check_solver, timeout=None, effort=0.3, accepts=testing.Accepts(max_states=40))


@pytest.fixture(autouse=True)
def little_shrinking(monkeypatch):
    monkeypatch.setattr("lpmdp.testing.shrinking._TRIALS", 30)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", zoo.TEXTBOOK)
def test_a_textbook_solver_passes_with_the_options_that_are_suggested(name):
    run = partial(
        check,
        zoo.TEXTBOOK[name],
        exclude=["extreme-*", "long-h*", "single-p*", "small-*", "vanishing-*"],
        effort=0.15,
    )
    report = run()
    assert str(report).count("absolute threshold") == 1 and not report.passed
    assert run(**report.advice.options).passed


def fussy(mdp):
    if not mdp.available.all() or mdp.discount == 0:
        raise ValueError("Not supported.")
    return zoo.policy_iteration(mdp)


def test_limitations_are_named_once_with_the_exact_option():
    report = check(fussy)
    assert str(report).count("accepts=testing.Accepts(masks=False, discount=(0.01, 1.0), max_states=40)") == 1
    assert check(fussy, **report.advice.options).passed


def test_a_real_fault_among_limitations_gets_no_advice_and_comes_first():
    def solver(mdp):
        return fussy(mdp).values * (2 if mdp.n_states > 9 else 1)

    report = check(solver, {"values"})
    assert (report.advice, report.failures[0].check) == (None, "correct.many-states")


@pytest.mark.parametrize("name", ["float32", "a stopping rule 5 times too loose"])
def test_a_relative_error_is_not_taken_for_an_absolute_threshold(name):
    report = check(zoo.FAULTY[name], {"values"}, only="correct.[lp][ol][na][gi][-n]*", exclude="long-chain")
    assert report.failures and report.advice is None


@pytest.mark.parametrize(
    ("solver", "options", "declared"),
    [
        (
            lambda problem: lpmdp.solve(lpmdp.LP(problem.mdp)).objective,
            {"solves": lpmdp.LP},
            "features=False, constraints=False",
        ),
        (
            lambda mdp: backward_induction(mdp, "no terminal reward").values[0],
            {"criterion": "horizon", "provides": "values"},
            "terminal_rewards=False",
        ),
    ],
)
def test_what_a_solver_ignores_is_named(solver, options, declared):
    assert declared in str(check(solver, **{"provides": "objective", "effort": 0.15} | options).advice)


def test_a_small_error_does_not_hide_a_large_one():
    def solver(mdp):
        return zoo.policy_iteration(mdp).values * (2 if mdp.n_actions > 7 else 1.0001)

    large, *_, small = check(solver, {"values"}, only="correct.[pm][la][an]*").failures
    assert (large.check, small.check) == ("correct.many-actions", "correct.plain")
    assert np.allclose(large.actual, 2 * large.expected)


def test_crashes_are_grouped_by_type_and_place_and_show_the_users_line():
    def solver(mdp):
        if mdp.n_states == 1:
            np.linalg.solve(np.zeros((1, 1)), mdp.initial)
        if mdp.n_actions == 1:
            np.linalg.inv(np.zeros((1, 1)))
        return zoo.policy_iteration(mdp)

    first, second = check(solver, only="correct.s*", seed=5).failures
    assert (first.subject, second.subject) == ("LinAlgError",) * 2 and first.place != second.place
    assert "test_reports.py" in first.message and "np.linalg.solve(" in first.message
    assert "with seed 5" in str(second)


def test_a_passing_report_is_short_unless_asked():
    report = check(zoo.policy_iteration, effort=0.1)
    assert len(str(report).splitlines()) < 6 < 40 < len(report.text(verbose=True).splitlines())


def test_sparse_features_are_watched_for_changes_without_a_false_crash():
    problem = lpmdp.LP(lpmdp.models.forest(3), features=sparse.csr_array(np.eye(3)))
    assert check(lpmdp.solve, ["objective"], solves=lpmdp.LP, on=[problem], only="*.input-unchanged")
