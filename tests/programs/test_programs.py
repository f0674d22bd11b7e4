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


def test_the_regularised_duals_read_like_the_slides():
    reps, qreps = (str(programs.dual(kind(models.forest()))) for kind in (lpmdp.REPS, lpmdp.QREPS))
    assert "log_sum_exp(log(μ_ref) + η * δ) / η + (1−γ)ν₀ @ V" in reps
    assert "r + γP @ V - E @ V == δ" in reps
    assert "r + γP @ V - Q == Δ" in qreps
    assert "log_sum_exp(log(π_ref) + α * Q, over actions) / α <= V" in qreps


@pytest.mark.parametrize("features", [None, np.vander(np.linspace(0, 1, 12), 7)])
def test_the_documented_names_of_a_q_reps_dual(features):
    """The first state has one action fewer, and the features are replaced by a well-conditioned basis."""
    P, r = models.garnet(4, 3, 3).to_arrays()
    mdp = lpmdp.MDP(P, r, 0.9, available=np.arange(12).reshape(4, 3) > 0)
    problem = lpmdp.QREPS(mdp, 2, 3, features, constraints=[(r, 0.6)])
    own, found = lpmdp.solve(problem), programs.dual(problem).solve()
    np.testing.assert_allclose(found.multipliers["bellman"], mdp.to_pairs(own.occupancy), atol=1e-4)
    np.testing.assert_allclose(found.multipliers["greedy"], mdp.to_pairs(own.mirror), atol=1e-4)
    parts = found["offset"] + 0.1 * mdp.initial @ found["values"] + found["prices"] @ problem.budgets
    assert parts == pytest.approx(own.objective)
    if features is not None:
        assert np.ptp(problem.basis @ found["theta"] - own.pair_q) < 1e-3


@pytest.mark.parametrize("side", [programs.primal, programs.dual])
@pytest.mark.parametrize("features", [None, np.eye(2)])
def test_small_residuals_on_a_weakly_coupled_chain_are_not_believed(side, features):
    """By balance the first state holds 3/4 of the mass. Any other share meets the flow to 1e-13."""
    e = 1e-13
    mdp = lpmdp.MDP([[[1 - e, e]], [[3 * e, 1 - 3 * e]]], [[1.0], [0.0]], criterion="average")
    with pytest.raises(lpmdp.NotConverged, match="mix too slowly"):
        side(lpmdp.LP(mdp, features)).solve()


@pytest.mark.parametrize("side", [programs.primal, programs.dual])
def test_a_long_river_is_not_taken_for_a_slow_chain(side):
    problem = lpmdp.LP(models.riverswim(60, criterion="average"))
    assert side(problem).solve().objective == pytest.approx(lpmdp.solve(problem).objective)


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
def test_the_runner_scales_extreme_rewards(side, scale):
    mdp = models.garnet(8, 3, 3, discount=0.9)
    problem = lpmdp.LP(mdp.replace(rewards=scale * mdp.to_arrays()[1]))
    found = side(problem).solve().objective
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


def test_a_trust_region_ignores_the_scale_of_the_rewards():
    radius = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)
    tiny = lpmdp.REPS(BANDIT.replace(rewards=[[1e-9, 0]]))
    assert programs.variants.trust_region(tiny, radius).solve().objective == pytest.approx(0.75e-9, abs=1e-15)


@pytest.mark.parametrize("options", [{"horizon": 3}, {"criterion": "total"}])
def test_the_program_of_a_logistic_loss_needs_one_distribution(options):
    mdp = lpmdp.MDP([[[0, 1]], [[0, 1]]], [[1], [0]], **options)
    with pytest.raises(lpmdp.InvalidProblem, match="discounted or average"):
        programs.logistic_loss(exact_terms(lpmdp.QREPS(mdp)))
