"""Lower bounds: an exactly feasible point, made from an answer's masses with as little change as possible."""

import numpy as np

from lpmdp.certify.balls import ONE, ZERO, Balls, distance, nonzero, total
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


def _feasible(posed: Posed, flow: Balls) -> bool:
    """A flow meets every constraint but the budgets, with any features."""
    allowed = (posed.mu_support & posed.d_support)[nonzero(flow)].all()
    return bool(allowed) and all(slack >= 0 for slack in posed.budgets - posed.costs @ flow)


def feasible_point(posed: Posed, mu: Balls | None, policy: Balls | None) -> tuple[Balls, Balls]:
    """Balls around a feasible (μ, d), from an occupancy, a policy or both."""
    mdp = posed.mdp
    mu, policy = (None if part is None else _positive_part(part) for part in (mu, policy))
    weights = mu if policy is None else policy
    if mu is None or posed.features is None:
        flow = _flow(posed, weights, mu)
        # Under average reward a mixture of two recurrent classes is the occupancy of no policy.
        mixture = mdp.criterion == "average" and (policy is None or len(posed.budgets) > 0)
        if mu is None or not mixture or distance(flow, mu) < 1e-9:
            mu = flow
            if posed.features is None and _feasible(posed, flow):
                return flow, flow
    polytope = Polytope(posed)

    def spare() -> Balls | None:
        flow = _flow(posed, weights, mu)
        return polytope.point(flow, flow) if _feasible(posed, flow) else None

    d = posed.policy(weights) * posed.model.inflow(mu)[mdp.pair_state] if posed.pair_features else mu
    return polytope.split(feasible_near(polytope, polytope.point(mu, d), spare))
