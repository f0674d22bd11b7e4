"""The tabular Q-REPS primal with half its cones, for a solver that cannot see that d = μ.

With ν = Eᵀμ, Σ μ log μ = Σ μ log(μ/Eν) + Σ ν log ν, so the two divergences share one cone for each pair.
"""

import cvxpy as cp
import numpy as np

from lpmdp.model.flow import bellman_error, outflow
from lpmdp.model.problems import QREPS, Problem
from lpmdp.numerics.arrays import Floats
from lpmdp.programs.linear import flow_constraints
from lpmdp.programs.program import Program
from lpmdp.programs.symbols import Symbols

_SMALL = 100  # pairs up to which the program is solved as it is written


def applies(problem: Problem) -> bool:
    if not isinstance(problem, QREPS) or problem.basis is not None or problem.mdp.n_pairs <= _SMALL:
        return False
    return bool(problem.allowed.all())


def merged_primal(s: Symbols) -> Program:
    """``regularised.qreps_primal``, for a reference that is positive everywhere."""
    zoom, of_mu, of_pi = s.mu_ref.zoom, s.mu_ref.temperature, s.pi_ref.temperature
    mu, nu = cp.Variable(s.r.size, name="mu"), cp.Variable(s.start.size, name="nu")  # both times the zoom
    paid = (s.r + s.mu_ref.logs + np.log(zoom) * of_mu + s.pi_ref.logs) @ mu
    entropies = of_mu * cp.sum(cp.entr(nu)) - (of_mu + of_pi) * cp.sum(cp.rel_entr(mu, s.E @ nu))
    constraints = flow_constraints(s, mu / zoom) | {"marginal": nu == s.E.T @ mu}
    return Program(
        cp.Maximize((paid + entropies) / zoom), constraints, {"occupancy": mu / zoom}, unit=1 / zoom
    )


def restored_q(problem: QREPS, mu: Floats, values: Floats, prices: Floats) -> Floats:
    """The multiplier of d = μ, from the conditions of stationarity in μ and in d.

    Up to a constant they read η(δ − (Q − V)) = log(μ/μ_ref) and α(Q − V) = log(μ/νπ_ref). Their difference
    is free of log μ, which a solver does not resolve where μ is small.
    """
    mdp, mu = problem.mdp, mu.clip(1e-300)
    log_weights = np.log(outflow(mdp, mu))[mdp.pair_state] + problem.log_ref_policy
    errors = bellman_error(mdp, values, problem.priced_rewards(prices))
    advantages = (problem.eta * errors + problem.log_ref_occupancy - log_weights) / (
        problem.eta + problem.alpha
    )
    constant = mu @ (advantages - (np.log(mu) - log_weights) / problem.alpha)
    return values[mdp.pair_state] + advantages - constant
