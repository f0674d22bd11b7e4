"""REPS and Q-REPS, as on the slides.

Under a finite horizon or total reward the occupancy is not one distribution. D then gains −μ + μ_ref, and in
the dual (1/η) Σ μ_ref (e^{ηδ} − 1) takes the place of (1/η) log Σ μ_ref e^{ηδ}.
"""

import cvxpy as cp

from lpmdp.model.problems import Regularised
from lpmdp.programs.linear import flow_constraints, q_flow_constraints
from lpmdp.programs.printing import defined
from lpmdp.programs.program import Program
from lpmdp.programs.references import Reference
from lpmdp.programs.symbols import Named, Symbols


def reps_primal(s: Symbols, problem: Regularised) -> Program:
    """Maximise ⟨μ, r⟩ − D(μ‖μ_ref)/η over the constraints of the LP."""
    mu, mu_ref = s.masses("mu", s.support), reference_occupancy(s, problem)
    notes: list[str] = []
    D = defined("D", divergence(s, mu_ref, mu), notes)
    return Program(cp.Maximize(s.r @ mu - D / mu_ref.rate), *flow_constraints(s, mu), notes=notes)


def reps_dual(s: Symbols, problem: Regularised) -> Program:
    """Minimise (1/η) log Σ μ_ref e^{ηδ} + (1−γ)⟨ν₀, V⟩, with δ = r + γPV − EV and V = Ψθ."""
    V, weights = s.combination("V", s.source.size)
    delta = cp.Variable(s.r.size, name="δ")
    r, loss, multipliers = _priced_loss(s, reference_occupancy(s, problem), delta, V)
    constraints = {"bellman": r + s.M @ V - s.E @ V == delta}
    return Program(cp.Minimize(loss), constraints, {"values": V} | weights | multipliers)


def qreps_primal(s: Symbols, problem: Regularised) -> Program:
    """Maximise ⟨μ, r⟩ − D(μ‖μ_ref)/η − H(d‖π_ref)/α over the constraints of the Q-form."""
    mu_ref, pi_ref = reference_occupancy(s, problem), reference_policy(s, problem)
    mu, d = s.masses("mu", s.support), s.masses("d", s.mirror_support)
    nu = cp.Variable(s.source.size, name="nu")
    notes: list[str] = []
    D = defined("D", divergence(s, mu_ref, mu), notes)
    H = defined("H", pi_ref.conditional(d, s.E @ nu), notes)
    constraints, variables = q_flow_constraints(s, mu, d)
    return Program(
        cp.Maximize(s.r @ mu - D / mu_ref.rate - H / pi_ref.rate),
        constraints | {"marginal": nu == s.E.T @ d},
        variables | {"state_occupancy": nu},
        notes=notes,
    )


def qreps_dual(s: Symbols, problem: Regularised, V: cp.Expression | None = None) -> Program:
    """Minimise (1/η) log Σ μ_ref e^{ηΔ} + (1−γ)⟨ν₀, V⟩, with Δ = r + γPV − Q and Q = Φθ.

    V, free by default, is at least (1/α) log Σ_a π_ref e^{αQ}, and equal to it where the flow has mass.
    """
    pi_ref, offsets = reference_policy(s, problem), s.flow.pair_offsets
    V = cp.Variable(s.source.size, name="V") if V is None else V
    Q, Delta = (cp.Variable(s.r.size, name=name) for name in "QΔ")
    r, loss, multipliers = _priced_loss(s, reference_occupancy(s, problem), Delta, V)
    constraints = {"bellman": r + s.M @ V - Q == Delta, "greedy": pi_ref.soft_values_at_most(Q, V, offsets)}
    scores, weights = s.combination("Q", s.r.size)
    return Program(
        cp.Minimize(loss),
        constraints | ({"features": scores == Q} if weights else {}),
        {"values": V, "q": Q} | weights | multipliers,
        reported={"greedy": lambda nu: pi_ref.shared_out(nu, Q, offsets)},
    )


def reference_occupancy(s: Symbols, problem: Regularised) -> Reference:
    return Reference(problem.log_ref_occupancy, problem.eta, s.support, ("μ_ref", "η"))


def reference_policy(s: Symbols, problem: Regularised) -> Reference:
    return Reference(problem.log_ref_policy, problem.alpha, s.mirror_support, ("π_ref", "α"))


def divergence(s: Symbols, mu_ref: Reference, mu: cp.Expression) -> cp.Expression:
    return mu_ref.divergence(mu) if s.flow.is_distribution else mu_ref.unnormalised_divergence(mu)


def _priced_loss(
    s: Symbols, mu_ref: Reference, errors: cp.Expression, V: cp.Expression
) -> tuple[cp.Expression, cp.Expression, Named]:
    """The priced rewards, the dual's objective, and the multipliers. A log-sum-exp is the best offset ρ."""
    r, paid, multipliers = s.priced(offset=not s.flow.is_distribution)
    if not s.flow.is_distribution:
        return r, mu_ref.unnormalised_soft_maximum(errors) + s.source @ V + paid, multipliers
    rho = mu_ref.soft_maximum(errors)
    return r, rho + s.source @ V + paid, multipliers | {"offset": rho}
