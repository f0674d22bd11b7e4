"""Finds the values and the policy at the states that an optimal occupancy visits rarely or never.

A program determines V only where its flow has mass. Without features, and without a penalty on the
occupancy, the optimal V does not depend on the start. So the same program is solved again, with the budgets
priced in and a flow that starts in every state. The result is accepted only if it meets Bellman's equation.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lpmdp.model import graphs, policies
from lpmdp.model.mdp import typical_reward
from lpmdp.model.point import Point
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.numerics.logspace import finite_or_zero
from lpmdp.programs import linear
from lpmdp.programs.build import Builder, builder_of, finished
from lpmdp.programs.points import both_sides
from lpmdp.programs.program import Optimum
from lpmdp.programs.size import temperature
from lpmdp.programs.symbols import symbols_of

_LINEAR, _CONIC = 1e-9, 1e-6  # the Bellman residual that is accepted, as a share of the rewards
_POLICY = 1e-3  # the error that is accepted in a row of a penalised policy
_RARE = 1e-6  # below this mass a state's row of the policy is taken from V, and not from the solver's masses


def completed(problem: Problem, side: str, point: Point) -> Point | None:
    """The point with V and the policy right at every state, or None if that cannot be had."""
    terms, flow = problem.penalties, problem.flow
    on_policy_alone = not problem.functions and all(term.acts_on_policy for term in terms)
    if problem.basis is not None or len(terms) > 1 or not on_policy_alone:
        return None
    rewards = problem.priced_rewards(point.prices.clip(0))
    pairs = problem.allowed & ~flow.terminal[flow.pair_state]
    if terms and not flow.has_fixed_mass:
        pairs = graphs.surely_reaching(flow.model, flow.terminal, pairs)
    for candidate in _candidates(problem, side, point, rewards, pairs):
        if (checked := _with_policy(problem, candidate, rewards, pairs)) is not None:
            return checked
    return None


def _candidates(problem: Problem, side: str, point: Point, rewards: Floats, pairs: Bools) -> Iterator[Point]:
    flow, build = problem.flow, builder_of(problem, side)
    live = flow.states_of(pairs)
    # Under total reward, too high a value on a cycle that pays nothing would meet Bellman's equation too.
    if flow.has_fixed_mass or (flow.outflow(point.occupancy) > _RARE)[live].all():
        yield point
    if not flow.has_gain:
        source = live * (flow.source.sum() or 1.0) / live.sum()
        for found in _solves(problem, build, rewards, pairs, source=cp.Constant(source)):
            yield point._replace(values=found["values"], q=None)
    elif problem.is_linear and point.gains is None:
        gains = np.full(flow.n_states, point.objective - point.prices @ problem.budgets)
        for values in _biases(problem, side, rewards, point.occupancy, point.values, gains):
            yield point._replace(values=values, q=None)
    elif problem.is_linear:
        for found in _solves(problem, build, rewards, pairs, source=cp.Constant(live / live.sum())):
            for values in _biases(problem, side, rewards, found["occupancy"], found["values"], found["gain"]):
                yield point._replace(values=values, gains=found["gain"], q=None)


def _solves(
    problem: Problem, build: Builder, rewards: Floats, pairs: Bools, **changes: Any
) -> Iterator[dict]:
    s = replace(symbols_of(problem), r=cp.Constant(rewards), support=pairs, mirror_support=pairs, costs=None)
    s = replace(s, **changes)
    optima = islice(finished(build(s, problem), s, problem).optima(), 3)
    return (both_sides(found) for found in optima if isinstance(found, Optimum))


def _biases(
    problem: Problem, side: str, rewards: Floats, mu: Floats, values: Floats, gains: Floats
) -> Iterator[Floats]:
    """The best total of r − g until a run reaches an anchor: the likeliest state of a recurrent class."""
    flow, nu = problem.flow, problem.flow.outflow(mu)
    component, order = graphs.end_components(flow.model)[0], np.argsort(-nu)
    anchors = np.zeros(flow.n_states, bool)
    anchors[order[np.unique(component[order], return_index=True)[1]]] = True
    anchors &= (component >= 0) & (nu > _LINEAR)
    if anchors.all():
        return
    paid = flow.backup(values * anchors, rewards - gains[flow.pair_state])
    pairs = _keeps_gain(problem, gains) & ~anchors[flow.pair_state]
    M = cp.Constant(flow.M @ sparse.diags_array(1.0 * ~anchors))
    source = cp.Constant(~anchors / flow.n_states)
    build = linear.lp_primal if side == "primal" else linear.lp_dual
    for found in _solves(problem, build, paid, pairs, M=M, source=source, normalised=False):
        yield np.where(anchors, values, found["values"])


def _keeps_gain(problem: Problem, gains: Floats) -> Bools:
    drifts = problem.flow.bellman_error(gains, 0 * problem.flow.rewards)
    return drifts >= -_LINEAR * typical_reward(problem.mdp)


def _with_policy(problem: Problem, point: Point, rewards: Floats, pairs: Bools) -> Point | None:
    """None unless the point's V meets Bellman's equation at every state."""
    flow, nu = problem.flow, problem.flow.outflow(point.occupancy.clip(0))
    live = flow.states_of(pairs)
    values = np.where(live, point.values, np.where(flow.terminal, 0.0, -np.inf))
    errors = np.where(pairs, flow.bellman_error(values, rewards), -np.inf)
    if point.gains is not None:
        errors = np.where(_keeps_gain(problem, point.gains), errors - point.gains[flow.pair_state], -np.inf)
    size = max(typical_reward(problem.mdp), abs(point.objective))
    slack = (_LINEAR if problem.is_linear else _CONIC) * size + 1e-13 * np.abs(finite_or_zero(values)).max()
    if problem.is_linear:
        residuals = flow.best_values(errors)
        log_policy = policies.log_choice(flow, flow.attaining_pairs(errors, slack))
    else:  # the policy is e^{αQ}, so a steep one needs V to more digits
        slack = min(slack, _POLICY * temperature(problem))
        residuals, log_policy = problem.penalties[0].soft_maximum(errors)  # type: ignore[attr-defined]
    # The multiplier of Σμ = 1 adds one constant to every residual.
    offset = residuals[nu.argmax()] if flow.is_distribution and point.gains is None else 0.0
    if not (np.abs(residuals[live] - offset) <= slack).all():
        return None
    policy = np.exp(log_policy)
    if problem.is_linear:  # a budget may need the solver's own mixture of the best actions
        losing = (point.occupancy > 0) & (errors < offset - slack)
        rare = (nu < _LINEAR) | ((nu < _RARE) & flow.states_of(losing))
    else:
        rare = nu < _POLICY
        if (flow.outflow(np.abs(point.occupancy - nu[flow.pair_state] * policy)) > _POLICY * nu)[~rare].any():
            return None
        if not flow.has_fixed_mass:  # the residuals add up over a run, which may be long
            drift = flow.evaluate(policy, np.abs(finite_or_zero(residuals))[flow.pair_state])
            if not drift.max() <= _POLICY * temperature(problem):
                return None
    mu = np.where(rare[flow.pair_state], nu[flow.pair_state] * policy * pairs, point.occupancy)
    q = None if point.q is None else np.where(mu > _RARE, point.q, flow.backup(values, rewards) - offset)
    return point._replace(occupancy=mu, values=values, q=q, elsewhere=log_policy)
