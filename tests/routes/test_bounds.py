from dataclasses import replace

import numpy as np
import pytest

import lpmdp
from lpmdp import families, models
from lpmdp.routes.bounds import optimum_bounds

FAMILIES = [families.lp_problems, families.qlp_problems, families.reps_problems, families.qreps_problems]


def problems(family, count):
    options = {"reference": "any"} if family in FAMILIES[2:] else {}
    return family("any", criterion="both", constraints=(0, 2), max_discount=0.99, **options).sample(count)


@pytest.mark.parametrize("family", FAMILIES)
def test_bounds_are_tight_and_meet_the_certificate(family):
    for problem in problems(family, 15):
        solution = lpmdp.solve(problem)
        (lower, upper), certificate = solution.bounds, lpmdp.certify_solution(problem, solution)
        assert lower <= certificate.upper
        assert certificate.lower <= upper
        assert upper - lower <= 1e-9 * max(problem.mdp.reward_scale, abs(solution.objective))


@pytest.mark.parametrize("family", FAMILIES)
def test_bounds_from_a_spoilt_solution_still_hold(family):
    rng, loosened = np.random.default_rng(0), 0
    for problem in problems(family, 25):
        good, scale = lpmdp.solve(problem), problem.mdp.reward_scale

        def spoilt(array, scale=scale):
            return None if array is None else array + 0.1 * scale * rng.standard_normal(array.shape)

        policy = lpmdp.QREPS(problem.mdp.replace(discount=0.5)).log_ref_policy
        fields = {
            name: spoilt(getattr(good, name)) for name in ("values", "q", "theta", "gains", "shadow_prices")
        }
        bad = replace(good, log_policy=policy, log_mu=None, log_d=None, **fields)
        lower, upper = optimum_bounds(bad)
        assert lower <= good.bounds[1]
        assert good.bounds[0] <= upper
        loosened += upper - lower > 1e-4 * scale
    assert loosened > 12


def test_bounds_stay_tight_near_a_discount_of_one():
    lower, upper = lpmdp.solve(lpmdp.LP(models.garnet(30, discount=1 - 1e-7))).bounds
    assert 0 < upper - lower < 1e-11


@pytest.mark.parametrize("rate", [1e-6, 1e6])
def test_bounds_stay_tight_at_extreme_rates(rate):
    lower, upper = lpmdp.solve(lpmdp.QREPS(models.garnet(10, discount=0.9), rate, rate)).bounds
    assert 0 < upper - lower < 1e-10
