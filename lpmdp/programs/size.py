"""How much work a problem is for a general-purpose solver, and where that becomes too much."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.errors import TooLarge
from lpmdp.model.problems import Problem
from lpmdp.programs.thresholds import MAX_NONZEROS, MAX_PAIRS, MAX_WORK


def factorisation_work(problem: Problem) -> float:
    """About the multiplications in one factorisation. A horizon repeats those of one step."""
    return math.prod(problem.mdp.flow.steps) * _work_of_one_step(problem)


def _work_of_one_step(problem: Problem) -> float:
    """The squared widths of the state graph's envelope."""
    mdp = problem.mdp
    S, features = mdp.n_states, 0 if problem.features is None else problem.features.shape[1]
    dense_features = mdp.n_pairs * features**2 if isinstance(problem.features, np.ndarray) else features**2
    if S <= 300:
        return S**3 / 3 + dense_features
    origin, target = mdp.pair_state[mdp.entry_pair], mdp.successors.states
    graph = sparse.csr_array((np.ones(len(origin)), (origin, target)), (S, S))
    graph = graph + graph.T + sparse.eye_array(S)
    ordinary = np.diff(graph.indptr) < 10 * np.sqrt(S)  # a hub, such as a sink, is eliminated last
    hubs, graph = S - int(ordinary.sum()), graph[ordinary][:, ordinary]
    work = hubs**3 / 3 + dense_features
    if hubs < S:
        rank = np.argsort(csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True))
        widths = rank - np.minimum.reduceat(rank[graph.indices], graph.indptr[:-1])
        work += ((widths + float(hubs)) ** 2).sum()
    return float(work)


def require_affordable(problem: Problem) -> None:
    flow = problem.mdp.flow
    nonzeros = sum(len(stage.successors.states) for stage in flow.stages)
    nonzeros += 0 if problem.basis is None else problem.basis.size
    if flow.n_pairs > MAX_PAIRS:
        cause = f"it has {flow.n_pairs:,} pairs, and the limit is {MAX_PAIRS:,}"
    elif nonzeros > MAX_NONZEROS:
        cause = f"it has {nonzeros:,} non-zeros, and the limit is {MAX_NONZEROS:,}"
    elif (work := factorisation_work(problem)) > MAX_WORK:
        cause = f"each factorisation would take about {work:.0e} operations, and the limit is {MAX_WORK:.0e}"
    else:
        return
    raise TooLarge(
        f"{problem!r} is too large for the CVXPY routes: {cause}. Use the default route, "
        'lpmdp.solve(problem, method="auto").'
    )


def temperatures(problem: Problem) -> list[float]:
    """The size of each penalty, 1/η or 1/α."""
    return [float(1 / np.min(term.rate)) for term in problem.penalties]


def temperature(problem: Problem) -> float:
    return max(temperatures(problem), default=0.0)
