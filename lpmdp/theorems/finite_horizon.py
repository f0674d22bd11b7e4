"""Finite horizons. Values and policies have a first axis for the step."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import LP, MDP, QREPS, REPS, Relation, at_most, claim, draws, equal, families
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    expected_return,
    mean,
    norm,
    optimal_return,
    optimal_values,
    policy_values,
    transition_matrix,
    variance,
)
from lpmdp.theorems import limits
from lpmdp.theorems.examples import bandit, case, deterministic
from lpmdp.theorems.routes import routes_agree

known = partial(claim, source="literature", instances=40)
EPISODIC = families.mdps(criterion="horizon", time_varying=True, terminal_rewards=True)


@known(
    "horizon.duality",
    over=EPISODIC.with_parameters(eta=draws.rate(), alpha=draws.rate()),
    after="Puterman",
    latex=r"\max_\mu \sum_h \langle \mu_h, r_h \rangle = \min_V \langle \nu_0, V_1 \rangle",
    instances=10,
    inconclusive=limits.POOR_SOLVES,
    too_costly=limits.cone_programs,
)
def horizon_duality(mdp: MDP, eta: float, alpha: float) -> Iterator[Relation]:
    """Over a finite horizon, primal = dual = backward induction, and the routes agree for REPS and Q-REPS."""
    for problem in (LP(mdp), REPS(mdp, eta), QREPS(mdp, eta, alpha)):
        yield from routes_agree(problem)


@known(
    "horizon.truncation",
    over=families.mdps(parameters={"H": range(1, 21)}),
    after="Kearns, Singh",
    latex=r"\|V^* - V^*_H\| \le \gamma^H \|r\|/(1-\gamma)",
    tight=True,
    examples=lambda: [case(bandit([1]), H=2)],
)
def truncation_loses_little(mdp: MDP, H: int) -> Relation:
    """H steps of a discounted model come within γ^H‖r‖/(1−γ) of V*."""
    distance = norm(optimal_values(mdp) - optimal_values(mdp.replace(horizon=H))[0])
    return at_most(distance, mdp.discount**H * norm(mdp.rewards) / (1 - mdp.discount))


@known(
    "horizon.variance",
    over=EPISODIC.with_parameters(policy=draws.policy(deterministic=True)),
    after="Sobel",
    latex=r"\mathrm{Var} \sum_h r_h = \mathbb{E} \sum_h \mathrm{Var}\, V_{h+1}(x')",
    test="The left side comes from the recursion for the second moment.",
    too_costly=limits.dense_arrays,
)
def law_of_total_variance(mdp: MDP, policy: Floats) -> Relation:
    """From one state and under a deterministic policy, the variance of the sum of rewards is
    E Σ_h Var V_{h+1}(x′)."""
    gamma, values = mdp.discount, policy_values(mdp, policy)
    P, r = transition_matrix(mdp, policy), mean(policy, mdp.to_arrays()[1])
    V = np.zeros(mdp.n_states) if mdp.terminal is None else mdp.terminal
    second_moment, total = V**2, 0 * V
    for h in reversed(range(len(values))):
        second_moment = r[h] ** 2 + 2 * gamma * r[h] * (P[h] @ V) + gamma**2 * P[h] @ second_moment
        total, V = gamma**2 * (variance(P[h], V) + P[h] @ total), values[h]
    return equal(second_moment, V**2 + total)


@known(
    "horizon.stationary",
    over=families.mdps(criterion="horizon", max_states=4),
    after="Puterman",
    expected="refuted",
    latex=r"R^* \le \max_{\pi \text{ stationary}} R(\pi)",
    test="Every deterministic stationary policy is tried. If a randomised one is optimal, so is one such.",
    # Staying pays 1. Leaving pays 2, once, so it is best left to the last step.
    examples=lambda: [deterministic([[0, 1], [1, 1]], [[1, 2], [0, 0]], horizon=2)],
    max_pairs=18,
)
def stationary_policy_is_optimal(mdp: MDP) -> Relation:
    """Over a finite horizon, some stationary policy is optimal.

    None need be: the best action can depend on the number of steps that are left.
    """
    choices = itertools.product(*map(np.flatnonzero, mdp.available))
    return at_most(optimal_return(mdp), np.max([expected_return(mdp, actions) for actions in choices]))
