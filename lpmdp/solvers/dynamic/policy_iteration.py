"""Howard's policy iteration: evaluate the policy exactly, then act greedily, until nothing changes."""

import numpy as np
from scipy import sparse

from lpmdp.model.criteria import Flow
from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.linear import solve_factored, solve_linear
from lpmdp.solvers.dynamic.greedy import improved
from lpmdp.solvers.dynamic.result import Plan, quietly

_REFINEMENTS = 100


@quietly
def policy_iteration(flow: Flow, choice: Ints | None = None) -> Plan:
    choice, iterations = flow.best_pairs(flow.rewards) if choice is None else choice, 0
    total = -np.inf
    while True:
        values, iterations = _evaluate(flow, choice, flow.rewards), iterations + 1
        q = flow.backup(values)
        better = improved(flow, choice, q, 16 * EPS * np.abs(q))
        if (better == choice).all() or not values.sum() > total:  # every true improvement raises the total
            break
        choice, total = better, values.sum()
    # Near γ = 1 the last digits of V outweigh a small gap between actions. What V lacks is the value of a
    # model whose rewards are V's Bellman errors, and there the gaps are plain to see.
    errors, noise = flow.bellman_error(values), 4 * EPS * (np.abs(flow.rewards) + flow.bellman_sizes(values))
    for _ in range(_REFINEMENTS):
        fine = _evaluate(flow, choice, errors)
        advantage = flow.bellman_error(fine, errors)
        better = improved(flow, choice, advantage, noise + 16 * EPS * np.abs(fine)[flow.pair_state])
        if stable := (better == choice).all():
            break
        choice, iterations = better, iterations + 1
    error = np.abs(flow.best_values(advantage)).max() / (1 - flow.discount)
    converged = error < np.inf and (stable or error <= 1e-11 * np.abs(values).max())
    return Plan("policy iteration", values + fine, choice, iterations, error, bool(converged))


def _evaluate(flow: Flow, choice: Ints, rewards: Floats) -> Floats:
    """V = r + γPV."""
    P = flow.model.transitions[choice]
    if isinstance(P, np.ndarray):
        return solve_factored(np.eye(flow.n_states) - flow.discount * P, rewards[choice])
    return solve_linear(sparse.eye_array(flow.n_states, format="csr") - flow.discount * P, rewards[choice])
