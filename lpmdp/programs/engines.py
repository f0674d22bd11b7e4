"""The solvers behind CVXPY, with the settings to try, in order."""

import copy
import warnings
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from lpmdp.errors import NotConverged


class Engine(NamedTuple):
    name: str
    settings: dict[str, Any]  # passed to the solver as they are


def _clarabel(tolerance: float, **settings: Any) -> Engine:
    tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance)
    return Engine(
        "Clarabel", {**tolerances, "input_sparse_dropzeros": True, "accept_unknown": True, **settings}
    )


def _highs(**options: Any) -> Engine:
    tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    return Engine("HiGHS", {"highs_options": {**tolerances, "small_matrix_value": 1e-12, **options}})


LARGE = 1000  # pairs
SIMPLEX, CROSSOVER = _highs(), _highs(solver="ipm")
# Pivots are fewest when they move between policies: primal simplex on the primal, dual on the dual.
BY_POLICIES = {
    "primal": _highs(presolve="off", simplex_strategy=4),
    "dual": _highs(presolve="off", simplex_scale_strategy=0, simplex_dual_edge_weight_strategy=1),  # Devex
}
HASTY = _clarabel(
    5e-9, iterative_refinement_enable=False, linesearch_backtrack_step=0.95, max_step_fraction=0.95
)
# The usual regularisation, 1e-8, hides rarely visited states. Less of it takes more iterations.
_PATIENT = {"min_switch_step_length": 1e-3, "max_step_fraction": 0.9}
CONIC = (
    _clarabel(1e-9),
    _clarabel(1e-12, static_regularization_constant=1e-11, **_PATIENT),
    _clarabel(1e-10, max_step_fraction=0.7, equilibrate_enable=False),
    _clarabel(1e-12, static_regularization_constant=1e-12, equilibrate_enable=False, **_PATIENT),
    _clarabel(1e-10, max_step_fraction=0.5, min_switch_step_length=1e-4, max_iter=400),
)
# SCS can end outside its cones with small residuals, so it serves only where bounds judge the result.
SCS = Engine("SCS", {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iters": 5_000})


def engines(is_linear: bool, size: int) -> tuple[Engine, ...]:
    """``size`` is the number of pairs, or of like things."""
    if not is_linear:
        return CONIC if size < LARGE else CONIC[:3]
    return (*((SIMPLEX, CROSSOVER) if size < LARGE else (CROSSOVER, SIMPLEX)), *CONIC[:2])


def run(problem: cp.Problem, engine: Engine) -> tuple[dict[str, Any], Any]:
    """Solve in place, keeping the last iterate of a stalled run. Returns the solver's input and output."""
    # CVXPY takes entries out of the settings.
    settings = {name: copy.copy(value) for name, value in engine.settings.items()}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about accuracy, which the callers recompute
        try:
            # Without DPP, CVXPY evaluates the parameters anew, which is quicker than its tensors are.
            data, chain, inverse = problem.get_problem_data(
                engine.name.upper(), ignore_dpp=True, solver_opts=settings
            )
            output = chain.solve_via_data(problem, data, solver_opts=settings)
            problem.unpack_results(output, chain, inverse)
        except (cp.SolverError, ValueError) as error:  # ValueError: data or a result that is not finite
            raise NotConverged(f"{engine.name} failed: {error}") from error
    return data, output


def objective_error(engine: Engine, data: dict[str, Any], output: Any, dual_mass: float | None) -> float:
    """An estimate of the objective's error, from the residuals of Ax + s = b and Px + Aᵀz + c = 0.

    Solvers divide these by the size of their iterates, which hides what a rarely visited state could earn.
    Here each is weighed by the other side's point, and the worst also by the whole mass, which could move
    there. That mass is 1 in x, or ``dual_mass`` in z.
    """
    if engine.name == "HiGHS":
        info = output["info"]
        return (dual_mass or 1) * info.max_primal_infeasibility + info.max_dual_infeasibility
    x, z, s = map(np.array, (output.x, output.z, output.s))
    slope = data["c"] + data["P"] @ x if "P" in data else data["c"]
    primal, dual = np.abs(data["A"] @ x + s - data["b"]), np.abs(data["A"].T @ z + slope)
    worst = dual.max(initial=0) if dual_mass is None else dual_mass * primal.max(initial=0)
    return float(abs(slope @ x + data["b"] @ z) + np.abs(z) @ primal + np.abs(x) @ dual + worst)
