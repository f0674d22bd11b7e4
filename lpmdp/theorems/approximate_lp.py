"""Approximate linear programs, and the Lagrangian L(μ, V) = ⟨μ, r + γPV − EV⟩ + (1−γ)⟨ν₀, V⟩."""

from functools import partial

import numpy as np

from lpmdp import LP, MDP, Relation, assume, at_most, claim, draws, equal, families, solve
from lpmdp.instances.cases import Case
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    bellman,
    bellman_error,
    best_fit,
    expected_return,
    flow_residual,
    greedy,
    inner,
    norm,
    occupancy,
    optimal_policy,
    optimal_return,
    optimal_values,
    policy_of,
    policy_values,
    state_occupancy,
)
from lpmdp.theorems import limits
from lpmdp.theorems.examples import case, deterministic

known = partial(claim, source="literature", instances=60)
WITH_VALUES = families.mdps(parameters={"W": draws.values()})
_FEASIBLE = "V is a drawn vector plus the least constant that gives V ≥ TV."


def made_feasible(mdp: MDP, W: Floats) -> Floats:
    """W plus the least constant that gives V ≥ TV."""
    return W + np.max(bellman(mdp, W) - W) / (1 - mdp.discount)


@known("alp.upper", over=WITH_VALUES, after="Manne", latex=r"V \ge TV \Rightarrow V \ge V^*", test=_FEASIBLE)
def feasible_values_are_upper_bounds(mdp: MDP, W: Floats) -> Relation:
    """V ≥ TV implies V ≥ V*."""
    return at_most(optimal_values(mdp), made_feasible(mdp, W))


@known(
    "alp.error",
    over=families.mdps(parameters={"Psi": draws.features(constant=True)}),
    after="de Farias, Van Roy",
    latex=r"\langle \nu_0, V - V^* \rangle \le \frac{2}{1-\gamma} \min_\vartheta \|V^* - \Psi\vartheta\|",
    tight=True,
    # A constant V must cover the one reward at every step, although it is paid once and never reached.
    examples=lambda: [case(deterministic([[0], [0]], [[0], [1]], discount=0.5), Psi=[[1], [1]])],
    instances=30,
    too_costly=limits.linear_programs,
)
def approximate_lp_is_nearly_the_best_fit(mdp: MDP, Psi: Floats) -> Relation:
    """With 1 in span Ψ, the relaxed dual's V has ⟨ν₀, V − V*⟩ ≤ 2 min_ϑ ‖V* − Ψϑ‖/(1−γ)."""
    V, best = solve(LP(mdp, features=Psi)).values, optimal_values(mdp)
    return at_most(mdp.initial @ (V - best), 2 * norm(best - best_fit(Psi, best)) / (1 - mdp.discount))


@known(
    "alp.policy",
    over=WITH_VALUES,
    after="de Farias, Van Roy",
    latex=r"R^* - R(\pi) \le \langle \nu^\pi, V - V^* \rangle",
    test=_FEASIBLE,
)
def greedy_policy_of_feasible_values(mdp: MDP, W: Floats) -> Relation:
    """For V ≥ TV and π greedy for V, R* − R(π) ≤ ⟨ν^π, V − V*⟩."""
    V = made_feasible(mdp, W)
    policy = greedy(mdp, V)
    shortfall = optimal_return(mdp) - expected_return(mdp, policy)
    return at_most(shortfall, state_occupancy(mdp, policy) @ (V - optimal_values(mdp)))


def lagrangian(mdp: MDP, mu: Floats, V: Floats) -> float:
    return inner(mu, bellman_error(mdp, V)) + (1 - mdp.discount) * mdp.initial @ V


@known(
    "saddle.gap",
    over=families.mdps(parameters={"mu": draws.table(0, 1), "V": draws.values()}),
    after="Neu, Okolo",
    latex=r"L(d^*, V) - L(\mu, V^{\pi_\mu}) = R^* - R(\pi_\mu)",
)
def duality_gap_is_the_shortfall(mdp: MDP, mu: Floats, V: Floats) -> Relation:
    """For any μ ≥ 0 and V, the Lagrangian has L(d*, V) − L(μ, V^{π_μ}) = R* − R(π_μ)."""
    d, policy = occupancy(mdp, optimal_policy(mdp)), policy_of(mdp, mu)
    gap = lagrangian(mdp, d, V) - lagrangian(mdp, mu, policy_values(mdp, policy))
    return equal(gap, optimal_return(mdp) - expected_return(mdp, policy))


def _mass_elsewhere() -> list[Case]:
    """Two states that are never reached earn R* on average, so μ may leave the start without any mass."""
    mdp = deterministic([[0, 0], [1, 1], [2, 2]], [[1, 0], [2, 2], [0, 0]], discount=0.5)
    return [case(mdp, first=[0, 1, 0], second=[0, 0, 1])]


@known(
    "saddle.realisable",
    over=families.mdps(parameters={"first": draws.distribution(), "second": draws.distribution()}),
    after="Bas-Serrano, Neu",
    expected="refuted",
    latex=r"1, V^* \in \mathrm{span}\, \Psi \Rightarrow R(\pi_\mu) = R^*",
    test="Ψ is (1, V*). μ takes optimal actions, and mixes two drawn distributions over the states so as to "
    "meet the relaxed flow constraint. It then has ⟨μ, r⟩ = R*, the relaxed optimum.",
    examples=_mass_elsewhere,
)
def realisable_relaxation_gives_an_optimal_policy(mdp: MDP, first: Floats, second: Floats) -> Relation:
    """If 1 and V* lie in span Ψ, every optimal μ of the relaxed LP gives an optimal policy.

    It need not: μ may leave out a state that matters, where its policy is uniform.
    """
    V, best = optimal_values(mdp), optimal_policy(mdp)
    a, b = (V @ flow_residual(mdp, states[:, None] * best) for states in (first, second))
    assume(a * b < 0, "no mixture of the two distributions meets the relaxed flow constraint")
    mu = ((a * second - b * first) / (a - b))[:, None] * best
    return at_most(optimal_return(mdp), expected_return(mdp, policy_of(mdp, mu)))
