"""The four ideas that the talk reports as failed, each as a program that can be solved."""

from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks, features
from lpmdp.model.problems import QREPS, Regularised
from lpmdp.programs.build import builder_of, checked_symbols, finished
from lpmdp.programs.linear import q_flow_constraints
from lpmdp.programs.program import Program
from lpmdp.programs.references import Reference
from lpmdp.programs.regularised import qreps_dual, qreps_primal, reference_occupancy, reference_policy
from lpmdp.programs.symbols import Symbols, on


class PrimalAndDual(NamedTuple):
    primal: Program
    dual: Program


def no_entropy(problem: QREPS) -> PrimalAndDual:
    """Q-REPS without H(d‖π_ref). V becomes a hard maximum, and a tabular Q collapses to it."""
    s = _symbols(problem)
    mu, d = s.masses("mu", s.support), s.masses("d", s.mirror_support)
    mu_ref = reference_occupancy(s, problem)
    objective = s.r @ mu - mu_ref.divergence(mu) / mu_ref.rate
    primal = Program(cp.Maximize(objective), *q_flow_constraints(s, mu, d))
    soft = qreps_dual(s, problem)
    dual = soft.subject_to(greedy=on(s.mirror_support, soft.q - s.E @ soft.values) <= 0)
    return _finished(problem, s, primal, dual)


def joint_kl(problem: QREPS) -> PrimalAndDual:
    """Q-REPS with D(d‖d_ref) for H, where d_ref = μ_ref. V has no closed form, and the dual gains a term."""
    s = _symbols(problem)
    mu_ref = reference_occupancy(s, problem)
    d_ref = Reference(problem.log_ref_occupancy, problem.alpha, s.support, ("d_ref", "α"))
    mu, d = s.masses("mu", s.support), s.masses("d", s.support)
    objective = s.r @ mu - mu_ref.divergence(mu) / mu_ref.rate - d_ref.divergence(d) / d_ref.rate
    usual = qreps_dual(s, problem)
    extra = d_ref.soft_maximum(usual.q - s.E @ usual.values)
    constraints = {name: one for name, one in usual.constraints.items() if name != "greedy"}
    dual = Program(
        cp.Minimize(usual.objective.expr + extra), constraints, {**usual.variables, "extra_term": extra}
    )
    return _finished(problem, s, Program(cp.Maximize(objective), *q_flow_constraints(s, mu, d)), dual)


def fully_relaxed(problem: QREPS, state_features: Any) -> PrimalAndDual:
    """Q-REPS whose flow holds only after multiplying by Ψᵀ, [S, m]. In the dual, V = Ψϑ ≥ V_θ."""
    # d can now have mass in states that no flow enters, where the features count too.
    everywhere = _require_q_form(problem).replace(
        ref_policy=None, ref_occupancy=problem.mdp.available / problem.mdp.n_pairs
    )
    mu_support, d_support = np.isfinite(problem.log_ref_occupancy), np.isfinite(problem.log_ref_policy)
    s = _symbols(problem if problem.basis is None else everywhere)
    s = replace(s, support=mu_support, mirror_support=d_support)
    Psi = cp.Constant(features.checked(state_features, problem.mdp.n_states, "S"), "Ψ")
    usual = qreps_primal(s, problem)
    primal = usual.subject_to(
        flow=Psi.T @ (s.E.T @ usual.mirror) == Psi.T @ (s.M.T @ usual.occupancy + s.source)
    )
    dual = qreps_dual(s, problem, V=Psi @ cp.Variable(Psi.shape[1], name="vartheta"))
    return _finished(problem, s, primal, dual)


def trust_region(problem: Regularised, radius: float) -> Program:
    """The primal with D(μ‖μ_ref) ≤ ``radius`` for its penalty. The multiplier of "radius" acts as 1/η."""
    radius = checks.as_number(radius, "radius", InvalidProblem)
    if not isinstance(problem, Regularised) or not 0 < radius < float("inf"):
        raise InvalidProblem("A trust region takes a REPS or QREPS problem, and a positive, finite radius.")
    problem = problem.replace(eta=1 / problem.mdp.reward_scale)  # η drops out, so it must not set the units
    s = _normalised(problem)
    usual = builder_of(problem, "primal")(s, problem)
    mu, value = usual.occupancy, s.r @ usual.occupancy
    if problem.q_form:
        pi_ref = reference_policy(s, problem)
        value -= pi_ref.conditional(usual.mirror, s.E @ usual.state_occupancy) / pi_ref.rate
    within = reference_occupancy(s, problem).divergence(mu) <= radius
    return finished(replace(usual, objective=cp.Maximize(value)).subject_to(radius=within), s, problem)


def _require_q_form(problem: QREPS) -> QREPS:
    if not isinstance(problem, QREPS):
        raise InvalidProblem(f"This variant starts from a QREPS problem, not a {type(problem).__name__}.")
    return problem


def _symbols(problem: QREPS) -> Symbols:
    return _normalised(_require_q_form(problem))


def _normalised(problem: Regularised) -> Symbols:
    if not problem.flow.is_distribution:
        raise InvalidProblem("The talk's variants are stated for discounted and average reward.")
    return replace(checked_symbols(problem), normalised=True)


def _finished(problem: QREPS, s: Symbols, primal: Program, dual: Program) -> PrimalAndDual:
    return PrimalAndDual(finished(primal, s, problem), finished(dual, s, problem))
