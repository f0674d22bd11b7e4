"""The numbers that a general-purpose solver finds for a problem, and the solution that they make."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from lpmdp.model import graphs, policies
from lpmdp.model.mdp import typical_reward
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Frequencies, Mixture, Solution
from lpmdp.numerics.arrays import Floats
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
    log_occupancy: Floats | None = None  # log μ, where masses below the smallest float are known
    elsewhere: Floats | None = None  # the logarithms of a policy for the states without mass
    mixture: Mixture = ()  # policies whose occupancies μ is known to mix


def solution_at(problem: Problem, point: Point, method: str, **more: Any) -> Solution:
    """``more`` holds further fields of the solution."""
    mdp, flow, prices = problem.mdp, problem.flow, point.prices.clip(0)
    featured_q = problem.q_form and problem.basis is not None
    log_mu = log(point.occupancy.clip(0)) if point.log_occupancy is None else point.log_occupancy
    log_d = log(point.mirror.clip(0)) if featured_q and point.mirror is not None else None
    elsewhere = _elsewhere(problem, point, prices) if point.elsewhere is None else point.elsewhere
    fields: dict[str, Any] = {
        "log_policy": policies.log_conditional(mdp, log_mu if log_d is None else log_d, elsewhere),
        "q": point.q,
        "log_mu": log_mu,
        "log_d": log_d,
        "theta": point.theta,
        "shadow_prices": prices,
        "gains": point.gains,
    }
    if flow.has_gain and point.gains is None:
        fields["gains"] = np.full(flow.n_states, point.objective - prices @ problem.budgets)
    kind = Solution
    may_linger = flow.has_gain or (bool(problem.constraints) and not flow.has_fixed_mass)
    if may_linger and problem.basis is None and problem.is_linear:
        kind, mu = Frequencies, np.exp(log_mu)
        fields |= {"transient": point.transient, "mixture": point.mixture}
        for log_policy in _candidates(problem, log_mu, point.transient, elsewhere):
            moved = np.exp(flow.log_occupancy(log_policy)) - mu
            # Without budgets, a policy that earns as much will do, even if it settles somewhere else.
            earns_as_much = problem.is_plain and moved @ flow.rewards >= -1e-8 * typical_reward(mdp)
            if earns_as_much or np.abs(moved).max() <= 1e-8 * mu.sum():
                fields["log_policy"] = log_policy
                break
        else:
            fields["stationary"] = False
    return kind(problem, method, float(point.objective), point.values, **fields, **more)


def _elsewhere(problem: Problem, point: Point, prices: Floats) -> Floats:
    """The policy in states without mass: greedy in a linear program, and otherwise the reference."""
    flow = problem.flow
    if not problem.is_linear:
        references = [term.log_reference for term in problem.penalties if term.acts_on_policy]
        default = references[0] if references else policies.log_uniform_policy(problem.mdp)
        return getattr(problem, "log_ref_policy", default)
    if point.q is None or problem.basis is None:
        errors = flow.bellman_error(point.values.ravel(), problem.priced_rewards(prices))
    else:
        errors = point.q - flow.best_values(point.q)[flow.pair_state]
    return policies.log_choice(flow, flow.attaining_pairs(errors, 1e-8 * typical_reward(problem.mdp)))


def _candidates(
    problem: Problem, log_mu: Floats, transient: Floats | None, greedy: Floats
) -> Iterator[Floats]:
    """Stationary policies that may have the occupancy μ, the plainest first."""
    mdp = problem.mdp
    log_transient = np.full(mdp.n_pairs, -np.inf) if transient is None else log(transient.clip(0))
    for otherwise in (greedy, None):
        on_the_way = policies.log_conditional(mdp, log_transient, otherwise)
        yield policies.log_conditional(mdp, log_mu, on_the_way)
    if not mdp.flow.has_gain:
        return
    # μ may be split among classes of one end component. A little of a flow that crosses it joins them.
    component, staying = graphs.end_components(mdp)
    used = np.isin(component, component[mdp.pair_state[np.isfinite(log_mu)]])
    wandering = policies.log_conditional(mdp, log(staying * 1.0))
    crossing = mdp.replace(initial=used / used.sum()).flow.log_occupancy(wandering)
    yield policies.log_conditional(mdp, np.logaddexp(log_mu, crossing + np.log(_MIXED_IN)), on_the_way)
