"""Moves non-negative numbers onto a set of linear equations, each by a share of itself."""

import numpy as np
from scipy import sparse

from lpmdp.numerics.arrays import EPS, Floats, Matrix
from lpmdp.numerics.linear import solve_factored

FEASIBLE = 2e-14  # the residual of an equation whose entries are near 1


def rescaled(A: Matrix, b: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Meet Ax = b by the least relative change of x ≥ 0. Returns x and each equation's residual."""
    best = x, np.abs(b - A @ x)
    for _ in range(12):
        if not (best[1] > 4 * EPS * (abs(A) @ best[0]).clip(1e-12)).any():  # a thin flow must balance too
            break
        # Rows are scaled by their mass alone: one whose entries cancel to rounding error must stay small.
        sizes = np.sqrt((A != 0) @ x).clip(1e-10)
        scaled = A / sizes[:, None]
        identity = np.eye(len(b)) if isinstance(A, np.ndarray) else sparse.eye_array(len(b))
        normal = (scaled * x) @ scaled.T + 1e-14 * identity  # the rows may be dependent
        x = x * (1 + scaled.T @ solve_factored(normal, (b - A @ x) / sizes)).clip(0)
        unmet = np.abs(b - A @ x)
        stalled = not unmet.max() < best[1].max() / 2
        if unmet.max() <= max(best[1].max(), 2 * EPS):
            best = x, unmet
        if stalled and best[1].max() <= FEASIBLE:
            break
    return best
