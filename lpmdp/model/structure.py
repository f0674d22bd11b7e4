"""What the transition graph alone decides: reachability, end components, and where a flow can be."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Bools, Ints


def _graph(mdp: MDP, pairs: Bools) -> sparse.csr_array:
    offsets, states, _, _ = mdp.successors
    starts = np.append(0, (np.diff(offsets) * pairs).cumsum())[mdp.pair_offsets]
    targets = states[pairs[mdp.entry_pair]]
    return sparse.csr_array((np.ones(len(targets)), targets, starts.astype(np.int32)), (mdp.n_states,) * 2)


def _all_successors(mdp: MDP, entries: Bools) -> Bools:
    return np.logical_and.reduceat(entries, mdp.successors.offsets[:-1])


def states_of(mdp: MDP, pairs: Bools) -> Bools:
    """The states that own one of ``pairs``."""
    return np.logical_or.reduceat(pairs, mdp.pair_offsets[:-1])


def reachable(mdp: MDP, pairs: Bools | None = None) -> Bools:
    """The states that can be visited from the start distribution by way of ``pairs`` (default: all)."""
    start = mdp.initial > 0
    if mdp.discount == 0 or start.all():
        return start
    graph = _graph(mdp, np.ones(mdp.n_pairs, bool) if pairs is None else pairs)
    return np.isfinite(csgraph.dijkstra(graph, indices=np.flatnonzero(start), min_only=True))


def end_components(mdp: MDP, pairs: Bools | None = None) -> tuple[Ints, Bools]:
    """The maximal sets of states that ``pairs`` can stay in and cross for ever.

    Returns each state's component, from 0, or −1 if it has none; and the pairs that stay in theirs.
    """
    pairs = np.ones(mdp.n_pairs, bool) if pairs is None else pairs
    while True:
        graph = _graph(mdp, pairs)
        graph.sum_duplicates()  # the search for strong components assumes no repeated edge
        label = csgraph.connected_components(graph, connection="strong")[1]
        within = label[mdp.successors.states] == label[mdp.pair_state][mdp.entry_pair]
        staying = pairs & _all_successors(mdp, within)
        if (staying == pairs).all():
            break
        pairs = staying
    inside, component = states_of(mdp, pairs), np.full(mdp.n_states, -1)
    component[inside] = np.unique(label[inside], return_inverse=True)[1]
    return component, pairs


def flow_support(mdp: MDP, pairs: Bools) -> Bools:
    """The largest support of a flow that uses only ``pairs``. It is empty if there is no such flow."""
    if mdp.criterion == "average":
        return end_components(mdp, pairs)[1]
    alive = states_of(mdp, pairs)
    while mdp.discount > 0 and not alive.all():
        pairs = pairs & _all_successors(mdp, alive[mdp.successors.states])
        alive, before = states_of(mdp, pairs), alive
        if (alive == before).all():
            break
    if not alive[mdp.initial > 0].all():
        return np.zeros_like(pairs)
    return pairs & reachable(mdp, pairs)[mdp.pair_state]
