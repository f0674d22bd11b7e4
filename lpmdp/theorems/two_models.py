"""How values change with the transitions or the rewards."""

from functools import partial

import numpy as np

from lpmdp import MDP, Relation, at_most, claim, draws, equal, families
from lpmdp.instances.cases import Case
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    bellman_error,
    expected_return,
    inner,
    next_values,
    next_variance,
    norm,
    occupancy,
    policy_values,
    total_variation,
)
from lpmdp.theorems import limits
from lpmdp.theorems.examples import case, deterministic

known = partial(claim, source="literature", instances=60)
SECOND_MODEL = {"other": draws.model(same_rewards=True), "policy": draws.policy()}
DETERMINISTIC_POLICY = families.mdps(rewards=(0, 1), parameters={"policy": draws.policy(deterministic=True)})


@known(
    "model.difference",
    over=families.mdps(parameters=SECOND_MODEL),
    after="Kearns, Singh",
    latex=r"R_P(\pi) - R_{P'}(\pi) = \gamma \langle d^\pi_{P'}, (P - P') V^\pi_P \rangle",
)
def model_difference(mdp: MDP, other: MDP, policy: Floats) -> Relation:
    """For two models with the same rewards, R_P(π) − R_P′(π) = γ⟨d^π_P′, (P − P′)V^π_P⟩."""
    V = policy_values(mdp, policy)
    drift = inner(occupancy(other, policy), next_values(mdp, V) - next_values(other, V))
    return equal(expected_return(mdp, policy) - expected_return(other, policy), mdp.discount * drift)


def _leak() -> list[Case]:
    """One model pays 1 for ever. The other falls with probability 1/4 into a state that pays nothing."""
    mdp = deterministic([[0], [1]], [[1], [0]], discount=0.5)
    return [case(mdp, other=mdp.replace(transitions=[[[0.75, 0.25]], [[0, 1]]]), policy=[[1], [1]])]


@known(
    "model.simulation",
    over=families.mdps(rewards=(0, 1), parameters=SECOND_MODEL),
    after="Lobel, Parr",
    latex=r"\|V^\pi_P - V^\pi_{P'}\| \le \frac{1}{1-\gamma} - \frac{1}{1 - \gamma(1-\varepsilon)}",
    tight=True,
    examples=_leak,
    too_costly=limits.dense_arrays,
)
def simulation_lemma(mdp: MDP, other: MDP, policy: Floats) -> Relation:
    """The simulation lemma: for r in [0, 1] and rows of P and P′ within total variation ε,
    ‖V^π_P − V^π_P′‖ ≤ 1/(1−γ) − 1/(1 − γ(1−ε))."""
    gamma, epsilon = mdp.discount, total_variation(mdp.to_arrays()[0], other.to_arrays()[0]).max()
    distance = norm(policy_values(mdp, policy) - policy_values(other, policy))
    return at_most(distance, 1 / (1 - gamma) - 1 / (1 - gamma * (1 - epsilon)))


@known(
    "model.shaping",
    over=families.mdps(parameters={"W": draws.values(), "policy": draws.policy()}),
    after="Ng, Harada, Russell",
    latex=r"V^\pi_{r + \gamma P W - E W} = V^\pi_r - W",
)
def shaping_shifts_the_values(mdp: MDP, W: Floats, policy: Floats) -> Relation:
    """Potential-based shaping: the reward r + γPW − EW lowers every V^π by W."""
    shaped = mdp.replace(rewards=bellman_error(mdp, W))
    return equal(policy_values(shaped, policy), policy_values(mdp, policy) - W)


def summed_deviations(mdp: MDP, policy: Floats) -> float:
    """‖(I − γP^π)⁻¹ √Var V^π(x′)‖."""
    deviations = np.sqrt(next_variance(mdp, policy_values(mdp, policy)))
    return norm(policy_values(mdp.replace(rewards=deviations), policy))


@known(
    "model.variance",
    over=DETERMINISTIC_POLICY,
    after="Azar, Munos, Kappen",
    latex=r"\gamma \|(I - \gamma P^\pi)^{-1} \sqrt{\mathrm{Var}\, V^\pi(x')}\| \le (2(1-\gamma)^3)^{-1/2}",
)
def deviations_add_up_slowly(mdp: MDP, policy: Floats) -> Relation:
    """For r in [0, 1] and a deterministic π, γ‖(I − γP^π)⁻¹ √Var V^π(x′)‖ ≤ (2(1−γ)³)^(−1/2)."""
    return at_most(mdp.discount * summed_deviations(mdp, policy), 1 / np.sqrt(2 * (1 - mdp.discount) ** 3))


@known(
    "model.variance-sharp",
    over=DETERMINISTIC_POLICY,
    source="derived",
    latex=r"\|(I - \gamma P^\pi)^{-1} \sqrt{\mathrm{Var}\, V^\pi(x')}\| \le (4(1-\gamma)^3)^{-1/2}",
    tight=True,
    examples=lambda: [case(MDP(np.full((2, 1, 2), 0.5), [[0], [1]], 1 / 16), policy=[[1], [1]])],
)
def deviations_add_up_more_slowly(mdp: MDP, policy: Floats) -> Relation:
    """For r in [0, 1] and a deterministic π, ‖(I − γP^π)⁻¹ √Var V^π(x′)‖ ≤ (4(1−γ)³)^(−1/2), which is
    γ/√2 times what model.variance allows.

    Let u = V − 1/(2(1−γ)) and ρ = r − 1/2, so that γ² Var V(x′) = γ² E u(x′)² − (u − ρ)². Summed along the
    chain with weights γ^t, each step after the first adds γu² − (u − ρ)² ≤ γρ²/(1−γ). The discounted sum of
    the variances is therefore at most 1/(4(1−γ)²), and the Cauchy-Schwarz inequality finishes the proof.
    """
    return at_most(summed_deviations(mdp, policy), 1 / np.sqrt(4 * (1 - mdp.discount) ** 3))
