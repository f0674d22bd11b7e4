"""What sampling does to the logistic Bellman error G. Ĝ is the empirical loss, and G̃ its limit as N → ∞."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from lpmdp.claims.statements.claim import Enclosure, claim
from lpmdp.claims.statements.relations import Relation, at_most
from lpmdp.instances import families
from lpmdp.instances.cases import LossPoint
from lpmdp.losses import empirical_loss, limit_loss, limit_terms, logistic_bellman_error
from lpmdp.model.flow import outflow
from lpmdp.model.problems import QREPS
from lpmdp.model.samples import sample_transitions
from lpmdp.numerics.arrays import Floats
from lpmdp.solvers.regularised.solve import solve_regularised
from lpmdp.solvers.sampled.barrier import newton
from lpmdp.solvers.sampled.minimum import Minimum
from lpmdp.solvers.steps import theta_of
from lpmdp.theorems import witnesses
from lpmdp.theorems.inexact import require_few_transitions
from lpmdp.theorems.loss_shape import points
from lpmdp.theorems.moments import (
    ROUNDING,
    cubic_term,
    error_span,
    magnitude,
    next_step_span,
    next_step_variance,
    small_rates,
)

DELTA = 1e-12  # the chance that one statistical comparison fails although its claim is true
SEEDS = {"seed": range(2**31)}
_ON_POLICY = {"the reference is a policy's occupancy": lambda problem: problem.on_policy}


@claim(
    "bias.bound",
    over=points("any"),
    source="derived",
    latex=r"0 \le \tilde G - G \le \eta w^2/8, \quad w \le \gamma\, \mathrm{span}(V_\theta)",
    tight=True,
    examples=witnesses.coin_toss,
)
def bias_is_of_order_eta(point: LossPoint) -> Iterator[Relation]:
    """The double-sampling bias lies between 0 and η γ² span(V)² / 8. This is the talk's O(η).

    The check is sharper, and serves rewards that depend on x' too: for γ span(V) it takes w, the largest span
    of r + γV(x') over the successors of one pair.
    """
    problem, theta = point
    exact, limit = logistic_bellman_error(problem, theta), limit_loss(problem, theta)
    bias, w = limit.value - exact.value, next_step_span(problem.mdp, exact.values)
    yield at_most(0, bias, scale=magnitude(limit), tolerance=ROUNDING, label="Jensen")
    yield at_most(bias, problem.eta * w**2 / 8, scale=magnitude(limit), tolerance=ROUNDING, label="Hoeffding")


@claim(
    "bias.leading-order",
    over=points("any"),
    source="derived",
    latex=r"(\tilde G - G)/\eta \to \frac{1}{2} \mathbb{E}\,\mathrm{Var}(r + \gamma V_\theta(x'))",
    test="The remainder of G̃ − G is at most η² (span(Δ̂)³ + span(Δ)³)/(36√3), at η span(Δ̂) = 1, 0.1, "
    "0.01 and 0.001.",
)
def bias_is_half_the_variance(point: LossPoint) -> Iterator[Relation]:
    """As η → 0 the bias over η tends to half of E Var(r + γV(x')), which is 0 in a deterministic model."""
    problem, theta = point
    exact, limit = logistic_bellman_error(problem, theta), limit_loss(problem, theta)
    leading, cubic = next_step_variance(problem, exact.values) / 2, cubic_term(limit) + cubic_term(exact)
    for eta in small_rates(limit):
        small = problem.replace(eta=eta)
        bias = limit_loss(small, theta).value - logistic_bellman_error(small, theta).value
        yield at_most(abs(bias - eta * leading), eta**2 * cubic, scale=magnitude(limit), tolerance=ROUNDING)


@claim(
    "bias.concentration",
    over=points("any", parameters=SEEDS),
    source="derived",
    latex=r"|\hat G - \tilde G| \le \frac{e^{\eta w} - 1}{\eta} \sqrt{\frac{\log(2/\delta)}{2N}}",
    false_alarm=2 * 100 * DELTA,
    test=f"One draw each of N = 100 and N = 20,000 transitions, with δ = {DELTA:g}.",
)
def empirical_loss_concentrates(point: LossPoint, seed: int) -> Iterator[Relation]:
    """For a fixed θ, with probability 1 − δ, |Ĝ − G̃| ≤ ((e^{ηw} − 1)/η) √(log(2/δ)/2N), where w = span(Δ̂)."""
    problem, theta = point
    limit = limit_loss(problem, theta)
    width = np.expm1(min(problem.eta * error_span(limit), 100)) / problem.eta  # the cap only lowers the bound
    for N in (100, 20_000):
        samples = sample_transitions(problem.mdp, problem.ref_occupancy, N, seed=[seed, N])
        deviation = abs(empirical_loss(problem, theta, samples).value - limit.value)
        bound = width * np.sqrt(np.log(2 / DELTA) / (2 * N))
        yield at_most(deviation, bound, scale=magnitude(limit), tolerance=ROUNDING, label=f"N = {N:,}")


def _limit_minimum(problem: QREPS) -> Minimum:
    require_few_transitions(problem.mdp)
    return newton(limit_terms(problem))


@claim(
    "bias.optimisation-error",
    over=families.qreps_problems("any", criterion="both", transition_rewards=True),
    source="derived",
    latex=r"G(\arg\min \tilde G) - \min G \le \eta \gamma^2\, \mathrm{span}(V_{\theta^*})^2/8",
    assumes=_ON_POLICY,  # then both losses have a minimiser
    max_pairs=50_000,
)
def biased_minimiser_is_nearly_optimal(problem: QREPS) -> Relation:
    """The minimiser of the limit loss has ε ≤ η γ² span(V*)² / 8, where V* is V_θ at the minimiser of G.

    This is the talk's ε = O(η). As in ``bias.bound``, the check takes the sharper w for γ span(V*).
    """
    best, biased = solve_regularised(problem), _limit_minimum(problem)
    loss = logistic_bellman_error(problem, biased.theta)
    w = next_step_span(problem.mdp, best.values)
    return at_most(
        loss.value - best.objective, problem.eta * w**2 / 8, scale=magnitude(loss) + 1 / problem.eta
    )


def _alignment(problem: QREPS, exact: Floats, biased: Floats) -> tuple[float, float]:
    """⟨s, s̃⟩ and (|s|² + |s̃|²)/2 for the steps to two log-policies, with states weighed by the reference."""
    mdp, before = problem.mdp, np.exp(problem.log_ref_policy)
    nu = outflow(mdp, np.exp(problem.log_ref_occupancy))[mdp.pair_state]
    s, t = np.exp(exact) - before, np.exp(biased) - before
    return float(nu @ (s * t)), float(nu @ (s**2 + t**2) / 2)


def _enclose_direction(problem: QREPS) -> tuple[Enclosure, Enclosure]:
    from lpmdp.certify.statements import policy_direction

    exact, biased = solve_regularised(problem), _limit_minimum(problem)
    low, high = policy_direction(problem, theta_of(exact), biased.theta)[1]
    size = Fraction(_alignment(problem, exact.log_policy, biased.loss.log_policy)[1])
    return (size - high, size - low), (size, size)


@claim(
    "bias.policy-direction",
    over=families.qreps_problems(rates=(1e-4, 1e-2), max_discount=0.95),
    source="derived",
    expected="refuted",
    latex=r"\langle \tilde\pi - \pi_{\mathrm{ref}},\, \pi^* - \pi_{\mathrm{ref}} \rangle \ge 0",
    assumes=_ON_POLICY,
    examples=witnesses.risky_action,
    rigorous=_enclose_direction,
    max_pairs=50_000,
    test="The steps s and s̃ make an angle of at most 90°, written |s − s̃|²/2 ≤ (|s|² + |s̃|²)/2, with η and α "
    "at most 0.01 over the rewards' scale.",
)
def biased_step_points_the_right_way(problem: QREPS) -> Relation:
    """For small η the limit loss moves the policy the same way as the exact loss.

    It need not: the bias of the loss is O(η), but so is the signal.
    """
    exact, biased = solve_regularised(problem), _limit_minimum(problem)
    product, size = _alignment(problem, exact.log_policy, biased.loss.log_policy)
    return at_most(
        size - product, size, scale=(min(problem.eta, problem.alpha) * problem.mdp.reward_scale) ** 2
    )
