"""How value iteration, policy iteration and natural policy gradient converge, with and without errors.

ε is the largest sup norm of the errors e_k so far.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import MDP, Relation, at_most, claim, draws, families
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    bellman,
    conditional_entropy,
    expected_return,
    greedy,
    greedy_in,
    mean,
    norm,
    occupancy,
    optimal_policy,
    optimal_return,
    optimal_values,
    policy_mirror_descent,
    policy_values,
    q_values,
    soft_greedy,
    span,
    transition_matrix,
)

known = partial(claim, source="literature", instances=40)
ERRORS = draws.sequence(draws.values(), (1, 6))
FROM_VALUES = families.mdps(parameters={"V": draws.values(), "errors": ERRORS})
MIRROR_DESCENT = families.mdps(parameters={"first": draws.policy(positive=True), "alpha": draws.rate()})
_AVI = r"\left(\frac{\gamma - \gamma^k}{1-\gamma} \varepsilon + \gamma^k \|V^* - V_0\|\right)"


@known(
    "pi.rate",
    over=families.mdps(parameters={"policy": draws.policy()}),
    after="Puterman",
    latex=r"\|V^* - V^{\pi'}\| \le \gamma \|V^* - V^\pi\|",
)
def policy_iteration_contracts(mdp: MDP, policy: Floats) -> Relation:
    """Policy iteration converges linearly: π′ greedy for V^π has ‖V* − V^π′‖ ≤ γ‖V* − V^π‖."""
    best, V = optimal_values(mdp), policy_values(mdp, policy)
    return at_most(norm(best - policy_values(mdp, greedy(mdp, V))), mdp.discount * norm(best - V))


@known(
    "avi.propagation",
    over=FROM_VALUES,
    after="Scherrer, Lesner",
    latex=r"\|V^* - V^{\pi_k}\| \le \frac{2}{1-\gamma} " + _AVI,
)
def approximate_value_iteration(mdp: MDP, V: Floats, errors: Floats) -> Iterator[Relation]:
    """Approximate value iteration, V_k = TV_{k−1} + e_k with π_k greedy for V_{k−1}, has
    ‖V* − V^{π_k}‖ ≤ (2/(1−γ)) [(γ − γ^k)ε/(1−γ) + γ^k‖V* − V₀‖]."""
    gamma, best = mdp.discount, optimal_values(mdp)
    start, epsilon = norm(best - V), norm(errors)
    for k, error in enumerate(errors, 1):
        bound = 2 / (1 - gamma) * ((gamma - gamma**k) * epsilon / (1 - gamma) + gamma**k * start)
        yield at_most(norm(best - policy_values(mdp, greedy(mdp, V))), bound, label=f"k = {k}")
        V = bellman(mdp, V) + error


def cycle_values(mdp: MDP, policies: list[Floats]) -> np.ndarray:
    """The values of following the policies in turn, one step each, again and again."""
    moves, paid = np.eye(mdp.n_states), np.zeros(mdp.n_states)
    for policy in policies:
        paid = paid + moves @ mean(policy, mdp.to_table(mdp.rewards))
        moves = mdp.discount * moves @ transition_matrix(mdp, policy)
    return np.linalg.solve(np.eye(mdp.n_states) - moves, paid)


@known(
    "avi.periodic",
    over=FROM_VALUES,
    after="Scherrer, Lesner",
    latex=r"\|V^* - V^{\pi_{k,m}}\| \le \frac{2}{1-\gamma^m} " + _AVI,
    max_pairs=1000,
)
def cycling_through_recent_policies(mdp: MDP, V: Floats, errors: Floats) -> Iterator[Relation]:
    """In approximate value iteration, cycling through the last m greedy policies, newest first, turns the
    bound's factor 2/(1−γ) into 2/(1−γ^m)."""
    gamma, best, k = mdp.discount, optimal_values(mdp), len(errors)
    policies: list[Floats] = []
    reach = (gamma - gamma**k) * norm(errors) / (1 - gamma) + gamma**k * norm(best - V)
    for error in errors:
        policies, V = [greedy(mdp, V), *policies], bellman(mdp, V) + error
    for m in range(1, k + 1):
        yield at_most(
            norm(best - cycle_values(mdp, policies[:m])), 2 * reach / (1 - gamma**m), label=f"m = {m}"
        )


@known(
    "api.propagation",
    over=families.mdps(parameters={"policy": draws.policy(), "errors": ERRORS}),
    after="Bertsekas, Tsitsiklis",
    latex=r"\|V^* - V^{\pi_k}\| \le \gamma^k \|V^* - V^{\pi_0}\|"
    r" + \frac{2\gamma(1-\gamma^k)}{(1-\gamma)^2} \varepsilon",
)
def approximate_policy_iteration(mdp: MDP, policy: Floats, errors: Floats) -> Iterator[Relation]:
    """Approximate policy iteration, with π_{k+1} greedy for V^{π_k} + e_k, has
    ‖V* − V^{π_k}‖ ≤ γ^k‖V* − V^{π₀}‖ + 2γ(1−γ^k)ε/(1−γ)²."""
    gamma, best, V = mdp.discount, optimal_values(mdp), policy_values(mdp, policy)
    start, epsilon = norm(best - V), norm(errors)
    for k, error in enumerate(errors, 1):
        V = policy_values(mdp, greedy(mdp, V + error))
        bound = gamma**k * start + 2 * gamma * (1 - gamma**k) * epsilon / (1 - gamma) ** 2
        yield at_most(norm(best - V), bound, label=f"k = {k}")


@known(
    "npg.rate",
    over=MIRROR_DESCENT.with_parameters(steps=range(12)),
    after="Agarwal et al.",
    latex=r"\sum_{k \ge 0} (R^* - R(\pi_k)) \le H(d^*\|\pi_0)/\alpha"
    r" + \langle \nu^*, V^* - V^{\pi_0} \rangle",
    test="The sum runs over up to 12 policies.",
)
def natural_gradient_has_bounded_regret(mdp: MDP, first: Floats, alpha: float, steps: int) -> Relation:
    """Natural policy gradient, π_{k+1} ∝ π_k e^{αQ^{π_k}}, has
    Σ_k (R* − R(π_k)) ≤ H(d*‖π₀)/α + ⟨ν*, V* − V^{π₀}⟩."""
    d, best = occupancy(mdp, optimal_policy(mdp)), optimal_return(mdp)
    regret = sum(
        best - expected_return(mdp, pi) for pi in policy_mirror_descent(mdp, first, alpha, steps=steps)
    )
    room = d.sum(axis=1) @ (optimal_values(mdp) - policy_values(mdp, first))
    return at_most(regret, conditional_entropy(d, first) / alpha + room)


@known(
    "npg.estimates",
    over=MIRROR_DESCENT.with_parameters(errors=draws.sequence(draws.table(), (1, 6)), trust=[1, 0]),
    after="Even-Dar, Kakade, Mansour",
    latex=r"\sum_k (R^* - R(\pi_k)) \le H(d^*\|\pi_0)/\alpha + \sum_k \left(\frac{\alpha}{8} \max_x"
    r" \mathrm{span}(Q_k(x, \cdot))^2 + \mathrm{span}(Q_k - Q^{\pi_k})\right)",
    test="Q_k is a drawn table, alone or added to Q^{π_k}.",
)
def natural_gradient_with_estimates(
    mdp: MDP, first: Floats, alpha: float, errors: Floats, trust: int
) -> Relation:
    """With any Q_k in the exponent of natural policy gradient, Σ_k (R* − R(π_k)) is at most
    H(d*‖π₀)/α + Σ_k [α max_x span(Q_k(x, ·))²/8 + span(Q_k − Q^{π_k})]."""
    best, total = optimal_return(mdp), np.zeros(first.shape)
    regret, bound = 0, conditional_entropy(occupancy(mdp, optimal_policy(mdp)), first) / alpha
    for error in errors:
        policy = soft_greedy(total, alpha, first)
        true = np.where(mdp.available, q_values(mdp, policy), 0)
        Q = trust * true + error
        widest = mean(greedy_in(mdp, Q) - greedy_in(mdp, -Q), Q).max()
        regret, total = regret + best - expected_return(mdp, policy), total + Q
        bound = bound + alpha * widest**2 / 8 + span((Q - true)[mdp.available])
    return at_most(regret, bound)
