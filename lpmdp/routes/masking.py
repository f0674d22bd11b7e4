"""Marks with NaN the values and the rows of the policy that a conic solve has not determined.

The duality gap weighs each state's error by the state's mass, so it says nothing of a state with less mass
than the gap. With features, a rare state is still determined if it resembles states that have mass.
"""

from dataclasses import replace

import numpy as np

from lpmdp.model.conditioning import conditioned, with_constants
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.model.support import support_of
from lpmdp.numerics.arrays import Floats, dense
from lpmdp.numerics.logspace import finite_or_zero
from lpmdp.programs.size import temperature
from lpmdp.programs.thresholds import DETERMINED, MAX_LEVERAGE_CELLS
from lpmdp.routes.bounds import objective_scale, relative_gap


def flatness(problem: Problem) -> float:
    """A penalty far heavier than the rewards makes the dual flat, so that V needs a gap smaller by this."""
    return max(temperature(problem) / problem.mdp.reward_scale, 1.0)


def masked(solution: Solution) -> Solution:
    problem, flow = solution.problem, solution.problem.flow
    least = max(relative_gap(solution), 1e-13) * flatness(problem) / DETERMINED
    d = np.exp(solution.log_mirror)
    nu = flow.outflow(d)
    known_states, known_pairs = nu > least, d > least
    if problem.basis is not None and np.prod(problem.basis.shape) <= MAX_LEVERAGE_CELLS:
        masses = d + np.exp(solution.log_occupancy) if problem.q_form else nu
        by_row = _leverages(problem, masses) * least < 1
        if problem.q_form:  # its V is a variable of the solver's, which still needs mass
            known_pairs |= by_row
        else:
            known_states |= by_row
    known_values = known_states | flow.terminal
    if solution.q is None:
        known_pairs = flow.ahead(1.0 * ~known_values) == 0
    # Where no feasible point has mass, the policy is the reference by convention.
    unreached = ~flow.states_of(support_of(problem).d) & (not problem.is_linear)
    # A light penalty makes the policy steep in V: its error is about √(rate · gap/mass).
    steepness = objective_scale(solution) / temperature(problem) / 20 if problem.penalties else 1.0
    known_rows = (nu > least * max(steepness, 1.0)) | unreached | flow.terminal
    if known_values.all() and known_rows.all() and known_pairs.all():
        return solution
    return replace(
        solution,
        values=np.where(known_values, solution.state_values, np.nan),
        log_policy=np.where(known_rows[flow.pair_state], solution.log_policy, np.nan),
        q=np.where(known_pairs, solution.pair_q, np.nan),
        unmasked=solution,
    )


def _leverages(problem: Problem, masses: Floats) -> Floats:
    """φᵀ(Σ mass·φφᵀ)⁻¹φ for each row φ of the features. For an indicator feature it is 1/mass."""
    columns = with_constants(problem, dense(problem.basis @ conditioned(problem).weights))
    weighed = np.sqrt(finite_or_zero(masses))[:, None] * columns
    _, strengths, directions = np.linalg.svd(np.linalg.qr(weighed, mode="r"))
    strengths = np.append(strengths, np.zeros(len(directions) - len(strengths)))
    return ((columns @ directions.T / strengths.clip(1e-10 * max(strengths[0], 1))) ** 2).sum(axis=1)
