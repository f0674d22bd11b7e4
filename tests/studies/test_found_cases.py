"""Instances on which the studies once found a fault, rebuilt from their numbers."""

import numpy as np
import pytest

import lpmdp


def test_a_wild_solve_accuses_no_program(study):
    """On this problem Clarabel ends twice with an error of 1e12."""
    assert lpmdp.crosscheck(study("ordinary_instances").instance(1_000_479).problem).verdict != "disagree"


@pytest.mark.parametrize(
    ("index", "route"),
    [
        pytest.param(1_020_005, "auto", id="weights that cancel"),
        pytest.param(1_023_216, "primal", id="huge weights"),
        pytest.param(1_031_826, "dual", id="weights far from their size"),
        pytest.param(1_033_998, "auto", id="a weakly coupled reference"),
    ],
)
def test_the_bounds_hold_the_certified_optimum_to_the_last_digit(study, index, route):
    problem = study("ordinary_instances").instance(index).problem
    certificate = lpmdp.certify_solution(problem, lpmdp.solve(problem))
    lower, upper = lpmdp.solve(problem, route).bounds
    assert certificate.accepts(1e-8)
    assert lower <= certificate.upper and certificate.lower <= upper


def test_the_bounds_allow_for_rounding_in_a_sum_over_thousands_of_pairs(study):
    """This is Taxi with 42 features, and the optimum is from its certificate."""
    lower, upper = lpmdp.solve(study("ordinary_instances").instance(1_012_481).problem).bounds
    assert lower <= 8.121436974885943 and upper >= 8.12143697488598


def test_a_reference_that_balls_cannot_show_positive_ends_in_the_usual_limit(study):
    problem = study("ordinary_instances").instance(1_044_583).problem
    with pytest.raises(lpmdp.TooLarge, match="exact LP"):
        lpmdp.certify_infeasible(problem)


def test_masses_that_gain_much_from_shifted_equations_are_refused(study):
    problem = study("ordinary_instances").instance(1_040_163, "horizon").problem
    with pytest.raises(lpmdp.NotConverged, match="nearly dependent"):
        lpmdp.solve(problem)


def test_masses_that_drifted_from_their_weights_are_not_returned(study):
    """Along the path of continuation, rounding moves this objective by a millionth."""
    problem = study("ordinary_instances").instance(1_022_699).problem
    solution = lpmdp.solve(problem)
    assert lpmdp.certify_solution(problem, solution).accepts(1e-10)
    assert solution.objective == pytest.approx(lpmdp.solve(problem, "primal").objective, rel=3e-7)


def test_a_solver_that_cannot_reach_its_tolerance_gives_way(study):
    """On this problem HiGHS has no end without a limit on its iterations."""
    assert lpmdp.crosscheck(study("ordinary_instances").instance(1_001_092).problem).verdict != "disagree"


@pytest.mark.parametrize("index", [1_003_725, 1_003_764, 1_004_109])
def test_multipliers_too_large_for_floats_are_resolved_with_exact_residuals(study, index):
    problem = study("ordinary_instances").instance(index).problem
    solution = lpmdp.solve(problem)
    certificate = lpmdp.certify_solution(problem, solution)
    assert solution.method == "HiGHS with exact residuals" and np.abs(solution.theta).max() > 1e6
    assert certificate.accepts(1e-6)
    assert solution.bounds[0] <= certificate.upper and certificate.lower <= solution.bounds[1]


def test_the_general_method_backs_up_the_closed_forms(study):
    problem = study("ordinary_instances").instance(1_011_746).problem
    with pytest.MonkeyPatch.context() as patch:  # they take seconds to give up
        patch.setattr("lpmdp.solvers.regularised.log_space.continuation._MAX_STEPS", 20)
        solution = lpmdp.solve(problem)
    assert solution.method == "path-following" and lpmdp.certify_solution(problem, solution).accepts(1e-9)


@pytest.mark.parametrize("index", [200_004, 200_016, 200_170, 200_190, 200_280, 200_604])
def test_total_reward_with_features_is_bounded_or_not_as_in_exact_arithmetic(study, index):
    """Floats miss a gain of 1e-13 a step, and take a run that ends with a chance of 4e-7 for endless."""
    assert study("hostile").judge(index, "total", ours_only=True)[0].verdict == "right"


def test_a_gain_below_rounding_error_is_collected_over_a_long_run(study):
    """The optimum is 0 by its certificate. In floats it seems to be −2.4 times the largest reward."""
    assert lpmdp.solve(study("hostile_instances").instance(200_244, "total")).objective == 0


@pytest.mark.parametrize("index", [200_031, 310_010, 310_466, 310_828, 311_541])
def test_the_objective_of_a_long_run_keeps_its_digits(study, index):
    """These runs take about a million steps, over which the features' equations lose six digits."""
    problem = study("hostile_instances").instance(index, "total")
    solution = lpmdp.solve(problem)
    certificate = lpmdp.certify_solution(problem, solution)
    assert solution.objective == pytest.approx(float(certificate.lower), rel=1e-13)
    assert certificate.accepts(1e-6)


def test_a_long_run_is_refused_unless_the_tolerance_allows_for_its_rounding(study):
    problem = study("hostile_instances").instance(312_479, "total")
    with pytest.raises(lpmdp.NotConverged, match="the run is so long"):
        lpmdp.solve(problem)
    certificate = lpmdp.certify_solution(problem, lpmdp.solve(problem, tolerance=1e-8))
    assert certificate.errors["objective"] <= 1e-8 * certificate.scale


@pytest.mark.parametrize("index", [1_050_277, 1_050_661])
def test_a_goal_that_features_surely_reach_is_certified(study, index):
    """Only Q = 1 is optimal in the dual, and no rounding error in it is feasible."""
    problem = study("ordinary_instances").instance(index, "total").problem
    assert lpmdp.certify_solution(problem, lpmdp.solve(problem)).accepts(1e-9)


def test_the_error_of_highs_on_a_binding_budget_is_no_overspend(study):
    problem = study("ordinary_instances").instance(2_100_042, "horizon").problem
    solution = lpmdp.solve(problem)
    assert lpmdp.certify_solution(problem, solution).errors["objective"] <= 1e-9 * abs(solution.objective)


@pytest.mark.parametrize(
    ("index", "group"),
    [
        pytest.param(301_036, "horizon", id="tiny rewards beside large multipliers"),
        pytest.param(302_489, "horizon", id="steps without mass"),
        pytest.param(302_437, "total", id="budgets on a run of 1e8 steps"),
    ],
)
def test_a_hostile_objective_is_right(study, index, group):
    problem = study("hostile_instances").instance(index, group)
    certificate = lpmdp.certify_solution(problem, lpmdp.solve(problem))
    assert certificate.errors["objective"] <= 1e-6 * certificate.scale


def test_more_features_than_masses_can_be_infeasible(study):
    problem = study("hostile_instances").instance(312_324, "total")
    with pytest.raises(lpmdp.Infeasible):
        lpmdp.solve(problem)
    assert lpmdp.certify_infeasible(problem)


@pytest.mark.parametrize("index", [1_050_043, 1_050_319, 1_100_883])
def test_a_sound_route_is_not_called_wrong(study, index):
    """A dual with no optimum, budgets of 1e24, and a reference mass of 1e-19."""
    assert not lpmdp.crosscheck(study("ordinary_instances").instance(index, "penalties").problem).faults


@pytest.mark.parametrize("index", [1_050_124, 1_050_438, 1_050_592])
def test_features_over_a_horizon_are_certified_where_a_projection_by_steps_drifts(study, index):
    problem = study("ordinary_instances").instance(index, "horizon").problem
    assert lpmdp.certify_solution(problem, lpmdp.solve(problem)).accepts(1e-8)


@pytest.mark.parametrize(
    ("index", "group"), [(1_050_519, "total"), (1_050_667, "total"), (1_050_638, "penalties")]
)
def test_smooth_features_from_one_start_are_fitted_to_where_the_mass_lies(study, index, group):
    problem = study("ordinary_instances").instance(index, group).problem
    assert lpmdp.certify_solution(problem, lpmdp.solve(problem)).accepts(1e-7)


def test_two_penalties_on_a_run_that_starts_at_its_goal(study):
    assert study("ordinary").judge(1_050_385, "penalties").routes["auto"].name == "right"


def test_a_heavy_penalty_does_not_end_the_path_before_its_equations_hold(study):
    """The reference is optimal but infeasible. The multipliers are 1e-9 there, and 1e6 at the optimum."""
    problem = study("hostile_instances").instance(321_452, "total")
    assert lpmdp.certify_solution(problem, lpmdp.solve(problem)).accepts(1e-9)


@pytest.mark.parametrize("index", [310_322, 320_276])
def test_tiny_masses_beside_a_long_run_are_resolved(study, index):
    assert study("hostile").judge(index, "total", ours_only=True)[0].verdict == "right"


@pytest.mark.parametrize(
    ("index", "group"),
    [
        pytest.param(331_964, "total", id="an unpaid cycle that little mass enters"),
        pytest.param(330_173, "penalties", id="a long run that is no ray"),
        pytest.param(355_911, "total", id="multipliers that a tight budget leaves loose"),
        pytest.param(330_376, "total", id="a run of 1e54 steps that the penalty sets"),
        pytest.param(331_697, "horizon", id="an action that the features rule out"),
    ],
)
def test_answers_that_only_look_final(study, index, group):
    assert study("hostile").judge(index, group, ours_only=True)[0].verdict == "right"


def test_soft_values_are_refused_where_rounding_adds_up_over_the_run(study):
    """The run takes 1e21 steps and loses 6e5, though every step balances at a loss of 0.16."""
    with pytest.raises(lpmdp.NotConverged, match="too long to end"):
        lpmdp.solve(study("hostile_instances").instance(331_708, "penalties"))


def test_a_penalty_on_the_rounding_of_huge_masses_is_refused(study):
    """The reference takes 4e20 steps. The optimum is 1e-9, and the penalty in floats is 0.45."""
    with pytest.raises(lpmdp.NotConverged, match="would show in the penalty"):
        lpmdp.solve(study("hostile_instances").instance(340_565, "total"))


def test_a_run_whose_length_rounding_decides_is_refused(study):
    """It takes 5e12 steps. Masses that balance to the last digit earn 13% too much."""
    with pytest.raises(lpmdp.NotConverged, match="the run is so long"):
        lpmdp.solve(study("hostile_instances").instance(352_371, "total"))


def test_the_judge_catches_a_poor_answer_whose_own_certificate_is_wide(study, monkeypatch):
    """Without the test of stationarity, rebalancing returns a feasible point that earns too little."""
    from lpmdp.solvers.conjugate import path

    stationary = path._is_stationary
    monkeypatch.setattr(path, "_holds", lambda *given: stationary(*given))
    monkeypatch.setattr(path, "_is_stationary", lambda *_: True)
    assert study("hostile").judge(331_964, "total", ours_only=True)[0].verdict == "silently wrong"


def test_a_cone_solver_whose_weights_are_still_growing_gives_no_lower_bound(study):
    """Its weights are 1e7 and the best are 1e15, so a residual of 4e-14 is worth 2e-6 of the objective."""
    assert not lpmdp.crosscheck(study("ordinary_instances").instance(1_101_427).problem).faults


def test_policy_iteration_ends_among_actions_that_tie_over_a_long_run(study):
    assert study("ordinary").judge(1_100_148, "total", default_only=True).routes["auto"].name == "right"
