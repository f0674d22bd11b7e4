"""Features that are nearly dependent, everywhere or only where the mass lies."""

import numpy as np
import pytest

import lpmdp
from lpmdp import features, models
from lpmdp.solvers.regularised.smooth_features import solve_by_barrier


def cosines(rows, size):
    return np.cos(np.pi * np.linspace(0, 1, rows)[:, None] * np.arange(size))


def from_one_end(mdp):
    return mdp.replace(initial=np.eye(mdp.n_states)[0])


@pytest.mark.parametrize(
    "problem",
    [
        lpmdp.REPS(from_one_end(models.queue(69, discount=0.5)), 24, cosines(69, 8)),
        lpmdp.QREPS(models.riverswim(100, discount=0.9), 5, 6, np.kron(cosines(100, 7), np.eye(2))),
    ],
    ids=["queue", "river"],
)
def test_cosines_on_a_long_chain_are_certified(problem):
    solution = lpmdp.solve(problem)
    certificate = lpmdp.certify_solution(problem, solution)
    assert solution.method == "interior-point"
    assert certificate.width < 1e-9
    assert solution.objective == pytest.approx(float(certificate.lower), abs=1e-9)


@pytest.mark.parametrize("criterion", [{"discount": 0.9}, {"criterion": "average"}])
@pytest.mark.parametrize("kind", [lpmdp.REPS, lpmdp.QREPS])
def test_the_interior_point_method_agrees_with_the_descent(kind, criterion):
    mdp = models.garnet(12, 3).replace(**criterion)
    free = kind(mdp, 3, features=features.random(36 if kind.q_form else 12, 4, constant=False))
    cost = np.random.default_rng(0).random((12, 3))
    limits = [(cost, 0.9 * (cost * lpmdp.solve(free).occupancy).sum()), (1 - cost, 2)]
    for problem in free, free.replace(constraints=limits):
        found, expected = solve_by_barrier(problem), lpmdp.solve(problem)
        assert expected.method == "descent"
        for name in "objective", "occupancy", "policy", "theta", "values", "shadow_prices":
            assert getattr(found, name) == pytest.approx(getattr(expected, name), abs=1e-10)


@pytest.mark.parametrize("size", [12, 16])
def test_as_many_monomials_as_states_give_the_tabular_optimum(size):
    tabular = lpmdp.REPS(models.garnet(size, 3, 3, discount=0.9), 20)
    found = lpmdp.solve(tabular.replace(features=np.vander(np.linspace(0, 1, size))))
    assert found.objective == pytest.approx(lpmdp.solve(tabular).objective, abs=1e-9)


def test_features_whose_rank_floats_cannot_tell_are_refused():
    problem = lpmdp.REPS(models.garnet(30, 3, 3), 20, np.vander(np.linspace(0, 1, 30)))
    with pytest.raises(lpmdp.NotConverged, match="orthogonal polynomials"):
        lpmdp.solve(problem)


def test_weights_that_floats_cannot_hold_are_refused():
    mdp = models.riverswim(260, discount=0.5)
    problem = lpmdp.QREPS(
        mdp, 1.4, 0.8, np.kron(cosines(260, 7), np.eye(2)), ref_occupancy=mdp.available / 520
    )
    with pytest.raises(lpmdp.NotConverged, match="no θ in floats"):
        solve_by_barrier(problem)
