"""A threshold only chooses a method, so the answer must not depend on which side of it a problem lies."""

import sys
from functools import cache

import numpy as np
import pytest

import lpmdp
from lpmdp import features, models, penalties

GRID, QUEUE, GARNET = models.gridworld(12, discount=0.95), models.queue(40), models.garnet(30, 3, 4)
BUDGET = [(np.tile([0.0, 0.5, 1.0], (40, 1)), 0.4)]
WEIGHTS = features.random(90, 6, seed=0)

STEPS = lpmdp.QREPS(GARNET, 2, 3), lpmdp.REPS(QUEUE, 2)
FEATURED = lpmdp.QREPS(GARNET, 2, 3, features=WEIGHTS), lpmdp.REPS(GARNET, 2, features=WEIGHTS[:30])
UNDISCOUNTED = (lpmdp.REPS(QUEUE.replace(criterion="average"), 5000.0),)
PLANS = lpmdp.LP(GRID), lpmdp.LP(QUEUE), lpmdp.LP(models.garnet(200))
PROGRAMS = lpmdp.LP(QUEUE, constraints=BUDGET), lpmdp.QLP(GARNET, features=WEIGHTS)
PATHS = (lpmdp.Convex(GARNET, penalty=penalties.chi_squared(2.0), features=WEIGHTS),)
HORIZONS = lpmdp.LP(GRID.replace(horizon=15)), lpmdp.LP(models.garnet(40, 4, 30).replace(horizon=10))

# Each threshold, with problems that it decides the method of.
CASES = {
    "LARGEST_EXPONENT": STEPS + FEATURED,
    "SMALLEST_EXPONENT": STEPS,
    "LARGEST_RATE_RATIO": STEPS,
    "SMALLEST_FEATURE_EXPONENT": FEATURED,
    "NEWTON_FIRST_STATES": STEPS + UNDISCOUNTED,
    "NEWTON_STATES": STEPS,
    "NEWTON_BAND_WORK": STEPS,
    "HESSIAN_CELLS": FEATURED,
    "DENSE_CELLS": STEPS + FEATURED,
    "DERIVATIVE_WORK": UNDISCOUNTED,
    "CHEAP_DERIVATIVE_WORK": UNDISCOUNTED,
    "MEDIUM_MODEL": PLANS,
    "BAND_CELLS": PLANS,
    "LONG_ROW": HORIZONS,
    "MIXTURE_STATES": PROGRAMS,
    "INTERIOR_POINT_ROWS": PROGRAMS,
    "SYMMETRIC_ORDERING": PATHS,
    "FLAT_CURVATURE": PATHS,
}


@cache
def optimum(problem):
    certificate = lpmdp.certify_solution(problem, lpmdp.solve(problem))
    assert certificate.width < 1e-9
    return float(certificate.lower)


def set_everywhere(monkeypatch, name, value):
    modules = [module for key, module in list(sys.modules.items()) if key.startswith("lpmdp.")]
    holders = [module for module in modules if name in vars(module)]
    assert holders
    for module in holders:
        monkeypatch.setattr(module, name, value)


@pytest.mark.parametrize("value", [1e-9, 1e15])
@pytest.mark.parametrize("name", CASES)
def test_both_sides_reach_the_certified_optimum(monkeypatch, name, value):
    expected = [optimum(problem) for problem in CASES[name]]
    set_everywhere(monkeypatch, name, value)
    found = [lpmdp.solve(problem.replace()).objective for problem in CASES[name]]
    np.testing.assert_allclose(found, expected, atol=1e-8, rtol=0)


@pytest.mark.parametrize("value", [0, 10**9])
def test_either_method_of_highs_solves_the_printed_program(monkeypatch, value):
    expected = optimum(PROGRAMS[0])
    lpmdp.solve(PROGRAMS[0], "dual")
    set_everywhere(monkeypatch, "SIMPLEX_COLUMNS", value)
    assert lpmdp.solve(PROGRAMS[0], "primal").objective == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("penalty", [penalties.entropy, penalties.sparse])
@pytest.mark.parametrize("mdp", [models.garnet(300), models.queue(300), models.gridworld(17)], ids=repr)
def test_soft_steps_by_dynamic_programming_match_those_by_a_linear_solve(monkeypatch, mdp, penalty):
    problem = lpmdp.Convex(mdp.replace(initial=np.eye(mdp.n_states)[0]), penalty(2.0))
    by_sweeps = lpmdp.solve(problem)
    set_everywhere(monkeypatch, "SMALL_MODEL", 10**9)
    np.testing.assert_allclose(by_sweeps.values, lpmdp.solve(problem).values, rtol=1e-11, atol=1e-11)
