"""REPS and Q-REPS, written here from the formulas with dense tables, soundly or with one mistake."""

from functools import partial

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import lpmdp
from lpmdp import testing


def pieces(problem, theta, mistake=None):
    mdp, (P, r), Phi = problem.mdp, problem.mdp.to_arrays(), problem.features
    gamma, eta, pi_ref = mdp.discount, problem.eta, problem.ref_policy
    scores = np.ravel(theta) if Phi is None else Phi @ theta
    with np.errstate(divide="ignore"):
        log_pi, log_mu = (
            np.log(mdp.available if mistake == "π_ref" else pi_ref),
            np.log(problem.ref_occupancy),
        )
    if problem.q_form:
        alpha, Q = eta if mistake == "η in place" else problem.alpha, scores.reshape(r.shape)
        V = logsumexp(log_pi + alpha * Q, axis=0 if mistake == "axis" else 1) / alpha
        errors = r + gamma * P @ V - Q
        logits = log_pi + alpha * Q
    else:
        V = scores
        errors = r + gamma * P @ V - V[:, None]
        logits = log_pi + eta * errors
    total, start = logsumexp(log_mu + eta * errors), mdp.initial * (1 if mistake == "1−γ" else 1 - gamma)
    mu = np.exp(log_mu + eta * errors - total)
    pi = np.exp(logits - logsumexp(logits, axis=0 if mistake == "axis" else 1, keepdims=True))
    inflow = gamma * np.einsum("xa,xay->y", mu, P) + start
    slope = (pi * inflow[:, None] - mu if problem.q_form else inflow - mu.sum(axis=1)).ravel()
    return testing.Answer(
        loss=(np.expm1(total) if mistake == "kl_div" else total) / eta + start @ V,
        gradient=slope if Phi is None else Phi.T @ slope,
        update=pi,
        occupancy=mu,
        values=V,
        q_values=Q if problem.q_form else None,
    )


def quasi_newton(problem, mistake=None, steps=2000):
    def loss(theta):
        at = pieces(problem, theta, mistake)
        return at.loss, at.gradient

    tabular = problem.mdp.available.size if problem.q_form else problem.mdp.n_states
    start = np.zeros(tabular if problem.features is None else problem.features.shape[1])
    options = {"ftol": 0, "gtol": 1e-8, "maxiter": steps}
    at = pieces(problem, minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x, mistake)
    return testing.Answer(
        objective=at.loss, policy=at.update, occupancy=at.occupancy, values=at.values, q_values=at.q_values
    )


def check(function, provides=None, solves=lpmdp.QREPS, **options):
    accepts = testing.Accepts(constraints=False)
    return testing.check_solver(function, provides, solves=solves, accepts=accepts, timeout=None, **options)


@pytest.mark.parametrize("criterion", ["discounted", "average"])
@pytest.mark.parametrize("solves", [lpmdp.REPS, lpmdp.QREPS])
def test_sound_code_passes(solves, criterion):
    for function, provides in ((pieces, {"loss", "gradient", "update"}), (quasi_newton, None)):
        report = check(function, provides, solves, criterion=criterion, effort=0.12)
        assert report.passed, report


@pytest.mark.parametrize(
    ("mistake", "piece"),
    [(mistake, "loss") for mistake in ("η in place", "1−γ", "π_ref", "kl_div", "axis")]
    + [(mistake, "gradient") for mistake in ("η in place", "1−γ", "π_ref")]
    + [(mistake, "update") for mistake in ("η in place", "π_ref", "axis")],
)
def test_a_mistake_in_a_piece_is_named(mistake, piece):
    (failure,) = check(partial(pieces, mistake=mistake), {piece}, only="correct.square").failures
    assert mistake in failure.cause
    assert failure.instance.mdp.n_states <= 2


@pytest.mark.parametrize("mistake", ["η in place", "π_ref"])
@pytest.mark.parametrize("quantity", ["policy", "objective"])
def test_a_mistake_in_a_solver_is_named(mistake, quantity):
    (failure,) = check(partial(quasi_newton, mistake=mistake), {quantity}, only="correct.square").failures
    assert mistake in failure.cause


def test_kl_div_in_a_solver_shows_on_a_reference_that_is_not_normalised():
    def solver(problem):
        return lpmdp.solve(problem).objective - (problem.ref_occupancy.sum() - 1) / problem.eta

    (failure,) = check(solver, {"objective"}, only="correct.*reference").failures
    assert "kl_div" in failure.cause


@pytest.mark.parametrize("quantity", ["objective", "policy", "occupancy", "values", "q_values"])
def test_an_early_stop_shows_in_every_quantity(quantity):
    failures = check(partial(quasi_newton, steps=2), {quantity}, only="correct.square", effort=0.25).failures
    assert {failure.subject for failure in failures} == {quantity}


def test_an_exponential_with_no_shift_overflows():
    def update(problem, Q):
        with np.errstate(all="ignore"):
            weights = problem.ref_policy * np.exp(problem.alpha * Q)
            return weights / weights.sum(axis=1, keepdims=True)

    assert "not finite" in check(update, {"update"}, only="correct.plain").failures[0].message
