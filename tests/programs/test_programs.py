import math

import cvxpy as cp
import numpy as np
import pytest

import lpmdp
from lpmdp import models, programs
from lpmdp.model.loss_terms import exact_terms
from tests import cases

BANDIT = lpmdp.MDP([[[1], [1]]], [[1, 0]], 0.5)


def test_programs_print_as_formulas():
    problem = lpmdp.LP(models.forest())
    assert "E.T @ mu == γP.T @ mu + (1−γ)ν₀" in str(programs.primal(problem))
    assert "r + γP @ V <= E @ V" in str(programs.dual(problem))


def test_the_multipliers_are_the_other_side_s_variables():
    problem = lpmdp.LP(cases.small_model("dual_sign_and_shift"))
    np.testing.assert_allclose(programs.primal(problem).solve().multipliers["flow"], [3, 6])
    np.testing.assert_allclose(programs.dual(problem).solve().multipliers["bellman"], [0, 0.25, 0, 0.75])


@pytest.mark.parametrize("side", [programs.primal, programs.dual])
@pytest.mark.parametrize("kind", [lpmdp.LP, lpmdp.QLP, lpmdp.REPS, lpmdp.QREPS])
def test_plain_cvxpy_can_solve_each_program(kind, side):
    problem = kind(models.garnet(12, 3, 3, discount=0.9))
    value = lpmdp.solve(problem).objective
    assert side(problem).problem.solve(solver="CLARABEL") == pytest.approx(value, abs=1e-6)
    assert side(problem).solve().objective == pytest.approx(value, abs=1e-7)


def test_a_constraint_can_be_added_and_leaves_the_original_alone():
    program = programs.primal(lpmdp.LP(BANDIT))
    capped = program.subject_to(cap=program.occupancy[0] <= 0.25).solve()
    np.testing.assert_allclose(capped["occupancy"], [0.25, 0.75])
    assert capped.multipliers["cap"] == pytest.approx(1)
    assert program.solve().objective == pytest.approx(1)
    assert program.subject_to(cp.norm(program.occupancy) <= 0.625**0.5).solve().objective == pytest.approx(
        0.75
    )


def test_bad_additions_are_named():
    program = programs.primal(lpmdp.LP(BANDIT))
    with pytest.raises(lpmdp.Infeasible):
        program.subject_to(program.occupancy[0] >= 2).solve()
    with pytest.raises(lpmdp.InvalidProblem, match="convex"):
        program.subject_to(cp.norm(program.occupancy) >= 1)
    with pytest.raises(AttributeError, match="occupancy"):
        _ = program.mu


@pytest.mark.parametrize("side", [programs.primal, programs.dual])
@pytest.mark.parametrize("scale", [1e-12, 1e-9, 1e9])
def test_extreme_rewards_are_right_or_refused(side, scale):
    mdp = models.garnet(8, 3, 3, discount=0.9)
    problem = lpmdp.LP(mdp.replace(rewards=scale * mdp.to_arrays()[1]))
    try:
        found = side(problem).solve().objective
    except lpmdp.NotConverged:
        assert side is programs.dual
    else:
        assert found == pytest.approx(scale * lpmdp.solve(lpmdp.LP(mdp)).objective, rel=1e-6, abs=0)


@pytest.mark.parametrize("kind", [lpmdp.REPS, lpmdp.QREPS])
def test_the_loss_as_a_program(kind):
    problem = kind(models.garnet(5, 2, 3, discount=0.9), 2.0)
    free, boxed = (programs.logistic_loss(exact_terms(problem), bound).solve() for bound in (None, 0.01))
    assert free.objective == pytest.approx(lpmdp.solve(problem).objective, abs=1e-7)
    assert np.abs(boxed["theta"]).max() == pytest.approx(0.01, abs=1e-7)
    assert boxed.objective == pytest.approx(
        lpmdp.logistic_bellman_error(problem, boxed["theta"]).value, abs=1e-7
    )


def test_the_best_response():
    best = programs.best_response([1, 0], math.log(3)).solve()
    assert best.objective == pytest.approx(math.log(2) / math.log(3))
    np.testing.assert_allclose(best["z"], [0.75, 0.25], atol=1e-4)


def test_the_variants_on_one_state():
    # With one state each is a soft maximum: at η without H, and at 1/(1/η + 1/α) with either divergence on d.
    problem, variants = lpmdp.QREPS(BANDIT, eta=2, alpha=2), programs.variants
    pairs = [variants.no_entropy(problem), variants.joint_kl(problem), variants.fully_relaxed(problem, [[1]])]
    for pair, rate in zip(pairs, (2, 1, 1), strict=True):
        for program in pair:
            assert program.solve().objective == pytest.approx(math.log((math.exp(rate) + 1) / 2) / rate)
    radius = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)
    region = variants.trust_region(lpmdp.REPS(BANDIT), radius).solve()
    assert region.objective == pytest.approx(0.75)
    assert region.multipliers["radius"] == pytest.approx(1 / math.log(3), rel=1e-3)


def test_errors_that_are_only_rounding_leave_the_sampler_bounded():
    assert programs.best_response(np.full(30, 5e-17), 0.03).solve().objective == pytest.approx(0, abs=1e-5)
