"""Policies and their occupancies. ν^π is the state marginal of d^π, and A^π = Q^π − V^π."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import MDP, Relation, at_most, claim, draws, equal, families
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    advantages,
    expected_return,
    flow_residual,
    greedy,
    inner,
    mean,
    norm,
    occupancy,
    optimal_policy,
    optimal_return,
    policy_of,
    policy_values,
    span,
    state_occupancy,
    total_variation,
)
from lpmdp.theorems.examples import bandit, case, deterministic

known = partial(claim, source="literature", instances=60)
WITH_POLICY = families.mdps(parameters={"policy": draws.policy()})
WITH_TWO_POLICIES = WITH_POLICY.with_parameters(other=draws.policy())
# The reward takes action 1 twice: once to reach state 1, and once there.
_TWO_STEPS = deterministic([[0, 1], [1, 1]], [[0, 0], [0, 1]], discount=0.5)


@known(
    "policy.difference",
    over=WITH_TWO_POLICIES,
    after="Kakade, Langford",
    latex=r"R(\pi') - R(\pi) = \langle d^{\pi'}, A^\pi \rangle",
)
def performance_difference(mdp: MDP, policy: Floats, other: Floats) -> Relation:
    """The performance difference lemma: R(π′) − R(π) = ⟨d^π′, A^π⟩."""
    difference = expected_return(mdp, other) - expected_return(mdp, policy)
    return equal(difference, inner(occupancy(mdp, other), advantages(mdp, policy)))


@known(
    "policy.improvement",
    over=WITH_POLICY,
    after="Howard",
    latex=r"V^{\pi'} \ge V^\pi",
)
def greedy_step_improves(mdp: MDP, policy: Floats) -> Relation:
    """Policy improvement: a policy π′ that is greedy for V^π has V^π′ ≥ V^π."""
    V = policy_values(mdp, policy)
    return at_most(V, policy_values(mdp, greedy(mdp, V)))


@known(
    "policy.gradient",
    over=WITH_TWO_POLICIES,
    after="Sutton et al.",
    latex=r"\frac{d}{dt} R(\pi + t(\pi' - \pi)) = \sum \nu^\pi \pi' A^\pi",
    test="With g = Σ_a π′A^π, the difference quotient is within tγ span(g)/(1−γ) of the derivative, at "
    "t = (1−γ)/10 and t = (1−γ)/1000.",
)
def policy_gradient(mdp: MDP, policy: Floats, other: Floats) -> Iterator[Relation]:
    """The policy gradient theorem: the derivative of R at π towards π′ is Σ ν^π π′ A^π."""
    g, R = mean(other, advantages(mdp, policy)), expected_return(mdp, policy)
    derivative = state_occupancy(mdp, policy) @ g
    for t in ((1 - mdp.discount) / 10, (1 - mdp.discount) / 1000):
        quotient = (expected_return(mdp, (1 - t) * policy + t * other) - R) / t
        yield at_most(abs(quotient - derivative), t * mdp.discount * span(g) / (1 - mdp.discount))


@known(
    "policy.gradient-domination",
    over=WITH_POLICY,
    after="Agarwal et al.",
    latex=r"R^* - R(\pi) \le \|\nu^*/\nu^\pi\| \sum_x \nu^\pi \max_a A^\pi",
    test="Both sides are divided by ‖ν*/ν^π‖, which may be infinite.",
    tight=True,
    examples=lambda: [case(bandit([0, 1]), policy=[[1, 0]])],
)
def gradient_domination(mdp: MDP, policy: Floats) -> Relation:
    """Gradient domination: R* − R(π) ≤ ‖ν*/ν^π‖ Σ_x ν^π max_a A^π."""
    nu, best = state_occupancy(mdp, policy), state_occupancy(mdp, optimal_policy(mdp))
    coverage = np.min(nu[best > 0] / best[best > 0])
    shortfall = optimal_return(mdp) - expected_return(mdp, policy)
    return at_most(coverage * shortfall, nu @ advantages(mdp, policy).max(axis=1))


@known(
    "policy.concave",
    over=WITH_TWO_POLICIES,
    after="Agarwal et al.",
    expected="refuted",
    latex=r"(R(\pi) + R(\pi'))/2 \le R((\pi + \pi')/2)",
    examples=lambda: [case(_TWO_STEPS, policy=[[1, 0], [1, 0]], other=[[0, 1], [0, 1]])],
)
def return_is_concave(mdp: MDP, policy: Floats, other: Floats) -> Relation:
    """The return R is concave in the policy.

    It is not, where a reward takes two choices in a row. It is linear in the occupancy.
    """
    average = (expected_return(mdp, policy) + expected_return(mdp, other)) / 2
    return at_most(average, expected_return(mdp, (policy + other) / 2))


@known(
    "policy.line",
    over=WITH_TWO_POLICIES.with_parameters(place=(0, 1), t=(0, 1)),
    after="Dadashi et al.",
    latex=r"V^{(1-t)\pi + t\pi'} \in [V^\pi, V^{\pi'}]",
    test="``place`` picks the state at which the policies differ, as a share of the way through the states.",
)
def line_theorem(mdp: MDP, policy: Floats, other: Floats, place: float, t: float) -> Iterator[Relation]:
    """Two policies that differ at one state have ordered values, and their mixtures' values lie on the
    segment between."""
    x, V = round(place * (mdp.n_states - 1)), policy_values(mdp, policy)
    other = np.where((np.arange(mdp.n_states) == x)[:, None], other, policy)
    whole, part = policy_values(mdp, other) - V, policy_values(mdp, (1 - t) * policy + t * other) - V
    yield at_most(np.minimum(whole.max(), -whole.min()), 0, label="ordered")
    yield equal(part * whole[x], whole * part[x], label="on the line")
    yield equal(abs(part) + abs(whole - part), abs(whole), label="between the ends")


@known(
    "policy.trust-region",
    over=WITH_TWO_POLICIES,
    after="Achiam et al.",
    latex=r"|R(\pi') - R(\pi) - \langle \nu^\pi, g \rangle| \le \frac{\gamma}{1-\gamma} \mathrm{span}(g)"
    r" \langle \nu^\pi, \mathrm{TV}(\pi', \pi) \rangle",
)
def surrogate_is_accurate_nearby(mdp: MDP, policy: Floats, other: Floats) -> Relation:
    """With g = Σ_a π′A^π, |R(π′) − R(π) − ⟨ν^π, g⟩| ≤ γ span(g) ⟨ν^π, TV(π′, π)⟩/(1−γ)."""
    nu, g = state_occupancy(mdp, policy), mean(other, advantages(mdp, policy))
    error = abs(expected_return(mdp, other) - expected_return(mdp, policy) - nu @ g)
    return at_most(error, mdp.discount * span(g) * (nu @ total_variation(other, policy)) / (1 - mdp.discount))


@known(
    "occupancy.shift",
    over=WITH_TWO_POLICIES,
    after="Achiam et al.",
    latex=r"\|\nu^{\pi'} - \nu^\pi\|_1 \le \frac{2\gamma}{1-\gamma}"
    r" \langle \nu^\pi, \mathrm{TV}(\pi', \pi) \rangle",
    tight=True,
    examples=lambda: [case(_TWO_STEPS, policy=[[1, 0], [1, 0]], other=[[63 / 64, 1 / 64], [1, 0]])],
)
def occupancy_moves_little(mdp: MDP, policy: Floats, other: Floats) -> Relation:
    """Nearby policies visit the same states: ‖ν^π′ − ν^π‖₁ ≤ 2γ⟨ν^π, TV(π′, π)⟩/(1−γ)."""
    nu = state_occupancy(mdp, policy)
    shift = norm(state_occupancy(mdp, other) - nu, 1)
    return at_most(shift, 2 * mdp.discount * (nu @ total_variation(other, policy)) / (1 - mdp.discount))


@known(
    "occupancy.rounding",
    over=families.mdps(parameters={"mu": draws.table(0, 1)}),
    after="Abbasi-Yadkori et al.",
    latex=r"\|\mu - d^{\pi_\mu}\|_1 \le \|E^\top \mu - \gamma P^\top \mu - (1-\gamma)\nu_0\|_1/(1-\gamma)",
    tight=True,
    examples=lambda: [case(bandit([0, 0]), mu=[[1, 1]])],
)
def near_flows_are_near_occupancies(mdp: MDP, mu: Floats) -> Relation:
    """Any μ ≥ 0 has ‖μ − d^{π_μ}‖₁ ≤ ‖its flow residual‖₁/(1−γ)."""
    distance = norm(mu - occupancy(mdp, policy_of(mdp, mu)), 1)
    return at_most(distance, norm(flow_residual(mdp, mu), 1) / (1 - mdp.discount))
