"""Soft dynamic programming: the Bellman equation with a penalty's conjugate in place of the maximum."""

from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged
from lpmdp.model import graphs
from lpmdp.model.criteria import Flow
from lpmdp.model.terms import PolicyPenalty
from lpmdp.numerics.arrays import EPS, Bools, Floats
from lpmdp.numerics.linear import solve_linear
from lpmdp.numerics.logspace import finite_or_zero, log
from lpmdp.numerics.visits import identity_minus
from lpmdp.solvers.dynamic.evaluation import discounted_values

# A policy on the way may never end, or may have several recurrent classes. This chance of stopping keeps its
# linear system regular. It changes only the steps, not the equation that they solve.
_DAMPING = 1e-14
_CIRCLE_DAMPING = 1e-8  # while a policy never ends, so that rounding does not hide what its cycle gains


def best_actions(
    flow: Flow, term: PolicyPenalty | None, q: Floats, states: slice = slice(None)
) -> tuple[Floats, Floats]:
    """``term.soft_maximum``. With no penalty it is the plain maximum, and ties share the probability."""
    if term is not None:
        return term.soft_maximum(q, states)
    first, last, _ = states.indices(flow.n_states)
    offsets = flow.pair_offsets[first : last + 1] - flow.pair_offsets[first]
    best, counts = np.maximum.reduceat(q, offsets[:-1]), np.diff(offsets)
    chosen = 1.0 * (q == np.repeat(best, counts))
    return best, log(chosen / np.repeat(np.add.reduceat(chosen, offsets[:-1]), counts))


def soft_values(
    flow: Flow, term: PolicyPenalty | None, rewards: Floats, values: Floats, free: Bools, scale: float
) -> tuple[Floats, Floats, float, int]:
    """Solve V + gain = soft maximum of (rewards + MV) at the ``free`` states. The others keep their values.

    A reward of −∞ forbids its pair. The gain is 0 unless the flow has one and every state is free.

    Returns:
        V, the logarithm of its policy, the gain, and the number of iterations.
    """
    method = _backward_induction if flow.steps else _policy_iteration
    return method(flow, term, rewards, values.copy(), free, scale)


def _backward_induction(
    flow: Flow, term: PolicyPenalty | None, rewards: Floats, values: Floats, free: Bools, scale: float
) -> tuple[Floats, Floats, float, int]:
    S, n = flow.model.n_states, flow.model.n_pairs
    log_policy, later = np.empty(flow.n_pairs), np.zeros(S)
    for step in reversed(range(len(flow.stages))):
        states, pairs = slice(step * S, (step + 1) * S), slice(step * n, (step + 1) * n)
        q = rewards[pairs] + flow.discount * (flow.stages[step].transitions @ later)
        best, log_policy[pairs] = best_actions(flow, term, q, states)
        later = values[states] = np.where(free[states], best, values[states])
    return values, log_policy, 0.0, len(flow.stages)


def _policy_iteration(
    flow: Flow, term: PolicyPenalty | None, rewards: Floats, values: Floats, free: Bools, scale: float
) -> tuple[Floats, Floats, float, int]:
    """Newton's method on the Bellman equation.

    The Bellman errors are updated by each step's own effect. They so keep digits that V, whose size is that
    of the rewards times the length of a run, cannot hold.
    """
    S, model, finds_gain = flow.n_states, flow.model, flow.has_gain and bool(free.all())
    _, targets, probabilities, _ = model.successors
    origins, no_rewards = flow.pair_state[model.entry_pair], np.zeros(flow.n_pairs)
    moves = flow.discount * probabilities * (free[origins] & free[targets])
    moves = moves if flow.discount < 1 else (1 - _DAMPING) * moves
    errors, largest, excess = flow.bellman_error(values, rewards), 0.0, np.inf
    enough = 1.0 if flow.has_fixed_mass else 1e-6  # a total is the residual times a run of unknown length
    for iteration in range(200 + 2 * S):
        residual, log_policy = best_actions(flow, term, errors)
        policy, gain = np.exp(log_policy), float(np.median(residual)) if finds_gain else 0.0
        residual = np.where(free, residual - gain, 0.0)
        rounding = 32 * EPS * (scale + abs(gain) + flow.outflow(policy * np.abs(finite_or_zero(errors))))
        # A soft maximum is computed from the largest error, and inherits its rounding however unlikely it is.
        rounding += 32 * EPS * np.maximum.reduceat(errors, flow.pair_offsets[:-1]).clip(0)
        excess, before = (np.abs(residual) / rounding).max(), excess
        if excess <= enough or before / 2 < excess <= 100:
            if (
                term is not None
                and not flow.has_fixed_mass
                and _circles(flow, policy, free, residual > np.inf)
            ):
                break  # the cost of circling is below rounding error, but it is paid for ever
            return values, log_policy, gain, iteration
        accuracy = 0.01 * min(np.abs(residual).max() / scale, 1.0)
        step = discounted_values(flow, policy, residual, max(accuracy, 1e-10)) if free.all() else None
        if step is None:
            circles = not flow.has_fixed_mass and _circles(flow, policy, free, residual > 1e3 * rounding)
            weights = (1 - _CIRCLE_DAMPING * circles) * moves * policy.take(model.entry_pair)
            system = identity_minus(weights, origins, targets, S)
            system = _with_gain(system) if finds_gain else system
            step = solve_linear(system, residual, max((1 - flow.discount) * accuracy, 1e-15))
        if not np.isfinite(step).all():
            break
        step = step - np.median(step) if finds_gain else step
        values, errors = values + step, errors + flow.bellman_error(step, no_rewards)
        size = np.abs(values).max()
        if size < largest / 16:  # the errors hold the rounding of much larger values than these
            errors, largest = flow.bellman_error(values, rewards), 0.0
        largest = max(largest, size)
    raise NotConverged(
        "Soft policy iteration did not settle: the best policy takes too long to end or to mix for floats. "
        "Use a discount, or one further from 1."
    )


def _with_gain(system: Any) -> Any:
    """Add ones to the first column. The step at state 0 then stands for the change of the gain as well."""
    size = system.shape[0]
    ones = sparse.csr_array((np.ones(size), np.zeros(size, int), np.arange(size + 1)), system.shape)
    return system + (ones.toarray() if isinstance(system, np.ndarray) else ones)


def _circles(flow: Any, policy: Floats, free: Bools, gaining: Bools) -> bool:
    """Whether a policy may never end. Raises ``Unbounded`` if it stays among ``gaining`` states."""
    taken = (policy > EPS) & free[flow.pair_state]
    component = graphs.closed_classes(flow.model, taken)
    endless = (component >= 0) & ~np.isin(component, component[~gaining])
    if endless.any():
        cycle = taken & (component == component[endless.argmax()])[flow.pair_state]
        raise flow.unbounded(np.flatnonzero(cycle), gains=True)
    return bool(component.max() >= 0)
