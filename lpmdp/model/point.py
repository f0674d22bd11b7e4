"""The numbers that a general-purpose solver finds for a problem, and the solution that they make."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import lsqr

from lpmdp.errors import UnsupportedChain
from lpmdp.model import policies, structure
from lpmdp.model.flow import bellman_error
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats, Matrix, dense
from lpmdp.numerics.logspace import log

_MIXED_IN = 1e-10  # the share of time that a policy spends crossing between its recurrent classes


class Point(NamedTuple):
    """A primal and a dual point. What a problem does not have is None."""

    objective: float
    occupancy: Floats  # μ
    values: Floats  # V
    gains: Floats | None  # of the multichain LP, by state
    prices: Floats  # λ
    mirror: Floats | None = None  # d
    q: Floats | None = None
    theta: Floats | None = None
    transient: Floats | None = None  # y of the multichain LP


@dataclass(frozen=True, eq=False, repr=False)
class Frequencies(Solution):
    """A solution of the average-reward LP, whose occupancy may need a policy that changes with time."""

    transient: Floats | None = None  # y of the multichain LP: the visits on the way to the recurrent pairs
    stationary: bool = True

    @cached_property
    def policy(self) -> Floats:
        if not self.stationary:
            raise UnsupportedChain(
                "This optimum stays in a recurrent class with some probability and leaves it otherwise, "
                "which no stationary policy does. Its objective, occupancy and shadow prices stand. For a "
                "stationary policy, use a discount."
            )
        return super().policy


def is_multichain(problem: Problem) -> bool:
    """Whether the optimum depends on where the chain starts, so that Σμ = 1 cannot stand in for the start."""
    if problem.mdp.criterion != "average" or isinstance(problem, Regularised) or problem.basis is not None:
        return False
    return bool(structure.end_components(problem.mdp)[0].max() > 0)


def solution_at(problem: Problem, point: Point, method: str, **more: Any) -> Solution:
    """``more`` holds further fields of the solution."""
    mdp = problem.mdp
    mu = point.occupancy.clip(0)
    featured_q = problem.q_form and problem.basis is not None
    log_mu, log_d = log(mu), log(point.mirror.clip(0)) if featured_q and point.mirror is not None else None
    prices = point.prices.clip(0)
    if isinstance(problem, Regularised):
        otherwise = problem.log_ref_policy
    else:
        otherwise = _greedy(problem, point.values, prices, point.q)
    fields: dict[str, Any] = {
        "log_policy": policies.log_conditional(mdp, log_mu if log_d is None else log_d, otherwise),
        "q": point.q,
        "log_mu": log_mu,
        "log_d": log_d,
        "theta": point.theta,
        "shadow_prices": prices,
        "gains": point.gains,
    }
    if mdp.criterion == "average" and point.gains is None:
        fields["gains"] = np.full(mdp.n_states, point.objective - prices @ problem.budgets)
    kind = Solution
    if mdp.criterion == "average" and problem.basis is None and not isinstance(problem, Regularised):
        kind, fields["transient"] = Frequencies, point.transient
        for log_policy in _candidates(problem, log_mu, point.transient, otherwise):
            if np.abs(np.exp(policies.log_occupancy(mdp, log_policy)) - mu).max() < 1e-8:
                fields["log_policy"] = log_policy
                break
        else:
            fields["stationary"] = False
    return kind(problem, method, float(point.objective), point.values, **fields, **more)


def gauged(solution: Solution) -> Solution:
    """Move the multiplier of Σμ = 1 into V if the features allow, so that the dual is (1−γ)⟨ν₀, V⟩."""
    problem, theta = solution.problem, solution.theta
    mdp = problem.mdp
    if mdp.criterion == "average":
        return solution
    unspent = solution.objective - solution.shadow_prices @ problem.budgets
    shift = unspent / (1 - mdp.discount) - mdp.initial @ solution.values
    if problem.basis is not None and theta is not None:
        scales = column_scales(problem.basis)
        basis, ones = problem.basis / scales, np.ones(problem.basis.shape[0])
        is_dense = isinstance(basis, np.ndarray)
        one = (
            np.linalg.lstsq(basis, ones)[0]
            if is_dense
            else lsqr(basis, ones, atol=0, btol=0, iter_lim=200)[0]
        )
        if np.abs(basis @ one - 1).max() > 1e-13:
            return solution
        theta = theta + shift * one / scales
    q = None if solution.q is None else solution.q + shift
    return replace(solution, values=solution.values + shift, q=q, theta=theta)


def column_scales(matrix: Matrix) -> Floats:
    """The largest size in each column, or 1 for a column of zeros."""
    scales = dense(abs(matrix).max(axis=0)).ravel()
    return np.where(scales > 0, scales, 1.0)


def typical_reward(mdp: MDP) -> float:
    """The median size of the non-zero rewards. Unlike the largest, it ignores a rare huge penalty."""
    sizes = np.sort(np.abs(mdp.rewards[mdp.rewards != 0]))
    return float(sizes[(len(sizes) - 1) // 2]) if len(sizes) else 1.0


def _greedy(problem: Problem, values: Floats, prices: Floats, q: Floats | None) -> Floats:
    mdp = problem.mdp
    if q is None or problem.basis is None:
        q = bellman_error(mdp, values, problem.priced_rewards(prices))
    log_policy = np.full(mdp.n_pairs, -np.inf)
    log_policy[np.lexsort((-q, mdp.pair_state))[mdp.pair_offsets[:-1]]] = 0.0
    return log_policy


def _candidates(
    problem: Problem, log_mu: Floats, transient: Floats | None, greedy: Floats
) -> Iterator[Floats]:
    """Stationary policies that may have the long-run frequencies μ, the plainest first."""
    mdp = problem.mdp
    log_transient = np.full(mdp.n_pairs, -np.inf) if transient is None else log(transient.clip(0))
    for otherwise in (greedy, None):
        on_the_way = policies.log_conditional(mdp, log_transient, otherwise)
        yield policies.log_conditional(mdp, log_mu, on_the_way)
    # μ may be split among classes of one end component. A little of a flow that crosses it joins them.
    component, staying = structure.end_components(mdp)
    used = np.isin(component, component[mdp.pair_state[np.isfinite(log_mu)]])
    wandering = policies.log_conditional(mdp, log(staying * 1.0))
    crossing = policies.log_occupancy(mdp.replace(initial=used / used.sum()), wandering)
    yield policies.log_conditional(mdp, np.logaddexp(log_mu, crossing + np.log(_MIXED_IN)), on_the_way)
