"""Floats for the side that an answer leaves out. They only make an interval narrower or wider, never wrong."""

import numpy as np
from scipy import optimize

from lpmdp.certify.balls import Balls, conditional, logs, nonzero
from lpmdp.certify.policy import Optimum, float_optimum
from lpmdp.certify.polytope import Polytope
from lpmdp.certify.posed import Posed
from lpmdp.certify.repair import require_dense
from lpmdp.model import policies
from lpmdp.numerics.arrays import Floats


def lp_optimum(polytope: Polytope) -> tuple[Floats, Floats]:
    """z and the rows' multipliers, from HiGHS. Zeros if it fails."""
    require_dense(polytope)
    mdp, matrix = polytope.posed.mdp, polytope.floats
    found = optimize.linprog(
        -np.pad(mdp.rewards / mdp.reward_scale, (0, polytope.size - mdp.n_pairs)),
        A_eq=matrix[:, :-1],
        b_eq=-matrix[:, -1],
        bounds=[(0, None if used else 0) for used in polytope.support],
    )
    if not found.success:
        return np.zeros(polytope.size), np.zeros(len(matrix))
    return found.x, -found.eqlin.marginals * mdp.reward_scale


def _gradient(posed: Posed, mu: Balls, d: Balls) -> tuple[Floats, Floats]:
    """Of the primal objective in μ and in d, up to constants, and 0 where there is no mass."""

    def log_ratio(p: Balls, q: Balls) -> Floats:
        ratios, used = np.zeros(len(p)), nonzero(p)
        ratios[used] = logs(p[used] / q[used])
        return ratios

    by_mu = posed.mdp.rewards - log_ratio(mu, posed.ref_occupancy) / float(posed.eta or np.inf)
    if posed.alpha is None:
        return by_mu, np.zeros(len(d))
    return by_mu, -log_ratio(conditional(d, posed.mdp.pair_state), posed.ref_policy) / float(posed.alpha)


def dual_point(posed: Posed, mu: Balls, d: Balls) -> tuple[Floats, Floats]:
    """V, or the weights of the kept features, and the prices, to go with a feasible point."""
    mdp, k = posed.mdp, len(posed.budgets)
    if posed.features is None and not k:
        return _tabular_values(posed, mu), np.zeros(0)
    polytope = Polytope(posed)
    if posed.eta is None:
        multipliers = lp_optimum(polytope)[1]
    else:  # at the optimum the gradient is a combination of the constraints' rows
        require_dense(polytope)
        by_mu, by_d = _gradient(posed, mu, d)
        gradient = np.concatenate([by_mu, by_d] if posed.pair_features else [by_mu + by_d])
        weights = np.sqrt(polytope.point(mu, d).astype(float).clip(0))
        system = (polytope.floats[:, :-1] * weights).T
        units = np.abs(system).max(axis=0).clip(1e-150)
        multipliers = np.linalg.lstsq(system / units, np.pad(gradient, (0, k)) * weights)[0] / units
    size = mdp.n_states if posed.features is None else len(posed.features.kept)
    return multipliers[:size], multipliers[len(multipliers) - k :] / polytope.units


def _tabular_values(posed: Posed, mu: Balls) -> Floats:
    mdp, average = posed.mdp, posed.mdp.criterion == "average"
    if posed.eta is None:
        return Optimum(mdp).values.astype(float) if average else float_optimum(mdp)[1]
    # V is the policy's value when the gradient is the reward. A discount near 1 stands in for the bias.
    paid = np.add(*_gradient(posed, mu, mu))
    nearby = mdp.replace(discount=1 - 1e-9) if average else mdp
    return policies.evaluate(nearby, posed.policy(mu).astype(float), paid - mu.astype(float) @ paid)
