"""The three steps of the vocabulary that are particular to floats. Each has an exact counterpart."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.errors import InvalidProblem, NotConverged
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import EPS, Floats, dense

_NEWTON_STEPS = 500


def column_basis(features: Any, weights: Floats) -> Floats:
    """Combinations of the columns that are independent on the rows with weight, and span the same there."""
    matrix = np.asarray(dense(features) if hasattr(features, "toarray") else features, float)
    if matrix.ndim != 2 or weights.shape != matrix.shape[:1]:
        raise InvalidProblem(f"The features have shape {matrix.shape}. They need {len(weights)} rows.")
    sizes = np.abs(matrix).max(axis=0)
    matrix = matrix / np.where(sizes > 0, sizes, 1)
    _, singular, directions = np.linalg.svd(matrix[weights > 0], full_matrices=False)
    matrix = matrix @ directions[singular > len(matrix) * EPS * singular.max(initial=0)].T
    # Orthonormal columns keep the normal equations from squaring the condition number.
    triangle: Any = np.linalg.qr(np.sqrt(weights)[:, None] * matrix, mode="r")
    return np.linalg.solve(triangle.T, matrix.T).T


def linear_program(rewards: Floats, matrix: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The distribution x that maximises ⟨rewards, x⟩ with matrix·x = right, and the rows' multipliers."""
    from scipy.optimize import linprog

    scale = np.abs(rewards).max() or 1.0
    tolerances = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}
    found = linprog(-rewards / scale, A_eq=matrix, b_eq=right, method="highs-ds", options=tolerances)
    if not found.success:
        raise NotConverged(f"The linear program was not solved: {found.message}")
    return found.x, -scale * found.eqlin.marginals


def newton_root(
    mdp: MDP, residual: Callable[[Floats], Floats], step: Callable[[Floats], Floats], V: Floats
) -> Floats:
    """The V at which a Bellman residual of the model is 0, by adding Newton's steps."""
    for _ in range(_NEWTON_STEPS):
        V = V + step(V)
        if np.abs(residual(V)).max() <= 1e-13 * max(np.abs(V).max(), mdp.reward_scale):
            return V + step(V)
    raise NotConverged(f"Soft policy iteration has not converged in {_NEWTON_STEPS} steps.")
