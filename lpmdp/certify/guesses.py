"""Floats for the side that an answer leaves out. A poor guess makes an interval wide, never wrong."""

import numpy as np
from flint import fmpq
from scipy import optimize
from scipy.sparse import linalg

from lpmdp.certify import simplex
from lpmdp.certify.balls import Balls, conditional, logs, nonzero
from lpmdp.certify.optimum import Optimum, float_optimum
from lpmdp.certify.polytope import Polytope
from lpmdp.certify.posed import Posed
from lpmdp.numerics.arrays import Floats, Matrix

_EXACT_CELLS, _DENSE_CELLS = 1_000, 1_000_000


def lp_optimum(polytope: Polytope) -> tuple[Floats, Floats]:
    """z and the rows' multipliers, exact if the LP is small, and otherwise HiGHS's, or zeros if it fails."""
    mdp, matrix = polytope.posed.mdp, polytope.floats
    costs = -np.pad(mdp.rewards, (0, polytope.size - mdp.n_pairs))
    if simplex.cells(polytope) <= _EXACT_CELLS:
        free = np.flatnonzero(polytope.support)
        caps = [fmpq(2) if j < mdp.n_pairs else None for j in free]  # no μ reaches this cap
        z, multipliers = simplex.minimise(polytope, free, costs[free], caps)
        return z.astype(float), -multipliers.astype(float)
    found = optimize.linprog(
        costs / mdp.reward_scale,
        A_eq=matrix[:, :-1],
        b_eq=-matrix[:, [-1]].toarray()[:, 0],
        bounds=[(0, None if used else 0) for used in polytope.support],
    )
    if not found.success:
        return np.zeros(polytope.size), np.zeros(polytope.height)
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


def _least_squares(system: Matrix, right: Floats) -> Floats:
    units = abs(system).max(axis=0).toarray()
    units[units < 1e-150] = 1
    if system.shape[0] * system.shape[1] <= _DENSE_CELLS:
        return np.linalg.lstsq(system.toarray() / units, right)[0] / units
    return linalg.lsqr(system * (1 / units), right, atol=1e-16, btol=1e-16, conlim=0)[0] / units


def dual_point(posed: Posed, mu: Balls, d: Balls) -> tuple[Floats, Floats]:
    """V, or the weights of the kept features, and the prices, to go with a feasible point."""
    mdp, k = posed.mdp, len(posed.budgets)
    if posed.features is None and not k:
        return _tabular_values(posed, mu), np.zeros(0)
    polytope = Polytope(posed)
    if posed.eta is None:
        multipliers = lp_optimum(polytope)[1]
    else:  # at the optimum the gradient is a combination of the constraints' rows
        by_mu, by_d = _gradient(posed, mu, d)
        gradient = np.concatenate([by_mu, by_d] if posed.pair_features else [by_mu + by_d])
        weights = np.sqrt(polytope.point(mu, d).astype(float).clip(0))
        multipliers = _least_squares(
            (polytope.floats[:, :-1] * weights).T, np.pad(gradient, (0, k)) * weights
        )
    size = mdp.n_states if posed.features is None else len(posed.features.kept)
    return multipliers[:size], multipliers[len(multipliers) - k :] / polytope.units


def _tabular_values(posed: Posed, mu: Balls) -> Floats:
    """V* of the model whose reward is the objective's gradient. At the optimum every action then ties."""
    mdp = posed.mdp
    if posed.eta is None and mdp.criterion == "average":
        return Optimum(mdp).values.astype(float)
    paid = mdp.rewards
    if posed.eta is not None:  # a mass given as 0 is read as a negligible one
        floored = np.where(nonzero(mu) | ~posed.mu_support, mu, posed.ref_occupancy * 1e-40)
        paid = np.add(*_gradient(posed, floored, floored))
    centred = paid - mu.astype(float) @ paid
    return float_optimum(mdp, np.where(posed.mu_support, centred, -np.inf))[1]
