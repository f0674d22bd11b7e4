"""Encloses a policy's occupancy, each state's mass to a small share of itself however small it is."""

import numpy as np
from flint import arb
from scipy import sparse

from lpmdp.certify.balls import (
    ONE,
    ZERO,
    Balls,
    balls,
    from_logs,
    group_sum,
    largest,
    logs,
    midpoints,
    nonzero,
    zeros,
)
from lpmdp.certify.problem.elimination import Elimination
from lpmdp.certify.problem.flow import BallFlow
from lpmdp.errors import NotConverged
from lpmdp.model import graphs
from lpmdp.numerics.arrays import Bools, Floats, Ints
from lpmdp.numerics.linear import solve_linear
from lpmdp.numerics.visits import Chain, identity_minus, log_visits

_SMALL = 24  # states up to which elimination is the quicker method
_ACCURACY = arb(2) ** -110


def occupancy(flow: BallFlow, policy: Balls, start: Balls | None = None) -> Balls:
    """d^π by pair, with exact zeros.

    Under average reward, the long-run frequencies from ``start`` or ν₀. Under total reward, the visits until
    the run ends or enters a class that it never leaves.
    """
    if len(flow.segments) > 1:
        mu, nu = zeros(flow.n_pairs), flow.source.copy()
        for pairs, _, entries in flow.segments:
            mu[pairs] = nu[flow.pair_state[pairs]] * policy[pairs]
            flow.add_arrivals(nu, mu, entries)
        return mu
    S, taken = flow.n_states, nonzero(policy)
    used, label = taken[flow.entry_pair], flow.recurrent_classes(taken)
    pair, target, recurrent = flow.entry_pair[used], flow.entry_state[used], label >= 0
    origin, moves = flow.pair_state[pair], policy[pair] * flow.weights[used]
    leaks = flow.outflow(policy * flow.leaks)

    def visits(source: Balls, stops: Bools) -> Balls:
        """Of the chain that ends where it would enter one of ``stops``."""
        ends = stops[target]
        leak = group_sum(moves[ends], origin[ends], S) + leaks
        return _visits(origin[~ends], target[~ends], moves[~ends], leak, source)

    if not flow.has_gain:
        return visits(np.where(recurrent, ZERO, flow.source), recurrent)[flow.pair_state] * policy

    # A class is shared out as the visits between two returns to an anchor, best an often visited state.
    anchors = class_anchors(label, _rough_frequencies(flow, policy))
    cycle, classes = visits(np.where(anchors, ONE, ZERO), anchors)[recurrent], label[recurrent]
    nu = zeros(S)
    nu[recurrent] = cycle / group_sum(cycle, classes, S)[classes]
    if anchors.sum() > 1:
        start = balls(np.array(flow.mdp.exact.initial)) if start is None else start
        before = visits(np.where(recurrent, ZERO, start), recurrent)
        entering = start + group_sum(before[origin] * moves, target, S)
        nu[recurrent] *= group_sum(entering[recurrent], classes, S)[classes]
    return nu[flow.pair_state] * policy


def class_anchors(label: Ints, scores: Floats) -> Bools:
    """The state with the highest score in each recurrent class. ``label`` is −1 at a transient state."""
    order, anchors = np.argsort(-scores), np.zeros(len(label), bool)
    anchors[order[np.unique(label[order], return_index=True)[1]]] = True
    return anchors & (label >= 0)


def _rough_frequencies(flow: BallFlow, policy: Balls) -> Floats:
    if flow.n_states <= _SMALL:
        return np.zeros(flow.n_states)
    log_d = flow.mdp.replace(discount=0.9999, initial=None).flow.log_occupancy(logs(policy))
    return np.maximum.reduceat(log_d, flow.pair_offsets[:-1])


def _visits(origin: Ints, target: Ints, moves: Balls, leak: Balls, source: Balls) -> Balls:
    """v = source + movesᵀv, where a state's moves and its leak sum to 1."""
    size, visits = len(source), zeros(len(source))
    graph = sparse.csr_array((np.ones(len(origin)), (origin, target)), (size, size))
    seen = np.isfinite(graphs.distances(graph, nonzero(source)))
    number, used = seen.cumsum() - 1, seen[origin]
    chain = number[origin[used]], number[target[used]], moves[used], leak[seen], source[seen]
    found = _by_residual(*chain) if seen.sum() > _SMALL and used.any() else None
    visits[seen] = Elimination(*chain[:4]).visits(chain[4]) if found is None else found
    return visits


def _by_residual(origin: Ints, target: Ints, moves: Balls, leak: Balls, source: Balls) -> Balls | None:
    """Polish a float guess ṽ, and bound its error by its residual. None if floats cannot see the chain.

    v = ṽ·u, where u = s + Ru and R ≥ 0 holds each move's share of its target's ṽ. If T > 0 has
    T − RT ≥ c > 0, then |u − 1| ≤ T·max|s + R1 − 1|/c.
    """
    size = len(source)
    try:
        guess = log_visits(Chain(origin, target, logs(moves), logs(leak)), logs(source))
    except NotConverged:
        return None
    if not np.isfinite(guess).all():
        return None
    visits, previous = midpoints(from_logs(guess)), arb.pos_inf()
    for _ in range(40):
        arriving = moves * visits[origin]
        inflow = source + group_sum(arriving, target, size)
        residual = np.log(inflow / visits)
        miss = largest(np.abs(np.expm1(residual)))
        if not miss < 2.0**-20 or previous > 2.0**-20:
            system = identity_minus((arriving / inflow[target]).astype(float), target, origin, size)
            times = solve_linear(system, np.ones(size))
        if not (np.isfinite(times).all() and times.min() > 0):
            return None
        if miss * times.max() < _ACCURACY:
            T = balls(times)
            drops = T - group_sum(arriving * T[origin], target, size) / visits
            return visits * (1 + arb(0, (2 * miss).upper()) * T) if all(x > 0.5 for x in drops) else None
        step, previous = solve_linear(system, residual.astype(float)), miss
        if not np.isfinite(step).all():
            return None
        visits = midpoints(visits * from_logs(step))
    return None
