"""The two-player game for the empirical loss Ĝ: a learner picks θ, and a sampler weighs the samples."""

import math
from collections.abc import Iterator

import numpy as np

from lpmdp import programs
from lpmdp.claims.statements.claim import claim
from lpmdp.claims.statements.relations import Relation, at_most, equal
from lpmdp.instances import families
from lpmdp.instances.cases import LossPoint
from lpmdp.losses import Loss, empirical_terms
from lpmdp.model.loss_terms import Terms
from lpmdp.model.problems import QREPS
from lpmdp.model.samples import Samples, sample_transitions
from lpmdp.numerics.arrays import dense, span
from lpmdp.solvers.sampled.barrier import newton
from lpmdp.solvers.sampled.game import SAMPLERS, learner_direction, play_game
from lpmdp.theorems import witnesses
from lpmdp.theorems.bias import DELTA, SEEDS
from lpmdp.theorems.loss_shape import points
from lpmdp.theorems.moments import magnitude

SAMPLES = 30
DRAWS = 40_000
PLAYS = math.ceil(-math.log2(DELTA))  # each fails with probability at most 1/2, by Markov's inequality


def _samples(problem: QREPS, seed: int) -> Samples:
    return sample_transitions(problem.mdp, problem.ref_occupancy, SAMPLES, seed=[seed, 0])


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
    mdp, eta, samples = problem.mdp, problem.eta, _samples(problem, seed)
    loss = Loss(empirical_terms(problem, samples), theta)
    errors = samples.rewards + mdp.discount * loss.values[samples.next_states] - loss.q[samples.pairs]
    start, scale = (1 - mdp.discount) * mdp.initial @ loss.values, magnitude(loss) + 1 / eta
    most = programs.best_response(errors, eta).solve().objective + start
    response = loss.mu @ (loss.errors - (loss.log_mu - loss.terms.log_weights) / eta) + start
    yield equal(most, loss.value, scale=scale, tolerance=1e-6, label="value")
    yield equal(most, response, scale=scale, tolerance=1e-6, label="best response")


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
    loss, Phi = Loss(empirical_terms(problem, _samples(problem, seed)), theta), problem.basis
    mean = learner_direction(loss.terms, theta, DRAWS, seed=[seed, 1])
    # A direction is a point of mean Φᵀd less a point of mean Φᵀμ, and neither leaves the features' hull.
    mass = loss.d + np.bincount(loss.terms.taken, loss.mu, len(loss.q))
    variance, size = (2 * mass, 1.0) if Phi is None else (2 * mass @ Phi**2, np.abs(dense(Phi)).max(axis=0))
    share = math.log(2 * len(theta) / DELTA) / DRAWS
    bound = np.sqrt(2 * variance * share) + 8 * size * share / 3
    return at_most(np.abs(mean - loss.gradient), bound, scale=size)


def _tuned(terms: Terms, box: float, rounds: int) -> tuple[float, float]:
    """The learner's step, and the bound that it gives on the expected gap.

    Projected descent with step a, directions no longer than L and iterates weighted by t leaves
    D²/(aT) + aL²/2 in a box of diameter D. A sampler of step η/2 trails its best response, which by
    Hoeffding's lemma adds at most η(aL² + span(r)/T)².
    """
    D = 2 * box * math.sqrt(terms.size)
    L = math.sqrt(2) if terms.features is None else math.hypot(*np.ptp(dense(terms.features), axis=0)) or 1.0
    step = D / L * math.sqrt(2 / rounds)
    return step, step * L**2 + terms.eta * (step * L**2 + span(terms.rewards) / rounds) ** 2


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
    examples=witnesses.far_from_zero,
    instances=12,
    false_alarm=13 * 4 * DELTA,
    test=f"After T = 1,000 and T = 100,000 rounds over a box, one of up to {PLAYS} independent plays is "
    "within twice the bound on the expected gap. D is the box's diameter, and L the longest direction.",
)
def averaged_learner_converges(problem: QREPS, box: float, seed: int) -> Iterator[Relation]:
    """With either sampler, the averaged θ approaches the minimum of Ĝ like 1/√T."""
    terms = empirical_terms(problem, _samples(problem, seed))
    best = newton(terms, box / problem.eta)
    for sampler, sampler_step in zip(SAMPLERS, (problem.eta / 2, None), strict=True):
        for rounds in (1000, 100_000):
            step, expected = _tuned(terms, best.bound, rounds)
            for play in range(PLAYS):
                played = play_game(
                    terms,
                    rounds,
                    sampler,
                    learner_step=step,
                    sampler_step=sampler_step,
                    bound=best.bound,
                    seed=[seed, 1, play],
                )
                if played.value - best.value <= 2 * expected:
                    break
            label = f"{sampler}, T = {rounds:,}"
            yield at_most(
                played.value - best.value,
                2 * expected,
                scale=magnitude(best.loss),
                doubt=best.gap,
                label=label,
            )
