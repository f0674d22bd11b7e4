"""The former entry points of the CVXPY routes, until the catalogue has moved to ``solve``."""

from typing import Any

from lpmdp.routes import by_cvxpy


def solve_by_cvxpy(problem: Any, side: str, tolerance: float | None, margin: float = 10) -> Any:
    return by_cvxpy.solve_by_cvxpy(problem, side, tolerance)


def whitened(problem: Any) -> Any:
    return (problem,)
