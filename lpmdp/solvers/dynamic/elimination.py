"""The values of a policy whose moves are short, by Gaussian elimination within a band.

Each pivot is summed from what leaves its state (Grassmann, Taksar and Heyman), so none cancels, however near
γ is to 1.
"""

from lpmdp.numerics.arrays import Floats, Ints
from lpmdp.numerics.jit import kernel, u64
from lpmdp.solvers.dynamic.rows import Rows

TINY = 1e-305  # below this is zero: far from a reward all values would be denormal numbers, which are slow


@kernel(fastmath={"contract"})
def eliminate(rows: Rows, discount: float, hub: int, choice: Ints, vectors: Floats, upper: Floats) -> None:
    """Overwrite the first of ``vectors`` with (I − γP)⁻¹ times it. ``upper`` is as wide as the band.

    The second vector is what each row of γP lacks of 1, and the next three are room. Moves to
    the hub stay outside the band: V is what is paid before the hub, plus the chance of the hub times its V.
    """
    _, offsets, states, probabilities, _ = rows
    right, leak, border, row, reaches = vectors[0], vectors[1], vectors[2], vectors[3], vectors[4].view(u64)
    size, one = u64(len(right)), u64(1)
    for x in range(size):
        row[x] = 0.0
    for x in range(size):
        lowest, highest, lost, paid, home = x, x, leak[x], right[x], 0.0
        for e in range(offsets[choice[x]], offsets[choice[x] + 1]):
            if states[e] == hub:
                home = discount * probabilities[e]
            else:
                row[states[e]], lowest = discount * probabilities[e], min(lowest, u64(states[e]))
                highest = max(highest, u64(states[e]))
        for k in range(lowest, x):
            weight, row[k] = row[k], 0.0
            if weight > TINY:
                lost, paid, home = (
                    lost + weight * leak[k],
                    paid + weight * right[k],
                    home + weight * border[k],
                )
                highest = max(highest, k + reaches[k])
                for j in range(reaches[k]):
                    row[k + one + j] += weight * upper[k, j]
        reach, pivot, row[x] = highest - x, lost + home, 0.0
        for j in range(reach):
            pivot += row[x + one + j]
        share, reaches[x] = 1 / pivot, reach
        leak[x], right[x], border[x] = lost * share, _flushed(paid * share), _flushed(home * share)
        for j in range(reach):
            upper[x, j], row[x + one + j] = row[x + one + j] * share, 0.0
    _substitute(upper, reaches, right)
    if hub < len(right):
        _substitute(upper, reaches, leak)
        _substitute(upper, reaches, border)
        at_hub = right[hub] / leak[hub]
        for x in range(size):
            right[x] += border[x] * at_hub


@kernel(fastmath={"contract"})
def _substitute(upper: Floats, reaches: Ints, vector: Floats) -> None:
    size, one = u64(len(vector)), u64(1)
    for back in range(size):
        x = size - one - back
        total = vector[x]
        for j in range(reaches[x]):
            total += upper[x, j] * vector[x + one + j]
        vector[x] = _flushed(total)


@kernel
def _flushed(number: float) -> float:
    return 0.0 if abs(number) < TINY else number


@kernel(fastmath={"contract"})
def eliminate_line(rows: Rows, discount: float, choice: Ints, right: Floats, upper: Floats) -> None:
    """``eliminate`` for a discounted chain that moves one state at a time, which can stay in registers."""
    _, offsets, states, probabilities, _ = rows
    size, leak, paid, total = u64(len(right)), 0.0, 0.0, 0.0
    for x in range(size):
        down = up = 0.0
        for e in range(offsets[choice[x]], offsets[choice[x] + 1]):
            if states[e] < x:
                down = discount * probabilities[e]
            elif states[e] > x:
                up = discount * probabilities[e]
        share = 1 / (1 - discount + up + down * leak)
        leak, paid = (1 - discount + down * leak) * share, (right[x] + down * paid) * share
        paid = _flushed(paid)
        right[x], upper[x, 0] = paid, up * share
    for back in range(size):
        x = size - u64(1) - back
        right[x] = total = _flushed(right[x] + upper[x, 0] * total)
