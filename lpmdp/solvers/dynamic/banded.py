"""Policy iteration with exact evaluation by banded elimination, for small models, chains and queues.

V is kept as the sum of two floats, since near γ = 1 the last digit of one outweighs a small gap between
actions. The second part comes into play once the first can decide nothing more.
"""

import numpy as np

from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.jit import kernel
from lpmdp.solvers.dynamic.result import Result
from lpmdp.solvers.dynamic.rows import Index, Rows, Unsigned, take_best_rewards

_REFINEMENTS = 100


def banded_policy_iteration(
    rows: Rows, discount: float, width: int, tolerance: float, choice: Ints | None = None
) -> Result:
    """``width`` is the longest move up the numbering. A tolerance of 0 asks for rounding error."""
    size, warm = len(rows.first) - 1, choice is not None
    choice = np.empty(size, Index) if choice is None else choice
    values = np.empty(size)
    work = np.zeros((5, size)), np.empty((size, width))
    outcome = _iterate(rows, discount, tolerance, warm, choice, values, *work)
    return Result("policy iteration by elimination", values, choice, *outcome)


@kernel
def _iterate(
    rows: Rows,
    discount: float,
    tolerance: float,
    warm: bool,
    choice: Ints,
    values: Floats,
    vectors: Floats,
    upper: Floats,
) -> tuple[int, float, bool]:
    fine, lift, right, leak, row = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4]
    size, iterations, refinements, refining = len(values), 0, 0, False
    if not warm:
        floor = take_best_rewards(rows, choice) / (1 - discount)
        for x in range(size):
            values[x] = floor
    while True:
        if iterations or not warm:
            changes, gap, scale = _improve(rows, discount, values, fine, refining, True, choice, lift, right)
            error, done = gap / (1 - discount), refining and changes == 0
            done = done or (iterations > 0 and error < tolerance * scale)
            if done or refinements == _REFINEMENTS or not error < np.inf:
                break
            if changes:
                _improve(rows, discount, values, fine, refining, False, choice, lift, right)
            if iterations and not refining:
                refining = changes == 0 or gap <= 1e-13 * scale or iterations > 10 * size
        for x in range(size):
            lift[x], leak[x], right[x] = 0.0, 1 - discount, right[x] if refining else rows.rewards[choice[x]]
        eliminate(rows, discount, choice, right, leak, row, upper)
        for x in range(size):
            values[x], fine[x] = (values[x], fine[x] + right[x]) if refining else (right[x], 0.0)
        iterations, refinements = iterations + 1, refinements + refining
    for x in range(size):
        values[x] += fine[x]
    return iterations, error, error < np.inf and (done or error <= 1e-11 * scale)


@kernel
def _improve(
    rows: Rows,
    discount: float,
    values: Floats,
    fine: Floats,
    refining: bool,
    downwards: bool,
    choice: Ints,
    lift: Floats,
    residual: Floats,
) -> tuple[int, float, float]:
    """One greedy sweep. Returns the number of changes, the largest |TV − V| and the largest |V|.

    ``lift`` is what the changes so far are sure to add to V. Counting it carries news along a whole chain in
    one sweep, where plain policy iteration moves it by one state.
    """
    first, offsets, states, probabilities, rewards = rows
    size, changes, gap, scale = len(values), 0, 0.0, 0.0
    for k in range(size):
        x = Unsigned(size - 1 - k if downwards else k)
        here, here_fine, held = values[x], fine[x], choice[x]
        blur = (1 - discount) * abs(here) + abs(here_fine) if refining else 4 * abs(here)
        pick, best = held, -1.0
        for i in range(first[x], first[x + Unsigned(1)]):
            drift = spread = ahead = leaving = 0.0
            for e in range(offsets[i], offsets[i + 1]):
                y, p = states[e], probabilities[e]
                if y != x:
                    step = p * ((values[y] - here) + (fine[y] - here_fine))
                    drift, spread, ahead, leaving = (
                        drift + step,
                        spread + abs(step),
                        ahead + p * lift[y],
                        leaving + p,
                    )
            advantage = rewards[i] + discount * drift - (1 - discount) * (here + here_fine)
            noise = 4 * EPS * (abs(rewards[i]) + spread + blur) + 1e-300
            gain = (advantage - noise + discount * ahead) * (1 / (1 - discount + discount * leaving))
            if i == held:
                gain, gap = max(gain, 0.0), max(gap, -advantage)
            if gain > best or (gain == best and i == held):
                pick, best, residual[x] = i, gain, advantage
            gap = max(gap, advantage) if advantage == advantage else np.inf
        choice[x], lift[x], changes, scale = pick, best, changes + (pick != held), max(scale, abs(here))
    return changes, gap, scale


@kernel
def eliminate(
    rows: Rows, discount: float, choice: Ints, right: Floats, leak: Floats, row: Floats, upper: Floats
) -> None:
    """Overwrite ``right`` with (I − γP)⁻¹ right. ``leak`` is what each row of γP lacks of 1, and ``row`` is zero.

    Each pivot is summed from what leaves its state (Grassmann, Taksar and Heyman), so none cancels.
    """
    _, offsets, states, probabilities, _ = rows
    size, one = Unsigned(len(right)), Unsigned(1)
    width = Unsigned(upper.shape[1])
    for x in range(size):
        lowest, lost, paid = x, leak[x], right[x]
        for e in range(offsets[choice[x]], offsets[choice[x] + 1]):
            row[states[e]], lowest = discount * probabilities[e], min(lowest, Unsigned(states[e]))
        for k in range(lowest, x):
            weight, row[k] = row[k], 0.0
            if weight > 0:
                lost, paid = lost + weight * leak[k], paid + weight * right[k]
                for j in range(min(width, size - k - one)):
                    row[k + one + j] += weight * upper[k, j]
        reach, pivot, row[x] = min(width, size - x - one), lost, 0.0
        for j in range(reach):
            pivot += row[x + one + j]
        share = 1 / pivot
        leak[x], right[x] = lost * share, paid * share
        for j in range(reach):
            upper[x, j], row[x + one + j] = row[x + one + j] * share, 0.0
    for back in range(size):
        x = size - one - back
        total = right[x]
        for j in range(min(width, back)):
            total += upper[x, j] * right[x + one + j]
        right[x] = total
