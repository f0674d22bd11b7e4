"""Moves a nearly feasible point onto the feasible set, by the least relative change of its masses."""

from typing import NamedTuple

import numpy as np

from lpmdp.model.solution import Frequencies, Solution
from lpmdp.model.standard_form import standard_form
from lpmdp.numerics.arrays import EPS, Floats, dense
from lpmdp.numerics.rescaling import FEASIBLE, rescaled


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
    x, unmet = rescaled(A, b, x.clip(0) * free)
    is_feasible = bool(unmet.max() <= FEASIBLE * max(1.0, x.max()))
    # A residual is a sum over the masses, so its own rounding error grows with the root of their number.
    rounding, mu = max(4, np.sqrt(np.count_nonzero(x)) / 2) * EPS, x[columns["mu"]]
    by_feature = (unmet + rounding * (abs(A) @ x))[rows["match" if mirrored else "flow"]]
    d = x[columns["second"]] if mirrored else mu
    return Repaired(mu, d, unmet.sum() + rounding * max(mu.sum(), 1), by_feature, is_feasible)
