"""The Bellman operator T, and what a greedy policy loses. ‖·‖ is the sup norm."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import MDP, Relation, at_most, claim, draws, families
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    bellman,
    greedy,
    greedy_in,
    norm,
    optimal_values,
    policy_values,
    q_values,
    span,
    total_variation,
)
from lpmdp.theorems.examples import bandit, case, deterministic

known = partial(claim, source="literature", instances=60)
WITH_VALUES = families.mdps(parameters={"V": draws.values()})
WITH_TWO_VALUES = WITH_VALUES.with_parameters(W=draws.values())
_TWO_SINKS = deterministic([[0], [1]], [[0], [0]], discount=0.5)
# Moving to state 1 pays 1 now and for ever. Staying pays nothing, and ties with it if V(0) = V(1) + 2.
_STAY_OR_MOVE = deterministic([[0, 1], [1, 1]], [[0, 1], [1, 1]], discount=0.5)


@known(
    "bellman.contraction",
    over=WITH_TWO_VALUES,
    after="Blackwell",
    latex=r"\|TV - TW\| \le \gamma \|V - W\|",
    tight=True,
    examples=lambda: [case(_TWO_SINKS, V=[1, 0], W=[0, 0])],
)
def bellman_operator_contracts(mdp: MDP, V: Floats, W: Floats) -> Relation:
    """The Bellman operator is a contraction: ‖TV − TW‖ ≤ γ‖V − W‖."""
    return at_most(norm(bellman(mdp, V) - bellman(mdp, W)), mdp.discount * norm(V - W))


@known(
    "bellman.span",
    over=WITH_TWO_VALUES,
    after="Puterman",
    latex=r"\mathrm{span}(TV - TW) \le \gamma c \, \mathrm{span}(V - W)",
    tight=True,
    examples=lambda: [case(_TWO_SINKS, V=[1, 0], W=[0, 0])],
    max_pairs=1000,
)
def bellman_operator_contracts_spans(mdp: MDP, V: Floats, W: Floats) -> Relation:
    """span(TV − TW) ≤ γ c span(V − W), where c is the largest total variation between two rows of P."""
    P = mdp.to_arrays()[0][mdp.available]
    c = np.max([total_variation(row, P).max() for row in P])
    return at_most(span(bellman(mdp, V) - bellman(mdp, W)), mdp.discount * c * span(V - W))


@known(
    "bellman.sandwich",
    over=WITH_VALUES,
    after="MacQueen",
    latex=r"\frac{\gamma}{1-\gamma} \min (TV - V) \le V^* - TV \le \frac{\gamma}{1-\gamma} \max (TV - V)",
)
def residual_brackets_the_optimum(mdp: MDP, V: Floats) -> Iterator[Relation]:
    """V* − TV lies between γ/(1−γ) times the least and the largest entry of TV − V."""
    TV, factor = bellman(mdp, V), mdp.discount / (1 - mdp.discount)
    remaining = optimal_values(mdp) - TV
    yield at_most(factor * (TV - V).min(), remaining, label="lower")
    yield at_most(remaining, factor * (TV - V).max(), label="upper")


@known(
    "greedy.value-error",
    over=WITH_VALUES,
    after="Singh, Yee",
    latex=r"\|V^* - V^\pi\| \le \frac{2\gamma}{1-\gamma} \|V - V^*\|",
    tight=True,
    examples=lambda: [case(_STAY_OR_MOVE, V=[3, 1])],
)
def greedy_policy_loses_little(mdp: MDP, V: Floats) -> Relation:
    """A policy π that is greedy for V has ‖V* − V^π‖ ≤ 2γ‖V − V*‖/(1−γ)."""
    best = optimal_values(mdp)
    loss = norm(best - policy_values(mdp, greedy(mdp, V)))
    return at_most(loss, 2 * mdp.discount * norm(V - best) / (1 - mdp.discount))


@known(
    "greedy.residual",
    over=WITH_VALUES,
    after="Williams, Baird",
    latex=r"\|V^* - V^\pi\| \le \frac{\gamma}{1-\gamma} \mathrm{span}(TV - V)",
    tight=True,
    examples=lambda: [case(_STAY_OR_MOVE, V=[2, 0])],
)
def residual_bounds_the_greedy_loss(mdp: MDP, V: Floats) -> Relation:
    """A policy π that is greedy for V has ‖V* − V^π‖ ≤ γ span(TV − V)/(1−γ)."""
    loss = norm(optimal_values(mdp) - policy_values(mdp, greedy(mdp, V)))
    return at_most(loss, mdp.discount * span(bellman(mdp, V) - V) / (1 - mdp.discount))


@known(
    "greedy.q-error",
    over=families.mdps(parameters={"Q": draws.table()}),
    after="Singh, Yee",
    latex=r"\|V^* - V^\pi\| \le \frac{2}{1-\gamma} \|Q - Q^*\|",
    tight=True,
    examples=lambda: [case(bandit([0, 1]), Q=[[1.5, 1.5]])],
)
def greedy_in_q_loses_little(mdp: MDP, Q: Floats) -> Relation:
    """A policy π that is greedy in Q has ‖V* − V^π‖ ≤ 2‖Q − Q*‖/(1−γ)."""
    loss = norm(optimal_values(mdp) - policy_values(mdp, greedy_in(mdp, Q)))
    return at_most(loss, 2 * norm((Q - q_values(mdp))[mdp.available]) / (1 - mdp.discount))
