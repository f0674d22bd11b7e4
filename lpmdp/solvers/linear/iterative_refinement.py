"""A linear program in standard form, solved by HiGHS and refined to rounding error."""

import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged, Unbounded
from lpmdp.numerics.arrays import Bools, Floats, Matrix
from lpmdp.solvers.thresholds import INTERIOR_POINT_ROWS

_MAGNIFICATION = 1e5  # by which a second solve magnifies what the first left unmet


class NoPointFound(NotConverged):
    """HiGHS called a program infeasible, which rounding error alone can make it do."""


def maximise(
    gains: Floats, matrix: Matrix, b: Floats, usable: Bools, careful: bool = False
) -> tuple[Floats, Floats]:
    """max ⟨gains, x⟩ with Ax = b, x ≥ 0, and x = 0 where not usable. Returns x and the rows' multipliers.

    HiGHS stops near 1e-9, which is more than the (1−γ)ν₀ of a long horizon. So the residuals are magnified
    and solved for from the same basis, as in the iterative refinement of Gleixner, Steffy and Wolter.
    """
    import highspy

    A = sparse.csc_array(matrix)[:, usable]
    c, (m, n) = -gains[usable], A.shape
    if not n:  # the run is over before it starts
        if b.any():
            raise NoPointFound("No pair can have mass.")
        return np.zeros(len(usable)), np.zeros(m)
    solver = highspy.Highs()
    options = {
        "output_flag": False,
        "primal_feasibility_tolerance": 1e-9,
        "dual_feasibility_tolerance": 1e-9,
        "small_matrix_value": 1e-12,
        "ipm_iteration_limit": 300,  # short of the tolerances, either method can go on for ever
        "simplex_iteration_limit": 10_000 + 10 * (m + n),
        "simplex_strategy": 1 if careful else 4,  # dual, or primal, which takes fewer pivots on a flow
        "presolve": "off" if careful else "choose",
        "solver": "ipm" if m > INTERIOR_POINT_ROWS and not careful else "simplex",
    }
    for name, value in options.items():
        solver.setOptionValue(name, value)
    nothing, columns = np.zeros(0, np.int32), np.arange(n, dtype=np.int32)
    free = np.full(n, np.inf)
    solver.addRows(m, b, b, 0, nothing, nothing, np.zeros(0))
    solver.addCols(n, c, np.zeros(n), free, A.nnz, A.indptr[:-1], A.indices, A.data)

    x, y, factor = np.zeros(n), np.zeros(m), 1.0
    for attempt in range(3):
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            if attempt:
                break
            if not careful:
                return maximise(gains, matrix, b, usable, careful=True)
            if solver.getModelStatus() == highspy.HighsModelStatus.kInfeasible:
                raise NoPointFound("HiGHS found no feasible point.")
            if solver.getModelStatus() == highspy.HighsModelStatus.kUnbounded:
                raise Unbounded(
                    "The linear program is unbounded: its features or budgets let a flow gain without end. "
                    "Use features that span more, a discount or a horizon."
                )
            raise NotConverged(f"HiGHS ended with: {solver.modelStatusToString(solver.getModelStatus())}.")
        found = solver.getSolution()
        x, y = (factor * x + np.array(found.col_value)) / factor, y + np.array(found.row_dual) / factor
        unmet, reduced = b - A @ x, c - A.T @ y
        if max(np.abs(unmet).max(), -x.min(), -reduced.min(), np.abs(reduced * x).max()) < 4e-15:
            break
        factor = _MAGNIFICATION
        solver.setOptionValue("solver", "simplex")
        solver.setOptionValue("simplex_strategy", 1)
        solver.changeColsCost(n, columns, factor * reduced)
        solver.changeColsBounds(n, columns, -factor * x, free)
        for row, right in enumerate(factor * unmet):
            solver.changeRowBounds(row, right, right)
    full = np.zeros(len(usable))
    full[usable] = x
    return full, -y
