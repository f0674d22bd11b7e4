"""Judges REPS and Q-REPS: a whole solver, or a loss, gradient or policy update at a given θ."""

import numpy as np

from lpmdp.errors import LpmdpError
from lpmdp.losses.logistic import Loss, logistic_bellman_error
from lpmdp.model.flow import outflow
from lpmdp.model.policies import log_conditional
from lpmdp.model.problems import QREPS, Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.routes.solve import solve
from lpmdp.testing import slips
from lpmdp.testing.findings import Finding, Reading, Undecided, likely_cause, require_close

_REFERENCE_ERROR = 1e-10  # of our own solver, relative to the objective's terms


def objective_allowance(problem: Regularised, relative: float) -> float:
    return relative * problem.mdp.reward_scale + _REFERENCE_ERROR * (
        problem.mdp.reward_scale + 1 / problem.eta
    )


def distance_allowance(problem: Regularised, relative: float) -> float:
    """G(θ) − min G = D(μ*‖μ_θ)/η + H(d*‖π_θ)/α, and Σ(√p − √q)² is at most a relative entropy."""
    rates = problem.eta + problem.alpha if isinstance(problem, QREPS) else problem.eta
    return rates * objective_allowance(problem, relative)


def distance(expected: Floats, actual: Floats, weights: Floats | float = 1.0) -> float:
    """Σ (√p − √q)² over an [S, A] table, with a weight for each state. Negative entries count as errors."""
    roots = np.sqrt(expected) - np.sign(actual) * np.sqrt(np.abs(actual))
    return float(np.sum(weights * (roots**2).sum(axis=1)))


def judge_solver(problem: Regularised, answer: Reading, relative: float) -> None:
    best, mdp = _reference(problem), problem.mdp
    visits = outflow(mdp, np.exp(best.log_occupancy if best.log_d is None else best.log_d))
    allowed = distance_allowance(problem, relative)
    if "objective" in answer:
        guesses, limit = slips.solver_slips(best, "objective"), objective_allowance(problem, relative)
        require_close("objective", best.objective, answer["objective"], limit, guesses)
    for name in sorted(answer.keys() - {"objective"}):
        field, actual = name.removesuffix("_up_to_constant"), answer[name]
        expected = getattr(best, field)
        if name in ("policy", "occupancy"):
            miss = distance(expected, actual, visits if name == "policy" else 1.0)
            guesses = slips.solver_slips(best, field)
        else:
            miss = _dual_distance(best, problem, actual, visits)
            expected = _level(expected, actual)
            guesses = ((cause, _level(guess, actual)) for cause, guess in slips.solver_slips(best, field))
        if not miss <= allowed:
            message = f"{name} lies at a squared Hellinger distance of {miss:.3g}; {allowed:.3g} is allowed."
            raise Finding(name, message, expected, actual, likely_cause(expected, actual, guesses))


def _reference(problem: Regularised) -> Solution:
    """Our own solution, trusted only as far as its recomputed bounds meet."""
    try:
        best = solve(problem)
    except LpmdpError as error:
        raise Undecided(str(error)) from error
    lower, upper = best.bounds
    if not upper - lower <= 10 * objective_allowance(problem, 0.0):
        raise Undecided(f"The reference solution has a duality gap of {upper - lower:.3g}.")
    return best


def _level(dual: Floats, actual: Floats) -> Floats:
    """V and Q are free up to a constant: take the one nearest the answer."""
    present = np.isfinite(dual)
    return np.where(present, dual + (actual[present] - dual[present]).mean(), 0.0)


def _dual_distance(best: Solution, problem: Regularised, actual: Floats, visits: Floats) -> float:
    """A dual point is judged by the occupancy and the policy that it induces."""
    mdp = problem.mdp
    if actual.ndim == 2:
        theta = mdp.to_pairs(actual)
    else:
        theta = best.pair_q + (actual - best.values)[mdp.pair_state] if problem.q_form else actual
    loss = logistic_bellman_error(problem.replace(features=None), theta)
    miss = distance(best.occupancy, mdp.to_table(loss.mu))
    return miss + distance(best.policy, mdp.to_table(loss.pi), visits) if problem.q_form else miss


def judge_pieces(problem: Regularised, theta: Floats, answer: Reading, tolerance: float) -> None:
    loss, mdp = logistic_bellman_error(problem, theta), problem.mdp
    size = mdp.reward_scale + np.abs(loss.q).max()
    rate = max(loss.terms.eta, loss.terms.alpha if problem.q_form else 0.0)
    rounding = 1000 * EPS * (1 + rate * size)
    if "loss" in answer:
        allowed = tolerance * size + rounding / min(loss.terms.eta, loss.terms.alpha)
        require_close("loss", loss.value, answer["loss"], allowed, slips.loss_slips(problem, loss))
    guesses: slips.Guesses
    if "gradient" in answer:
        shaped = mdp.to_table if problem.q_form and problem.basis is None else np.asarray
        guesses = ((cause, shaped(guess)) for cause, guess in slips.gradient_slips(problem, loss))
        allowed = (tolerance + rounding) * (1.0 if problem.basis is None else abs(problem.basis).max())
        actual = answer["gradient"].reshape(theta.shape)
        require_close("gradient", shaped(loss.gradient), actual, allowed, guesses)
    if "update" in answer:
        guesses = slips.update_slips(problem, loss.q if problem.q_form else loss.errors)
        require_close("update", _update(problem, loss), answer["update"], tolerance + rounding, guesses)


def _update(problem: Regularised, loss: Loss) -> Floats:
    mdp = problem.mdp
    if problem.q_form:
        return mdp.to_table(loss.pi)
    return mdp.to_table(np.exp(log_conditional(mdp, problem.log_ref_policy + problem.eta * loss.errors)))
