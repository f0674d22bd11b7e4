import math

import numpy as np
import pytest
from scipy import optimize, special

import lpmdp
from lpmdp.certify import statements
from lpmdp.certify.runs import certify_run, concentrability, exactly_factored
from tests import cases


def minimiser(problem):
    solution = lpmdp.solve(problem)
    return solution.q_values if problem.basis is None else solution.theta


def exact_steps(problem, count, reference):
    thetas = []
    for _ in range(count):
        thetas.append(minimiser(problem))
        point = lpmdp.logistic_bellman_error(problem, thetas[-1])
        problem = problem.with_reference(point.log_policy, point.log_mu if reference == "mirror" else None)
    return thetas


def limit_minimiser(problem):
    (P, r), mdp, eta = problem.mdp.to_arrays(), problem.mdp, problem.eta

    def loss(scaled):
        q = scaled.reshape(r.shape)
        v = special.logsumexp(eta * q, b=problem.ref_policy, axis=1) / eta
        errors = (r - q)[..., None] + mdp.discount * v
        value = special.logsumexp(eta * errors, b=problem.ref_occupancy[..., None] * P) / eta
        return (value + (1 - mdp.discount) * mdp.initial @ v) / eta

    return optimize.minimize(loss, np.zeros(r.size), jac="3-point", tol=1e-9).x


def near(bounds, value, tolerance):
    return abs(bounds.lower - value) <= tolerance and abs(bounds.upper - value) <= tolerance


def test_the_update_with_eta_is_wrong_unless_the_rates_are_equal():
    problem = cases.one_step()
    p = cases.RUNS["one_step"]["policy"][0][0]
    left, right = statements.update_with_eta(problem, minimiser(problem))
    assert near(left, p**4 / (p**4 + (1 - p) ** 4) - p, 1e-10)
    assert left.lower > right.upper == 0
    equal = problem.replace(alpha=problem.eta)
    assert near(statements.update_with_eta(equal, minimiser(equal))[0], 0, 1e-12)
    for guess in np.random.default_rng(0).normal(size=(5, 2, 2)) * 0.01 + minimiser(equal):
        assert statements.update_with_eta(equal, guess)[0].lower <= 0


@pytest.mark.parametrize("run", cases.RUNS["policy_direction"]["runs"][:2])
def test_the_limit_loss_moves_the_policy_the_other_way(run):
    problem = cases.one_step().replace(eta=run["eta"], alpha=run["eta"])
    left, right = statements.policy_direction(problem, minimiser(problem), limit_minimiser(problem))
    expected = 2 * problem.ref_occupancy[0].sum() * (run["limit_loss"] - 0.5) * (run["exact_loss"] - 0.5)
    assert near(right, expected, 1e-3 * abs(expected))
    assert left.lower > right.upper
    vague = statements.policy_direction(problem, minimiser(problem), minimiser(problem))[1]
    assert vague.lower <= expected <= vague.upper


def test_the_squared_error_is_not_convex():
    # Only action 0 is weighed, and its error is 1 + max(Q)/2 − Q[0].
    problem = lpmdp.QREPS(lpmdp.MDP([[[1], [1], [1]]], [[-1, 0, 0]], 0.5), ref_occupancy=[[1, 0, 0]])
    left, right = statements.squared_error_convexity(problem, [0, 2, -2], [0, -2, 2])
    assert (left, right) == ((1, 1), (0, 0))


@pytest.mark.parametrize("reference", ["on-policy", "mirror"])
def test_the_factored_run_breaks_the_bound_only_on_policy(reference):
    problem, expected = cases.factored_counterexample(), cases.RUNS["factored_counterexample"]
    run = certify_run(problem, exact_steps(problem, 12, reference), reference=reference)
    assert run.factored
    assert near(run.start, expected["B0"], 1e-12)
    assert near(run.bound, expected["B0"], 1e-9)
    assert all(near(*pair, 1e-9) for pair in zip(run.returns, expected["returns"][reference], strict=False))
    assert (run.regret.lower > run.bound.upper) == (reference == "on-policy")


def test_the_lazy_run_breaks_the_bound():
    problem = cases.lazy_counterexample()
    run = certify_run(problem, [[0, 0]] * 100, [minimiser(problem)] * 100)
    assert near(run.errors[-1], cases.RUNS["lazy_counterexample"]["error_of_theta_zero"], 1e-15)
    assert near(run.regret, 99.99, 1e-9)
    assert near(run.bound, 20.37, 0.01)
    assert certify_run(problem, [[0, 0]]).errors[0].upper >= run.errors[0].lower


def test_concentrability_by_hand():
    # The second state's mass is γ times the chance of moving there, which is 1/4 or 1/2 from anywhere.
    mdp = lpmdp.MDP([[[0.75, 0.25], [0.5, 0.5]]] * 2, np.zeros((2, 2)), 0.5, [1, 0])
    assert concentrability(mdp) == 2
    assert concentrability(cases.one_step().mdp) == math.inf


def test_a_model_factored_up_to_rounding_is_told_from_an_exact_one():
    rng = np.random.default_rng(0)
    Phi, M = rng.dirichlet(np.ones(3), 6), rng.dirichlet(np.ones(3), 3)
    problem = lpmdp.QREPS(lpmdp.features.factored_mdp(Phi, M, rng.random(3), discount=0.5), features=Phi)
    thetas = exact_steps(problem, 30, "mirror")
    assert not certify_run(problem, thetas[:1]).factored
    run = certify_run(exactly_factored(problem), thetas, reference="mirror")
    assert run.factored
    assert run.regret.upper < run.bound.lower < run.bound.upper < run.start.upper + 1e-9
    assert exactly_factored(problem.replace(features=rng.random((6, 3)))) is None


def test_an_exactly_factored_model_keeps_the_zeros():
    Phi = [[0, 0, 1], [0.9, 0, 0.1], [0.9, 0.1, 0], [0, 0.25, 0.75]]
    mdp = lpmdp.features.factored_mdp(Phi, [[0, 1], [0, 1], [1, 0]], [0, 0.3, 1], discount=0.5)
    problem = exactly_factored(lpmdp.QREPS(mdp, features=Phi))
    assert certify_run(problem, [[0, 0, 0]]).factored
    assert problem.mdp.to_arrays()[0] == pytest.approx(mdp.to_arrays()[0], rel=1e-14, abs=0)
