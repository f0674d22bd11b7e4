"""Whether a logistic loss has a minimum. Neither the rewards, η nor α has a say.

At a minimum, μ_θ and d_θ balance, Φᵀd = Φᵀμ, and are positive wherever the reference is. Conversely, if some
positive masses balance, the primal has an interior point, and so its dual is attained.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from lpmdp.errors import NotConverged
from lpmdp.model.interior_point import balance_equations
from lpmdp.model.loss_terms import Terms
from lpmdp.numerics.arrays import Bools


def has_minimum(terms: Terms) -> bool:
    used = np.isfinite(terms.log_weights)
    moves, taken = terms.discount * sparse.csr_array(terms.successors)[used], terms.taken[used]
    start = terms.source
    owner, entered, offered = terms.owners, terms.entered, terms.offered
    if terms.features is not None:
        return _balances(terms, used, offered)
    if not np.array_equal(np.bincount(taken, minlength=len(owner)) > 0, offered):
        return False
    term, target = moves.nonzero()
    origin = owner[taken[term]]
    graph = sparse.csr_array((np.ones(len(term)), (origin, target)), (len(start),) * 2)
    if not terms.has_gain:
        distance = csgraph.dijkstra(graph, indices=np.flatnonzero(start), min_only=True)
        return bool(np.isfinite(distance[entered]).all())
    component = csgraph.connected_components(graph, connection="strong")[1]
    return bool((component[origin] == component[target]).all())


def _balances(terms: Terms, used: Bools, offered: Bools) -> bool:
    """The equations are homogeneous in (μ, d, Σμ), so masses that are positive can be scaled up to 1."""
    from scipy.optimize import linprog

    equations = balance_equations(terms)[:, np.concatenate([used, offered, [True]])]
    rows, columns = equations.shape
    for method in "highs", "highs-ipm":  # the simplex method may lose its way on nearly dependent features
        found = linprog(
            np.zeros(columns), A_eq=equations, b_eq=np.zeros(rows), bounds=(1, None), method=method
        )
        if found.status in (0, 2):  # feasible, infeasible
            return found.status == 0
    raise NotConverged(f"HiGHS could not tell whether this loss has a minimum: {found.message}")
