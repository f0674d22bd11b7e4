"""Policy iteration by Gauss-Seidel sweeps against the policy's flow, for large models that mix slowly.

Such a sweep carries values along a whole path at once. BiCGSTAB (van der Vorst) removes the few modes that
sweeps leave behind, one for each place where the policy settles.
"""

import numpy as np

from lpmdp.numerics.arrays import EPS, Floats, Ints, read_only
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.dynamic.rows import Rows, take_best_rewards

_REDUCTION = 0.15  # of the residual, between two improvements of the policy
_SWEEPS = 2  # in a step of BiCGSTAB, whose own passes over vectors cost about one


def gauss_seidel_iteration(
    rows: Rows, discount: float, tolerance: float, budget: float, start: Floats | None
) -> Plan:
    """Gives up after ``budget`` sweeps. A greedy sweep contracts by γ, so its change bounds the error."""
    size, entries = len(rows.first) - 1, len(rows.states)
    choice, order = np.empty(size, u32), np.arange(size, dtype=u32)
    floor = take_best_rewards(rows, choice)[0] / (1 - discount)
    values = np.full(size, floor) if start is None else start
    policy = Rows(order, np.empty(size + 1, u32), np.empty(entries, u32), np.empty(entries), np.empty(size))
    work, settled, shaped, settled_scale = np.empty((6, size)), np.zeros(size), rows, 0.0
    iterations = sweeps = 0
    while True:
        change, scale = greedy_sweep_in_place(shaped, discount, order, choice, values)
        iterations, sweeps, noise = iterations + 1, sweeps + 2 * len(rows.rewards) // size, 2 * EPS * scale
        error, goal = (change + noise) / (1 - discount), tolerance * max(scale, settled_scale)
        if error <= goal or sweeps > budget or not error < np.inf:
            break
        if change < 1e4 * noise and goal * (1 - discount) < 10 * noise:
            # V has run out of digits. What it lacks is the value of a model whose rewards are V's errors.
            settled, values = settled + values, np.zeros(size)
            shaped = rows._replace(rewards=read_only(_bellman_errors(rows, discount, settled)))
            settled_scale = np.abs(settled).max()
        _gather(shaped, discount, choice, policy)
        steps = 10 + 4 * iterations  # short runs suit a policy that still moves, and long ones a stiff chain
        sweeps += _evaluate(policy, values, goal * (1 - discount) / 2, steps, work)
    return Plan(
        "Gauss-Seidel policy iteration", settled + values, choice, iterations, error, error <= goal < np.inf
    )


@kernel(fastmath={"contract"})
def greedy_sweep_in_place(
    rows: Rows, discount: float, order: Ints, choice: Ints, values: Floats
) -> tuple[float, float]:
    """A greedy sweep in place, with each self-loop solved. Returns the largest change and the largest |V|."""
    first, offsets, states, probabilities, rewards = rows
    change = scale = 0.0
    for x in order:
        pick, best = choice[x], -np.inf
        for i in range(first[x], first[x + 1]):
            ahead = leaving = 0.0
            for e in range(offsets[i], offsets[i + 1]):
                if states[e] != x:
                    ahead, leaving = ahead + probabilities[e] * values[states[e]], leaving + probabilities[e]
            q = (rewards[i] + discount * ahead) / (1 - discount + discount * leaving)
            pick, best = (i if q > best else pick), max(best, q)
        change, scale = max(change, abs(best - values[x])), max(scale, abs(best))
        choice[x], values[x] = pick, best
    return change, scale


@kernel
def _gather(rows: Rows, discount: float, choice: Ints, policy: Rows) -> None:
    """Copy the policy's rows, discounted and without self-loops, in the order of a sweep.

    States that mostly move down the numbering come first, upwards, and the others follow downwards.
    ``policy.first`` holds that order.
    """
    _, offsets, states, probabilities, rewards = rows
    order, new_offsets, new_states, weights, new_rewards = policy
    front, back = 0, len(choice) - 1
    for x in range(len(choice)):
        upward = 0.0
        for e in range(offsets[choice[x]], offsets[choice[x] + 1]):
            upward += probabilities[e] * (np.int64(states[e] > x) - np.int64(states[e] < x))
        order[front] = order[back] = x
        front, back = front + (upward <= 0), back - (upward > 0)
    at = u64(0)
    for k in range(len(choice)):
        x, start, leaving = order[k], at, 0.0
        for e in range(offsets[choice[x]], offsets[choice[x] + 1]):
            if states[e] != x:
                new_states[at], weights[at], leaving = states[e], probabilities[e], leaving + probabilities[e]
                at += u64(1)
        stay = 1 / (1 - discount + discount * leaving)
        for e in range(start, at):
            weights[e] *= discount * stay
        new_offsets[k], new_rewards[k] = start, rewards[choice[x]] * stay
    new_offsets[len(choice)] = at


@kernel(fastmath={"contract"})
def _sweep(policy: Rows, paid: float, values: Floats, out: Floats) -> None:
    """out = ``_SWEEPS`` sweeps from ``values``, with the rewards times ``paid``."""
    order, offsets, states, weights, rewards = policy
    for x in range(len(values)):
        out[x] = values[x]
    for _ in range(_SWEEPS):
        for k in range(u64(len(order))):
            total = rewards[k] if paid else 0.0
            for e in range(offsets[k], offsets[k + u64(1)]):
                total += weights[e] * out[states[e]]
            out[order[k]] = total


@kernel(fastmath={"reassoc", "contract"})
def _evaluate(policy: Rows, values: Floats, goal: float, steps: int, work: Floats) -> int:
    """BiCGSTAB on V = sweep(V). Leaves the best V that it met, and returns the number of sweeps."""
    v, r, shadow, p, ap, ar = work[0], work[1], work[2], work[3], work[4], work[5]
    size, rho, least = len(values), 0.0, 0.0
    _sweep(policy, np.float64(1), values, ar)
    for x in range(size):
        r[x] = shadow[x] = p[x] = ar[x] - values[x]
        v[x], values[x], rho, least = values[x], ar[x], rho + r[x] * r[x], max(least, abs(r[x]))
    goal, step = max(goal, _REDUCTION * least), 0
    while step < steps and least > goal:
        step, along, towards, length, next_rho, norm = step + 1, 0.0, 0.0, 1e-300, 0.0, 0.0
        _sweep(policy, np.float64(0), p, ap)
        for x in range(size):
            ap[x] = p[x] - ap[x]
            along += shadow[x] * ap[x]
        alpha = rho / along
        for x in range(size):
            r[x] -= alpha * ap[x]
        _sweep(policy, np.float64(0), r, ar)
        for x in range(size):
            ar[x] = r[x] - ar[x]
            towards, length = towards + ar[x] * r[x], length + ar[x] * ar[x]
        omega = towards / length
        if not abs(omega) < np.inf:  # a breakdown
            break
        for x in range(size):
            v[x], r[x] = v[x] + alpha * p[x] + omega * r[x], r[x] - omega * ar[x]
            next_rho, norm = next_rho + shadow[x] * r[x], max(norm, abs(r[x]))
        if norm < least:
            least = norm
            for x in range(size):
                values[x] = v[x] + r[x]
        beta, rho = next_rho / rho * alpha / omega, next_rho
        for x in range(size):
            p[x] = r[x] + beta * (p[x] - omega * ap[x])
    return _SWEEPS * (2 * step + 1)


def _bellman_errors(rows: Rows, discount: float, values: Floats) -> Floats:
    """``Flow.bellman_error``, for renumbered rows."""
    here = np.repeat(values, np.diff(rows.first))
    steps = values[rows.states] - np.repeat(here, np.diff(rows.offsets))
    drift = np.add.reduceat(rows.probabilities * steps, rows.offsets[:-1])
    return rows.rewards + discount * drift - (1 - discount) * here
