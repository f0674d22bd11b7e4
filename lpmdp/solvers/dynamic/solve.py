"""Runs a criterion's method of dynamic programming, and makes a solution of its plan."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.errors import InvalidProblem, NotConverged
from lpmdp.model.checks import check_choice
from lpmdp.model.criteria import Average, Discounted, Flow, Horizon, Total
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Bounder, Deterministic, Solution
from lpmdp.solvers.dynamic.average import solve_average
from lpmdp.solvers.dynamic.cycles import require_finite
from lpmdp.solvers.dynamic.discounted import solve_discounted
from lpmdp.solvers.dynamic.horizon import solve_horizon
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.dynamic.total import solve_total

METHODS = ("auto", "value-iteration", "policy-iteration")

# A criterion that is not listed here is still solved, as a linear program.
PLANNERS: dict[type[Flow], Callable[[Any, str, float | None], Plan]] = {
    Discounted: solve_discounted,
    Average: solve_average,
    Horizon: solve_horizon,
    Total: solve_total,
}


def require_optimum(flow: Flow) -> None:
    """Raise ``Unbounded`` if the model has no optimal values, as only a total reward can fail to."""
    if isinstance(flow, Total):
        require_finite(flow)


def solve_dynamic(
    problem: Problem,
    method: str = "auto",
    tolerance: float | None = None,
    bounder: Bounder = Solution.bounder,
) -> Solution:
    """V* at every state, and a deterministic policy that attains it.

    ``tolerance`` is the error allowed in V, as a share of max |V*|. By default small discounted models are
    solved to rounding error and the others to 1e-11. Policy iteration and backward induction are exact.
    """
    flow = problem.mdp.flow
    if not problem.is_plain or type(flow) not in PLANNERS:
        raise InvalidProblem(
            f"Dynamic programming solves LP and QLP without features or constraints, not {problem!r}. "
            "Use the default method."
        )
    check_choice(method, "method", METHODS)
    require_optimum(flow)
    plan = PLANNERS[type(flow)](flow, method, tolerance)
    if not plan.converged and not (plan.error < np.inf and np.isfinite(plan.values).all()):
        raise NotConverged("The values are too large for floats. Scale the rewards down.")
    objective = flow.objective(plan.values) if plan.gains is None else float(flow.initial.dot(plan.gains))
    solution = Deterministic(
        problem,
        plan.method,
        objective,
        plan.values,
        None,  # type: ignore[arg-type]
        choice=plan.choice,
        gains=plan.gains,
        iterations=plan.iterations,
        residual=float(plan.error),
        bounder=bounder,
    )
    if not plan.converged:
        cure = "Try lpmdp.certify_policy, which is exact." if method == "auto" else "Use the default method."
        message = (
            f"After {plan.iterations:,} steps of {plan.method}, the error is up to {plan.error:.3g}. {cure}"
        )
        raise NotConverged(message, solution)
    return solution
