"""The solvers behind CVXPY, with the settings to try, in order."""

import warnings
from typing import Any, NamedTuple

import cvxpy as cp

from lpmdp.errors import NotConverged


class Engine(NamedTuple):
    name: str
    settings: dict[str, Any]  # passed to the solver as they are


def _clarabel(tolerance: float, **settings: Any) -> Engine:
    """Clarabel reports "inaccurate" for a run that stalls within its reduced tolerances."""
    tolerances = dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance)
    reduced = {f"reduced_{name}": 3e-8 for name in tolerances}
    return Engine("Clarabel", {**tolerances, **reduced, "input_sparse_dropzeros": True, **settings})


_EXACT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
SIMPLEX = Engine("HiGHS", {"highs_options": {**_EXACT, "small_matrix_value": 1e-12}})
CROSSOVER = Engine("HiGHS", {"highs_options": {**_EXACT, "solver": "ipm"}})
# The usual regularisation, 1e-8, hides rarely visited states. Less of it takes more iterations.
_PATIENT = {"min_switch_step_length": 1e-3, "max_step_fraction": 0.9}
CONIC = (
    _clarabel(1e-9),
    _clarabel(1e-12, static_regularization_constant=1e-11, **_PATIENT),
    _clarabel(1e-12, static_regularization_constant=1e-12, equilibrate_enable=False, **_PATIENT),
    _clarabel(1e-10, max_step_fraction=0.5, min_switch_step_length=1e-4, max_iter=400),
    Engine("SCS", {"eps_abs": 1e-10, "eps_rel": 1e-10, "max_iters": 5_000}),
)


def engines(is_linear: bool, size: int) -> tuple[Engine, ...]:
    if not is_linear:
        return CONIC
    return (*((SIMPLEX, CROSSOVER) if size < 1000 else (CROSSOVER, SIMPLEX)), *CONIC[:2])


def run(problem: cp.Problem, engine: Engine, *, keep_unfinished: bool = False) -> None:
    """Solve in place. ``keep_unfinished`` keeps the last iterate of a stalled run, for a caller that judges it."""
    settings = {
        name: value.copy() if isinstance(value, dict) else value for name, value in engine.settings.items()
    }
    if keep_unfinished and engine.name == "Clarabel":
        settings["accept_unknown"] = True
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about accuracy, which the callers recompute
        try:
            problem.solve(solver=engine.name.upper(), warm_start=False, **settings)
        except (cp.SolverError, ValueError) as error:  # ValueError: data or a result that is not finite
            raise NotConverged(f"{engine.name} failed: {error}") from error
