"""Statements of the catalogue, written again in a form that suits symbols.

The catalogue tests them through the CVXPY routes, on regularised problems, or on mixtures of occupancies.
"""

import numpy as np

from lpmdp import LP, assume, at_most, claim, draws, equal, families, solve
from lpmdp import quantities as q


@claim("lp.strong-duality", over=families.policies(parameters={"V": draws.values()}))
def strong_duality(point, V):
    """No occupancy earns more than a feasible V costs, and some pair of them meets."""
    mdp, r, best = point.mdp, point.mdp.to_arrays()[1], solve(LP(point.mdp))
    assume((q.bellman(mdp, V) <= V).all())
    yield at_most(q.inner(q.occupancy(*point), r), (1 - mdp.discount) * mdp.initial @ V)
    yield at_most(q.bellman(mdp, best.values), best.values)
    yield equal(q.inner(best.occupancy, r), (1 - mdp.discount) * mdp.initial @ best.values)


@claim("lp.complementary-slackness", over=families.mdps())
def complementary_slackness(mdp):
    """The optimal occupancy that is found has mass only where V* = r + γPV*."""
    best = solve(LP(mdp))
    return equal(best.occupancy * q.bellman_error(mdp, best.values), 0)


@claim("lp.occupancy-policy", over=families.policies(parameters={"mu": draws.table(0)}))
def flows_are_occupancies(point, mu):
    """Every occupancy is a flow, and every flow μ is the occupancy of π_μ."""
    mdp = point.mdp
    assume(q.norm(q.flow_residual(mdp, mu), 1) == 0)
    yield equal(q.flow_residual(mdp, q.occupancy(*point)), 0)
    yield at_most(q.norm(mu - q.occupancy(mdp, q.policy_of(mdp, mu)), 1), 0)


@claim("sbe.bias", over=families.mdps(parameters={"Q": draws.table(), "mu": draws.table(0)}))
def squared_estimate_is_too_large(mdp, Q, mu):
    """The one-sample estimate of the squared Bellman error is too large by γ² E_μ Var(max Q(x'))."""
    (P, r), V = mdp.to_arrays(), Q.max(axis=1)
    sampled = q.mean(P, ((r - Q)[..., np.newaxis] + mdp.discount * V) ** 2)
    bias = q.inner(mu, sampled - (q.backup(mdp, V) - Q) ** 2)
    return equal(bias, mdp.discount**2 * q.inner(mu, q.variance(P, V)))


RESTATED = [strong_duality, complementary_slackness, flows_are_occupancies, squared_estimate_is_too_large]
