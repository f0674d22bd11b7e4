"""The shape of the logistic Bellman error G, and of the squared Bellman error that it replaces."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp.claims.statements.claim import Enclosure, claim
from lpmdp.claims.statements.relations import Relation, at_most, equal
from lpmdp.instances import families
from lpmdp.instances.cases import LossPoint
from lpmdp.losses import logistic_bellman_error, squared_bellman_error, squared_estimate
from lpmdp.model.divergences import conditional_entropy, relative_entropy
from lpmdp.numerics.arrays import Floats
from lpmdp.solvers.regularised.solve import solve_regularised
from lpmdp.theorems import witnesses
from lpmdp.theorems.moments import ROUNDING, cubic_term, magnitude, next_step_variance, small_rates, variance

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
    first, last = logistic_bellman_error(problem, theta), logistic_bellman_error(problem, other)
    t = np.array([0.1, 0.5, 0.9])
    between = [logistic_bellman_error(problem, (1 - s) * theta + s * other).value for s in t]
    return at_most(
        between, (1 - t) * first.value + t * last.value, scale=magnitude(first, last), tolerance=ROUNDING
    )


@claim(
    "lbe.gradient",
    over=points("any", others=["direction"]),
    source="derived",
    latex=r"\nabla G = \Phi^\top (d_\theta - \mu_\theta)",
    test="A fourth-order central difference whose step moves Q by at most 0.003/(η+α).",
)
def gradient_is_the_feature_mismatch(point: LossPoint, direction: Floats) -> Relation:
    """The gradient of the logistic Bellman error is Φᵀ(d_θ − μ_θ)."""
    problem, theta = point
    sizes = np.abs(direction) if problem.basis is None else abs(problem.basis) @ np.abs(direction)
    u, h = direction / (sizes.max() or 1.0), 0.003 / (problem.eta + problem.alpha)
    G = {k: logistic_bellman_error(problem, theta + k * h * u).value for k in (-2, -1, 1, 2)}
    slope = (8 * (G[1] - G[-1]) - (G[2] - G[-2])) / (12 * h)
    return equal(slope, logistic_bellman_error(problem, theta).gradient @ u, scale=1.0, tolerance=1e-7)


@claim(
    "lbe.lipschitz",
    over=points(),
    source="talk",
    latex=r"\|\nabla_Q G\|_1 \le 2",
    tight=True,
    examples=witnesses.steepest,
)
def gradient_is_bounded(point: LossPoint) -> Relation:
    """The gradient of the logistic Bellman error in Q has 1-norm at most 2."""
    return at_most(np.abs(logistic_bellman_error(*point).gradient).sum(), 2.0, tolerance=1e-10)


@claim(
    "lbe.smooth",
    over=points(others=["direction"]),
    source="derived",
    latex=r"u^\top \nabla_Q^2 G\, u \le (\eta(1+\gamma)^2 + \alpha)\, \|u\|_\infty^2",
    tight=True,
    examples=witnesses.most_curved,
)
def curvature_is_bounded(point: LossPoint, direction: Floats) -> Relation:
    """The curvature of the logistic Bellman error along u is at most (η(1+γ)² + α) max|u|²."""
    problem, theta = point
    loss, u = logistic_bellman_error(problem, theta), direction
    for _ in range(3):  # each round can only raise the curvature, and ends at a corner of the unit cube
        u = np.where(loss.hessian_product(u) < 0, -1.0, 1.0)
    bound = problem.eta * (1 + problem.mdp.discount) ** 2 + problem.alpha
    return at_most(u @ loss.hessian_product(u), bound, tolerance=1e-10)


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
    mdp, loss, mu = problem.mdp, logistic_bellman_error(problem, theta), np.exp(problem.log_ref_occupancy)
    linear = mu @ loss.errors + (1 - mdp.discount) * mdp.initial @ loss.values
    for eta in small_rates(loss):
        expansion = linear + eta / 2 * variance(mu, loss.errors)
        remainder = logistic_bellman_error(problem.replace(eta=eta), theta).value - expansion
        yield at_most(abs(remainder), eta**2 * cubic_term(loss), scale=magnitude(loss), tolerance=ROUNDING)


@claim(
    "lbe.error-identity",
    over=points("any"),
    source="derived",
    latex=r"G(\theta) - \min G = D(\mu^* \| \mu_\theta)/\eta + H(d^* \| \pi_\theta)/\alpha",
)
def excess_loss_is_a_divergence(point: LossPoint) -> Relation:
    """G(θ) − min G = D(μ*‖μ_θ)/η + H(d*‖π_θ)/α, where (μ*, d*) solves this step's problem."""
    problem, theta = point
    loss, best = logistic_bellman_error(problem, theta), solve_regularised(problem)
    log_d = best.log_occupancy if best.log_d is None else best.log_d
    D = relative_entropy(best.log_occupancy, loss.log_mu)
    H = conditional_entropy(problem.mdp, log_d, loss.log_policy)
    scale = magnitude(loss) + 1 / problem.eta + 1 / problem.alpha
    return equal(loss.value - best.objective, D / problem.eta + H / problem.alpha, scale=scale)


def _enclose_convexity(point: LossPoint, other: Floats) -> tuple[Enclosure, Enclosure]:
    from lpmdp.certify.statements import squared_error_convexity

    return squared_error_convexity(*point, other)


@claim(
    "sbe.convex",
    over=families.loss_points(others=["other"]),
    source="talk",
    expected="refuted",
    latex=r"L((Q + Q')/2) \le (L(Q) + L(Q'))/2, \quad L(Q) = \mathbb{E}_\mu (r + \gamma P \max Q - Q)^2",
    examples=witnesses.kinked,
    rigorous=_enclose_convexity,
)
def squared_error_is_convex(point: LossPoint, other: Floats) -> Relation:
    """The squared Bellman error is convex in Q. The talk says that it is not."""
    problem, q = point
    first, middle, last = (squared_bellman_error(problem, x) for x in (q, (q + other) / 2, other))
    return at_most(
        middle.value, (first.value + last.value) / 2, scale=magnitude(first, last) ** 2, tolerance=ROUNDING
    )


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
    bias = squared_estimate(problem, theta).value - exact.value
    return equal(
        bias, next_step_variance(problem, exact.values), scale=magnitude(exact) ** 2, tolerance=ROUNDING
    )
