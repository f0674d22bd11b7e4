"""HiGHS and Clarabel on a conic form, with the settings to try, in order."""

from typing import Any, NamedTuple

import numpy as np

from lpmdp.numerics.arrays import NO_FLOATS, Floats
from lpmdp.numerics.highs import Highs, Method, SolverStatus
from lpmdp.programs.runner.conic_form import Compiled, ConicForm
from lpmdp.programs.thresholds import SIMPLEX_COLUMNS


class Output(NamedTuple):
    status: SolverStatus
    x: Floats = NO_FLOATS
    z: Floats = NO_FLOATS
    slacks: Floats = NO_FLOATS  # a point of K that should equal b − Ax


class HiGHS(NamedTuple):
    method: Method
    presolve: bool = True

    def __call__(self, _: Compiled, form: ConicForm) -> Output:
        A, b, rows = form.A, form.b, np.arange(len(form.b))
        if not len(form.c):  # the run is over before it starts
            return Output(SolverStatus.POINT, form.c, 0 * b, b.clip(0) * (rows >= form.cones.zero))
        # CVXPY writes x ≥ 0 as rows. As bounds they cost the simplex method nothing.
        signs = rows[(rows >= form.cones.zero) & (np.diff(A.indptr) == 1) & (b == 0)]
        signs = signs[A.data[A.indptr[signs]] < 0]
        signed, first = np.unique(A.indices[A.indptr[signs]], return_index=True)
        kept, lower = np.setdiff1d(rows, signs, assume_unique=True), np.full(len(form.c), -np.inf)
        lower[signed] = 0
        least = np.where(rows < form.cones.zero, b, -np.inf)
        found = Highs(A[kept], self.method, 1e-10, self.presolve).minimise(
            form.c, lower, least[kept], b[kept]
        )
        if found.status is not SolverStatus.POINT:
            return Output(found.status)
        z = np.zeros(len(b))
        z[kept] = -found.multipliers
        z[signs[first]] = -found.reduced_costs[signed] / A.data[A.indptr[signs[first]]]
        z[form.cones.zero :] = z[form.cones.zero :].clip(0)  # so that a wrong sign shows as a residual
        return Output(SolverStatus.POINT, found.x, z, (b - A @ found.x).clip(0) * (rows >= form.cones.zero))


class Clarabel(NamedTuple):
    tolerance: float
    regularisation: float
    options: dict[str, Any]

    def __call__(self, compiled: Compiled, form: ConicForm) -> Output:
        """The last iterate of a run that stalls is a point like any other: the caller measures its error."""
        tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), self.tolerance)
        options = self.options | {"static_regularization_constant": self.regularisation}
        found = compiled.by_clarabel(form, tolerances | options)
        status = _CLARABEL_STATUSES.get(str(found.status), SolverStatus.POINT)
        x, z = np.array(found.x), np.array(found.z)
        if status is SolverStatus.POINT and not np.isfinite(np.append(x, z)).all():
            status = SolverStatus.FAILED
        return Output(status, x, z, np.array(found.s))


_CLARABEL_STATUSES = {
    "PrimalInfeasible": SolverStatus.INFEASIBLE,
    "AlmostPrimalInfeasible": SolverStatus.INFEASIBLE,
    "DualInfeasible": SolverStatus.UNBOUNDED,
    "AlmostDualInfeasible": SolverStatus.UNBOUNDED,
}
Solver = HiGHS | Clarabel

# Clarabel's usual regularisation, 1e-8, hides rarely visited states. Less of it needs shorter steps.
_SHORT_STEPS = {"min_switch_step_length": 1e-3, "max_step_fraction": 0.9}
_UNSCALED = _SHORT_STEPS | {"equilibrate_enable": False}
_REFINED = dict.fromkeys(("iterative_refinement_reltol", "iterative_refinement_abstol"), 1e-15)
CONIC = (
    Clarabel(1e-10, 1e-11, _SHORT_STEPS | {"max_iter": 100}),
    Clarabel(1e-12, 1e-12, _UNSCALED),
    Clarabel(1e-11, 1e-13, _UNSCALED | _REFINED | {"dynamic_regularization_enable": False}),
    Clarabel(1e-12, 1e-10, {}),
    Clarabel(1e-10, 1e-8, {"max_step_fraction": 0.5, "min_switch_step_length": 1e-4, "max_iter": 400}),
)


def solvers_for(form: ConicForm) -> tuple[Solver, ...]:
    if not form.is_linear:
        return CONIC
    simplex, interior = HiGHS(Method.DUAL_SIMPLEX), HiGHS(Method.INTERIOR_POINT)
    first = (simplex, interior) if len(form.c) < SIMPLEX_COLUMNS else (interior, simplex)
    return (*first, HiGHS(Method.DUAL_SIMPLEX, presolve=False), CONIC[0], CONIC[3])
