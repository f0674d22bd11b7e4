"""Moves a nearly feasible point onto the feasible set, by the least relative change of its masses."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from lpmdp.model.solution import Frequencies, Solution
from lpmdp.model.standard_form import standard_form
from lpmdp.numerics.arrays import EPS, Floats, Matrix, dense
from lpmdp.numerics.linear import solve_factored

FEASIBLE = 2e-14  # the residual of an equation whose entries are near 1


class Repaired(NamedTuple):
    mu: Floats
    d: Floats
    unmet: float  # the sum of the equations' residuals, with their rounding error
    unmet_features: Floats  # the same for the equation of each conditioned feature
    is_feasible: bool


def repaired(solution: Solution, mu: Floats, margin: Floats | float = 0.0) -> Repaired:
    """A point near ``mu`` that meets the solution's problem, with each budget lowered by ``margin``."""
    problem, flow = solution.problem, solution.problem.flow
    transient = solution.transient if isinstance(solution, Frequencies) else None
    A, b, rows, columns, free, cost_scales = standard_form(problem, multichain=transient is not None)
    b[rows["budgets"]] -= margin / cost_scales
    mirrored = problem.q_form and problem.basis is not None
    x, d = np.zeros(len(free)), mu
    if mirrored:
        d = np.exp(solution.log_policy) * flow.inflow(mu)[flow.pair_state]
        if solution.log_d is not None and problem.may_stop.any():
            d = np.exp(solution.log_d)
    x[columns["mu"]] = mu
    if mirrored or transient is not None:
        x[columns["second"]] = d if transient is None else transient
    x[columns["stop"]] = (flow.inflow(mu) - flow.outflow(d))[problem.may_stop]
    if problem.basis is not None and not mirrored and problem.may_stop.any():  # only Ψᵀ·stop is determined
        from scipy.optimize import nnls

        x[columns["stop"]] = 0.0
        stopping = dense(A[rows["flow"], columns["stop"]])
        x[columns["stop"]] = nnls(stopping, (b - A @ x)[rows["flow"]])[0]
    x[columns["slack"]] = (b - A @ x)[rows["budgets"]]
    x, unmet = _rescaled(A, b, x.clip(0) * free)
    is_feasible = bool(unmet.max() <= FEASIBLE * max(1.0, x.max()))
    # A residual is a sum over the masses, so its own rounding error grows with the root of their number.
    rounding, mu = max(4, np.sqrt(np.count_nonzero(x)) / 2) * EPS, x[columns["mu"]]
    by_feature = (unmet + rounding * (abs(A) @ x))[rows["match" if mirrored else "flow"]]
    d = x[columns["second"]] if mirrored else mu
    return Repaired(mu, d, unmet.sum() + rounding * max(mu.sum(), 1), by_feature, is_feasible)


def _rescaled(A: Matrix, b: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Meet Ax = b by the least relative change of x ≥ 0. Returns x and each equation's residual."""
    best = x, np.abs(b - A @ x)
    for _ in range(12):
        if not (best[1] > 4 * EPS * (abs(A) @ best[0]).clip(1e-12)).any():  # a thin flow must balance too
            break
        # Rows are scaled by their mass alone: one whose entries cancel to rounding error must stay small.
        sizes = np.sqrt((A != 0) @ x).clip(1e-10)
        scaled = A / sizes[:, None]
        identity = np.eye(len(b)) if isinstance(A, np.ndarray) else sparse.eye_array(len(b))
        normal = (scaled * x) @ scaled.T + 1e-14 * identity  # the rows may be dependent
        x = x * (1 + scaled.T @ solve_factored(normal, (b - A @ x) / sizes)).clip(0)
        unmet = np.abs(b - A @ x)
        stalled = not unmet.max() < best[1].max() / 2
        if unmet.max() <= max(best[1].max(), 2 * EPS):
            best = x, unmet
        if stalled and best[1].max() <= FEASIBLE:
            break
    return best
