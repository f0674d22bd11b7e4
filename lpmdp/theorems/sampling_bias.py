"""What sampling does to the logistic Bellman error G. Ĝ is the empirical loss, and G̃ its limit as N → ∞."""

from collections.abc import Iterator

import numpy as np

from lpmdp import (
    MDP,
    QREPS,
    Relation,
    at_most,
    claim,
    families,
    minimise,
    models,
    sample_transitions,
    solve,
)
from lpmdp.instances.cases import LossPoint
from lpmdp.losses import empirical_loss, limit_loss, limit_terms, logistic_bellman_error
from lpmdp.theorems import limits
from lpmdp.theorems.loss_shape import points
from lpmdp.theorems.moments import cubic_term, error_span, small_rates, target_span, target_variance

DELTA = 1e-12  # the chance that one statistical comparison fails although its claim is true
SEEDS = {"seed": range(2**31)}
ON_POLICY = {"the reference is a policy's occupancy": lambda problem: problem.on_policy}


def _coin_toss() -> list[LossPoint]:
    """A fair coin picks the next state, which is where Hoeffding's lemma is exact as η → 0."""
    mdp = MDP(np.full((2, 1, 2), 0.5), [[0], [0]], 0.5)
    return [LossPoint(QREPS(mdp, eta=0.25), np.array([1.0, 0.0]))]


@claim(
    "bias.bound",
    over=points("any"),
    source="derived",
    latex=r"0 \le \tilde G - G \le \eta w^2/8, \quad w \le \gamma\, \mathrm{span}(V_\theta)",
    tight=True,
    examples=_coin_toss,
)
def bias_is_of_order_eta(point: LossPoint) -> Iterator[Relation]:
    """The double-sampling bias lies between 0 and η γ² span(V)² / 8. This is the talk's O(η).

    The check is sharper, and serves rewards that depend on x' too: for γ span(V) it takes w, the largest span
    of r + γV(x') over the successors of one pair.
    """
    problem, theta = point
    exact = logistic_bellman_error(problem, theta)
    bias, w = limit_loss(problem, theta).value - exact.value, target_span(problem.mdp, exact.values)
    yield at_most(0, bias, label="Jensen")
    yield at_most(bias, problem.eta * w**2 / 8, label="Hoeffding")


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
    leading, cubic = target_variance(problem, exact.values) / 2, cubic_term(limit) + cubic_term(exact)
    for eta in small_rates(limit):
        small = problem.replace(eta=eta)
        bias = limit_loss(small, theta).value - logistic_bellman_error(small, theta).value
        yield at_most(abs(bias - eta * leading), eta**2 * cubic)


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
        yield at_most(deviation, width * np.sqrt(np.log(2 / DELTA) / (2 * N)), label=f"N = {N:,}")


@claim(
    "bias.optimisation-error",
    over=families.qreps_problems("any", criterion="both", transition_rewards=True),
    source="derived",
    latex=r"G(\arg\min \tilde G) - \min G \le \eta \gamma^2\, \mathrm{span}(V_{\theta^*})^2/8",
    assumes=ON_POLICY,  # then both losses have a minimiser
    max_pairs=50_000,
    too_costly=limits.limit_loss,
)
def biased_minimiser_is_nearly_optimal(problem: QREPS) -> Relation:
    """The minimiser of the limit loss has ε ≤ η γ² span(V*)² / 8, where V* is V_θ at the minimiser of G.

    This is the talk's ε = O(η). As in ``bias.bound``, the check takes the sharper w for γ span(V*).
    """
    best, biased = solve(problem), minimise(limit_terms(problem))
    error = logistic_bellman_error(problem, biased.theta).value - best.objective
    return at_most(error, problem.eta * target_span(problem.mdp, best.values) ** 2 / 8)


def _risky_action() -> list[QREPS]:
    """The Q-REPS authors' stochastic two-state model, with rewards scaled to [0, 1]."""
    mdp = models.two_state_stochastic(discount=0.9).replace(rewards=[[4 / 9, 1], [0, 0]])
    return [QREPS(mdp, eta=0.001, alpha=0.001)]


@claim(
    "bias.policy-direction",
    over=families.qreps_problems(rates=(1e-4, 1e-2), max_discount=0.95),
    source="derived",
    expected="refuted",
    latex=r"\langle \tilde\pi - \pi_{\mathrm{ref}},\, \pi^* - \pi_{\mathrm{ref}} \rangle \ge 0",
    assumes=ON_POLICY,
    examples=_risky_action,
    max_pairs=50_000,
    too_costly=limits.limit_loss,
    test="The two steps s and s̃ have ⟨s, s̃⟩ ≥ 0, with states weighted by the reference. They are measured in "
    "units of min(η, α) max|r|, and η and α are at most 0.01 over the scale of the rewards.",
)
def biased_step_points_the_right_way(problem: QREPS) -> Relation:
    """For small η the limit loss moves the policy the same way as the exact loss.

    It need not: the bias of the loss is O(η), but so is the signal.
    """
    mdp, nu = problem.mdp, problem.ref_occupancy.sum(axis=1)
    exact_step = solve(problem).policy - problem.ref_policy
    biased_step = mdp.to_table(minimise(limit_terms(problem)).loss.pi) - problem.ref_policy
    unit = min(problem.eta, problem.alpha) * mdp.reward_scale
    return at_most(0, nu @ (exact_step * biased_step).sum(axis=1) / unit**2)
