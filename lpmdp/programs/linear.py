"""The linear programs. Features relax them, and average reward is the case γ = 1.

Each equation is written in the order that makes its multiplier +V or +θ. In the duals, ρ is the multiplier of
Σμ = 1: the gain under average reward, and otherwise needed only if the features do not span the constant.
"""

import cvxpy as cp

from lpmdp.model.problems import Problem
from lpmdp.programs.program import Program
from lpmdp.programs.symbols import Named, Symbols, on


def flow_constraints(s: Symbols, mu: cp.Expression) -> tuple[Named, Named]:
    """Ψᵀ(Eᵀμ) = Ψᵀ(γPᵀμ + (1−γ)ν₀), and its variables."""
    outflow, stopped = s.outflow(mu)
    constraints = {"flow": s.project(outflow) == s.project(s.M.T @ mu + s.source)}
    return constraints | s.limits(mu), {"occupancy": mu} | stopped


def q_flow_constraints(s: Symbols, mu: cp.Expression, d: cp.Expression) -> tuple[Named, Named]:
    """Eᵀd = γPᵀμ + (1−γ)ν₀ and Φᵀμ = Φᵀd, and their variables."""
    outflow, stopped = s.outflow(d)
    constraints = {"flow": outflow == s.M.T @ mu + s.source, "match": s.project(mu) == s.project(d)}
    return constraints | s.limits(mu), {"occupancy": mu, "mirror": d} | stopped


def lp_primal(s: Symbols, _: Problem) -> Program:
    """Maximise ⟨μ, r⟩ over the flows."""
    mu = s.masses("mu", s.support)
    return Program(cp.Maximize(s.r @ mu), *flow_constraints(s, mu))


def lp_dual(s: Symbols, _: Problem) -> Program:
    """Minimise (1−γ)⟨ν₀, V⟩ subject to EV ≥ r + γPV, with V = Ψθ."""
    V, weights = s.combination("V", s.source.size)
    r, paid, multipliers = s.priced()
    constraints = {"bellman": on(s.support, r + s.M @ V) <= on(s.support, s.E @ V)} | s.stopping(V)
    return Program(cp.Minimize(s.source @ V + paid), constraints, {"values": V} | weights | multipliers)


def qlp_primal(s: Symbols, _: Problem) -> Program:
    """Maximise ⟨μ, r⟩, where the flow leaves each state by way of d, which mirrors μ."""
    mu, d = s.masses("mu", s.support), s.masses("d", s.mirror_support)
    return Program(cp.Maximize(s.r @ mu), *q_flow_constraints(s, mu, d))


def qlp_dual(s: Symbols, _: Problem) -> Program:
    """Minimise (1−γ)⟨ν₀, V⟩ subject to EV ≥ Q ≥ r + γPV, with Q = Φθ."""
    V = cp.Variable(s.source.size, name="V")
    Q, weights = s.combination("Q", s.r.size)
    r, paid, multipliers = s.priced()
    constraints = {
        "greedy": on(s.mirror_support, Q) <= on(s.mirror_support, s.E @ V),
        "bellman": on(s.support, r + s.M @ V) <= on(s.support, Q),
    }
    variables = {"values": V, "q": Q} | weights | multipliers
    return Program(cp.Minimize(s.source @ V + paid), constraints | s.stopping(V), variables)


def multichain_primal(s: Symbols, _: Problem) -> Program:
    """Maximise ⟨μ, r⟩ over the stationary μ that visits y can lead to from ν₀ (Puterman, section 9.3)."""
    mu, y = s.masses("mu", s.support), s.masses("y", s.support)
    constraints = {
        "flow": s.E.T @ mu == s.M.T @ mu,
        "arrival": s.E.T @ mu + s.E.T @ y == s.M.T @ y + s.source,
    }
    return Program(cp.Maximize(s.r @ mu), constraints | s.limits(mu), {"occupancy": mu, "transient": y})


def multichain_dual(s: Symbols, _: Problem) -> Program:
    """Minimise ⟨ν₀, g⟩ subject to Eg ≥ Pg and Eg + EV ≥ r + PV."""
    g, V = (cp.Variable(s.source.size, name=name) for name in ("g", "V"))
    r, paid, multipliers = s.priced()
    constraints = {"no_gain": s.M @ g <= s.E @ g, "bellman": r + s.M @ V <= s.E @ V + s.E @ g}
    return Program(cp.Minimize(s.source @ g + paid), constraints, {"values": V, "gain": g} | multipliers)
