"""The common mistakes in REPS, Q-REPS and soft planning, each with the answer that it would give."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from lpmdp.errors import LpmdpError
from lpmdp.losses.logistic import Loss
from lpmdp.model.loss_terms import Terms
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import log_conditional
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats
from lpmdp.routes.solve import solve
from lpmdp.testing.findings import NO_FACTOR, WRONG_AXIS

ETA_FOR_ALPHA = "η in place of α"
ALPHA_FOR_ETA = "α in place of η"
SWAPPED = "η and α swapped"
NO_POLICY = "a missing reference policy π_ref"
NO_OCCUPANCY = "a missing reference occupancy μ_ref"
KL_DIV = "kl_div in place of the relative entropy, rel_entr"

Guesses = Iterator[tuple[str, Any]]


def _rates(eta: float, alpha: float) -> Iterator[tuple[str, dict[str, Any]]]:
    yield ETA_FOR_ALPHA, {"alpha": eta}
    yield ALPHA_FOR_ETA, {"eta": alpha}
    yield SWAPPED, {"eta": alpha, "alpha": eta}


def _mistaken_terms(problem: Regularised, terms: Terms) -> Iterator[tuple[str, Terms]]:
    if problem.q_form:
        for cause, rates in _rates(terms.eta, terms.alpha):
            yield cause, replace(terms, **rates)
        yield NO_POLICY, replace(terms, log_policy=-np.log(np.diff(terms.offsets))[problem.mdp.pair_state])
    if terms.discount < 1:
        yield NO_FACTOR, replace(terms, initial=terms.initial / (1 - terms.discount))
        yield "a missing term (1−γ)⟨ν₀, V⟩", replace(terms, initial=0 * terms.initial)
        yield "a missing γ before PV", replace(terms, successors=terms.successors / (terms.discount or 1))
    n = len(terms.rewards)
    for log_mass in (0.0, np.log(n)):  # a mean, or a sum
        yield NO_OCCUPANCY, replace(terms, log_weights=np.full(n, -np.log(n)), log_mass=log_mass)


def _mistaken_values(problem: Regularised, loss: Loss) -> Iterator[tuple[str, Floats]]:
    """Ways to get V_θ wrong that no change of the data mimics."""
    if problem.q_form:
        scores = problem.mdp.to_table(problem.alpha * loss.q, -np.inf)
        yield NO_POLICY, logsumexp(scores, axis=1) / problem.alpha
        yield "a hard maximum in place of the soft one", scores.max(axis=1) / problem.alpha
        if scores.shape[0] == scores.shape[1]:
            yield WRONG_AXIS, logsumexp(scores, axis=0, b=problem.ref_policy) / problem.alpha
        everything = logsumexp(scores, b=problem.ref_policy) / problem.alpha
        yield "a log-sum-exp over the wrong axis: the whole table", np.full(len(scores), everything)


def _values_of_mistakes(problem: Regularised, loss: Loss) -> list[tuple[str, float]]:
    terms, mdp = loss.terms, problem.mdp

    def parts(values: Floats) -> tuple[Floats, float]:
        errors = loss.errors + terms.discount * (terms.successors @ (values - loss.values))
        start = (1 - terms.discount) * float(terms.initial @ values)
        return terms.log_weights + terms.log_mass + terms.eta * errors, start

    found = [(cause, Loss(wrong, loss.theta).value) for cause, wrong in _mistaken_terms(problem, terms)]
    for cause, values in _mistaken_values(problem, loss):
        exponents, start = parts(values)
        found.append((cause, logsumexp(exponents) / terms.eta + start))
    exponents, start = parts(loss.values)
    # kl_div's conjugate is e^x − 1; and added to a normalised μ, kl_div exceeds rel_entr by Σμ_ref − 1.
    found.append((KL_DIV, np.expm1(logsumexp(exponents)) / terms.eta + start))
    found.append((KL_DIV, loss.value - np.expm1(terms.log_mass) / terms.eta))
    for axis in (0, 1):
        by_axis = logsumexp(mdp.to_table(exponents, -np.inf), axis=axis) / terms.eta
        cause = "a log-sum-exp over the wrong axis: one axis of Δ, not all pairs"
        found += [(cause, by_axis.sum() + start), (cause, by_axis.mean() + start)]
    return found


def loss_mistakes(problem: Regularised, loss: Loss) -> Guesses:
    """A generator, so that a right answer pays nothing for it."""
    yield from _values_of_mistakes(problem, loss)


def gradient_mistakes(problem: Regularised, loss: Loss) -> Guesses:
    """The mistaken losses' own gradients, by a five-point difference, and mistakes in the gradient alone."""
    yield "the sign: this is −∇G", -loss.gradient
    step = 1e-3 / max(loss.terms.eta, loss.terms.alpha)

    def at(shift: Floats) -> Floats:
        return np.array(
            [value for _, value in _values_of_mistakes(problem, Loss(loss.terms, loss.theta + shift))]
        )

    slopes = [
        (8 * (at(h) - at(-h)) - at(2 * h) + at(-2 * h)) / (12 * step) for h in step * np.eye(len(loss.theta))
    ]
    yield from zip(
        (cause for cause, _ in _values_of_mistakes(problem, loss)), np.transpose(slopes), strict=True
    )


def softmax_policy(mdp: MDP, logits: Floats) -> Floats:
    """The policy [S, A] that is proportional to exp(logits), which are given by pair."""
    return mdp.to_table(np.exp(log_conditional(mdp, logits)))


def update_mistakes(problem: Regularised, scores: Floats) -> Guesses:
    """``scores`` is Q by pair for Q-REPS, and δ for REPS."""
    mdp, reference = problem.mdp, problem.log_ref_policy
    rate = problem.alpha if problem.q_form else problem.eta
    if problem.q_form:
        yield ETA_FOR_ALPHA, softmax_policy(mdp, reference + problem.eta * scores)
    yield NO_POLICY, softmax_policy(mdp, rate * scores)
    yield "a missing step size", softmax_policy(mdp, reference + scores)
    yield "the sign of the exponent", softmax_policy(mdp, reference - rate * scores)
    across = softmax(mdp.to_table(reference + rate * scores, -1e300), axis=0) * mdp.available
    yield WRONG_AXIS, across
    yield WRONG_AXIS, across / across.sum(axis=1, keepdims=True).clip(1e-300)


def solver_mistakes(best: Solution, name: str) -> Guesses:
    """What a solver with each mistake would return as ``name``, a field of ``Solution``."""
    problem, mdp = best.problem, best.problem.mdp
    if name == "objective" and not problem.is_linear:
        extra_mass = np.expm1(getattr(problem, "log_ref_mass", 0))
        yield KL_DIV, best.objective - extra_mass / getattr(problem, "eta", 1)
        yield "the return alone, without the penalties", np.exp(best.log_occupancy) @ mdp.flow.rewards
    if name in ("objective", "occupancy") and mdp.flow.is_distribution and mdp.discount < 1:
        yield NO_FACTOR, getattr(best, name) / (1 - mdp.discount)
    for cause, change in _mistaken_arguments(problem):
        with suppress(LpmdpError):
            wrong = getattr(solve(problem.replace(**change)), name)
            if np.shape(wrong) == np.shape(getattr(best, name)):
                yield cause, wrong
    if isinstance(problem, Regularised) and mdp.flow.is_distribution:
        if name == "objective" and problem.q_form:  # a sum over actions, in place of a mean
            with suppress(LpmdpError):
                uniform = solve(problem.replace(ref_policy=None, ref_occupancy=problem.ref_occupancy))
                yield NO_POLICY, uniform.objective + np.log(mdp.n_actions) / problem.alpha
        if name == "policy":
            yield from update_mistakes(problem, best.pair_q)


def _mistaken_arguments(problem: Problem) -> Iterator[tuple[str, dict[str, Any]]]:
    mdp = problem.mdp
    if isinstance(problem, Regularised):
        yield from _rates(problem.eta, problem.alpha) if problem.q_form else ()
        yield NO_POLICY, {"ref_policy": None, "ref_occupancy": problem.ref_occupancy}
        yield NO_POLICY, {"ref_policy": None, "ref_occupancy": None}
        yield NO_OCCUPANCY, {"ref_occupancy": None}
        yield NO_OCCUPANCY, {"ref_occupancy": mdp.available / mdp.n_pairs}
    elif len(problem.penalties) == 1:
        (term,) = problem.penalties
        rate, reference = term.arguments().values()
        kind: Any = type(term)
        yield "a temperature in place of its inverse, the rate", {"penalty": kind(1 / rate, reference)}
        yield NO_POLICY if term.acts_on_policy else NO_OCCUPANCY, {"penalty": kind(rate)}
        if term.acts_on_policy and not mdp.varies:  # the entropy itself, in place of that relative to π_ref
            bonus = np.log(mdp.available.sum(axis=1, keepdims=True)) / np.reshape(rate, (-1, 1))
            with_bonus = mdp.replace(rewards=mdp.to_table(mdp.rewards) + bonus)
            yield NO_POLICY, {"penalty": kind(rate), "mdp": with_bonus}
    if problem.constraints:
        yield "the constraints are ignored", {"constraints": None}
    if problem.features is not None:
        yield "the features are ignored", {"features": None}
    yield "the start distribution is ignored", {"mdp": mdp.replace(initial=None)}
