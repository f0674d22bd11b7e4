"""The four ideas that the talk reports as failed, each as a program that can be solved."""

from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks, features
from lpmdp.model.problems import QREPS, Regularised
from lpmdp.programs.build import Builder, for_reading, prepare
from lpmdp.programs.linear import q_flow_constraints
from lpmdp.programs.program import Program
from lpmdp.programs.regularised import qreps_dual, qreps_primal
from lpmdp.programs.symbols import Reference, Symbols


class Pair(NamedTuple):
    primal: Program
    dual: Program


def no_entropy(problem: QREPS) -> Pair:
    """Q-REPS without H(d‖π_ref). V becomes a hard maximum, and a tabular Q collapses to it."""

    def primal(s: Symbols) -> Program:
        mu, d = s.mu_ref.masses("mu"), s.pi_ref.masses("d")
        objective = cp.Maximize(s.r @ mu - s.mu_ref.divergence(mu))
        return Program(objective, q_flow_constraints(s, mu, d), {"occupancy": mu, "mirror": d})

    def dual(s: Symbols) -> Program:
        soft = qreps_dual(s)
        hard = s.pi_ref.within(soft.q - s.E @ soft.values) <= 0
        return _without_soft_values(soft).subject_to(greedy=hard)

    return _pair(problem, _symbols(problem), primal, dual)


def joint_kl(problem: QREPS) -> Pair:
    """Q-REPS with D(d‖d_ref) for H, where d_ref = μ_ref. V has no closed form, and the dual gains a term."""
    symbols = _symbols(problem)
    d_ref = Reference.of(problem.log_ref_occupancy, problem.alpha, symbols.mu_ref.support)

    def primal(s: Symbols) -> Program:
        mu, d = s.mu_ref.masses("mu"), d_ref.masses("d")
        objective = cp.Maximize(s.r @ mu - s.mu_ref.divergence(mu) - d_ref.divergence(d))
        return Program(objective, q_flow_constraints(s, mu, d), {"occupancy": mu, "mirror": d})

    def dual(s: Symbols) -> Program:
        usual, sigma = _without_soft_values(qreps_dual(s)), cp.Variable(name="sigma")
        extra = d_ref.soft_maximum(
            "extra", usual.q - s.E @ usual.values - sigma
        )  # σ = (1/α) log Σ d_ref e^{α(Q − EV)}
        objective = cp.Minimize(usual.objective.expr + sigma)
        return Program(objective, {**usual.constraints, **extra}, {**usual.variables, "extra_term": sigma})

    return _pair(problem, symbols, primal, dual)


def fully_relaxed(problem: QREPS, state_features: Any) -> Pair:
    """Q-REPS whose flow holds only after multiplying by Ψᵀ, [S, m]. In the dual, V = Ψϑ ≥ V_θ."""
    symbols = _symbols(problem)
    # d can now have mass in states that no flow enters, and gathers in a few states.
    mu_ref = Reference.of(problem.log_ref_occupancy, problem.eta)
    pi_ref = replace(Reference.of(problem.log_ref_policy, problem.alpha), zoom=1)
    Psi = cp.Constant(features.checked(state_features, problem.mdp.n_states, "S"), "Ψ")

    def primal(s: Symbols) -> Program:
        usual = qreps_primal(s)
        mu, d = usual.occupancy, usual.mirror
        return usual.subject_to(flow=Psi.T @ (s.E.T @ d) == Psi.T @ (s.gamma_P.T @ mu + s.start))

    def dual(s: Symbols) -> Program:
        return qreps_dual(s, V=Psi @ cp.Variable(Psi.shape[1], name="vartheta"))

    return _pair(problem, replace(symbols, mu_ref=mu_ref, pi_ref=pi_ref), primal, dual)


def trust_region(problem: Regularised, radius: float) -> Program:
    """The primal with D(μ‖μ_ref) ≤ ``radius`` for its penalty. The multiplier of "radius" acts as 1/η."""
    radius = checks.as_number(radius, "radius", InvalidProblem)
    if not isinstance(problem, Regularised) or not 0 < radius < float("inf"):
        raise InvalidProblem("A trust region takes a REPS or QREPS problem, and a positive, finite radius.")
    penalised, symbols = prepare(problem, "primal")
    mu_ref = Reference.of(problem.log_ref_occupancy, 1.0, symbols.mu_ref.support)

    def primal(s: Symbols) -> Program:
        usual = penalised(s)
        mu, value = usual.occupancy, s.r @ usual.occupancy
        if s.pi_ref is not None:
            value -= s.pi_ref.conditional(usual.mirror, s.E @ usual.state_occupancy)
        return replace(usual, objective=cp.Maximize(value)).subject_to(radius=mu_ref.divergence(mu) <= radius)

    return for_reading(problem, primal, replace(symbols, normalised=True))


def _symbols(problem: QREPS) -> Symbols:
    if not isinstance(problem, QREPS):
        raise InvalidProblem(f"This variant starts from a QREPS problem, not a {type(problem).__name__}.")
    return replace(prepare(problem, "primal")[1], normalised=True)


def _pair(problem: QREPS, s: Symbols, primal: Builder, dual: Builder) -> Pair:
    return Pair(for_reading(problem, primal, s), for_reading(problem, dual, s))


def _without_soft_values(dual: Program) -> Program:
    kept = {name: one for name, one in dual.constraints.items() if not name.startswith("greedy")}
    return replace(dual, constraints=kept)
