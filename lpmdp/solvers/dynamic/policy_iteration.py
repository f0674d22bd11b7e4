"""Howard's policy iteration: evaluate the policy exactly, then act greedily, until nothing changes."""

import numpy as np
from scipy import sparse

from lpmdp.model.flow import backup, bellman_error
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.linear import solve_factored, solve_linear
from lpmdp.solvers.dynamic.greedy import best_pairs, best_values, improved, rounding
from lpmdp.solvers.dynamic.result import Result, quietly

_REFINEMENTS = 100


@quietly
def policy_iteration(mdp: MDP, choice: Ints | None = None) -> Result:
    choice, iterations = best_pairs(mdp, mdp.rewards) if choice is None else choice, 0
    total = -np.inf
    while True:
        values, iterations = _evaluate(mdp, choice, mdp.rewards), iterations + 1
        q = backup(mdp, values)
        better = improved(mdp, choice, q, 16 * EPS * np.abs(q))
        if (better == choice).all() or not values.sum() > total:  # every true improvement raises the total
            break
        choice, total = better, values.sum()
    # Near γ = 1 the last digits of V outweigh a small gap between actions. What V lacks is the value of a
    # model whose rewards are V's Bellman errors, and there the gaps are plain to see.
    errors, noise = bellman_error(mdp, values), rounding(mdp, values)
    for _ in range(_REFINEMENTS):
        fine = _evaluate(mdp, choice, errors)
        advantage = bellman_error(mdp, fine, errors)
        better = improved(mdp, choice, advantage, noise + 16 * EPS * np.abs(fine)[mdp.pair_state])
        if stable := (better == choice).all():
            break
        choice, iterations = better, iterations + 1
    error = np.abs(best_values(mdp, advantage)).max() / (1 - mdp.discount)
    converged = error < np.inf and (stable or error <= 1e-11 * np.abs(values).max())
    return Result("policy iteration", values + fine, choice, iterations, error, bool(converged))


def _evaluate(mdp: MDP, choice: Ints, rewards: Floats) -> Floats:
    """V = r + γPV."""
    P = mdp.transitions[choice]
    if isinstance(P, np.ndarray):
        return solve_factored(np.eye(mdp.n_states) - mdp.discount * P, rewards[choice])
    return solve_linear(sparse.eye_array(mdp.n_states, format="csr") - mdp.discount * P, rewards[choice])
