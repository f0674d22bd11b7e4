"""The shape of the logistic Bellman error G, and of the squared Bellman error that it replaces."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import MDP, QREPS, Relation, at_most, claim, equal, families, logistic_bellman_error, solve
from lpmdp.instances.cases import Case, LossPoint
from lpmdp.losses import squared_bellman_error, squared_estimate
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    backup,
    conditional_entropy,
    greedy_in,
    inner,
    mean,
    norm,
    relative_entropy,
    variance,
)
from lpmdp.theorems import limits
from lpmdp.theorems.examples import bandit, case
from lpmdp.theorems.moments import cubic_term, small_rates, target_variance

points = partial(families.loss_points, reference="any", criterion="both", transition_rewards=True)


@claim(
    "lbe.convex",
    over=points("any", others=["other"]),
    source="talk",
    latex=r"G((1-t)\theta + t\theta') \le (1-t)G(\theta) + tG(\theta')",
)
def logistic_error_is_convex(point: LossPoint, other: Floats) -> Relation:
    """The logistic Bellman error is convex in θ."""
    problem, theta = point
    t = np.array([0, 0.1, 0.5, 0.9, 1])
    G = np.array([logistic_bellman_error(problem, (1 - s) * theta + s * other).value for s in t])
    return at_most(G[1:-1], ((1 - t) * G[0] + t * G[-1])[1:-1])


@claim(
    "lbe.gradient",
    over=points("any", others=["direction"]),
    source="derived",
    latex=r"\nabla G = \Phi^\top (d_\theta - \mu_\theta)",
    test="A central difference whose step moves Q by at most h = 0.0001/(η+α) is within 7(η+α)²h²/6 of the "
    "slope, since the third derivative of G in Q is at most 7(η+α)².",
)
def gradient_is_the_feature_mismatch(point: LossPoint, direction: Floats) -> Relation:
    """The gradient of the logistic Bellman error is Φᵀ(d_θ − μ_θ)."""
    problem, theta = point
    rate, G = problem.eta + problem.alpha, partial(logistic_bellman_error, problem)
    sizes = abs(direction) if problem.basis is None else abs(problem.basis) @ abs(direction)
    u, h = direction / (norm(sizes) or 1), 0.0001 / rate
    slope = (G(theta + h * u).value - G(theta - h * u).value) / (2 * h)
    return at_most(abs(slope - G(theta).gradient @ u), 7 * (rate * h) ** 2 / 6)


@claim(
    "lbe.lipschitz",
    over=points(),
    source="talk",
    latex=r"\|\nabla_Q G\|_1 \le 2",
    tight=True,
    # π_θ takes one action and μ_θ the other.
    examples=lambda: [LossPoint(QREPS(bandit([0, 0])), np.array([4.0, -4.0]))],
)
def gradient_is_bounded(point: LossPoint) -> Relation:
    """The gradient of the logistic Bellman error in Q has 1-norm at most 2."""
    return at_most(norm(logistic_bellman_error(*point).gradient, 1), 2)


def _most_curved() -> list[Case]:
    """One state meets both terms of the bound at γ = 0. Two states that swap meet η(1+γ)² as α → 0."""
    swap = MDP([[[0, 1]], [[1, 0]]], [[0], [0]], 0.75)
    problems = QREPS(bandit([0, 0], discount=0)), QREPS(swap, alpha=1 / 64)
    return [case(LossPoint(problem, np.zeros(2)), direction=[1, -1]) for problem in problems]


@claim(
    "lbe.smooth",
    over=points(others=["direction"]),
    source="derived",
    latex=r"u^\top \nabla_Q^2 G\, u \le (\eta(1+\gamma)^2 + \alpha)\, \|u\|_\infty^2",
    tight=True,
    examples=_most_curved,
)
def curvature_is_bounded(point: LossPoint, direction: Floats) -> Relation:
    """The curvature of the logistic Bellman error along u is at most (η(1+γ)² + α) max|u|²."""
    problem, theta = point
    G, u = logistic_bellman_error(problem, theta), direction
    for _ in range(3):  # each round can only raise the curvature, and ends at a corner of the unit cube
        u = np.where(G.hessian_product(u) < 0, -1.0, 1.0)
    return at_most(u @ G.hessian_product(u), problem.eta * (1 + problem.mdp.discount) ** 2 + problem.alpha)


@claim(
    "lbe.small-eta",
    over=points("any"),
    source="derived",
    latex=r"G = \langle \mu_{\mathrm{ref}}, \Delta \rangle + \frac{\eta}{2} \mathrm{Var}(\Delta)"
    r" + (1-\gamma) \langle \nu_0, V \rangle + O(\eta^2)",
    test="The remainder is at most η² span(Δ)³/(36√3), at η span(Δ) = 1, 0.1, 0.01 and 0.001.",
)
def small_eta_leaves_mean_and_variance(point: LossPoint) -> Iterator[Relation]:
    """Up to O(η²), G is the mean Bellman error, plus η/2 times its variance, plus (1−γ)⟨ν₀, V⟩."""
    problem, theta = point
    mdp, G = problem.mdp, logistic_bellman_error(problem, theta)
    mu = problem.ref_occupancy[mdp.available]
    linear = mu @ G.errors + (1 - mdp.discount) * mdp.initial @ G.values
    for eta in small_rates(G):
        expansion = linear + eta / 2 * variance(mu, G.errors)
        remainder = logistic_bellman_error(problem.replace(eta=eta), theta).value - expansion
        yield at_most(abs(remainder), eta**2 * cubic_term(G))


@claim(
    "lbe.error-identity",
    over=points("any"),
    source="derived",
    latex=r"G(\theta) - \min G = D(\mu^* \| \mu_\theta)/\eta + H(d^* \| \pi_\theta)/\alpha",
    inconclusive=limits.REFUSED_SOLVES,
)
def excess_loss_is_a_divergence(point: LossPoint) -> Relation:
    """G(θ) − min G = D(μ*‖μ_θ)/η + H(d*‖π_θ)/α, where (μ*, d*) solves this step's problem."""
    problem, theta = point
    mdp, G, best = problem.mdp, logistic_bellman_error(problem, theta), solve(problem)
    D = relative_entropy(best.log_occupancy, G.log_mu, logs=True)
    H = conditional_entropy(np.log(best.mirror), mdp.to_table(G.log_policy, -np.inf), logs=True)
    return equal(G.value - best.objective, D / problem.eta + H / problem.alpha)


def _kinked() -> list[Case]:
    """Both errors are negative, and max Q shrinks them on either side of the tie."""
    return [case(LossPoint(QREPS(bandit([-2, -2])), np.array([1.0, -1.0])), other=[-1, 1])]


@claim(
    "sbe.convex",
    over=families.loss_points(others=["other"]),
    source="talk",
    expected="refuted",
    latex=r"L((Q + Q')/2) \le (L(Q) + L(Q'))/2, \quad L(Q) = \mathbb{E}_\mu (r + \gamma P \max Q - Q)^2",
    examples=_kinked,
)
def squared_error_is_convex(point: LossPoint, other: Floats) -> Relation:
    """The squared Bellman error is convex in Q. The talk points out that this is false."""
    problem, theta = point
    mdp, first, last = problem.mdp, problem.mdp.to_table(theta), problem.mdp.to_table(other)

    def loss(Q: Floats) -> float:
        return inner(problem.ref_occupancy, (backup(mdp, mean(greedy_in(mdp, Q), Q)) - Q) ** 2)

    return at_most(loss((first + last) / 2), (loss(first) + loss(last)) / 2)


@claim(
    "sbe.bias",
    over=points("any"),
    source="derived",
    latex=r"\mathbb{E}\,\hat L(Q) - L(Q) = \mathbb{E}_\mu \mathrm{Var}(r + \gamma \max Q(x'))",
)
def squared_estimate_is_too_large(point: LossPoint) -> Relation:
    """The one-sample estimate of the squared Bellman error is too large by E_μ Var(r + γ max Q(x')).

    With rewards that do not depend on x' that is γ² E_μ Var(max Q(x')), which no parameter shrinks.
    """
    problem, theta = point
    exact = squared_bellman_error(problem, theta)
    return equal(squared_estimate(problem, theta).value, exact.value + target_variance(problem, exact.values))
