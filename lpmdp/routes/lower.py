"""A lower bound on the optimum: the objective at a point that is feasible to rounding error.

A tabular problem's point is the policy's own occupancy. Where features or budgets leave equations unmet, the
masses are rescaled until they hold. If that fails there is no bound.
"""

import numpy as np
from scipy import sparse

from lpmdp.model import policies, structure
from lpmdp.model.flow import inflow, outflow
from lpmdp.model.point import Frequencies, typical_reward
from lpmdp.model.problems import QREPS, Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.model.standard_form import standard_form
from lpmdp.numerics.arrays import EPS, Floats, Matrix, dense
from lpmdp.numerics.linear import solve_factored
from lpmdp.numerics.logspace import finite_or_zero, log
from lpmdp.routes.upper import priced_errors, supports

_FEASIBLE = 2e-14  # the residual of an equation whose entries are near 1
_TINY = -600.0  # the logarithm of a mass that changes no sum


def lower_bound(solution: Solution, enough: float) -> float:
    """A bound that reaches ``enough`` is not improved on."""
    problem = solution.problem
    if problem.basis is not None:
        return _repaired_bound(solution, np.exp(solution.log_occupancy))
    mdp, log_policy = problem.mdp, solution.log_policy
    if isinstance(problem, Regularised):
        support = supports(problem)[0]
        log_policy = policies.log_conditional(
            mdp, np.where(support, np.nan_to_num(log_policy, neginf=_TINY), -np.inf)
        )
        if mdp.criterion == "average" and not (inside := structure.states_of(mdp, support)).all():
            mdp = mdp.replace(initial=inside / inside.sum())
    elif not problem.constraints:
        errors, noise = priced_errors(problem, solution.values, solution.shadow_prices)
        if (least := outflow(mdp, np.exp(log_policy) * (errors - noise)).min()) >= enough:
            return float(least)
    log_mu = policies.log_occupancy(mdp, log_policy)
    mu = np.exp(log_mu)
    excess = problem.costs - problem.budgets[:, None]
    overspent = excess @ mu
    if isinstance(solution, Frequencies) and not solution.stationary:
        return _repaired_bound(solution, np.exp(solution.log_occupancy))
    if (overspent > _FEASIBLE * np.abs(excess).max(axis=1)).any():
        return _repaired_bound(solution, mu)
    noise = 32 * EPS * np.abs(excess) @ mu
    charge = 2 * solution.shadow_prices @ (overspent + noise).clip(0)
    # An occupancy is computed less accurately than it is summed, by as much as it fails to be a flow.
    unmet = np.abs(outflow(mdp, mu) - inflow(mdp, mu)) @ np.abs(
        solution.values - mu @ solution.values[mdp.pair_state]
    )
    return _objective(problem, log_mu, log_mu) - float(charge + 2 * unmet)


def _objective(problem: Problem, log_mu: Floats, log_d: Floats) -> float:
    """⟨μ, r⟩ − D/η − H/α, less its rounding error."""
    mdp, mu = problem.mdp, np.exp(log_mu)
    value = mu @ mdp.rewards - (64 * EPS + 2 * abs(mu.sum() - 1)) * (mu @ np.abs(mdp.rewards))
    if isinstance(problem, Regularised):
        mass = problem.log_ref_mass
        value -= (divergence(log_mu, problem.log_ref_occupancy - mass) - mass + EPS * abs(mass)) / problem.eta
    if isinstance(problem, QREPS):
        log_marginal = log_d - finite_or_zero(policies.log_conditional(mdp, log_d))
        log_marginal = np.maximum.reduceat(log_marginal, mdp.pair_offsets[:-1])[mdp.pair_state]
        value -= divergence(log_d, log_marginal + problem.log_ref_policy) / problem.alpha
    return float(value)


def divergence(log_p: Floats, log_q: Floats) -> float:
    """Σ p log(p/q) − p + q, rounded up. Its terms are of second order, so it can be divided by a tiny η."""
    p, q = np.exp(log_p), np.exp(log_q)
    present = p > 0
    if np.isinf(log_q[present]).any():
        return np.inf
    ratio = np.where(present, log_p - finite_or_zero(log_q), 0.0)
    gained = np.where(present & (ratio < 1), q * np.expm1(ratio.clip(None, 1)), p - q)
    noise = 32 * EPS * (p * np.abs(ratio)) @ (1 - finite_or_zero(log_p))
    return float((p * ratio - gained).sum() + noise)


def _repaired_bound(solution: Solution, mu: Floats) -> float:
    problem, mdp = solution.problem, solution.problem.mdp
    n, k = mdp.n_pairs, len(problem.budgets)
    transient = solution.transient if isinstance(solution, Frequencies) else None
    A, b, _, cost_scales = standard_form(problem, multichain=transient is not None)
    mirrored = problem.q_form and problem.basis is not None
    second = np.zeros(0) if transient is None else transient.clip(0)
    if mirrored:
        second = np.exp(solution.log_policy) * inflow(mdp, mu)[mdp.pair_state]
    slack = ((problem.budgets - problem.costs @ mu) / cost_scales).clip(0)
    x, unmet = _rescaled(A, b, np.concatenate([mu, second, slack]))
    if not unmet.max() <= _FEASIBLE * max(1.0, x.max()):
        return -np.inf
    # What is left unmet is charged at the largest multiplier, with a margin in case the dual point is poor.
    horizon = 1 / max(1 - mdp.discount, 1e-2)
    sizes = [np.ptp(solution.values), horizon * typical_reward(mdp), abs(solution.objective)]
    sizes += [*(solution.shadow_prices * cost_scales)]
    if problem.basis is not None and solution.theta is not None:
        sizes += [*(np.abs(solution.theta) * dense(problem.basis.max(axis=0) - problem.basis.min(axis=0)))]
    log_mu, log_d = log(x[:n]), log(x[len(x) - k - n : len(x) - k] if mirrored else x[:n])
    return _objective(problem, log_mu, log_d) - float(2 * max(sizes) * (unmet.sum() + 4 * EPS))


def _rescaled(A: Matrix, b: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Meet Ax = b by the least relative change of x ≥ 0. Returns x and each equation's residual."""
    best = x, np.abs(b - A @ x)
    for _ in range(12):
        if not best[1].max() > 2 * EPS:
            break
        # Rows are scaled by their mass alone: one whose entries cancel to rounding error must stay small.
        sizes = np.sqrt((A != 0) @ x).clip(1e-10)
        scaled = A / sizes[:, None]
        identity = np.eye(len(b)) if isinstance(A, np.ndarray) else sparse.eye_array(len(b))
        normal = (scaled * x) @ scaled.T + 1e-14 * identity  # the rows may be dependent
        x = x * (1 + scaled.T @ solve_factored(normal, (b - A @ x) / sizes)).clip(0)
        unmet = np.abs(b - A @ x)
        stalled = not unmet.max() < best[1].max() / 2
        if unmet.max() < best[1].max():
            best = x, unmet
        if stalled and best[1].max() <= _FEASIBLE:
            break
    return best
