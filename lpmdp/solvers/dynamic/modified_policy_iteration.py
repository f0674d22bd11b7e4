"""Modified policy iteration with span extrapolation and action elimination, for models that mix fast.

With δ = TV − V, the optimum lies between TV + min δ · γ/(1−γ) and TV + max δ · γ/(1−γ) (MacQueen). So the
constant part of V, which sweeps find only at the rate γ, comes free, and the rest converges as fast as the
chain mixes. The method gives up as soon as that proves slow.
"""

import numpy as np

from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.dynamic.rows import Rows, take_best_rewards

_SLOW, _GRACE = 0.9, 25  # give up once the span is behind this rate of mixing by so many sweeps
_REDUCTION = 0.5  # of the span between two improvements, or the share of the policy that changed if less
_LONG = 32  # entries from which a row is worth vector instructions, and too long to copy
_BATCH = 512  # pairs listed at a time

Changes = tuple[float, float, float]  # what a sweep did to V: the least, the largest and the sum


def modified_policy_iteration(rows: Rows, discount: float, tolerance: float) -> Plan:
    """With a discount of 1, the plan holds a gain that all states share, and a bias."""
    size, entries = len(rows.first) - 1, len(rows.states)
    room = 0 if entries >= _LONG * len(rows.rewards) else entries  # only what is written takes memory
    policy = np.zeros((2, size + 1), u32), np.empty(room, u32), np.empty(room)
    choice, vectors = np.empty(size, u32), np.zeros((4, size))
    take_best_rewards(rows, choice)
    rows.rewards.take(choice, out=vectors[0])  # the first sweep, from V = 0, needs no transition
    values, shift, *outcome = _iterate(
        rows, discount, tolerance, choice, vectors, rows.rewards.copy(), *policy
    )
    plan = Plan(
        "modified policy iteration", values + (shift if discount < 1 else -values[0]), choice, *outcome
    )
    return plan if discount < 1 else plan._replace(gains=np.full(size, shift))


@kernel(work=lambda rows, *_: 20 * len(rows.states))
def _iterate(
    rows: Rows,
    discount: float,
    tolerance: float,
    choice: Ints,
    vectors: Floats,
    caps: Floats,
    slots: Ints,
    states: Ints,
    probabilities: Floats,
) -> tuple[Floats, float, int, float, bool]:
    """Returns V as a vector and a constant. Kept apart, the constant costs the vector no digits."""
    values, spare, before, rewards = vectors[0], vectors[1], vectors[2], vectors[3]
    size, horizon = len(choice), discount / (1 - discount) if discount < 1 else 1.0
    low, high, total = np.inf, -np.inf, 0.0
    for x in range(size):
        low, high, total = min(low, values[x]), max(high, values[x]), total + values[x]
    level, span, rise, noise, iterations = total / size, high - low, 0.0, 0.0, 0
    allowed, goal = span / _SLOW**_GRACE, tolerance * max(abs(low), abs(high))
    while True:
        wanted = np.inf
        if len(states):
            changes = _gather(rows, choice, slots[0], slots[1], states, probabilities, rewards)
            wanted = max(min(_REDUCTION, (changes + 1e-4) / size) * span, goal / 2, noise)
        while wanted < span <= allowed:
            # In place, a sweep converges faster, and counts an error in the level about twice.
            low, high, total = _follow(
                slots[0], states, probabilities, rewards, discount, level, values, values
            )
            span, allowed, level = high - low, allowed * _SLOW, level + 0.45 * total / size
        step, least, most = -np.inf, np.inf, -np.inf
        for x in range(size):
            step, before[x] = max(step, values[x] - before[x]), values[x]
            least, most = min(least, values[x]), max(most, values[x])
        rise, known = rise + discount * step, len(states) > 0
        if known:
            _follow(slots[0], states, probabilities, rewards, discount, level, values, spare)
        low, high, total = greedy_sweep(rows, discount, level, rise, known, caps, choice, values, spare)
        values, spare, span, allowed, iterations = spare, values, high - low, allowed * _SLOW, iterations + 1
        noise, middle = 2 * EPS * (max(-least, most) + abs(level) + abs(rise)), level + (low + high) / 2
        shift = level + horizon * middle if discount < 1 else middle
        scale = max(abs(least + low + shift), abs(most + low + shift)) if discount < 1 else abs(middle)
        error, level = horizon * (span + noise), level + total / size
        goal = tolerance * scale * (1 - discount if discount < 1 else 1.0)
        if error <= tolerance * scale or not noise < span <= allowed:
            return values, shift, iterations, error, error <= tolerance * scale < np.inf


@kernel
def _long_mean(states: Ints, probabilities: Floats, start: int, stop: int, values: Floats) -> float:
    """A row's mean of V. A full row needs no indices, and is summed in four independent parts."""
    a = b = c = d = 0.0
    first, whole = u64(start), u64(len(values) // 4 * 4 if stop - start == len(values) else 0)
    for y in range(u64(0), whole, u64(4)):
        a += probabilities[first + y] * values[y]
        b += probabilities[first + y + u64(1)] * values[y + u64(1)]
        c += probabilities[first + y + u64(2)] * values[y + u64(2)]
        d += probabilities[first + y + u64(3)] * values[y + u64(3)]
    e = first + whole
    while e != u64(stop):
        a, e = a + probabilities[e] * values[states[e]], e + u64(1)
    return (a + b) + (c + d)


@kernel
def greedy_sweep(
    rows: Rows,
    discount: float,
    level: float,
    rise: float,
    known: bool,
    caps: Floats,
    choice: Ints,
    values: Floats,
    out: Floats,
) -> Changes:
    """out = TV − level, where it holds the policy's own backup already if that is ``known``.

    A pair's Q is at most its cap plus ``rise``, so most pairs need not be read. The others are listed first:
    a branch that waits for a row from memory would hold up the reading of the next.
    """
    first, offsets, states, probabilities, rewards = rows
    low, high, total, one, x = np.inf, -np.inf, 0.0, u64(1), u64(0)
    size = u64(len(choice))
    listed = np.empty((_BATCH + len(rewards) - len(choice) + 1, 2), u32)  # only what is written takes memory
    while x < size:
        begin, count = x, u64(0)
        while x < size and count < _BATCH:
            held = choice[x]
            if not known:
                mean = _long_mean(states, probabilities, offsets[held], offsets[held + one], values)
                out[x] = rewards[held] - level + discount * mean
            caps[held] = bar = out[x] + level - rise
            i, end = u64(first[x]), u64(first[x + one])
            while i != end:
                listed[count, 0], listed[count, 1] = x, i
                count, i = count + u64(caps[i] > bar), i + one
            x += one
        for k in range(count):
            owner, i = listed[k, 0], u64(listed[k, 1])
            e, end, mean = u64(offsets[i]), u64(offsets[i + one]), 0.0
            if end - e >= _LONG:
                if caps[i] + rise - level <= out[owner]:
                    continue
                mean, e = _long_mean(states, probabilities, offsets[i], offsets[i + one], values), end
            while e != end:
                mean, e = mean + probabilities[e] * values[states[e]], e + one
            new, best = rewards[i] - level + discount * mean, out[owner]
            caps[i], out[owner] = new + level - rise, max(new, best)
            choice[owner] = u32(i) if new > best else choice[owner]
        for k in range(begin, x):
            change = out[k] - values[k]
            low, high, total = min(low, change), max(high, change), total + change
    return low, high, total


@kernel
def _gather(
    rows: Rows, choice: Ints, offsets: Ints, held: Ints, states: Ints, probabilities: Floats, rewards: Floats
) -> int:
    """Copy the policy's rows side by side, and count the changes. ``held`` is 1 + each state's last pair."""
    at, changes = u64(0), 0
    for x in range(len(choice)):
        i = choice[x]
        if held[x] == i + 1 and offsets[x] == at:
            at = u64(offsets[x + 1])
            continue
        changes += held[x] != i + 1
        held[x], offsets[x], rewards[x] = i + 1, at, rows.rewards[i]
        for e in range(rows.offsets[i], rows.offsets[i + 1]):
            states[at], probabilities[at] = rows.states[e], rows.probabilities[e]
            at += u64(1)
    offsets[len(choice)] = at
    return changes


@kernel
def _follow(
    offsets: Ints,
    states: Ints,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    level: float,
    values: Floats,
    out: Floats,
) -> Changes:
    """out = r + γPV − level, for the gathered policy."""
    low, high, total = np.inf, -np.inf, 0.0
    for x in range(u64(len(values))):
        mean, e, end = 0.0, u64(offsets[x]), u64(offsets[x + u64(1)])
        while e != end:
            mean, e = mean + probabilities[e] * values[states[e]], e + u64(1)
        new = rewards[x] - level + discount * mean
        out[x], change = new, new - values[x]
        low, high, total = min(low, change), max(high, change), total + change
    return low, high, total
