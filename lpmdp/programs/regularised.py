"""REPS and Q-REPS as exponential-cone programs. In the duals, ρ is the soft maximum of the Bellman errors."""

import cvxpy as cp

from lpmdp.programs.linear import flow_constraints, q_flow_constraints
from lpmdp.programs.program import Program
from lpmdp.programs.symbols import Symbols


def reps_primal(s: Symbols) -> Program:
    """Maximise ⟨μ, r⟩ − D(μ‖μ_ref)/η over the constraints of the LP."""
    mu = s.mu_ref.masses("mu")
    return Program(
        cp.Maximize(s.r @ mu - s.mu_ref.divergence(mu)), flow_constraints(s, mu), {"occupancy": mu}
    )


def reps_dual(s: Symbols) -> Program:
    """Minimise (1/η) log Σ μ_ref e^{ηδ} + (1−γ)⟨ν₀, V⟩, with δ = r + γPV − EV and V = Ψϑ."""
    rho = cp.Variable(name="rho")
    V, weights = s.combination("V", s.start.size)
    r, spent, prices = s.priced()
    delta = r + s.gamma_P @ V - s.E @ V
    constraints = s.mu_ref.soft_maximum("bellman", delta - rho)
    objective = cp.Minimize(rho + s.start @ V + spent)
    return Program(objective, constraints, {"values": V, "offset": rho} | weights | prices)


def qreps_primal(s: Symbols) -> Program:
    """Maximise ⟨μ, r⟩ − D(μ‖μ_ref)/η − H(d‖π_ref)/α over the constraints of the Q-form."""
    mu, d = s.mu_ref.masses("mu"), s.pi_ref.masses("d")
    nu = cp.Variable(s.start.size, name="nu")
    objective = cp.Maximize(s.r @ mu - s.mu_ref.divergence(mu) - s.pi_ref.conditional(d, s.E @ nu))
    constraints = q_flow_constraints(s, mu, d) | {"marginal": nu == s.E.T @ d}
    return Program(objective, constraints, {"occupancy": mu, "mirror": d, "state_occupancy": nu})


def qreps_dual(s: Symbols, V: cp.Expression | None = None) -> Program:
    """Minimise (1/η) log Σ μ_ref e^{ηΔ} + (1−γ)⟨ν₀, V⟩, with Δ = r + γPV − Q and Q = Φθ.

    V, free by default, is at least (1/α) log Σ_a π_ref e^{αQ}, and equal to it where the flow has mass.
    """
    rho, V = cp.Variable(name="rho"), cp.Variable(s.start.size, name="V") if V is None else V
    Q, weights = s.combination("Q", s.r.size)
    r, spent, prices = s.priced()
    Delta = r + s.gamma_P @ V - Q
    constraints = s.mu_ref.soft_maximum("bellman", Delta - rho) | s.pi_ref.soft_maximum(
        "greedy", Q - s.E @ V, s.E
    )
    objective = cp.Minimize(rho + s.start @ V + spent)
    return Program(objective, constraints, {"values": V, "q": Q, "offset": rho} | weights | prices)
