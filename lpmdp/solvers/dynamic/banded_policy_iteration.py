"""Policy iteration with exact evaluation by banded elimination, for small models, chains and queues.

V is kept as the sum of two floats, since near γ = 1 the last digit of one outweighs a small gap between
actions. The second part comes into play once the first can decide nothing more.
"""

import numpy as np

from lpmdp.numerics.absorption import TINY, eliminate, eliminate_line
from lpmdp.numerics.arrays import EPS, Floats, Ints
from lpmdp.numerics.jit import kernel, u32, u64
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.dynamic.rows import Rows, take_best_rewards

_REFINEMENTS = 100


def banded_policy_iteration(
    rows: Rows, discount: float, band: tuple[int, int, int], tolerance: float, choice: Ints | None = None
) -> Plan:
    """``band`` is from ``band_of``. A tolerance of 0 asks for rounding error."""
    size, warm, (down, up, hub) = len(rows.first) - 1, choice is not None, band
    line = down == up == 1 and hub == size
    choice = np.empty(size, u32) if choice is None else choice
    values, room = np.empty(size), np.empty(size * (7 + up))  # NumPy's large arrays are quicker than numba's
    outcome = _iterate(*rows, discount, hub, line, tolerance, warm, choice, values, room)
    return Plan("policy iteration by elimination", values, choice, *outcome)


@kernel(work=lambda *given: 20 * len(given[2]) + given[-1].size ** 2 / len(given[-2]))
def _iterate(
    first: Ints,
    offsets: Ints,
    states: Ints,
    probabilities: Floats,
    rewards: Floats,
    discount: float,
    hub: int,
    line: bool,
    tolerance: float,
    warm: bool,
    choice: Ints,
    values: Floats,
    room: Floats,
) -> tuple[int, float, bool]:
    rows = Rows(first, offsets, states, probabilities, rewards)  # numba is slow to take in a named tuple
    size, iterations, refinements, downwards = len(values), 0, 0, True
    vectors, upper = room[: 7 * size].reshape(7, size), room[7 * size :].reshape(size, -1)
    right, leak, fine, lift = vectors[0], vectors[1], vectors[5], vectors[6]
    for x in range(size):
        fine[x] = lift[x] = 0.0
    back, last_gap, error, scale = False, np.inf, np.inf, 0.0
    far = 4 * len(states) < size * len(rewards)  # whether values must propagate over many steps
    refining = size < 0  # a literal False would compile the sweep a second time
    if not warm:
        floor, richest = take_best_rewards(rows, choice)
        values.fill(floor / (1 - discount))
        downwards = 2 * richest > size  # values propagate from the best reward
    while True:
        if iterations or (far and not warm):
            opening = iterations == 0
            changes, gap, scale = _improve(
                rows, discount, values, fine, refining, opening, downwards, choice, lift, right
            )
            error, done = gap / (1 - discount), refining and changes == 0
            done = done or (iterations > 0 and error < tolerance * scale)
            if done or refinements == _REFINEMENTS or not error < np.inf:
                break
            # The sweep back can undo the first, for the sake of putting off a poor policy. So after one
            # that did not halve the gap, it is left out once.
            back, last_gap = not (opening or (back and 2 * gap > last_gap)), gap
            if changes and back and far:
                _improve(rows, discount, values, fine, refining, opening, not downwards, choice, lift, right)
            if iterations and not refining:
                refining = changes == 0 or gap <= 1e-13 * scale or iterations > 10 * size
        solved = fine if refining else values
        for x in range(size):
            lift[x], leak[x] = 0.0, 1 - discount
            right[x] = right[x] if refining else rewards[choice[x]]
        if line:
            eliminate_line(offsets, states, probabilities, discount, choice, right, upper)
        else:
            eliminate(offsets, states, probabilities, discount, hub, choice, vectors, upper)
        for x in range(size):
            solved[x] = solved[x] + right[x] if refining else right[x]
        iterations, refinements = iterations + 1, refinements + refining
    for x in range(size if refinements else 0):
        values[x] += fine[x]
    return iterations, error, error < np.inf and (done or error <= 1e-11 * scale)


@kernel
def _improve(
    rows: Rows,
    discount: float,
    values: Floats,
    fine: Floats,
    refining: bool,
    opening: bool,
    downwards: bool,
    choice: Ints,
    lift: Floats,
    residual: Floats,
) -> tuple[int, float, float]:
    """One greedy sweep. Returns the number of changes, the largest |TV − V| and the largest |V|.

    ``lift`` is what the changes so far are sure to add to V. Counting it carries a gain along a chain in
    one sweep, where plain policy iteration moves it by one state. The ``opening`` sweep has no V to go by,
    and guesses that a state which it has not reached is worth a shade less than this one.
    """
    first, offsets, states, probabilities, rewards = rows
    size, changes, gap, scale = len(values), 0, 0.0, 0.0
    for k in range(size):
        x = u64(size - 1 - k if downwards else k)
        here, here_fine, held = values[x], fine[x], choice[x]
        level = (1 - discount) * abs(here) + abs(here_fine) if refining else 4 * abs(here)
        pick, best = held, -1.0
        for i in range(first[x], first[x + u64(1)]):
            drift = spread = ahead = leaving = 0.0
            for e in range(offsets[i], offsets[i + 1]):
                y, p = states[e], probabilities[e]
                if y != x:
                    p *= 1e-6 if opening and (y < x) == downwards else 1.0
                    step = p * ((values[y] - here) + (fine[y] - here_fine))
                    drift, spread = drift + step, spread + abs(step)
                    ahead, leaving = ahead + p * lift[y], leaving + p
            advantage = rewards[i] + discount * drift - (1 - discount) * (here + here_fine)
            noise = 4 * EPS * (abs(rewards[i]) + spread + level) + TINY
            stay = 1 / (1 - discount + discount * leaving)
            gain = (advantage - noise) * stay + discount * stay * ahead
            if i == held:
                gain, gap = max(gain, 0.0), max(gap, -advantage)
            if gain > best or (gain == best and i == held):
                pick, best, residual[x] = i, gain, advantage
            gap = max(gap, advantage) if advantage == advantage else np.inf
        choice[x], lift[x], changes, scale = pick, best, changes + (pick != held), max(scale, abs(here))
    return changes, gap, scale
