"""Each claim on losses, sampling and regret gives its verdict, and a planted fault changes it."""

from dataclasses import replace

import numpy as np
import pytest

import lpmdp
from lpmdp import losses, programs
from lpmdp.claims.search.verify import verify_claim
from lpmdp.solvers.sampled.minimum import Minimum
from lpmdp.theorems import bias, catalogue, game, inexact, loss_shape, moments, propagation


def scaled(function, factor):
    return lambda *arguments: factor * function(*arguments)


def gradient_without_the_start(loss):
    start = (1 - loss.terms.discount) * np.repeat(loss.terms.initial, np.diff(loss.terms.offsets)) * loss.pi
    return loss._to_theta(loss.d - start - loss.mu)


def samples_of_any_pair(mdp, occupancy, size, seed):
    return lpmdp.sample_transitions(mdp, 1.0 * (occupancy > 0), size, seed=seed)


def blind_to_rewards(function):
    return lambda terms, *rest, **options: function(
        replace(terms, rewards=0 * terms.rewards), *rest, **options
    )


def game_that_ignores_rewards(terms, *rest, **options):
    played = blind_to_rewards(lpmdp.play_game)(terms, *rest, **options)
    return Minimum(terms, played.theta, played.bound, played.method)


def running(**changes):
    def run_with(run, reference, error, seed=0):
        return inexact.run_with(run, **{"reference": reference, "error": error, "seed": seed} | changes)

    return propagation, "run_with", run_with


best_response, hessian_product, gradient = (
    programs.best_response,
    losses.Loss.hessian_product,
    losses.Loss.gradient,
)

initial_bound = lpmdp.Step.initial_bound.fget

# id: the instances to draw, and the attribute to replace
FAULTS = {
    "lbe.convex": (100, loss_shape, "logistic_bellman_error", losses.squared_bellman_error),
    "lbe.gradient": (10, losses.Loss, "gradient", property(gradient_without_the_start)),
    "lbe.lipschitz": (10, losses.Loss, "gradient", property(scaled(gradient.func, 1.01))),
    "lbe.smooth": (10, losses.Loss, "hessian_product", scaled(hessian_product, 1.01)),
    "lbe.small-eta": (10, loss_shape, "variance", scaled(moments.variance, 1.01)),
    "lbe.error-identity": (10, loss_shape, "conditional_entropy", lambda *given: 0.0),
    "sbe.convex": (10, loss_shape, "squared_bellman_error", losses.logistic_bellman_error),
    "sbe.bias": (10, loss_shape, "next_step_variance", scaled(moments.next_step_variance, 1.001)),
    "bias.bound": (10, bias, "next_step_span", scaled(moments.next_step_span, 0.99)),
    "bias.leading-order": (20, bias, "next_step_variance", scaled(moments.next_step_variance, 1.01)),
    "bias.concentration": (30, bias, "sample_transitions", samples_of_any_pair),
    "bias.optimisation-error": (10, bias, "newton", blind_to_rewards(lpmdp.minimise)),
    "bias.policy-direction": (10, bias, "limit_terms", losses.exact_terms),
    "game.value": (5, programs, "best_response", lambda errors, eta: best_response(errors, 1.01 * eta)),
    "game.gradient": (10, game, "learner_direction", blind_to_rewards(lpmdp.learner_direction)),
    "game.convergence": (2, game, "play_game", game_that_ignores_rewards),
    "propagation.telescoping": (10, propagation, "conditional_entropy", lambda *given: 0.0),
    "propagation.exact-tabular": (20, lpmdp.Step, "initial_bound", property(scaled(initial_bound, 0.5))),
    "propagation.monotone": (20, *running(error="finite samples")),
    "propagation.mirror": (5, *running(reference="on-policy")),
    "propagation.mirror-sharp": (5, *running(reference="on-policy")),
    "propagation.on-policy-drift": (5, lpmdp.Step, "drift", 0.0),
    "propagation.on-policy-factored": (5, *running(reference="mirror")),
    "propagation.on-policy-inexact": (5, *running(reference="mirror")),
}


def test_every_claim_has_a_fault():
    topics = ("lbe.", "sbe.", "bias.", "game.", "propagation.")
    assert set(FAULTS) == {id for id in catalogue() if id.startswith(topics)}


@pytest.mark.parametrize("id", FAULTS)
def test_a_planted_fault_turns_the_verdict(id, monkeypatch):
    claim, (instances, *fault) = catalogue()[id], FAULTS[id]
    sound = verify_claim(claim, instances=instances)
    assert (sound.verdict, sound.inconclusive) == (claim.expected, 0)
    assert bool(sound.certified) == (claim.expected == "refuted")

    monkeypatch.setattr(*fault)
    monkeypatch.setattr(game, "PLAYS", 2)  # a faulty game would use them all
    faulty = verify_claim(replace(claim, rigorous=None), instances=instances)
    assert {sound.verdict, faulty.verdict} == {"held", "refuted"}


@pytest.mark.parametrize("id", ["lbe.lipschitz", "lbe.smooth", "bias.bound"])
def test_a_tight_bound_cannot_lose_five_percent(id):
    claim = catalogue()[id]
    assert claim.tight
    for case in claim.stored_cases():
        assert all(claim.relations(case))
        assert not all(claim.altered(right=lambda bound: 0.95 * bound).relations(case))
