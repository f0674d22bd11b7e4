"""The two-player game for the empirical loss Ĝ: a learner picks θ, and a sampler weighs the samples."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.special import entr, softmax

from lpmdp import (
    MDP,
    QREPS,
    Relation,
    Samples,
    at_most,
    claim,
    equal,
    families,
    learner_direction,
    minimise,
    play_game,
    programs,
    sample_transitions,
)
from lpmdp.instances.cases import LossPoint
from lpmdp.losses import Loss, empirical_loss, empirical_terms
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import span
from lpmdp.theorems.examples import bandit, case
from lpmdp.theorems.loss_shape import points
from lpmdp.theorems.sampling_bias import DELTA, SEEDS

DRAWS = 40_000
PLAYS = math.ceil(-math.log2(DELTA))  # each fails with probability at most 1/2, by Markov's inequality


def few_samples(problem: QREPS, seed: int) -> Samples:
    return sample_transitions(problem.mdp, problem.ref_occupancy, 30, seed=[seed, 0])


def sample_errors(mdp: MDP, samples: Samples, loss: Loss) -> Floats:
    """Δ̂ = r + γV(x') − Q(x, a), for each sample."""
    return samples.rewards + mdp.discount * loss.values[samples.next_states] - loss.q[samples.pairs]


@claim(
    "game.value",
    over=points("any", parameters=SEEDS),
    source="talk",
    latex=r"\hat G(\theta) = \max_z \sum_n z_n (\hat\Delta_n - \log(N z_n)/\eta)"
    r" + (1-\gamma)\langle \nu_0, V_\theta \rangle",
    instances=40,
)
def inner_maximum_is_the_empirical_loss(point: LossPoint, seed: int) -> Iterator[Relation]:
    """The sampler's maximum, solved in CVXPY, equals Ĝ and is attained at the best response z ∝ e^{ηΔ̂}."""
    problem, theta = point
    mdp, eta, samples = problem.mdp, problem.eta, few_samples(problem, seed)
    loss = empirical_loss(problem, theta, samples)
    errors = sample_errors(mdp, samples, loss)
    most, z = programs.best_response(errors, eta).solve(), softmax(eta * errors)
    yield equal(most, loss.value - (1 - mdp.discount) * mdp.initial @ loss.values, label="value")
    yield equal(most, z @ errors + (entr(z).sum() - np.log(len(z))) / eta, label="best response")


@claim(
    "game.gradient",
    over=points("any", parameters=SEEDS),
    source="talk",
    latex=r"\mathbb{E}[\gamma\phi(x'_n,a') - \phi(x_n,a_n) + (1-\gamma)\phi(\bar x,\bar a)] = \nabla \hat G",
    instances=20,
    false_alarm=20 * DELTA,
    test=f"The mean of {DRAWS:,} directions is within Bernstein's bound of ∇Ĝ in every weight, "
    f"with δ = {DELTA:g}.",
)
def learner_is_unbiased(point: LossPoint, seed: int) -> Relation:
    """Against the best response, the learner's direction is an unbiased estimate of ∇Ĝ."""
    problem, theta = point
    samples, Phi = few_samples(problem, seed), problem.basis
    loss = empirical_loss(problem, theta, samples)
    average = learner_direction(loss.terms, theta, DRAWS, seed=[seed, 1])
    # A direction is a point of mean Φᵀd less a point of mean Φᵀμ, and neither leaves the features' hull.
    z = softmax(problem.eta * sample_errors(problem.mdp, samples, loss))
    mass = loss.d + np.bincount(samples.pairs, z, len(loss.d))
    variance, size = (2 * mass, 1) if Phi is None else (2 * mass @ Phi**2, abs(Phi).max(axis=0))
    share = math.log(2 * len(theta) / DELTA) / DRAWS
    return at_most(abs(average - loss.gradient), np.sqrt(2 * variance * share) + 8 * size * share / 3)


def step_and_gap(problem: QREPS, samples: Samples, bound: float, rounds: int) -> tuple[float, float]:
    """The learner's step over the box max |θ| ≤ bound, and the expected gap that it leaves at most.

    Projected descent with step a, directions no longer than L and iterates weighted by t leaves
    D²/(aT) + aL²/2 in a box of diameter D. A sampler of step η/2 trails its best response, which by
    Hoeffding's lemma adds at most η(aL² + span(r)/T)².
    """
    Phi = problem.basis
    D = 2 * bound * math.sqrt(problem.mdp.n_pairs if Phi is None else Phi.shape[1])
    L = math.sqrt(2) if Phi is None else math.hypot(*np.ptp(Phi, axis=0)) or 1.0
    step = D / L * math.sqrt(2 / rounds)
    return step, step * L**2 + problem.eta * (step * L**2 + span(samples.rewards) / rounds) ** 2


@claim(
    "game.convergence",
    over=families.qreps_problems(
        "any",
        max_states=3,
        max_actions=2,
        min_actions=2,
        rates=(0.3, 30),
        criterion="both",
        transition_rewards=True,
        parameters={"box": (0.5, 4.0), **SEEDS},
    ),
    source="talk",
    latex=r"\mathbb{E}\,\hat G(\bar\theta_T) - \min \hat G \le DL\sqrt{2/T} + O(1/T)",
    assumes={"at most 100 weights": lambda problem: problem.basis is not None or problem.mdp.n_pairs <= 100},
    # The minimum lies inside the box and well below Ĝ(0), so a learner that goes astray cannot pass.
    examples=lambda: [case(QREPS(bandit([1, 0]), 3.0, 3.0), box=1.5, seed=0)],
    instances=12,
    false_alarm=13 * 4 * DELTA,
    test=f"After T = 1,000 and T = 100,000 rounds over a box, one of up to {PLAYS} independent plays is "
    "within twice the bound on the expected gap. D is the box's diameter, and L the longest direction.",
)
def averaged_learner_converges(problem: QREPS, box: float, seed: int) -> Iterator[Relation]:
    """With either sampler, the averaged θ approaches the minimum of Ĝ like 1/√T."""
    samples, bound = few_samples(problem, seed), box / problem.eta
    terms = empirical_terms(problem, samples)
    least = minimise(terms, bound=bound).value
    for sampler, rate in (("exponentiated-gradient", problem.eta / 2), ("best-response", None)):
        for rounds in (1000, 100_000):
            step, expected = step_and_gap(problem, samples, bound, rounds)
            for play in range(PLAYS):
                played = play_game(
                    terms,
                    rounds,
                    sampler,
                    learner_step=step,
                    sampler_step=rate,
                    bound=bound,
                    seed=[seed, 1, play],
                )
                if played.value - least <= 2 * expected:
                    break
            yield at_most(played.value - least, 2 * expected, label=f"{sampler}, T = {rounds:,}")
