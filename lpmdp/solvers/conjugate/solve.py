"""Chooses how to solve a penalised problem, and says why if it cannot be solved."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged
from lpmdp.model import policies
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import finite_or_zero, log, log_sum
from lpmdp.numerics.rescaling import FEASIBLE, rescaled
from lpmdp.solvers.conjugate.conditions import Conditions, PathStart
from lpmdp.solvers.conjugate.confinement import confined
from lpmdp.solvers.conjugate.direct import solve_by_dual_descent, solve_softly
from lpmdp.solvers.conjugate.equations import Equations
from lpmdp.solvers.conjugate.path import ACCEPTED_GAP, PathEnd, follow_path, rebalanced
from lpmdp.solvers.conjugate.path_solution import path_solution
from lpmdp.solvers.conjugate.penalty_terms import terms_of
from lpmdp.solvers.conjugate.soft import soft_values
from lpmdp.solvers.linear.feasibility import require_feasible

_TOLERANCE = 1e-13
_CONFIRMED = 5e-7  # of the objective's scale
_RUNAWAY = 9.0  # the log mass that a path reaches before it stalls, if a cycle takes ever more
_RESTART_DEPTHS = (20.0, 20.0, 12.0)  # no log mass starts again further than this below the largest


def solve_conjugate(problem: Problem, tolerance: float | None, bounder: Bounder) -> Solution:
    """The optimum of a problem with at most one divergence and one penalty on the policy."""
    tolerance = max(tolerance or 0.0, _TOLERANCE)
    with np.errstate(all="ignore"):  # a trial point may overflow, and is then rejected
        solution = _directly(problem, tolerance) or _by_paths(Equations(problem), tolerance, bounder)
    return replace(solution, bounder=bounder)


def _directly(problem: Problem, tolerance: float) -> Solution | None:
    if problem.basis is not None:
        return None
    divergence = terms_of(problem)[0]
    if divergence is None and not problem.constraints:
        return solve_softly(problem)
    with suppress(NotConverged):
        return solve_softly(problem) if divergence is None else solve_by_dual_descent(problem, tolerance)
    return None


def _by_paths(equations: Equations, tolerance: float, bounder: Bounder) -> Solution:
    problem = equations.problem
    outcomes: list[tuple[Conditions, PathEnd]] = []
    log_flow, equations = _reference_flow(equations), confined(equations)
    if log_flow is None or (problem.costs @ np.exp(log_flow) > problem.budgets).any():
        with suppress(NotConverged):  # if HiGHS cannot tell, the path still may
            require_feasible(problem)
    _require_bounded(equations)
    for start in itertools.chain(_starts(equations, log_flow), _from_the_optimum(equations, outcomes)):
        conditions = Conditions(equations, start)
        outcome = follow_path(conditions, tolerance)
        if outcome.finished and problem.basis is None and equations.size:
            outcome = rebalanced(conditions, outcome)
        if outcome.finished or (problem.basis is not None and outcome.gap <= ACCEPTED_GAP):
            return path_solution(conditions, outcome, tolerance)
        outcomes.append((conditions, outcome))
    if outcome.gap == math.inf and outcome.point.log_tau > -20:
        _require_bounded(equations, conditions.log_start + outcome.point.log_ratio)
    if problem.basis is not None and (solution := _by_restarts(conditions, outcome, tolerance, bounder)):
        return solution
    conditions, outcome = min(outcomes, key=lambda pair: pair[1].gap)
    visits = (conditions.log_start + outcome.point.log_ratio).max() / math.log(10)
    cause = (
        f"the run takes 1e{visits:.0f} steps or more, too many for floats. Use a discount or a horizon"
        if visits > 8
        else "it is too ill-conditioned for floats. Try a smaller eta or alpha, or fewer features"
    )
    partial = path_solution(conditions, outcome, tolerance) if outcome.gap < math.inf else None
    raise NotConverged(f"Newton's method stalled on its way to the optimum: {cause}.", partial)


def _by_restarts(
    conditions: Conditions, outcome: PathEnd, tolerance: float, bounder: Bounder
) -> Solution | None:
    """Start again from where a path stalled, with features that suit the masses there.

    Their weights may then be too large for floats, so an answer counts only if its upper bound confirms it.
    """
    equations = conditions.equations
    for depth in _RESTART_DEPTHS:
        log_x = conditions.log_start + outcome.point.log_ratio
        if not log_x.max() < 2 * _RUNAWAY:
            break
        log_x = np.maximum(log_x, log_x.max() - depth)
        conditions = Conditions(equations.fitted_to(log_x), PathStart(log_x, 300, barrier=1e5))
        outcome = follow_path(conditions, tolerance)
        if outcome.gap <= ACCEPTED_GAP:
            with suppress(NotConverged):
                solution = path_solution(conditions, outcome, tolerance)
                scale = max(equations.scale, abs(solution.objective))
                if bounder(solution)[1] - solution.objective <= _CONFIRMED * scale:
                    return solution
    return None


def _reference_flow(equations: Equations) -> Floats | None:
    """log μ of a flow that follows the references and is positive wherever one can be, if there is any."""
    problem, flow, divergence = equations.problem, equations.flow, equations.divergence
    support = flow.support(equations.masks[0] & equations.masks[1])
    if not support.any():
        return None
    log_reference = np.zeros(flow.n_pairs) if divergence is None else divergence.log_reference
    log_policy = policies.log_conditional(
        problem.mdp, np.where(support, finite_or_zero(log_reference), -np.inf)
    )
    log_flow = np.where(support, flow.log_occupancy(log_policy), -np.inf)
    close = np.abs(log_flow - log_reference) <= 1e-12 * (1 + np.abs(log_flow))
    return np.where(support, log_reference, -np.inf) if close[support].all() else log_flow


def _starts(equations: Equations, log_flow: Floats | None) -> Iterator[PathStart]:
    """The paths to try in turn.

    From the reference, every state is solved at once, on its own scale. But a mass can grow only so fast. The
    last start gives every pair ample mass, and resolves the states in the order of their masses.
    """
    flow, divergence = equations.flow, equations.divergence
    log_reference = np.full(flow.n_pairs, -np.inf) if divergence is None else divergence.log_reference
    if divergence is not None and np.isfinite(log_reference[equations.pairs]).all():
        log_flow = (
            log_reference if log_flow is None else np.where(np.isfinite(log_flow), log_flow, log_reference)
        )
        if equations.is_entropic:
            yield PathStart(_start(equations, log_flow), 1000, entropic=True)
        else:
            yield PathStart(_start(equations, np.maximum(log_flow, log_reference)), 150)
    ample = _start(equations, np.logaddexp(-math.log(flow.model.n_pairs), log_reference))
    yield PathStart(ample, 3000 if equations.features is None else 300)
    if equations.features is not None:  # heavy pairs may cancel in an equation that forces others to be empty
        yield PathStart(ample, 300, keeps_shift=True)
    else:
        yield PathStart(ample, 300, careful=True)


def _from_the_optimum(
    equations: Equations, outcomes: list[tuple[Conditions, PathEnd]]
) -> Iterator[PathStart]:
    """In a tabular problem whose large masses a path has found, the entropic path resolves the tiny ones."""
    conditions, outcome = min(outcomes, key=lambda pair: pair[1].gap)
    is_referenced = np.isfinite(conditions.log_reference[equations.mu]).all()
    if equations.features is None and equations.is_entropic and is_referenced and outcome.gap < math.inf:
        log_x = conditions.log_start + outcome.point.log_ratio
        yield PathStart(np.maximum(log_x, log_x.max() - 35), 1000, entropic=True, barrier=1e8)


def _start(equations: Equations, log_mu: Floats) -> Floats:
    """log x₀, with d the inflow of μ and a slack of the size of its budget."""
    flow, term, parts = equations.flow, equations.policy_penalty, [log_mu[equations.pairs]]
    if equations.mirrored:
        held, log_d = np.full(flow.n_pairs, -np.inf), np.full(flow.n_pairs, -np.inf)
        held[equations.pairs] = parts[0]
        log_d[equations.choices] = 0.0
        if term is not None and np.isfinite(term.log_reference[equations.choices]).all():
            log_d[equations.choices] = term.log_reference[equations.choices]
        log_d = (
            policies.log_conditional(equations.problem.mdp, log_d) + flow.log_inflow(held)[flow.pair_state]
        )
        parts.append(log_d[equations.choices])
    slacks = np.full(len(equations.cost_units), max(log(np.exp(parts[0]).sum()), 0.0))
    return np.concatenate([*parts, slacks])


def _require_bounded(equations: Equations, last: Floats | None = None) -> None:
    """Raise ``Unbounded`` if a cycle earns more than a penalty that grows only linearly takes away.

    With features or budgets, that shows only in the ``last`` log masses of a path that could not go on.
    """
    problem, divergence = equations.problem, equations.divergence
    flow: Any = equations.flow
    toll = 0.0 if divergence is None else divergence.limit / divergence.eta
    if flow.has_fixed_mass or not (flow.rewards[equations.pairs] > toll).any():
        return
    if problem.basis is None and not problem.constraints:
        used = equations.masks[0]
        rewards, free = np.where(used, flow.rewards - toll, -np.inf), flow.outflow(1.0 * used) > 0
        with suppress(NotConverged):
            soft_values(
                flow, equations.policy_penalty, rewards, np.zeros(flow.n_states), free, equations.scale
            )
    elif last is not None and last.max() > _RUNAWAY and _is_near_gaining_ray(equations, last):
        log_mu = last[equations.mu]
        raise flow.unbounded(equations.pairs[log_mu > log_mu.max() - 5], gains=True)


def _is_near_gaining_ray(equations: Equations, log_x: Floats) -> bool:
    """Whether masses near these can be added to a point without end, and gain. A long run is not enough."""
    matrix = sparse.vstack([equations.matrix, np.ones((1, equations.size))], format="csr")
    x = np.exp(log_x - log_sum(log_x))
    ray, unmet = rescaled(matrix, np.append(0 * equations.right, 1.0), x)
    return bool(unmet.max() <= FEASIBLE and equations.objective(log(1e30 * ray)) > 0)
