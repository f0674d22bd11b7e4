"""A linear program in standard form, solved by HiGHS and refined to rounding error."""

import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged, Unbounded
from lpmdp.numerics.arrays import Bools, Floats, Matrix
from lpmdp.numerics.highs import Highs, Method, SolverStatus
from lpmdp.solvers.thresholds import INTERIOR_POINT_ROWS

UNBOUNDED = (
    "The linear program is unbounded: its features or budgets let a flow gain without end. Use features that "
    "span more, a discount or a horizon."
)
_MAGNIFICATION = 1e5  # by which a second solve magnifies what the first left unmet
_ROUNDING = 4e-15


class NoPointFound(NotConverged):
    """HiGHS called a program infeasible, which rounding error alone can make it do."""


def maximise(
    gains: Floats, matrix: Matrix, b: Floats, usable: Bools, careful: bool = False
) -> tuple[Floats, Floats]:
    """max ⟨gains, x⟩ with Ax = b, x ≥ 0, and x = 0 where not usable. Returns x and the rows' multipliers.

    HiGHS stops near 1e-9, which is more than the (1−γ)ν₀ of a long horizon. So the residuals are magnified
    and solved for from the same basis, as in the iterative refinement of Gleixner, Steffy and Wolter.
    """
    A, c, full = sparse.csc_array(matrix)[:, usable], -gains[usable], np.zeros(len(usable))
    if not usable.any():  # the run is over before it starts
        if b.any():
            raise NoPointFound("No pair can have mass.")
        return full, np.zeros(len(b))
    # The primal simplex method takes fewer pivots on a flow.
    quick = Method.INTERIOR_POINT if len(b) > INTERIOR_POINT_ROWS else Method.PRIMAL_SIMPLEX
    highs = Highs(A, Method.DUAL_SIMPLEX if careful else quick, 1e-9, presolve=not careful)
    status, x, y, _ = highs.minimise(c, np.zeros(len(c)), b, b)
    if status is not SolverStatus.POINT and not careful:
        return maximise(gains, matrix, b, usable, careful=True)
    if status is SolverStatus.INFEASIBLE:
        raise NoPointFound("HiGHS found no feasible point.")
    if status is not SolverStatus.POINT:
        raise Unbounded(UNBOUNDED) if status is SolverStatus.UNBOUNDED else NotConverged("HiGHS failed.")
    for _ in range(2):
        unmet, reduced = b - A @ x, c - A.T @ y
        if max(np.abs(unmet).max(), -x.min(), -reduced.min(), np.abs(reduced * x).max()) < _ROUNDING:
            break
        costs, lower, rows = (_MAGNIFICATION * part for part in (reduced, -x, unmet))
        status, dx, dy, _ = highs.minimise(costs, lower, rows, rows)
        if status is SolverStatus.INFEASIBLE:  # rows that repeat each other disagree by their rounding error
            room = _MAGNIFICATION * _ROUNDING
            status, dx, dy, _ = highs.minimise(costs, lower, rows - room, rows + room)
        if status is not SolverStatus.POINT:
            break
        x, y = (_MAGNIFICATION * x + dx) / _MAGNIFICATION, y + dy / _MAGNIFICATION
    full[usable] = x
    return full, -y
