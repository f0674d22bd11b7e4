"""A dual with a multiplier ρ for each fixed mass determines V only up to a constant. This adds it back."""

from dataclasses import replace

import numpy as np
from scipy.sparse.linalg import lsqr

from lpmdp.model.conditioning import column_scales
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats


def with_offsets_in_values(solution: Solution) -> Solution:
    """Move the multipliers of the masses into V if the features allow, so that the dual is ⟨source, V⟩."""
    problem, theta, flow = solution.problem, solution.theta, solution.problem.flow
    if (shifts := _missing_constants(solution)) is None:
        return solution
    if problem.basis is not None and theta is not None:
        rows, size = (length // len(shifts) for length in problem.basis.shape)
        features = problem.basis[:rows, :size]
        scales, ones = column_scales(features), np.ones(rows)
        basis = features / scales
        if isinstance(basis, np.ndarray):
            one = np.linalg.lstsq(basis, ones)[0]
        else:
            one = lsqr(basis, ones, atol=0, btol=0, iter_lim=200)[0]
        if np.abs(basis @ one - 1).max() > 1e-13:  # the features do not span the constant
            return solution
        theta = theta + np.outer(shifts, one / scales).ravel()
    q = None if solution.q is None else solution.q + np.repeat(shifts, flow.n_pairs // len(shifts))
    values = solution.state_values + np.repeat(shifts, flow.n_states // len(shifts))
    return replace(solution, values=values, q=q, theta=theta)


def _missing_constants(solution: Solution) -> Floats | None:
    """The constant that V lacks at each step, or None if that is not determined here."""
    problem, flow = solution.problem, solution.problem.flow
    if flow.is_distribution and not flow.has_gain:
        unspent = solution.objective - solution.shadow_prices @ problem.budgets
        return np.array([(unspent - flow.objective(solution.values)) / (1 - flow.discount)])
    if not flow.steps or not problem.is_linear or problem.basis is None:
        return None
    q = flow.backup(solution.state_values, problem.priced_rewards(solution.shadow_prices))
    errors = q - (solution.pair_q if problem.q_form else solution.state_values[flow.pair_state])
    shifts = np.maximum.reduceat(errors, flow.mass_offsets[:-1])
    for step in range(len(shifts) - 2, -1, -1):
        shifts[step] += flow.discount * shifts[step + 1]
    return shifts
