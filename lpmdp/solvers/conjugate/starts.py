"""Where the paths to the optimum start."""

import math
from collections.abc import Iterator

import numpy as np

from lpmdp.model import policies
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import finite_or_zero, log
from lpmdp.solvers.conjugate.conditions import Conditions, PathStart
from lpmdp.solvers.conjugate.equations import Equations
from lpmdp.solvers.conjugate.path import PathEnd


def reference_flow(equations: Equations) -> Floats | None:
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


def first_starts(equations: Equations, log_flow: Floats | None) -> Iterator[PathStart]:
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


def from_the_optimum(equations: Equations, outcomes: list[tuple[Conditions, PathEnd]]) -> Iterator[PathStart]:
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
