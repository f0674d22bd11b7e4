"""A linear program in standard form, solved by HiGHS and refined to rounding error."""

import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import Bools, Floats, Matrix

_ZOOM = 1e5  # by which a second solve magnifies what the first left unmet
_MANY_ROWS = 1500  # from here on the interior-point method is the quicker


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
    solver = highspy.Highs()
    options = {
        "output_flag": False,
        "primal_feasibility_tolerance": 1e-9,
        "dual_feasibility_tolerance": 1e-9,
        "small_matrix_value": 1e-12,
        "simplex_strategy": 1 if careful else 4,  # dual, or primal, which takes fewer pivots on a flow
        "presolve": "off" if careful else "choose",
        "solver": "ipm" if m > _MANY_ROWS and not careful else "simplex",
    }
    for name, value in options.items():
        solver.setOptionValue(name, value)
    nothing, columns = np.zeros(0, np.int32), np.arange(n, dtype=np.int32)
    free = np.full(n, np.inf)
    solver.addRows(m, b, b, 0, nothing, nothing, np.zeros(0))
    solver.addCols(n, c, np.zeros(n), free, A.nnz, A.indptr[:-1], A.indices, A.data)

    x, y, zoom = np.zeros(n), np.zeros(m), 1.0
    for attempt in range(3):
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            if attempt:
                break
            if not careful:
                return maximise(gains, matrix, b, usable, careful=True)
            raise NotConverged(f"HiGHS ended with: {solver.modelStatusToString(solver.getModelStatus())}.")
        found = solver.getSolution()
        x, y = (zoom * x + np.array(found.col_value)) / zoom, y + np.array(found.row_dual) / zoom
        unmet, reduced = b - A @ x, c - A.T @ y
        if max(np.abs(unmet).max(), -x.min(), -reduced.min(), np.abs(reduced * x).max()) < 4e-15:
            break
        zoom = _ZOOM
        solver.setOptionValue("solver", "simplex")
        solver.setOptionValue("simplex_strategy", 1)
        solver.changeColsCost(n, columns, zoom * reduced)
        solver.changeColsBounds(n, columns, -zoom * x, free)
        for row, right in enumerate(zoom * unmet):
            solver.changeRowBounds(row, right, right)
    full = np.zeros(len(usable))
    full[usable] = x
    return full, -y
