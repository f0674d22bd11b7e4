"""Whether a total reward is defined: no cycle may gain, however little, or have rewards that only cancel."""

from fractions import Fraction

import numpy as np

from lpmdp.errors import Unbounded
from lpmdp.model import graphs
from lpmdp.model.criteria import Total
from lpmdp.numerics.arrays import Bools
from lpmdp.solvers.dynamic.precision import InFloats, InObjects
from lpmdp.solvers.dynamic.total import improve_until_stable

_CLEAR_LOSS = 1e-9  # of the largest reward or value: a pair that loses more is on no cycle that breaks even


def require_finite(flow: Total) -> None:
    """Raise ``Unbounded`` with a cycle that can be repeated for ever without a loss, and is not unpaid.

    With a goal, a cycle whose rewards cancel is harmless, since a policy must leave it in the end.
    """
    model, rewards = flow.model, flow.rewards
    pairs = flow.usable & ~flow.at_goal[flow.pair_state] if flow.has_goal else np.full(flow.n_pairs, True)
    if not (rewards[pairs] > 0).any():
        return
    component, cycling = graphs.end_components(model, pairs)
    cycling &= np.isin(component, component[flow.pair_state[cycling & (rewards > 0)]])[flow.pair_state]
    if not cycling.any():
        return
    never_losing = graphs.end_components(model, cycling & (rewards >= 0))[1]
    if (rewards[never_losing] > 0).any():
        raise _naming(flow, never_losing, gains=True)
    # Let a run stop anywhere. Its best values show which pairs could be on a cycle that breaks even.
    values, advantage = _stopping_anywhere(flow, InFloats(flow), cycling)
    cycling &= ~(advantage < -_CLEAR_LOSS * max(values.max(), np.abs(rewards[cycling]).max()))
    cycling = graphs.end_components(model, cycling)[1]
    if not (rewards[cycling] > 0).any():
        return
    rows, _, paid, _, _ = flow.exact_stage(0)
    entries = zip(model.entry_pair.tolist(), model.successors.states.tolist(), strict=True)
    exact = InObjects(flow, [rows[i][y] for i, y in entries], list(paid), Fraction(0))
    even = graphs.end_components(model, cycling & (_stopping_anywhere(flow, exact, cycling)[1] == 0))[1]
    if not flow.has_goal and (rewards[even] > 0).any():
        raise _naming(flow, even, gains=False)


def _stopping_anywhere(flow: Total, numbers: InFloats, pairs: Bools) -> tuple[np.ndarray, np.ndarray]:
    """V*, and r + PV* − V*, if ``pairs`` may be taken and the run may stop at any time."""
    choice, stops = flow.pair_offsets[:-1].astype(np.intp), np.full(flow.n_states, True)
    return improve_until_stable(flow, numbers, pairs, choice, stops)[2:4]


def _naming(flow: Total, cycling: Bools, gains: bool) -> Unbounded:
    """The error for a short cycle of ``cycling`` pairs, through the one that pays most."""
    best = int(np.argmax(np.where(cycling, flow.rewards, -np.inf)))
    home = np.arange(flow.n_states) == flow.pair_state[best]
    choice = np.where(home, best, graphs.towards(flow.model, home, cycling))
    taken = np.bincount(choice, minlength=flow.n_pairs) > 0
    others = choice[graphs.reached_from(flow.model, home, taken) & ~home]
    return flow.unbounded(np.append(best, others), gains)
