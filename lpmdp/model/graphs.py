"""What the transition graph alone decides: reachability, end components and almost-sure reachability."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.model.dynamics import Dynamics
from lpmdp.numerics.arrays import Bools, Floats, Ints


def state_graph(model: Dynamics, pairs: Bools) -> sparse.csr_array:
    """An edge from each state to every successor of those of its pairs that are in ``pairs``."""
    offsets, states, _, _ = model.successors
    starts = np.append(0, (np.diff(offsets) * pairs).cumsum())[model.pair_offsets]
    targets = states[pairs[model.entry_pair]]
    return sparse.csr_array((np.ones(len(targets)), targets, starts.astype(np.int32)), (model.n_states,) * 2)


def leads_only_to(model: Dynamics, states: Bools) -> Bools:
    """The pairs whose successors all lie in ``states``."""
    return np.logical_and.reduceat(states[model.successors.states], model.successors.offsets[:-1])


def states_of(model: Dynamics, pairs: Bools) -> Bools:
    """The states that own one of ``pairs``."""
    return np.logical_or.reduceat(pairs, model.pair_offsets[:-1])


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
    return distances(state_graph(model, pairs).T.tocsr(), targets)


def end_components(model: Dynamics, pairs: Bools | None = None) -> tuple[Ints, Bools]:
    """The maximal sets of states that ``pairs`` can stay in and cross for ever.

    Returns each state's component, from 0, or −1 if it has none; and the pairs that stay in theirs.
    """
    pairs = np.ones(model.n_pairs, bool) if pairs is None else pairs
    while True:
        graph = state_graph(model, pairs)
        graph.sum_duplicates()  # the search for strong components assumes no repeated edge
        label = csgraph.connected_components(graph, connection="strong")[1]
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
    graph.sum_duplicates()
    label = csgraph.connected_components(graph, connection="strong")[1]
    origin = np.repeat(label, np.diff(graph.indptr))
    is_open = np.bincount(origin[origin != label[graph.indices]], minlength=model.n_states) > 0
    return np.where(is_open[label] | ~states_of(model, pairs), -1, label)


def closed_part(model: Dynamics, pairs: Bools, exits: Bools | None = None) -> Bools:
    """The largest subset of ``pairs`` that leads only to its own states, or to ``exits``."""
    counts = np.add.reduceat(pairs, model.pair_offsets[:-1], dtype=np.int64)
    counts = counts if exits is None else counts + exits
    if counts.all():
        return pairs
    pairs = pairs & leads_only_to(model, counts > 0)
    left = np.add.reduceat(pairs, model.pair_offsets[:-1], dtype=np.int64) + (0 if exits is None else exits)
    emptied = np.flatnonzero((left == 0) & (counts > 0))
    arrivals = model.sparse_transitions.tocsc() if len(emptied) else None
    while len(emptied):  # each round looks only at the pairs that lead to the states just lost
        assert arrivals is not None
        first, sizes = arrivals.indptr[emptied], arrivals.indptr[emptied + 1] - arrivals.indptr[emptied]
        lost = np.unique(
            arrivals.indices[np.repeat(first - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())]
        )
        lost = lost[pairs[lost]]
        pairs[lost] = False
        owners, losses = np.unique(model.pair_state[lost], return_counts=True)
        left[owners] -= losses
        emptied = owners[left[owners] == 0]
    return pairs


def surely_reaching(model: Dynamics, targets: Bools, pairs: Bools) -> Bools:
    """Those of ``pairs`` after which they can still reach one of ``targets`` with probability 1."""
    while True:
        hopeful = np.isfinite(steps_to(model, targets, pairs))
        kept = closed_part(model, pairs & hopeful[model.pair_state], targets)
        if (kept == pairs).all():
            return kept
        pairs = kept


def towards(model: Dynamics, targets: Bools, pairs: Bools) -> Ints:
    """Each state's likeliest pair to come closer to ``targets``, among ``pairs`` if it has any."""
    steps, (offsets, states, probabilities, _) = steps_to(model, targets, pairs), model.successors
    closer = steps[states] < steps[model.pair_state][model.entry_pair]
    chances = np.where(pairs, np.add.reduceat(probabilities * closer, offsets[:-1]), -1.0)
    best = np.flatnonzero(chances == np.maximum.reduceat(chances, model.pair_offsets[:-1])[model.pair_state])
    return best[np.searchsorted(best, model.pair_offsets[:-1])]
