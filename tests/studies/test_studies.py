"""A quick slice of the hostile and the ordinary study, and a check that their judges can say "wrong"."""

import dataclasses
import itertools

import numpy as np
import pytest

import lpmdp

GROUPS = ("discounted and average", "horizon", "total", "penalties")


@pytest.mark.parametrize("group", GROUPS)
def test_hostile_instances(study, group):
    outcomes = [study("hostile").judge(index, group, ours_only=True)[0] for index in range(30)]
    misses = [outcome for outcome in outcomes if outcome.verdict != "right"]
    assert not misses


@pytest.mark.parametrize("group", GROUPS)
def test_ordinary_problems(study, group):
    """The first small problems through the default route, and three of them through every route."""
    ordinary, instance = study("ordinary"), study("ordinary_instances").instance
    problems = ((index, instance(index, group).problem) for index in itertools.count())
    small = list(itertools.islice((i for i, one in problems if one and one.mdp.flow.n_states <= 100), 16))
    outcomes = [ordinary.judge(index, group, default_only=index > small[2]) for index in small]
    misses = [(outcome.index, miss) for outcome in outcomes for miss in ordinary.misses(outcome)]
    assert not any(map(ordinary.is_faulty, outcomes)), misses
    assert len(misses) <= (group == "total"), misses
    assert "| primal | 3 |" in ordinary.section(group, outcomes)


def _far_state_raised(solution):
    return {"values": solution.values + np.eye(60)[59]}


def _far_action_swapped(solution):
    return {"log_policy": np.append(solution.log_policy[:-2], solution.log_policy[:-3:-1])}


@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QREPS])
@pytest.mark.parametrize(
    "fault",
    [
        lambda solution: {"objective": solution.objective + 1e-5},
        lambda solution: {"bounder": lambda _: (solution.objective + 1e-9, np.inf)},
        _far_state_raised,
        _far_action_swapped,
    ],
)
def test_the_judge_finds_planted_faults(study, monkeypatch, kind, fault):
    judge, problem = study("ordinary_judge"), kind(lpmdp.models.riverswim(60, discount=0.5))
    monkeypatch.setattr(judge, "instance", lambda *_: ("river", problem))
    assert judge.judge(0, GROUPS[0], default_only=True).routes["auto"].name == "right"
    solution = lpmdp.solve(problem)
    monkeypatch.setattr(lpmdp, "solve", lambda *_: dataclasses.replace(solution, **fault(solution)))
    assert judge.judge(0, GROUPS[0], default_only=True).routes["auto"].name == "wrong"
    monkeypatch.setattr(lpmdp, "solve", lambda *_: 1 / 0)
    assert judge.judge(0, GROUPS[0], default_only=True).routes["auto"].name == "crashed"


@pytest.mark.parametrize("group", GROUPS)
def test_the_judge_refutes_a_false_claim_of_infeasibility(study, group):
    judging, problem = study("judging"), study("hostile_instances").instance(0, group)
    optimum = judging.certified_optimum(problem, {"ours": judging.INFEASIBLE})[0]
    assert judging.judge_objective(problem, judging.INFEASIBLE, optimum)[0] == "silently wrong"
