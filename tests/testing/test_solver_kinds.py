"""Finite horizons, total reward, budgets, relaxed LPs, penalties, evaluation and sampling."""

import numpy as np
import pytest

import lpmdp
from lpmdp import testing
from verification.solver_kinds import KINDS, q_learning

# These show first in a late check, and the study of faulty solvers has the whole runs.
LATE = {
    "no terminal reward": "terminal-rewards",
    "no discount": "discounted",
    "the terminal reward not discounted": "discounted",
    "the steps' models in forward order": "time-varying",
    "1,000 sweeps at most": "long-episodes",
    "8,192 sweeps": "long-horizon",
    "exponentials with no shift": "large-exponents",
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in KINDS for name in KINDS[kind][1]])
def test_a_faulty_solver_is_caught(kind, name, monkeypatch):
    monkeypatch.setattr("lpmdp.testing.shrinking._TRIALS", 10)
    solver, options = KINDS[kind][1][name]
    options = options | ({"only": f"correct.{LATE[name]}"} if name in LATE else {})
    assert testing.check_solver(solver, timeout=None, exit_first=True, **options).failures


@pytest.mark.parametrize(
    ("kind", "name"), [(kind, name) for kind in KINDS for name in KINDS[kind][0] if "lpmdp" not in name]
)
def test_a_sound_solver_passes(kind, name):
    solver, options = KINDS[kind][0][name]
    report = testing.check_solver(solver, timeout=None, effort=0.3, **options)
    assert report.passed and "inconclusive" not in str(report), report


@pytest.mark.parametrize("criterion", ["average", "horizon", "total"])
def test_evaluation_under_the_other_criteria(criterion):
    def evaluate(mdp, policy, factor=1):
        if criterion != "average":
            return {
                "values": factor * lpmdp.policy_values(mdp, policy),
                "occupancy": lpmdp.occupancy(mdp, policy),
            }
        P, r = mdp.to_arrays()
        chain, paid, identity = np.einsum("xa,xay->xy", policy, P), (policy * r).sum(axis=1), np.eye(len(r))
        limit = (chain + identity) / 2
        for _ in range(50):
            limit = limit @ limit
            limit /= limit.sum(axis=1, keepdims=True)
        bias = np.linalg.solve(identity - chain + limit, paid - limit @ paid)
        return {"gain": limit @ paid, "values": factor * bias}

    options = {
        "solves": "evaluation",
        "criterion": criterion,
        "timeout": None,
        "effort": 0.1,
        "exit_first": True,
    }
    report = testing.check_solver(evaluate, accepts=testing.Accepts(max_states=40), **options)
    assert report.passed, report
    assert testing.check_solver(lambda *given: evaluate(*given, 1.001), **options).failures


def test_a_solver_that_samples_may_miss_on_some_seeds():
    seeds = []

    def unlucky(mdp, seed):
        seeds.append(seed)
        return q_learning(mdp, seed, sweeps=1 if seed % 5 == 0 else 1000)

    report = testing.check_solver(unlucky, sampling=True, false_alarm=1e-4, timeout=None)
    assert report.passed and "false alarm at most 0.0001" in report.summary
    assert len(set(seeds)) == len(seeds) and any(seed % 5 == 0 for seed in seeds)


def test_what_a_declaration_leaves_out_is_listed():
    options = {"timeout": None, "effort": 0.1, "only": "correct.[ct][oi][nm][se]*"}
    report = testing.check_solver(
        lpmdp.solve, solves=lpmdp.LP, criterion="horizon", exclude="*masks", **options
    )
    assert report.skipped == {
        "correct.time-varying": "by default, Accepts(time_varying=False)",
        "correct.constraints-with-masks": "excluded",
    }
    assert "not selected" in report.summary
