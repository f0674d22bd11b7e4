"""Howard's policy iteration: evaluate the policy exactly, then act greedily, until nothing changes."""

import numpy as np

from lpmdp.model.flow import bellman_error
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import evaluate
from lpmdp.solvers.dynamic.greedy import best_pairs, improved, rounding
from lpmdp.solvers.dynamic.result import Result


def policy_iteration(mdp: MDP) -> Result:
    choice, seen = best_pairs(mdp, mdp.rewards), set()
    while (key := hash(choice.tobytes())) not in seen:  # only rounding can lead back to an earlier policy
        seen.add(key)
        pi = np.bincount(choice, minlength=mdp.n_pairs)
        values = evaluate(mdp, pi)
        advantage = bellman_error(mdp, values)
        # Near γ = 1 the last digit of V outweighs a small gap between actions. This adds the digits beyond it.
        advantage = bellman_error(mdp, evaluate(mdp, pi, advantage), advantage)
        choice = improved(mdp, choice, advantage, rounding(mdp, values))
    error = max(advantage.max(), -advantage[choice].min()) / (1 - mdp.discount)
    return Result("policy iteration", values, choice, len(seen), error, bool(np.isfinite(error)))
