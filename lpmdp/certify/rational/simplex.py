"""The dual simplex method in rational arithmetic. Degenerate and dependent systems need no tolerance here."""

from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat

from lpmdp.errors import Infeasible, TooLarge

# Work is summed over the pivots, as the cells of the tableau times the bits of its longest number.
MAX_WORK = 2e10
_ZERO = fmpq(0)


def dual_simplex(
    costs: Any, matrix: Any, right: Any, caps: list[fmpq | None], max_work: float = MAX_WORK
) -> tuple[Any, Any]:
    """Minimise ⟨costs, x⟩ with matrix·x = right and 0 ≤ x ≤ caps. Returns x and the multipliers.

    A variable whose cost is negative needs a cap. The arrays hold flint's rationals.
    """
    height, size = matrix.shape
    # The first basis is made of artificial variables capped at 0, which never come back once they leave.
    columns = matrix.T.tolist() + np.eye(height, dtype=int).tolist()
    limits, basis = [*caps, *[_ZERO] * height], list(range(size, size + height))
    whole, reduced = fmpq_mat(height, size, matrix.ravel().tolist()), list(costs)
    x: list[Any] = [cap if cost < 0 else _ZERO for cost, cap in zip(costs, caps, strict=True)]
    x += [_ZERO] * height
    pivots = work = 0
    while True:
        transposed = fmpq_mat([columns[j] for j in basis])
        missing = fmpq_mat(height, 1, list(right)) - whole * fmpq_mat(size, 1, x[:size])
        basic = transposed.transpose().solve(missing).entries()
        excess = [_excess(value, limits[j]) for j, value in zip(basis, basic, strict=True)]
        if not any(excess):
            for j, value in zip(basis, basic, strict=True):
                x[j] = value
            paid = fmpq_mat(height, 1, [costs[j] if j < size else 0 for j in basis])
            return np.array(x[:size], object), np.array(transposed.solve(paid).entries(), object)
        pivots += 1
        work += height * (height + size) * max(value.height_bits() for value in basic)
        if work > max_work:
            raise TooLarge(
                f"An exact LP of {height:,} rows was stopped after {pivots:,} pivots, as its numbers have "
                "too many digits. Use lpmdp.solve(problem).bounds, which are computed in floats."
            )
        if pivots < 5 * (height + size):
            row = max(range(height), key=lambda i: abs(excess[i]))
        else:  # Bland's rule, which cannot cycle
            row = min((i for i in range(height) if excess[i]), key=basis.__getitem__)
        unit = fmpq_mat(height, 1, [(i == row) * (1 if excess[row] > 0 else -1) for i in range(height)])
        slopes, inside = (transposed.solve(unit).transpose() * whole).entries(), set(basis)
        useful = [
            j for j, slope in enumerate(slopes) if j not in inside and (slope < 0 if x[j] else slope > 0)
        ]
        if not useful:
            raise Infeasible(
                "In exact arithmetic no point meets the problem's constraints. Raise the budgets (one at the "
                "very edge may miss by rounding), or give the reference more support."
            )
        step, entering = min((reduced[j] / slopes[j], j) for j in useful)
        reduced = [cost - step * slope for cost, slope in zip(reduced, slopes, strict=True)]
        x[basis[row]], x[entering] = limits[basis[row]] if excess[row] > 0 else _ZERO, _ZERO
        basis[row] = entering


def _excess(value: fmpq, cap: fmpq | None) -> fmpq:
    return value if value < 0 else value - cap if cap is not None and value > cap else _ZERO
