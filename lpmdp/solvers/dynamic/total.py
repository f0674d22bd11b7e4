"""Policy iteration for total reward, among the policies that end the run.

It starts from such a policy, and changes an action only for a strictly better one. So it never enters a cycle
that pays nothing, as a greedy policy may. If it closes a cycle at all, that cycle gains each time round.
"""

from functools import partial
from typing import Any

import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.model import graphs
from lpmdp.model.criteria import Total
from lpmdp.numerics.arrays import Bools, Ints, read_only
from lpmdp.numerics.jit import u32
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.gauss_seidel import greedy_sweep_in_place
from lpmdp.solvers.dynamic.greedy import improved
from lpmdp.solvers.dynamic.nearly_acyclic import depth_first_policy_iteration
from lpmdp.solvers.dynamic.precision import InFloats, with_enough_digits
from lpmdp.solvers.dynamic.result import Plan, quietly
from lpmdp.solvers.dynamic.rows import rows_of

_ACCURACY = 1e-9  # of max |V*|: what the actions left undecided could gain over a whole run
_UNDERFLOW = 1e-250  # of max |V*|: the error of values that underflow, which is no reason to turn to decimals
_STALL = 20  # evaluations in a row that raise no value
_SWEEPS, _PATIENCE = 300, 30  # pairs of sweeps for a first policy: in all, and in a row without fewer changes


def solve_total(flow: Total, method: str, tolerance: float | None) -> Plan:
    if method == "value-iteration":
        raise InvalidProblem("Value iteration needs a discount. Under total reward, use policy iteration.")
    ends, pairs = flow.terminal | flow.may_stop, flow.usable & ~flow.terminal[flow.pair_state]
    lost = ~ends & ~graphs.states_of(flow.model, pairs)
    choice, accuracy = graphs.towards(flow.model, ends, pairs), tolerance or _ACCURACY
    stops = ends | lost
    if method == "auto" and flow.n_states > thresholds.LARGE_TOTAL_REWARD:
        rows, may_stop = rows_of(flow.model, flow.rewards), flow.may_stop.any()
        if not may_stop and (plan := depth_first_policy_iteration(rows, pairs, stops, choice, accuracy)):
            return _finished(flow, plan, stops, lost)
        if not may_stop or flow.rewards[pairs].min() >= 0:  # then going on is never worse than stopping
            choice, stops = _after_sweeps(flow, pairs, choice, stops)
    return with_enough_digits(partial(_plan, flow, pairs, stops, lost, accuracy), flow, choice)


@quietly
def _after_sweeps(flow: Total, pairs: Bools, choice: Ints, stops: Bools) -> tuple[Ints, Bools]:
    """A better first policy, and where it stops. Policy iteration propagates values one step at a time."""
    model, rewards = flow.model, read_only(np.where(pairs, flow.rewards, -np.inf))
    values = InFloats(flow).sums_until(choice, stops)(flow.rewards[choice])
    order = np.flatnonzero(graphs.states_of(model, pairs))
    order = order[np.argsort(graphs.steps_to(model, stops, pairs)[order], kind="stable")].astype(u32)
    swept, fewest, patience = choice.astype(u32), np.inf, 0
    for _ in range(_SWEEPS):
        before = swept.copy()
        for way in order, order[::-1].copy():
            greedy_sweep_in_place(rows_of(model, rewards), 1.0, way, swept, values)
        changes = int(np.count_nonzero(swept != before))
        fewest, patience = min(fewest, changes), 0 if changes < fewest else patience + 1
        if not changes or patience > _PATIENCE:
            break
    stops = stops & ~(flow.may_stop & (values > 0))
    ending = np.isfinite(
        graphs.steps_to(model, stops, pairs & (np.bincount(swept, minlength=len(pairs)) > 0))
    )
    return np.where(ending, swept, graphs.towards(model, ending, pairs)), stops


def _finished(flow: Total, plan: Plan, stops: Bools, lost: Bools) -> Plan:
    if not flow.has_goal:  # to stop is to take the actions that stay unpaid
        plan = plan._replace(choice=np.where(stops & ~lost, flow.best_pairs(1.0 * flow.idle), plan.choice))
    return plan._replace(values=np.where(lost, -np.inf, plan.values))


def _plan(
    flow: Total, pairs: Bools, stops: Bools, lost: Bools, accuracy: float, numbers: InFloats, choice: Ints
) -> Plan:
    choice, stops, values, advantage, noise, iterations = improve_until_stable(
        flow, numbers, pairs, choice, stops
    )
    rivals = pairs.copy()
    rivals[choice[~stops]] = False
    longest = numbers.sums_until(choice, stops)(numbers.filled(1)).max()
    error = (advantage + noise)[rivals].max(initial=0) * (1 + longest)
    size = max(abs(values).max(), abs(numbers.rewards[choice]).max())
    unmet = (abs(advantage) - 100 * noise)[choice[~stops]].max(initial=0)
    is_evaluated = unmet == 0 or float(unmet * (1 + longest) / size) <= _UNDERFLOW
    converged = is_evaluated and (error == 0 or float(error / size) <= accuracy)
    plan = Plan("policy iteration", values.astype(float), choice, iterations, float(error), bool(converged))
    return _finished(flow, plan, stops, lost)


def improve_until_stable(
    flow: Total, numbers: InFloats, pairs: Bools, choice: Ints, stops: Bools
) -> tuple[Ints, Bools, Any, Any, Any, int]:
    """Improve a policy that ends at ``stops``, by way of ``pairs``. A state may give up stopping.

    Returns the policy, where it stops, V, r + PV − V and its rounding error, and the number of evaluations.
    """
    seen: set[int] = set()
    highest, stalled = None, 0
    while True:
        seen.add(hash(choice.tobytes() + stops.tobytes()))
        values, advantage, noise = _evaluate(numbers, choice, stops)
        # Among actions that tie, the rounding of a long run could lead through new policies without end.
        has_risen = highest is None or (values - highest > 1000 * numbers.eps * abs(values)).any()
        highest = values if highest is None else np.maximum(highest, values)
        stalled = 0 if has_risen else stalled + 1
        best = flow.best_pairs(np.where(pairs, advantage - noise, -np.inf))
        goes_on = stops & pairs[best] & (advantage > noise)[best]
        better = np.where(goes_on, best, improved(flow, choice, advantage, noise, among=pairs))
        remaining = stops & ~goes_on
        if hash(better.tobytes() + remaining.tobytes()) in seen or stalled > _STALL:
            return choice, stops, values, advantage, noise, len(seen)
        label = graphs.closed_classes(flow.model, np.bincount(better[~remaining], minlength=flow.n_pairs) > 0)
        closing = (label >= 0) & (goes_on | (better != choice))
        if not closing.any():
            choice, stops = better, remaining
            continue
        errors = numbers.sums_until(choice, stops)(noise[choice] + abs(advantage[choice]))  # of V
        gaining = closing & ((advantage - noise - numbers.ahead(errors))[better] > errors)
        if gaining.any():
            raise flow.unbounded(better[label == label[gaining][0]], gains=True)
        pairs = pairs & (np.bincount(better[closing], minlength=flow.n_pairs) == 0)  # they only break even


def _evaluate(numbers: InFloats, choice: Ints, stops: Bools) -> tuple[Any, Any, Any]:
    until_stop = numbers.sums_until(choice, stops)
    values, advantage = numbers.filled(0), numbers.rewards
    for _ in range(2):  # the second stage finds the digits that the first lost
        part = until_stop(advantage[choice])
        values, advantage = values + part, advantage + numbers.expected(numbers.steps(part))
    return values, advantage, numbers.rounding(values, part)
