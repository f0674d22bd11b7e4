"""Linear programs, handed to HiGHS."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.numerics.arrays import Floats, Matrix


class Method(StrEnum):
    DUAL_SIMPLEX = "dual simplex"
    PRIMAL_SIMPLEX = "primal simplex"
    INTERIOR_POINT = "interior point"


class SolverStatus(StrEnum):
    POINT = "found a point"
    INFEASIBLE = "infeasible"
    UNBOUNDED = "unbounded"
    FAILED = "failed"


_STATUSES = {
    "kOptimal": SolverStatus.POINT,
    "kInfeasible": SolverStatus.INFEASIBLE,
    "kUnbounded": SolverStatus.UNBOUNDED,
}


class HighsResult(NamedTuple):
    """The numbers mean something only if a point was found."""

    status: SolverStatus
    x: Floats
    multipliers: Floats  # y, of the rows
    reduced_costs: Floats  # c − Aᵀy


class Highs:
    """Programs that share a matrix A. A later solve goes on from the last basis, by the dual simplex."""

    def __init__(self, A: Matrix, method: Method, tolerance: float, presolve: bool) -> None:
        import highspy

        A, self._solver = sparse.csc_array(A), highspy.Highs()
        options = {
            "output_flag": False,
            "primal_feasibility_tolerance": tolerance,
            "dual_feasibility_tolerance": tolerance,
            "small_matrix_value": 1e-12,
            "ipm_iteration_limit": 300,  # short of the tolerances, either method can go on for ever
            "simplex_iteration_limit": 10_000 + 10 * sum(A.shape),
            "presolve": "choose" if presolve else "off",
        }
        for name, value in options.items():
            self._solver.setOptionValue(name, value)
        self._use(method)
        rows, columns, nothing = np.zeros(A.shape[0]), np.zeros(A.shape[1]), np.zeros(0, np.int32)
        self._solver.addRows(len(rows), rows, rows, 0, nothing, nothing, np.zeros(0))
        self._solver.addCols(len(columns), columns, columns, columns, A.nnz, A.indptr[:-1], A.indices, A.data)

    def minimise(self, costs: Floats, lower: Floats, least: Floats, most: Floats) -> HighsResult:
        """min ⟨costs, x⟩ with x ≥ lower and least ≤ Ax ≤ most. A bound may be infinite."""
        solver, columns = self._solver, np.arange(len(costs), dtype=np.int32)
        solver.changeColsCost(len(costs), columns, costs)
        solver.changeColsBounds(len(costs), columns, lower, np.full(len(costs), np.inf))
        for row, bounds in enumerate(zip(least.tolist(), most.tolist(), strict=True)):
            solver.changeRowBounds(row, *bounds)
        solver.run()
        self._use(Method.DUAL_SIMPLEX)
        status, found = _STATUSES.get(solver.getModelStatus().name, SolverStatus.FAILED), solver.getSolution()
        return HighsResult(status, *map(np.array, (found.col_value, found.row_dual, found.col_dual)))

    def _use(self, method: Method) -> None:
        self._solver.setOptionValue("solver", "ipm" if method is Method.INTERIOR_POINT else "simplex")
        self._solver.setOptionValue("simplex_strategy", 4 if method is Method.PRIMAL_SIMPLEX else 1)
