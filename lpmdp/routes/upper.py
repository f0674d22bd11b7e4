"""An upper bound on the optimum from any dual point, by weak duality.

    optimum ≤ ⟨λ, b⟩ + (1−γ)⟨ν₀, V⟩ + max (r − λc + γPV − Q),      V = max_a Q

The maxima are soft in a regularised problem, and run over the pairs where a feasible point can have mass.
"""

import numpy as np

from lpmdp.model import policies, structure
from lpmdp.model.flow import bellman_error
from lpmdp.model.interior_point import interior_point
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS, Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS, Bools, Floats, Ints
from lpmdp.numerics.logspace import finite_or_zero, tilt

_SAME_GAIN = 1e-12  # of the largest gain or reward: closer gains differ by rounding alone


def supports(problem: Regularised) -> tuple[Bools, Bools]:
    """Where μ, and where the policy, can be positive."""
    log_mu, log_policy = interior_point(problem)
    return np.isfinite(log_mu), np.isfinite(log_policy)


def priced_errors(problem: Problem, values: Floats, prices: Floats) -> tuple[Floats, Floats]:
    """δ = r − λ(c − b) + γPV − EV + (1−γ)⟨ν₀, V⟩, whose mean under a flow is its priced return.

    Also a bound on the rounding error of δ, by pair.
    """
    mdp = problem.mdp
    offsets, states, probabilities, _ = mdp.successors
    excess = problem.costs - problem.budgets[:, None]
    values = values - mdp.initial @ values  # a constant changes nothing, and would cost digits
    errors = bellman_error(mdp, values, mdp.rewards - prices @ excess)
    size = np.abs(values)
    moved = probabilities * (size[states] + size[mdp.pair_state][mdp.entry_pair])
    moved = np.add.reduceat(moved * (states != mdp.pair_state[mdp.entry_pair]), offsets[:-1])
    leaked = (1 - mdp.discount) * (size[mdp.pair_state] + mdp.initial @ size)
    noise = 8 * EPS * (np.abs(mdp.rewards) + prices @ np.abs(excess) + moved + leaked)
    return errors + (1 - mdp.discount) * (mdp.initial @ values), noise


def upper_bound(solution: Solution) -> float:
    problem, prices = solution.problem, solution.shadow_prices.clip(0)
    mdp, regularised = problem.mdp, isinstance(problem, Regularised)
    values, advantages, noise = _dual_point(solution)
    errors, more_noise = priced_errors(problem, values, prices)
    errors = errors - advantages + noise + more_noise
    if isinstance(problem, Regularised):
        log_weights, whole = problem.log_ref_occupancy - problem.log_ref_mass, np.array([0, mdp.n_pairs])
        top = _soft_maxima(errors, log_weights, problem.eta, supports(problem)[0], whole)[0]
        top += problem.log_ref_mass / problem.eta
    elif problem.basis is not None:
        top = errors.max()
    elif solution.gains is not None:
        top = _multichain_bound(mdp, errors, solution.gains + prices @ problem.budgets)
    else:
        top = _tabular_bound(mdp, errors, solution)
    return float(top + (64 if regularised else 4) * EPS * abs(top))


def _dual_point(solution: Solution) -> tuple[Floats, Floats | float, Floats | float]:
    """V and Q − V, rebuilt from the free variables alone, and the rounding error that this adds."""
    problem, basis = solution.problem, solution.problem.basis
    mdp = problem.mdp
    if basis is None and not isinstance(problem, QREPS):
        return solution.values, 0.0, 0.0
    scores = solution.pair_q if basis is None else basis @ solution.theta
    noise = 0.0
    if basis is not None and solution.theta is not None:
        noise = 4 * EPS * (abs(basis) @ np.abs(solution.theta))
    if not problem.q_form:
        return scores, 0.0, 2 * np.max(noise)
    usable = supports(problem)[1] if isinstance(problem, QREPS) else np.isfinite(scores)
    best = np.maximum.reduceat(np.where(usable, scores, -np.inf), mdp.pair_offsets[:-1])
    values = best = best - (level := np.median(best))
    scores = finite_or_zero(scores) - level
    if isinstance(problem, QREPS):
        behind = scores - best[mdp.pair_state]
        values = best + _soft_maxima(behind, problem.log_ref_policy, problem.alpha, usable, mdp.pair_offsets)
    rounding = 8 * EPS * (np.abs(best) + np.abs(values))
    noise = 2 * np.max(noise) + 4 * EPS * np.abs(scores) + mdp.transitions @ rounding + mdp.initial @ rounding
    return values, scores - values[mdp.pair_state], noise


def _soft_maxima(scores: Floats, log_weights: Floats, rate: float, usable: Bools, offsets: Ints) -> Floats:
    """(1/rate) log Σ weights e^{rate·scores} over the usable members of each segment."""
    return tilt(log_weights, np.where(usable, rate * scores, -np.inf), offsets)[1] / rate


def _tabular_bound(mdp: MDP, errors: Floats, solution: Solution) -> float:
    seen = structure.reachable(mdp)[mdp.pair_state]
    top = errors[seen].max()
    if top - solution.objective > 1e-12 * mdp.reward_scale:
        # Near γ = 1 a float V is too coarse. The values of its own errors add the digits that it lacks.
        rest = errors - solution.objective
        finer = policies.evaluate(mdp, np.exp(solution.log_policy), rest)
        rest = bellman_error(mdp, finer, rest) + 32 * EPS * (np.abs(finer).max() + np.abs(rest))
        top = min(top, solution.objective + (1 - mdp.discount) * (mdp.initial @ finer) + rest[seen].max())
    return top


def _multichain_bound(mdp: MDP, errors: Floats, gains: Floats) -> float:
    """In the long run only pairs that stay in an end component count. Gains with g ≥ Pg weigh them."""
    seen = structure.reachable(mdp)[mdp.pair_state]
    staying = structure.end_components(mdp, seen)[1]
    offsets, states, probabilities, _ = mdp.successors
    rounding = _SAME_GAIN * max(mdp.reward_scale, np.abs(gains).max())
    rises = gains[states] - gains[mdp.pair_state][mdp.entry_pair]
    drift = np.add.reduceat(probabilities * (rises - rounding) * (np.abs(rises) > rounding), offsets[:-1])
    if (drift[seen] > 0).any():
        return errors[staying].max()
    weighed = mdp.initial @ gains + (errors - gains[mdp.pair_state])[staying].max() + rounding
    return min(weighed, errors[staying].max())
