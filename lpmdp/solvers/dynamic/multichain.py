"""Policy iteration for average reward, on models with any chain structure (Puterman, section 9.2)."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.model.flow import bellman_error
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Bools, Floats, Ints, Matrix, read_only
from lpmdp.numerics.linear import solve_linear
from lpmdp.numerics.logspace import log
from lpmdp.numerics.visits import Chain, log_visits
from lpmdp.solvers.dynamic.elimination import eliminate
from lpmdp.solvers.dynamic.greedy import expected, improved, rounding, steps
from lpmdp.solvers.dynamic.result import Result, quietly
from lpmdp.solvers.dynamic.rows import Rows

_SAME_GAIN = 1e-14  # of the policy's largest reward
_ITERATIONS = 1000
_CHEAP = 1e8  # multiplications in one elimination


@quietly
def multichain_iteration(mdp: MDP, choice: Ints) -> Result:
    """Improve the gain where possible, and otherwise the bias among the actions that keep the gain."""
    base = np.clip(0, mdp.rewards.min(), mdp.rewards.max())  # what all rewards share would only cost digits
    mdp = mdp.replace(rewards=mdp.to_table(mdp.rewards - base)) if base else mdp
    seen: set[int] = set()
    better: Ints = choice.astype(np.intp)
    while (key := hash(better.tobytes())) not in seen and len(seen) < _ITERATIONS:
        seen.add(key)
        choice = better
        gains, bias, advantage, noise = _evaluate(mdp, choice)
        blur = _SAME_GAIN * np.abs(mdp.rewards[choice]).max()
        rises = steps(mdp, gains)
        rises[np.abs(rises) <= blur] = 0
        drift, drift_noise = expected(mdp, rises), expected(mdp, (rises != 0) * blur)
        drift[choice] = 0
        loses = drift < -drift_noise
        better = improved(mdp, choice, drift, drift_noise)
        if gain_is_stable := (better == choice).all():
            better = improved(mdp, choice, np.where(loses, -np.inf, advantage), noise)
    error = max(advantage[~loses].max(), 0.0)
    # The dual LP asks for g + h ≥ r + Ph also where an action loses gain. Enough of g added to h gives that.
    bias = bias + (advantage[loses] / -drift[loses]).max(initial=0) * (gains - gains.min())
    excess = (advantage - rounding(mdp, bias))[~loses].max()
    converged = gain_is_stable and excess <= 1e-10 * mdp.reward_scale and np.isfinite(bias).all()
    return Result(
        "multichain policy iteration", bias, choice, len(seen), error, bool(converged), gains + base
    )


def _evaluate(mdp: MDP, choice: Ints) -> tuple[Floats, Floats, Floats, Floats]:
    """g = Pg, and g + h = r + Ph with h = 0 at each class's anchor; then r + Ph − h − g and its rounding."""
    P = mdp.sparse_transitions[choice]
    label = csgraph.connected_components(P, connection="strong")[1]
    origin, target = P.nonzero()
    recurrent = ~np.isin(label, label[origin[label[origin] != label[target]]])
    anchors = _anchors(P, label, recurrent)
    until_anchor = _sums_until(P, anchors)
    times = until_anchor(np.ones(mdp.n_states))
    gains, bias, advantage = np.zeros(mdp.n_states), np.zeros(mdp.n_states), mdp.rewards
    for stage in range(3):  # each stage finds the digits that the one before lost
        rewards = advantage[choice]
        gain = (rewards + P @ until_anchor(rewards)) / (1 + P @ times)  # at an anchor: per step of a cycle
        if anchors.sum() == 1:
            gain = np.full(mdp.n_states, gain[anchors][0])
        else:
            by_class = np.bincount(label, gain * anchors)[label]
            gain = np.where(recurrent, by_class, until_anchor(P @ (gain * anchors)))
        part = until_anchor(rewards - gain)
        gains, bias = gains + gain, bias + part
        advantage = bellman_error(mdp, part, advantage - gain[mdp.pair_state])
        if stage == 0 and np.abs(part).max() <= 10 * np.abs(rewards).max():
            break
    blur = np.abs(gains) + np.abs(part)
    return gains, bias, advantage, rounding(mdp, bias) + 16 * EPS * expected(mdp, blur[mdp.successors.states])


def _anchors(P: Matrix, label: Ints, recurrent: Bools) -> Bools:
    """A much-visited state of each recurrent class. From a rare one the bias would be lost in rounding."""
    states = np.flatnonzero(recurrent)
    inside = P[states][:, states].tocoo()
    leak = np.full(len(states), -100.0 if len(states) <= 300 else -9.0)  # a leak makes a large solve quick
    moves = log(inside.data) + np.log1p(-np.exp(leak[0]))
    visits = log_visits(Chain(inside.row, inside.col, moves, leak), np.zeros(len(states)))
    ranked = states[np.argsort(-visits.round(6), kind="stable")]
    anchors = np.zeros(len(label), bool)
    anchors[ranked[np.unique(label[ranked], return_index=True)[1]]] = True
    return anchors


def _sums_until(P: Matrix, stops: Bools) -> Callable[[Floats], Floats]:
    """The map from rewards to their expected sum before the chain reaches one of ``stops``."""
    size, going = len(stops), 1.0 * ~stops
    moves = sparse.csr_array(P * going[:, None] * going)
    moves.eliminate_zeros()
    leak = np.where(stops, 1.0, P @ stops)
    order = csgraph.reverse_cuthill_mckee(moves)
    banded = moves[order][:, order]
    width = int(np.abs(np.subtract(*banded.nonzero())).max(initial=1))
    if size * width**2 > _CHEAP:
        moves = moves - sparse.diags_array(moves.diagonal())
        system = sparse.csr_array(sparse.diags_array(leak + moves.sum(axis=1)) - moves)
        return lambda rewards: solve_linear(system, rewards * going)
    each, rank = np.arange(size, dtype=np.uint32), np.argsort(order)
    indices = (part.astype(np.uint32) for part in (each, banded.indptr, banded.indices))
    rows = read_only(Rows(*indices, banded.data, going.copy()))  # type: ignore[call-arg, arg-type]

    def by_elimination(rewards: Floats) -> Floats:
        vectors = np.zeros((5, size))
        vectors[:2] = (rewards * going)[order], leak[order]
        eliminate(rows, 1.0, size, each, vectors, np.empty((size, width)))
        return vectors[0, rank]

    return by_elimination
