"""Policy iteration for average reward, on models with any chain structure (Puterman, section 9.2)."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.model.flow import bellman_error
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.linear import solve_linear
from lpmdp.solvers.dynamic.greedy import best_values, expected, improved, rounding, steps
from lpmdp.solvers.dynamic.result import Result

_SAME_GAIN = 1e-13  # of the reward scale


def multichain_iteration(mdp: MDP, choice: Ints) -> Result:
    """Improve the gain where that is possible, and otherwise the bias among the actions that keep the gain."""
    seen = set()
    while (key := hash(choice.tobytes())) not in seen:
        seen.add(key)
        gains, bias = _evaluate(mdp, choice)
        rises = steps(mdp, gains)
        rises[np.abs(rises) <= _SAME_GAIN * mdp.reward_scale] = 0
        drift, drift_noise = expected(mdp, rises), expected(mdp, (rises != 0) * _SAME_GAIN * mdp.reward_scale)
        drift[choice] = 0
        advantage = bellman_error(mdp, bias) - gains[mdp.pair_state]
        noise = rounding(mdp, bias) + 8 * EPS * expected(mdp, np.abs(bias)[mdp.successors.states])
        loses = drift < -drift_noise
        better = improved(mdp, choice, drift, drift_noise)
        if (better == choice).all():
            better = improved(mdp, choice, np.where(loses, -np.inf, advantage), noise)
        choice = better
    error = np.abs(best_values(mdp, np.where(loses, -np.inf, advantage))).max()
    # The dual LP asks for g + h ≥ r + Ph also where an action loses gain. Enough of g added to h gives that.
    bias = bias + (advantage[loses] / -drift[loses]).max(initial=0) * (gains - gains.min())
    converged = bool(error <= 1e-10 * mdp.reward_scale + 100 * noise.max())
    return Result("multichain policy iteration", bias, choice, len(seen), error, converged, gains)


def _evaluate(mdp: MDP, choice: Ints) -> tuple[Floats, Floats]:
    """g = Pg and g + h = r + Ph, with h = 0 at the first state of each recurrent class."""
    P, rewards = mdp.sparse_transitions[choice], mdp.rewards[choice]
    label = csgraph.connected_components(P, connection="strong")[1]
    origin, target = P.nonzero()
    transient = np.isin(label, label[origin[label[origin] != label[target]]])
    moves = P - sparse.diags_array(P.diagonal())
    system = sparse.csr_array(sparse.diags_array(moves.sum(axis=1)) - moves)
    inside, outside = np.flatnonzero(~transient), np.flatnonzero(transient)
    _, first, member = np.unique(label[inside], return_index=True, return_inverse=True)
    size, free = len(inside), np.ones(len(inside))
    free[first] = 0
    own_gain = sparse.csr_array((np.ones(size), (np.arange(size), first[member])), (size, size))
    unknowns = solve_linear(system[inside][:, inside] * free + own_gain, rewards[inside])
    gains, bias = np.zeros(mdp.n_states), np.zeros(mdp.n_states)
    gains[inside], bias[inside] = unknowns[first[member]], unknowns * free
    if len(outside):
        passing, leaving = system[outside][:, outside], P[outside]
        gains[outside] = solve_linear(passing, leaving @ gains) if len(first) > 1 else gains[inside[0]]
        bias[outside] = solve_linear(passing, (rewards - gains)[outside] + leaving @ bias)
    return gains, bias
