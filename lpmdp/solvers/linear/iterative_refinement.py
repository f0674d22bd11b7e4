"""A linear program in standard form, solved by HiGHS and refined to rounding error."""

import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged, Unbounded
from lpmdp.numerics.arrays import Bools, Floats, Matrix
from lpmdp.solvers.thresholds import INTERIOR_POINT_ROWS

UNBOUNDED = (
    "The linear program is unbounded: its features or budgets let a flow gain without end. Use features that "
    "span more, a discount or a horizon."
)
_MAGNIFICATION = 1e5  # by which a second solve magnifies what the first left unmet


class NoPointFound(NotConverged):
    """HiGHS called a program infeasible, which rounding error alone can make it do."""


class Highs:
    """Programs that share a matrix A. Each solve starts from the basis of the one before."""

    def __init__(self, A: sparse.csc_array, careful: bool = False, tolerance: float = 1e-9) -> None:
        """``careful`` uses the plain simplex method from the start."""
        import highspy

        (m, n), self._statuses, self._solver = A.shape, highspy.HighsModelStatus, highspy.Highs()
        options = {
            "output_flag": False,
            "primal_feasibility_tolerance": tolerance,
            "dual_feasibility_tolerance": tolerance,
            "small_matrix_value": 1e-12,
            "ipm_iteration_limit": 300,  # short of the tolerances, either method can go on for ever
            "simplex_iteration_limit": 10_000 + 10 * (m + n),
            "simplex_strategy": 1 if careful else 4,  # dual, or primal, which takes fewer pivots on a flow
            "presolve": "off" if careful else "choose",
            "solver": "ipm" if m > INTERIOR_POINT_ROWS and not careful else "simplex",
        }
        for name, value in options.items():
            self._solver.setOptionValue(name, value)
        nothing, zeros = np.zeros(0, np.int32), np.zeros(n)
        self._solver.addRows(m, np.zeros(m), np.zeros(m), 0, nothing, nothing, np.zeros(0))
        self._solver.addCols(n, zeros, zeros, zeros, A.nnz, A.indptr[:-1], A.indices, A.data)

    def minimise(self, costs: Floats, right: Floats, lower: Floats) -> tuple[Floats, Floats]:
        """min ⟨costs, x⟩ with Ax = right and x ≥ lower. Returns x and the rows' multipliers."""
        solver, n = self._solver, len(costs)
        columns = np.arange(n, dtype=np.int32)
        solver.changeColsCost(n, columns, costs)
        solver.changeColsBounds(n, columns, lower, np.full(n, np.inf))
        for row, value in enumerate(right):
            solver.changeRowBounds(row, value, value)
        solver.run()
        status, found = solver.getModelStatus(), solver.getSolution()
        solver.setOptionValue("solver", "simplex")
        solver.setOptionValue("simplex_strategy", 1)
        if status == self._statuses.kInfeasible:
            raise NoPointFound("HiGHS found no feasible point.")
        if status == self._statuses.kUnbounded:
            raise Unbounded(UNBOUNDED)
        if status != self._statuses.kOptimal:
            raise NotConverged(f"HiGHS ended with: {solver.modelStatusToString(status)}.")
        return np.array(found.col_value), np.array(found.row_dual)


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
    highs = Highs(A, careful)
    try:
        x, y = highs.minimise(c, b, np.zeros(len(c)))
    except (NotConverged, Unbounded):
        if careful:
            raise
        return maximise(gains, matrix, b, usable, careful=True)
    for _ in range(2):
        unmet, reduced = b - A @ x, c - A.T @ y
        if max(np.abs(unmet).max(), -x.min(), -reduced.min(), np.abs(reduced * x).max()) < 4e-15:
            break
        try:
            dx, dy = highs.minimise(_MAGNIFICATION * reduced, _MAGNIFICATION * unmet, -_MAGNIFICATION * x)
        except (NotConverged, Unbounded):
            break
        x, y = (_MAGNIFICATION * x + dx) / _MAGNIFICATION, y + dy / _MAGNIFICATION
    full[usable] = x
    return full, -y
