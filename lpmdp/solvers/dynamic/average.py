"""Policy iteration for average reward, on models with any chain structure (Puterman, section 9.2)."""

from functools import partial
from typing import Any

import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.model import graphs
from lpmdp.model.criteria import Discounted, Flow
from lpmdp.numerics.arrays import EPS, Bools, Ints, read_only, span
from lpmdp.numerics.logspace import log
from lpmdp.numerics.visits import Chain, log_visits
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.discounted import solve_automatically
from lpmdp.solvers.dynamic.greedy import improved
from lpmdp.solvers.dynamic.modified_policy_iteration import modified_policy_iteration
from lpmdp.solvers.dynamic.precision import InFloats, with_enough_digits
from lpmdp.solvers.dynamic.result import TOLERANCE, Plan
from lpmdp.solvers.dynamic.rows import rows_of

_ACCURACY = 1e-10  # of the largest reward: the most that an action left undecided may gain
_ITERATIONS = 1000
_SHAPING_DISCOUNTS = (1 - 1e-4, *[1 - 1e-6] * 6)  # from V = 0, a discount nearer 1 makes sweeps stall
_SHAPING_TOLERANCE = 1e-4


def solve_average(flow: Flow, method: str, tolerance: float | None) -> Plan:
    if method == "value-iteration":
        raise InvalidProblem("Value iteration needs a discount. Under average reward, use policy iteration.")
    rows = rows_of(flow.model, flow.rewards)
    if method == "auto" and flow.n_states > thresholds.SMALL_MODEL:
        # min(Th − h) ≤ g ≤ max(Th − h) at every state (Odoni), which settles a model that mixes fast.
        plan = modified_policy_iteration(rows, 1.0, tolerance or TOLERANCE)
        if plan.converged:
            return plan
        if shaped := _by_shaping(flow, tolerance or TOLERANCE):
            return shaped
    # A poor policy can take ages to leave a state, so the first comes from a discount near 1.
    nearby = Discounted(flow.stages, flow.initial, flow.initial, 1 - 1e-6).with_rewards(flow.rewards)
    choice = solve_automatically(nearby, 1e-8).choice.astype(np.intp)
    base = np.clip(0, flow.rewards.min(), flow.rewards.max())  # what all rewards share would only cost digits
    flow = flow.with_rewards(flow.rewards - base)
    plan = with_enough_digits(partial(_iterate, flow), flow, choice)
    return plan._replace(gains=plan.gains + base)


def _by_shaping(flow: Flow, tolerance: float) -> Plan | None:
    """The same bounds, at a bias that discounted solves find. It is None if they do not close in quickly.

    The rewards r + Ph − h have the same gains as r. Their discounted values are what h still lacks, up to a
    share of about 1 − γ times the steps that the chain takes to mix.
    """
    bias, errors, middle, width = np.zeros(flow.n_states), flow.rewards, 0.0, span(flow.rewards)
    for solves, discount in enumerate(_SHAPING_DISCOUNTS, 1):
        discounted = Discounted(flow.stages, flow.initial, flow.initial, discount)
        plan = solve_automatically(discounted.with_rewards(read_only(errors - middle)), _SHAPING_TOLERANCE)
        bias = bias + (plan.values - plan.values[0])
        errors = flow.backup(bias) - bias.take(flow.pair_state)
        noise = 8 * EPS * (flow.largest_reward + np.abs(bias).max())
        low, high = errors.take(plan.choice).min() - noise, errors.max() + noise
        middle, narrowed, width = (low + high) / 2, 10 * (high - low) < width, high - low
        if width <= tolerance * abs(middle):
            gains = np.full(flow.n_states, middle)
            return Plan("discounted solves on shaped rewards", bias, plan.choice, solves, width, True, gains)
        if solves > 1 and not narrowed:
            break
    return None


def _iterate(flow: Flow, numbers: InFloats, choice: Ints) -> Plan:
    """Improve the gain where possible, and otherwise the bias among the actions that keep the gain."""
    seen: set[int] = set()
    better = choice
    while (key := hash(better.tobytes())) not in seen and len(seen) < _ITERATIONS:
        seen.add(key)
        choice = better
        gains, bias, advantage, noise = _evaluate(numbers, choice)
        same_gain = 50 * numbers.eps * abs(numbers.rewards[choice]).max()
        rises = numbers.steps(gains)
        rises[abs(rises) <= same_gain] = 0
        drift, drift_noise = numbers.expected(rises), numbers.expected((rises != 0) * same_gain)
        drift[choice] = 0
        loses = drift < -drift_noise
        better = improved(flow, choice, drift, drift_noise)
        if gain_is_stable := (better == choice).all():
            better = improved(flow, choice, advantage, noise, among=~loses)
    rivals = ~loses
    rivals[choice] = False
    error = float(np.max(np.append((advantage + noise)[rivals], abs(numbers.eps * gains)).astype(float)))
    is_evaluated = bool((abs(advantage) <= 100 * noise)[choice].all())
    converged = gain_is_stable and is_evaluated and error <= _ACCURACY * flow.largest_reward
    # The dual LP asks for g + h ≥ r + Ph also where an action loses gain. Enough of g added to h gives that.
    bias = bias + (advantage[loses] / -drift[loses]).max(initial=0) * (gains - gains.min())
    method = "multichain policy iteration"
    return Plan(method, bias.astype(float), choice, len(seen), error, bool(converged), gains.astype(float))


def _evaluate(numbers: InFloats, choice: Ints) -> tuple[Any, Any, Any, Any]:
    """g = Pg, and g + h = r + Ph with h = 0 at each class's anchor; then r + Ph − h − g and its rounding."""
    model = numbers.model
    label = graphs.closed_classes(model, np.bincount(choice, minlength=model.n_pairs) > 0)
    anchors, anchor_of = _anchors(model.sparse_transitions[choice], label)
    until_anchor = numbers.sums_until(choice, anchors)
    cycle_lengths = 1 + numbers.ahead(until_anchor(numbers.filled(1)))[choice]
    gains, bias, advantage = numbers.filled(0), numbers.filled(0), numbers.rewards
    for stage in range(3):  # each stage finds the digits that the one before lost
        rewards = advantage[choice]
        gain = ((rewards + numbers.ahead(until_anchor(rewards))[choice]) / cycle_lengths)[anchor_of]
        if anchors.sum() > 1:
            gain = np.where(label >= 0, gain, until_anchor(numbers.ahead(gain * anchors)[choice]))
        part = until_anchor(rewards - gain)
        gains, bias = gains + gain, bias + part
        advantage = advantage - gain[model.pair_state] + numbers.expected(numbers.steps(part))
        if stage == 0 and abs(part).max() <= 10 * abs(rewards).max():
            break
    return gains, bias, advantage, numbers.rounding(bias, part) + 16 * numbers.eps * numbers.ahead(abs(gains))


def _anchors(P: Any, label: Ints) -> tuple[Bools, Ints]:
    """A much-visited state of each recurrent class, since from a rare one the bias is lost in rounding.

    Also returns each state's anchor, which for a transient state is any.
    """
    states = np.flatnonzero(label >= 0)
    inside = P[states][:, states].tocoo()
    leak = np.full(len(states), -100.0 if len(states) <= 300 else -9.0)  # a leak makes a large solve quick
    moves = log(inside.data) + np.log1p(-np.exp(leak[0]))
    visits = log_visits(Chain(inside.row, inside.col, moves, leak), np.zeros(len(states)))
    ranked = states[np.argsort(-visits.round(6), kind="stable")]
    classes, first = np.unique(label[ranked], return_index=True)
    anchor_of = ranked[first][np.searchsorted(classes, label)]
    return anchor_of == np.arange(len(label)), anchor_of
