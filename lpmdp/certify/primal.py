"""Lower bounds: an exactly feasible point, made from an answer's masses with as little change as possible."""

import numpy as np

from lpmdp.certify.balls import ONE, ZERO, Balls, nonzero, total
from lpmdp.certify.occupancy import occupancy
from lpmdp.certify.polytope import Polytope
from lpmdp.certify.posed import Posed
from lpmdp.certify.repair import feasible_near
from lpmdp.model import structure


def _positive_part(masses: Balls) -> Balls:
    return np.array([x if x > 0 else ZERO for x in masses], object)


def _flow(posed: Posed, weights: Balls, mu: Balls | None) -> Balls:
    """The occupancy of the policy that is proportional to ``weights``, as far as the reference allows it."""
    mdp, model = posed.mdp, posed.model
    if posed.eta is None:
        return occupancy(model, posed.policy(weights, np.ones(mdp.n_pairs, bool)))
    start = None
    if mdp.criterion == "average":  # every stationary distribution is feasible, so the start is free
        start = model.by_state(np.where(posed.mu_support, ZERO if mu is None else mu, ZERO))
        if not nonzero(start).any():
            start = np.where(structure.states_of(mdp, posed.mu_support), ONE, ZERO)
        start = start / total(start)
    return occupancy(model, posed.policy(weights), start)


def feasible_point(posed: Posed, mu: Balls | None, policy: Balls | None) -> tuple[Balls, Balls]:
    """Balls around a feasible (μ, d), from an occupancy, a policy or both."""
    mdp = posed.mdp
    mu, policy = (None if part is None else _positive_part(part) for part in (mu, policy))
    weights = mu if policy is None else policy
    # Under average reward a mixture of two recurrent classes is the occupancy of no policy.
    mixture = mdp.criterion == "average" and (policy is None or len(posed.budgets) > 0)
    if mu is None or (posed.features is None and not mixture):
        mu = _flow(posed, weights, mu)
        if posed.features is None and all(slack >= 0 for slack in posed.budgets - posed.costs @ mu):
            return mu, mu
    polytope = Polytope(posed)
    d = posed.policy(weights) * posed.model.inflow(mu)[mdp.pair_state] if posed.pair_features else mu
    return polytope.split(feasible_near(polytope, polytope.point(mu, d)))
