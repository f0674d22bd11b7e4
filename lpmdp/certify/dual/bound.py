"""An upper bound from any dual point.

Where the total mass is fixed, its multiplier makes every point feasible. Under total reward there is none,
and a Bellman error of one rounding error could be collected without limit. The point is then raised until no
error is positive, by a correction that is guessed in floats and checked in balls.
"""

from types import SimpleNamespace

import numpy as np
from flint import arb
from scipy import optimize, sparse

from lpmdp.certify.balls import ZERO, Balls, balls, group_maximum, largest, midpoints, nonzero
from lpmdp.certify.dual.objective import Dual, evaluate
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.guess import float_optimum
from lpmdp.model import graphs
from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix

_MARGINS = (1e-9, 1e-6, 1e-3, 0.1, 0.1, 0.1, 1.0)  # by which each round overshoots, as shares of the excess


def upper_bound(
    problem: BallProblem,
    scores: Balls,
    prices: Floats,
    is_q: bool = False,
    near: tuple[Balls, Balls] | None = None,
) -> Dual:
    """``scores`` is Q if ``is_q`` or with pair features, and otherwise V. The value may be infinite."""
    prices, is_q = np.nan_to_num(prices, posinf=0).clip(0), is_q or problem.pair_features
    first = found = evaluate(problem, scores, is_q, balls(prices), near)
    if first.excess is None or not problem.mu_support.any():
        return first
    groups: Ints = np.arange(problem.flow.n_states)
    unpaid = np.zeros(problem.flow.n_pairs, bool)
    if not problem.features:
        scores, is_q = midpoints(first.values), False
        if not problem.penalties:
            groups, unpaid = _unpaid_components(problem, prices)
    used = problem.mu_support & ~unpaid
    for margin in _MARGINS:
        if unpaid.any():  # with V constant on a component, its unpaid pairs have an error of exactly 0
            scores = group_maximum(scores, np.ones(len(groups), bool), groups, groups.max() + 1)[0][groups]
        found = evaluate(problem, scores, is_q, balls(prices), near)
        if found.excess is None or ((found.excess[used] <= 0).all() and found.value.is_finite()):
            break
        with np.errstate(all="ignore"):
            step = _correction(problem, scores, found, used, groups, margin)
        found = found._replace(value=arb.pos_inf())
        if not np.isfinite(step).all():
            break
        scores = (
            scores + problem.features[0].times(balls(step)) if problem.features else midpoints(scores + step)
        )
    if any(not one.on_policy for one in problem.penalties) and first.value < found.value:
        return first  # a divergence's conjugate is a bound wherever it is finite
    violation = largest(first.excess[problem.mu_support]).max(ZERO)
    return first._replace(value=found.value, shift=violation, unraised=first.value)


def _unpaid_components(problem: BallProblem, prices: Floats) -> tuple[Ints, Bools]:
    """A label for each state, shared within a set that can be crossed for nothing; and the pairs that do."""
    flow = problem.flow
    free = problem.mu_support & ~nonzero(problem.rewards) & ~problem.float_costs[prices > 0].any(axis=0)
    label, pairs = graphs.end_components(problem.mdp, free[~flow.stops])
    label = np.where(label < 0, flow.n_states + np.arange(flow.n_states), label)
    return np.unique(label, return_inverse=True)[1], flow.padded(pairs, False)


def _correction(
    problem: BallProblem, scores: Balls, found: Dual, used: Bools, groups: Ints, margin: float
) -> Floats:
    """A change of V, or of the features' weights, that takes the excess below zero to first order."""
    flow, pairs = problem.flow, np.flatnonzero(used)
    assert found.excess is not None
    excess = found.excess.astype(float)
    unit = max(excess[used].max(), 1e-30 * problem.mdp.reward_scale)
    E = sparse.csr_array((np.ones(flow.n_pairs), (np.arange(flow.n_pairs), flow.pair_state)))
    moves, averaging = flow.M, E.T * found.policy.astype(float)
    soft = any(penalty.on_policy for penalty in problem.penalties)
    if soft and not problem.pair_features and all(penalty.on_policy for penalty in problem.penalties):
        # The excess is that of a state, whose policy is held fixed.
        pairs = pairs[np.unique(flow.pair_state[pairs], return_index=True)[1]]
        moves = sparse.csr_array(E @ averaging @ moves)
    needed = excess[pairs] / unit
    if not problem.features:
        return unit * _least_raise(moves[pairs], flow.pair_state[pairs], needed + margin, groups)
    columns, source = sparse.csr_array(problem.features[0].columns), flow.source.astype(float)
    if not problem.pair_features:
        system, costs = (moves - E)[pairs] @ columns, source @ columns
    elif soft:
        system, costs = moves[pairs] @ (averaging @ columns) - columns[pairs], source @ averaging @ columns
    else:  # V = max Q has a kink, so it is a variable too
        choices = np.flatnonzero(problem.d_support)
        system = sparse.block_array([[-columns[pairs], moves[pairs]], [columns[choices], -E[choices]]])
        needed = np.append(needed, (scores - found.values[flow.pair_state]).astype(float)[choices] / unit)
        costs = np.append(np.zeros(columns.shape[1]), source)
    needed = np.maximum(needed, -1e6) + max(margin, 1e-3) * (abs(system).sum(axis=1) > 0)
    best = optimize.linprog(costs, system, -needed, bounds=(None, None)) if len(costs) else None
    return unit * best.x[: columns.shape[1]] if best and best.success else np.full(1, np.nan)


def _least_raise(moves: Matrix, owner: Ints, needed: Floats, groups: Ints) -> Floats:
    """The least W ≥ 0, constant on each group of states, with W ≥ needed + MW. This is optimal stopping."""
    size = groups.max() + 1
    merge = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    owner = np.append(np.arange(size), groups[owner])
    order = np.argsort(owner, kind="stable")
    layout = SimpleNamespace(
        pair_state=owner[order], pair_offsets=np.searchsorted(owner[order], np.arange(size + 1))
    )
    options = sparse.vstack([sparse.csr_array((size, size)), moves @ merge], format="csr")
    return float_optimum(layout, options[order], np.append(np.zeros(size), needed)[order])[1][groups]
