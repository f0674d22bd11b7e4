"""The linear programs. Features relax them, and average reward is the case γ = 1.

Each equation is written in the order that makes its multiplier +V or +θ. In the duals, ρ is the multiplier of
Σμ = 1: the gain under average reward, and otherwise needed only if the features do not span the constant.
"""

import cvxpy as cp

from lpmdp.programs.program import Program
from lpmdp.programs.symbols import Named, Symbols


def flow_constraints(s: Symbols, mu: cp.Expression) -> Named:
    """Ψᵀ(Eᵀμ) = Ψᵀ(γPᵀμ + (1−γ)ν₀)."""
    return {"flow": s.project(s.E.T @ mu) == s.project(s.gamma_P.T @ mu + s.start)} | s.limits(mu)


def q_flow_constraints(s: Symbols, mu: cp.Expression, d: cp.Expression) -> Named:
    """Eᵀd = γPᵀμ + (1−γ)ν₀ and Φᵀμ = Φᵀd."""
    return {
        "flow": s.E.T @ d == s.gamma_P.T @ mu + s.start,
        "match": s.project(mu) == s.project(d),
    } | s.limits(mu)


def lp_primal(s: Symbols) -> Program:
    """Maximise ⟨μ, r⟩ over the flows."""
    mu = cp.Variable(s.r.size, name="mu", nonneg=True)
    return Program(cp.Maximize(s.r @ mu), flow_constraints(s, mu), {"occupancy": mu})


def lp_dual(s: Symbols) -> Program:
    """Minimise (1−γ)⟨ν₀, V⟩ subject to EV ≥ r + γPV, with V = Ψϑ."""
    V, weights = s.combination("V", s.start.size)
    r, spent, prices = s.priced()
    rho, offset = _offset(s)
    bellman = r + s.gamma_P @ V <= s.E @ V + rho
    objective = cp.Minimize(s.start @ V + rho + spent)
    return Program(objective, {"bellman": bellman}, {"values": V} | weights | prices | offset)


def qlp_primal(s: Symbols) -> Program:
    """Maximise ⟨μ, r⟩, where the flow leaves each state by way of d, which mirrors μ."""
    mu, d = (cp.Variable(s.r.size, name=name, nonneg=True) for name in ("mu", "d"))
    return Program(cp.Maximize(s.r @ mu), q_flow_constraints(s, mu, d), {"occupancy": mu, "mirror": d})


def qlp_dual(s: Symbols) -> Program:
    """Minimise (1−γ)⟨ν₀, V⟩ subject to EV ≥ Q ≥ r + γPV, with Q = Φθ."""
    V = cp.Variable(s.start.size, name="V")
    Q, weights = s.combination("Q", s.r.size)
    r, spent, prices = s.priced()
    rho, offset = _offset(s)
    constraints = {"greedy": Q <= s.E @ V, "bellman": r + s.gamma_P @ V <= Q + rho}
    objective = cp.Minimize(s.start @ V + rho + spent)
    return Program(objective, constraints, {"values": V, "q": Q} | weights | prices | offset)


def multichain_primal(s: Symbols) -> Program:
    """Maximise ⟨μ, r⟩ over the stationary μ that visits y can lead to from ν₀ (Puterman, section 9.3)."""
    mu, y = (cp.Variable(s.r.size, name=name, nonneg=True) for name in ("mu", "y"))
    flow = s.E.T @ mu == s.gamma_P.T @ mu
    arrival = s.E.T @ mu + s.E.T @ y == s.gamma_P.T @ y + s.start
    constraints = {"flow": flow, "arrival": arrival} | s.limits(mu)
    return Program(cp.Maximize(s.r @ mu), constraints, {"occupancy": mu, "transient": y})


def multichain_dual(s: Symbols) -> Program:
    """Minimise ⟨ν₀, g⟩ subject to Eg ≥ Pg and Eg + EV ≥ r + PV."""
    g, V = (cp.Variable(s.start.size, name=name) for name in ("g", "V"))
    r, spent, prices = s.priced()
    constraints = {"no_gain": s.gamma_P @ g <= s.E @ g, "bellman": r + s.gamma_P @ V <= s.E @ V + s.E @ g}
    return Program(cp.Minimize(s.start @ g + spent), constraints, {"values": V, "gain": g} | prices)


def _offset(s: Symbols) -> tuple[cp.Variable | int, Named]:
    if not s.normalised:
        return 0, {}
    rho = cp.Variable(name="rho")
    return rho, {"offset": rho}
