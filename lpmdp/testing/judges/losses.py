"""Judges the loss, gradient or policy update of REPS or Q-REPS at a given θ."""

import numpy as np

from lpmdp.losses.logistic import Loss, logistic_bellman_error
from lpmdp.model.problems import Regularised
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.testing.contract import Contract
from lpmdp.testing.findings import require_close
from lpmdp.testing.judges import mistakes
from lpmdp.testing.judges.form import Reading


def judge_loss(problem: Regularised, theta: Floats, answer: Reading, contract: Contract) -> None:
    tolerance = contract.tolerance
    loss, mdp = logistic_bellman_error(problem, theta), problem.mdp
    size = mdp.reward_scale + np.abs(loss.q).max()
    rate = max(loss.terms.eta, loss.terms.alpha if problem.q_form else 0.0)
    rounding = 1000 * EPS * (1 + rate * size) + contract.absolute
    if "loss" in answer:
        allowed = tolerance * size + rounding / min(loss.terms.eta, loss.terms.alpha)
        require_close("loss", loss.value, answer["loss"], allowed, mistakes.loss_mistakes(problem, loss))
    guesses: mistakes.Guesses
    if "gradient" in answer:
        shaped = mdp.to_table if problem.q_form and problem.basis is None else np.asarray
        guesses = ((cause, shaped(guess)) for cause, guess in mistakes.gradient_mistakes(problem, loss))
        allowed = (tolerance + rounding) * (1.0 if problem.basis is None else abs(problem.basis).max())
        actual = answer["gradient"].reshape(theta.shape)
        require_close("gradient", shaped(loss.gradient), actual, allowed, guesses)
    if "update" in answer:
        guesses = mistakes.update_mistakes(problem, loss.q if problem.q_form else loss.errors)
        require_close("update", _update(problem, loss), answer["update"], tolerance + rounding, guesses)


def _update(problem: Regularised, loss: Loss) -> Floats:
    mdp = problem.mdp
    if problem.q_form:
        return mdp.to_table(loss.pi)
    return mistakes.softmax_policy(mdp, problem.log_ref_policy + problem.eta * loss.errors)
