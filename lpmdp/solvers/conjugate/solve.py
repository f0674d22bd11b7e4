"""Chooses how to solve a penalised problem, and says why if it cannot be solved."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from lpmdp.errors import Infeasible, NotConverged
from lpmdp.model import policies
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import log
from lpmdp.solvers.conjugate.answer import path_solution, soft_solution
from lpmdp.solvers.conjugate.conditions import Conditions
from lpmdp.solvers.conjugate.equations import Equations, terms_of
from lpmdp.solvers.conjugate.path import Outcome, follow_path

_TOLERANCE = 1e-13
_ACCEPTED_GAP = 1e-11  # of the rewards' scale


def solve_conjugate(problem: Problem, tolerance: float | None, bounder: Bounder) -> Solution:
    """The optimum of a problem with at most one divergence and one penalty on the policy."""
    with np.errstate(all="ignore"):  # a trial point may overflow, and is then rejected
        if terms_of(problem)[0] is None and problem.basis is None and not problem.constraints:
            solution = soft_solution(problem)
        else:
            solution = _by_paths(Equations(problem), max(tolerance or 0.0, _TOLERANCE))
    return replace(solution, bounder=bounder)


def _by_paths(equations: Equations, tolerance: float) -> Solution:
    problem, outcomes = equations.problem, []
    _require_finite_penalty(equations)
    for log_start, entropic, limit in _starts(equations):
        conditions = Conditions(equations, log_start, entropic)
        outcome = follow_path(conditions, tolerance, limit)
        if outcome.finished:
            return path_solution(conditions, outcome)
        _require_bounded(conditions, outcome)
        outcomes.append((conditions, outcome))
    conditions, outcome = min(outcomes, key=lambda pair: pair[1].gap)
    if problem.basis is not None and outcome.gap <= _ACCEPTED_GAP * equations.scale:
        return path_solution(conditions, outcome)
    _require_feasible(equations)
    raise NotConverged(f"stalled {outcome.gap / equations.scale:.2g}")


def _starts(equations: Equations) -> Iterator[tuple[Floats, bool, int]]:
    """The starts to try in turn, each with its kind of barrier and the Newton steps that it may take.

    From the reference, every state is solved at once, on its own scale. But a mass can grow only so fast. The
    last start gives every pair ample mass, and resolves the states in the order of their masses.
    """
    flow, divergence, pairs = equations.flow, equations.divergence, equations.pairs
    log_reference = np.full(flow.n_pairs, -np.inf) if divergence is None else divergence.log_reference
    used = np.zeros(flow.n_pairs, bool)
    used[pairs] = True
    if divergence is not None and np.isfinite(log_reference[pairs]).all():
        entropic = equations.slope_at_zero == -math.inf == -divergence.limit
        support = flow.support(used)
        log_policy = policies.log_conditional(
            equations.problem.mdp, np.where(support, log_reference, -np.inf)
        )
        log_flow = np.where(support, flow.log_occupancy(log_policy), -np.inf)
        log_flow = np.where(np.isfinite(log_flow), log_flow, log_reference)
        if (np.abs(log_flow - log_reference) <= 1e-12 * (1 + np.abs(log_reference)))[pairs].all():
            log_flow = log_reference
        log_mu = log_flow if entropic else np.maximum(log_flow, log_reference)
        yield _start(equations, log_mu), entropic, 1000 if entropic else 150
    even = np.full(flow.n_pairs, -math.log(flow.model.n_pairs))
    yield _start(equations, np.logaddexp(even, log_reference)), False, 3000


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


def _require_finite_penalty(equations: Equations) -> None:
    divergence = equations.divergence
    if divergence is not None and divergence.at_zero == math.inf:
        missed = np.setdiff1d(np.flatnonzero(np.isfinite(divergence.log_reference)), equations.pairs)
        if len(missed):
            raise Infeasible(
                f"{divergence.name} is infinite at every feasible point: its reference has mass at "
                f"{equations.flow.pair_name(missed[0])}, where no flow can. Give the reference no mass there."
            )


def _require_bounded(conditions: Conditions, outcome: Outcome) -> None:
    """Where the mass is not fixed, a path may end because a cycle takes ever more of it at a profit."""
    equations = conditions.equations
    flow: Any = equations.flow
    log_mu = (conditions.log_start + outcome.point.log_ratio)[equations.mu]
    if not len(flow.masses) and log_mu.max() > 10:
        raise flow.unbounded(equations.pairs[log_mu > log_mu.max() - 5], gains=True)


def _require_feasible(equations: Equations) -> None:
    from scipy.optimize import linprog

    if linprog(np.zeros(equations.size), A_eq=equations.matrix, b_eq=equations.right).status == 2:
        raise Infeasible("No point meets the constraints.")
