"""The values of a policy whose moves are short, by Gaussian elimination within a band.

Each pivot is summed from what leaves its state (Grassmann, Taksar and Heyman), so none cancels, however near
γ is to 1.
"""

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel
from lpmdp.solvers.dynamic.rows import Rows, Unsigned

TINY = 1e-305  # below this is zero: far from a reward all values would be denormal numbers, which are slow


@kernel(fastmath={"contract"})
def eliminate(
    rows: Rows, discount: float, choice: Ints, right: Floats, leak: Floats, row: Floats, upper: Floats
) -> None:
    """Overwrite ``right`` with (I − γP)⁻¹ right.

    ``leak`` is what each row of γP lacks of 1, ``row`` is zero, and ``upper`` is as wide as the band.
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
            if weight > TINY:
                lost, paid = lost + weight * leak[k], paid + weight * right[k]
                for j in range(min(width, size - k - one)):
                    row[k + one + j] += weight * upper[k, j]
        reach, pivot, row[x] = min(width, size - x - one), lost, 0.0
        for j in range(reach):
            pivot += row[x + one + j]
        share = 1 / pivot
        leak[x], right[x] = lost * share, 0.0 if abs(paid) < TINY else paid * share
        for j in range(reach):
            upper[x, j], row[x + one + j] = row[x + one + j] * share, 0.0
    for back in range(size):
        x = size - one - back
        total = right[x]
        for j in range(min(width, back)):
            total += upper[x, j] * right[x + one + j]
        right[x] = 0.0 if abs(total) < TINY else total


@kernel(fastmath={"contract"})
def eliminate_line(rows: Rows, discount: float, choice: Ints, right: Floats, upper: Floats) -> None:
    """``eliminate`` for a discounted chain that moves one state at a time, which can stay in registers."""
    _, offsets, states, probabilities, _ = rows
    size, leak, paid, total = Unsigned(len(right)), 0.0, 0.0, 0.0
    for x in range(size):
        down = up = 0.0
        for e in range(offsets[choice[x]], offsets[choice[x] + 1]):
            if states[e] < x:
                down = discount * probabilities[e]
            elif states[e] > x:
                up = discount * probabilities[e]
        share = 1 / (1 - discount + up + down * leak)
        leak, paid = (1 - discount + down * leak) * share, (right[x] + down * paid) * share
        paid = 0.0 if abs(paid) < TINY else paid
        right[x], upper[x, 0] = paid, up * share
    for back in range(size):
        x = size - Unsigned(1) - back
        total = right[x] + upper[x, 0] * total
        right[x] = total = 0.0 if abs(total) < TINY else total
