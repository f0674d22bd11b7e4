"""What the transition graph alone decides: reachability, end components and almost-sure reachability."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.model.dynamics import Dynamics
from lpmdp.numerics.arrays import Bools, Floats, Ints, read_only
from lpmdp.numerics.jit import kernel, u32


def state_graph(model: Dynamics, pairs: Bools) -> sparse.csr_array:
    """An edge from each state to every successor of those of its pairs that are in ``pairs``."""
    offsets, states, _, _ = model.successors
    edges = pairs[model.entry_pair].nonzero()[0]
    starts = edges.searchsorted(offsets[model.pair_offsets]).astype(np.int32)
    return sparse.csr_array((np.ones(len(edges)), states[edges], starts), (model.n_states,) * 2)


def leads_only_to(model: Dynamics, states: Bools) -> Bools:
    """The pairs whose successors all lie in ``states``."""
    return np.logical_and.reduceat(states[model.successors.states], model.successors.offsets[:-1])


def states_of(model: Dynamics, pairs: Bools) -> Bools:
    """The states that own one of ``pairs``."""
    owners = np.zeros(model.n_states, bool)
    owners[model.pair_state[pairs]] = True
    return owners


def distances(graph: sparse.csr_array, sources: Bools) -> Floats:
    """The fewest edges from one of ``sources`` to each state, or ∞."""
    if sources.all() or not sources.any():
        return np.where(sources, 0.0, np.inf)
    return csgraph.dijkstra(graph, indices=np.flatnonzero(sources), min_only=True, unweighted=True)


def reached_from(model: Dynamics, start: Bools, pairs: Bools) -> Bools:
    """The states that ``pairs`` can lead to from ``start``."""
    return start if start.all() else np.isfinite(distances(state_graph(model, pairs), start))


def steps_to(model: Dynamics, targets: Bools, pairs: Bools) -> Floats:
    """The fewest steps in which ``pairs`` can lead from each state to one of ``targets``, or ∞."""
    return _search_back(model, targets, pairs.copy(), np.ones(model.n_states, np.int32))


def _search_back(model: Dynamics, targets: Bools, pairs: Bools, needed: Ints) -> Floats:
    """Breadth-first search backwards from ``targets``. Returns the round that finds each state, or ∞.

    State x is found once ``needed[x]`` of its ``pairs`` may lead to states already found. Every pair that
    may lead to one is taken out of ``pairs``, in place.
    """
    steps = np.where(targets, 0.0, np.inf)
    if targets.any():
        _breadth_first(*model.arrivals, model.pair_state, pairs, needed, steps)
    return steps


@kernel
def _breadth_first(
    offsets: Ints, arriving: Ints, pair_state: Ints, pairs: Bools, needed: Ints, steps: Floats
) -> None:
    queue, found, at = np.empty(len(steps), u32), 0, 0
    for x in range(len(steps)):
        if steps[x] == 0:
            queue[found], found = x, found + 1
    while at < found:
        y, at = queue[at], at + 1
        for e in range(u32(offsets[y]), u32(offsets[y + 1])):
            i = u32(arriving[e])
            if pairs[i]:
                x, pairs[i] = u32(pair_state[i]), False
                needed[x] -= 1
                if needed[x] == 0 and steps[x] > 0:
                    queue[found], steps[x], found = x, steps[y] + 1, found + 1


def _strong_components(graph: sparse.csr_array) -> Ints:
    graph.sum_duplicates()  # SciPy's search assumes no repeated edge
    return csgraph.connected_components(graph, connection="strong")[1]


def end_components(model: Dynamics, pairs: Bools | None = None) -> tuple[Ints, Bools]:
    """The maximal sets of states that ``pairs`` can stay in and cross for ever.

    Returns each state's component, from 0, or −1 if it has none; and the pairs that stay in theirs.
    """
    pairs = np.ones(model.n_pairs, bool) if pairs is None else closed_part(model, pairs)
    if not pairs.any():
        return np.full(model.n_states, -1), pairs
    while True:
        label = _strong_components(state_graph(model, pairs))
        within = label[model.successors.states] == label[model.pair_state][model.entry_pair]
        staying = pairs & np.logical_and.reduceat(within, model.successors.offsets[:-1])
        if (staying == pairs).all():
            break
        pairs = closed_part(model, staying)
    inside, component = states_of(model, pairs), np.full(model.n_states, -1)
    component[inside] = np.unique(label[inside], return_inverse=True)[1]
    return component, pairs


def closed_classes(model: Dynamics, pairs: Bools) -> Ints:
    """Each state's end component if none of ``pairs`` leaves that, and otherwise −1.

    For the pairs of a policy, these are its recurrent classes.
    """
    graph = state_graph(model, pairs)
    label = _strong_components(graph)
    origin = np.repeat(label, np.diff(graph.indptr))
    is_open = np.bincount(origin[origin != label[graph.indices]], minlength=model.n_states) > 0
    return np.where(is_open[label] | ~states_of(model, pairs), -1, label)


def closed_part(model: Dynamics, pairs: Bools, exits: Bools | None = None) -> Bools:
    """The largest subset of ``pairs`` that leads only to its own states, or to ``exits``."""
    counts = np.bincount(model.pair_state[pairs], minlength=model.n_states).astype(np.int32)
    if exits is not None:
        counts += exits  # one more than it has pairs, so an exit is never dropped
    pairs = pairs.copy()
    _search_back(model, counts == 0, pairs, counts)
    return pairs


def surely_reaching(model: Dynamics, targets: Bools, pairs: Bools) -> Bools:
    """Those of ``pairs`` after which they can still reach one of ``targets`` with probability 1."""
    while True:
        hopeful = np.isfinite(steps_to(model, targets, pairs))
        if hopeful.all():
            return pairs
        kept = closed_part(model, pairs & hopeful[model.pair_state], targets)
        if (kept == pairs).all():
            return kept
        pairs = kept


def towards(model: Dynamics, targets: Bools, pairs: Bools) -> Ints:
    """Each state's likeliest pair to come closer to ``targets``, among ``pairs`` if it has any."""
    choice = np.empty(model.n_states, np.intp)
    steps = steps_to(model, targets, pairs)
    _likeliest(model.pair_offsets, *model.successors[:3], read_only(pairs.view()), steps, choice)
    return choice


@kernel
def _likeliest(
    first: Ints, offsets: Ints, states: Ints, probabilities: Floats, pairs: Bools, steps: Floats, choice: Ints
) -> None:
    for x in range(len(choice)):
        choice[x], best = first[x], -1.0
        for i in range(u32(first[x]), u32(first[x + 1])):
            chance = 0.0
            for e in range(u32(offsets[i]), u32(offsets[i + 1])):
                chance += probabilities[e] * (steps[u32(states[e])] < steps[x])
            if pairs[i] and chance > best:
                choice[x], best = i, chance
