"""Policy iteration for total reward on large models with few loops, such as communication protocols.

In the order in which a depth-first search finishes them, the states lead only to earlier ones, but for the
few that close a loop. So one greedy sweep propagates values through the whole model, and Gaussian elimination
fills in only the columns of those few states.
"""

import numpy as np

from lpmdp.numerics.arrays import EPS, Bools, Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.dynamic.rows import Rows

_FILL = 10  # entries of the triangular factor for each state, past which the model has too many loops
_LONGEST_ROW = 64
_ITERATIONS = 50


def depth_first_policy_iteration(
    rows: Rows, pairs: Bools, stops: Bools, choice: Ints, accuracy: float
) -> Plan | None:
    """Improve a policy that ends at ``stops``, by way of ``pairs``. It is None if this method does not suit.

    That is also so where rounding error, summed over a run, could exceed ``accuracy`` of the largest value.
    """
    size = len(stops) - int(stops.sum())
    order, rank = np.empty(size, u32), np.where(stops, u32(size), u32(size + 1))
    _finishing_order(rows, pairs, order, rank)
    # A copy in that order is read straight through. Its state number ``size`` stands for all the stops.
    copy, given = Rows._make(map(np.empty_like, rows)), np.empty(len(pairs), u32)
    held = choice.take(order).astype(u32)
    _copy(rows, pairs, order, rank, copy, given, held)
    factor = np.empty((size, 2), u32), np.empty(_FILL * size, u32), np.empty(_FILL * size)
    sums, values, lift = np.empty((size, 2)), np.zeros(size + 1), np.zeros(size + 1)
    for iteration in range(1, _ITERATIONS):
        if not (longest := _evaluate(copy, held, *factor, sums, values)) < np.inf:
            return None
        changes, gap = _improve(copy, held, values, lift)
        if not changes:
            choice, error = choice.copy(), gap * (1 + longest)
            choice[order] = given.take(held)
            plan = Plan("depth-first policy iteration", values.take(rank), choice, iteration, error, True)
            return plan if error <= accuracy * np.abs(values).max() < np.inf else None
    return None


@kernel
def _finishing_order(rows: Rows, pairs: Bools, order: Ints, rank: Ints) -> None:
    """Fill in the order and its inverse. ``rank`` comes as the order's length at a stop, or else as more."""
    first, offsets, states, _, _ = rows
    size, done = len(order), 0
    path = np.empty((size, 3), u32)  # the states being searched, each with its next pair and entry
    for root in range(len(rank)):
        if rank[root] <= size:
            continue
        depth, rank[root] = 0, 0
        path[0, 0], path[0, 1], path[0, 2] = root, first[root], offsets[first[root]]
        while depth >= 0:
            x, i, e = path[depth, 0], path[depth, 1], path[depth, 2]
            while i < first[x + 1] and not (pairs[i] and e < offsets[i + 1] and rank[states[e]] > size):
                if pairs[i] and e < offsets[i + 1]:
                    e = u32(e + 1)
                else:
                    i, e = u32(i + 1), offsets[i + 1]
            if i == first[x + 1]:
                order[done], rank[x], done, depth = x, done, done + 1, depth - 1
            else:
                y, path[depth, 1], path[depth, 2] = states[e], i, e
                depth, rank[y] = depth + 1, 0
                path[depth, 0], path[depth, 1], path[depth, 2] = y, first[y], offsets[first[y]]


@kernel
def _copy(rows: Rows, pairs: Bools, order: Ints, rank: Ints, copy: Rows, given: Ints, held: Ints) -> None:
    """Copy the ``pairs``, note which ``given`` pair each is, and renumber the ``held`` ones."""
    pair = entry = u64(0)
    copy.first[0] = copy.offsets[0] = 0
    for k in range(len(order)):
        wanted = held[k]
        for i in range(rows.first[order[k]], rows.first[order[k] + 1]):
            if pairs[i]:
                for e in range(rows.offsets[i], rows.offsets[i + 1]):
                    copy.states[entry] = rank[rows.states[e]]
                    copy.probabilities[entry] = rows.probabilities[e]
                    entry += u64(1)
                given[pair], copy.rewards[pair], copy.offsets[pair + u64(1)] = i, rows.rewards[i], entry
                if i == wanted:
                    held[k] = pair
                pair += u64(1)
        copy.first[k + 1] = pair


@kernel
def _evaluate(
    rows: Rows, choice: Ints, spans: Ints, columns: Ints, weights: Floats, sums: Floats, values: Floats
) -> float:
    """Fill in the policy's values, and return its longest expected run. That is ∞ if the factor fills in.

    Row x of the factor says where the run from state x first comes to a later state, or stops. Row x of
    ``sums`` holds its reward and its steps until then. Each pivot is summed from what leaves its state, so
    none cancels.
    """
    _, offsets, states, probabilities, rewards = rows
    size, end, work, longest = len(choice), 0, 0, 0.0
    for x in range(size):
        i, start = choice[x], end
        paid, steps = rewards[i], 1.0
        if offsets[i + 1] == offsets[i] + 1 and states[offsets[i]] < x:  # a sure move, as most are
            y = states[offsets[i]]
            earliest = u32(size)
            for f in range(spans[y, 0], spans[y, 1]):
                earliest = min(earliest, columns[f])
            if earliest > x:  # then the two states share a row
                sums[x, 0], sums[x, 1] = paid + sums[y, 0], steps + sums[y, 1]
                spans[x, 0], spans[x, 1] = spans[y, 0], spans[y, 1]
                continue
        if start + _LONGEST_ROW + offsets[i + 1] - offsets[i] > len(columns) or work > 8 * len(columns):
            return np.inf
        for e in range(offsets[i], offsets[i + 1]):
            columns[end], weights[end], end = states[e], probabilities[e], end + 1
        while end > start:  # replace the earliest state of the row by its own row
            at = start
            for e in range(start + 1, end):
                at = e if columns[e] < columns[at] else at
            y, share = columns[at], weights[at]
            if y > x:
                break
            end -= 1
            columns[at], weights[at] = columns[end], weights[end]
            if y < x:
                paid, steps = paid + share * sums[y, 0], steps + share * sums[y, 1]
                for f in range(spans[y, 0], spans[y, 1]):
                    at = start
                    while at < end and columns[at] != columns[f]:
                        at += 1
                    if at == end:
                        if end - start >= _LONGEST_ROW:
                            return np.inf
                        columns[end], weights[end], end = columns[f], 0.0, end + 1
                    weights[at], work = weights[at] + share * weights[f], work + 1
        pivot = 0.0
        for e in range(start, end):
            pivot += weights[e]
        if not pivot > 0:
            return np.inf
        for e in range(start, end):
            weights[e] /= pivot
        sums[x, 0], sums[x, 1], spans[x, 0], spans[x, 1] = paid / pivot, steps / pivot, start, end
    for x in range(size - 1, -1, -1):
        for e in range(spans[x, 0], spans[x, 1]):
            if columns[e] < size:
                sums[x, 0] += weights[e] * sums[columns[e], 0]
                sums[x, 1] += weights[e] * sums[columns[e], 1]
        values[x], longest = sums[x, 0], max(longest, sums[x, 1])
    return longest


@kernel
def _improve(rows: Rows, choice: Ints, values: Floats, lift: Floats) -> tuple[int, float]:
    """One greedy sweep. Returns the number of changes, and a bound on |TV − V| if there were none.

    ``lift`` is what the changes so far are sure to add to V. An action changes only for a sure gain, so the
    policy never closes a cycle that pays nothing.
    """
    first, offsets, states, probabilities, rewards = rows
    changes, gap = 0, 0.0
    lift.fill(0.0)
    for x in range(len(choice)):
        here, held = values[x], choice[x]
        pick, best, kept = held, 0.0, 0.0
        for i in range(first[x], first[x + 1]):
            advantage, sizes, ahead = rewards[i], abs(rewards[i]) + abs(here), 0.0
            for e in range(offsets[i], offsets[i + 1]):
                y, p = states[e], probabilities[e]
                advantage, sizes = advantage + p * (values[y] - here), sizes + p * abs(values[y])
                ahead += p * lift[y]
            noise = 16 * EPS * sizes
            gap = max(gap, (abs(advantage) if i == held else advantage) + noise)
            if i == held:
                kept = ahead
            elif advantage - noise + ahead > best:
                pick, best = i, advantage - noise + ahead
        if best > kept:
            choice[x], changes = pick, changes + 1
        lift[x] = max(best, kept)
    return changes, gap
