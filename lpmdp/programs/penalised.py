"""The programs of ``Convex``, put together from each penalty's own form and that of its conjugate.

In the dual, the Bellman error δ is split into a cost c for each penalty Ω, which is charged Ω*(c).
"""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.transforms.suppfunc import SuppFunc

from lpmdp.errors import Infeasible
from lpmdp.model.problems import Problem
from lpmdp.model.terms.divergence import Divergence
from lpmdp.model.terms.policy_penalty import PolicyPenalty
from lpmdp.numerics.arrays import Bools, Floats
from lpmdp.programs.expressions import penalty_expression
from lpmdp.programs.linear import flow_constraints, q_flow_constraints
from lpmdp.programs.program import Program
from lpmdp.programs.symbols import Named, Symbols, on, padded

_SMALLEST = 1e-250  # a smaller positive reference is written as this, which floats can still divide by


def penalised_primal(s: Symbols, problem: Problem) -> Program:
    """Maximise ⟨μ, r⟩ less the penalties. In a Q-form, those on the policy act on d."""
    mu = s.masses("mu", s.support)
    d, d_support = (s.masses("d", s.mirror_support), s.mirror_support) if problem.q_form else (mu, s.support)
    constraints, variables = q_flow_constraints(s, mu, d) if problem.q_form else flow_constraints(s, mu)
    objective, nu = s.r @ mu, cp.Variable(s.source.size, name="nu")
    for number, term in enumerate(problem.penalties):
        if isinstance(term, Divergence):
            penalty = _divergence(term, mu, s.support)
        else:
            penalty, cones = _policy_penalty(s, term, d, nu, d_support)
            constraints["marginal"] = nu == s.E.T @ d
            constraints |= {f"cone_{number}_{i}": cone for i, cone in enumerate(cones)}
        objective -= penalty.set_label(f"{term.name}({'d' if term.acts_on_policy and d is not mu else 'mu'})")
    for function in problem.functions:
        objective -= penalty_expression(function, s.flow, mu)
    return Program(cp.Maximize(objective), constraints, variables)


def penalised_dual(s: Symbols, problem: Problem) -> Program:
    """Minimise (1−γ)⟨ν₀, V⟩ + Σ Ω*(c), where the costs c add up to at least δ."""
    V: cp.Expression
    if problem.q_form:
        V, (Q, weights) = cp.Variable(s.source.size, name="V"), s.combination("Q", s.r.size)
    else:
        V, weights = s.combination("V", s.source.size)
        Q = s.E @ V
    r, paid, multipliers = s.priced()
    objective = s.source @ V + paid
    constraints: Named = {}
    on_mu: Any = 0
    on_d: Any = 0
    terms: list[Any] = [*problem.penalties, *problem.functions]
    for number, term in enumerate(terms):
        acts_on_d = problem.q_form and isinstance(term, PolicyPenalty)
        support = s.mirror_support if acts_on_d else s.support
        cost = cp.Variable(int(support.sum()), name=f"c{number}")
        if isinstance(term, Divergence):
            conjugate, domain = _divergence_conjugate(term, cost, support)
            objective += cp.sum(conjugate).set_label(f"{term.name}*({cost.name()})")
            constraints |= {f"domain_{number}": one for one in domain}
        elif isinstance(term, PolicyPenalty):  # its conjugate is 0 where this holds, and otherwise infinite
            soft_maximum = _soft_maximum(s, term, cost, support).set_label(f"{term.name}*({cost.name()})")
            constraints[f"policy_{number}"] = soft_maximum <= 0
        else:  # in the objective, CVXPY would solve another program just to report this conjugate's value
            conjugate = _function_conjugate(s, term, cost).set_label(f"penalty*({cost.name()})")
            charge = cp.Variable(name=f"charge{number}")
            objective, constraints[f"penalty_{number}"] = objective + charge, conjugate <= charge
        on_mu, on_d = (on_mu, on_d + cost) if acts_on_d else (on_mu + cost, on_d)
    named: Named = {"bellman": on(s.support, r + s.M @ V - Q) <= on_mu}
    if problem.q_form:
        named["greedy"] = on(s.mirror_support, Q - s.E @ V) <= on_d
    variables = {"values": V} | ({"q": Q} if problem.q_form else {}) | weights | multipliers
    return Program(cp.Minimize(objective), named | constraints, variables)


def _reference(term: Divergence, support: Bools) -> tuple[Bools, Floats, float]:
    """Where on the support the reference is positive, its masses there, and the penalty elsewhere."""
    unreached = float(term.pair_values(np.full(len(support), -np.inf))[~support].sum())
    if unreached == np.inf:
        raise Infeasible(
            f"{term.name} is infinite, since its reference has mass on a pair that no flow reaches. Give "
            "that pair no mass."
        )
    held = np.isfinite(term.log_reference[support])
    return held, np.exp(term.log_reference[support][held]).clip(_SMALLEST), unreached


def _divergence(term: Divergence, mu: cp.Expression, support: Bools) -> cp.Expression:
    """Σ μ_ref f(μ/μ_ref)/η."""
    (held, reference, unreached), mu = _reference(term, support), on(support, mu)
    total = cp.sum(term.primal_form(cp, on(held, mu), reference)) if held.any() else cp.Constant(0.0)
    if not held.all():
        total += term.limit * cp.sum(on(~held, mu))
    return total / term.eta + unreached


def _divergence_conjugate(
    term: Divergence, cost: cp.Expression, support: Bools
) -> tuple[cp.Expression, list]:
    """Σ μ_ref f*(ηc)/η, and the constraint ηc ≤ f′(∞) where the reference is zero."""
    held, reference, unreached = _reference(term, support)
    total = reference @ term.dual_form(cp, term.eta * on(held, cost)) if held.any() else cp.Constant(0.0)
    domain = [] if held.all() else [on(~held, cost, "no reference") <= term.limit / term.eta]
    return total / term.eta - unreached, domain


def _policy_penalty(
    s: Symbols, term: Any, d: cp.Expression, nu: cp.Expression, support: Bools
) -> tuple[cp.Expression, list]:
    """Σ ν f(d/ν, π_ref)/α. A pair off the support still costs f(0, π_ref) for each visit to its state."""
    reference, rates = _policy_reference(s, term)
    costs, cones = term.primal_form(cp, on(support, d), on(support, s.E @ nu), reference[support])
    return (1 / rates[support]) @ costs + (_unused(s, term, support) / term.rates) @ nu, cones


def _soft_maximum(s: Symbols, term: PolicyPenalty, cost: cp.Expression, support: Bools) -> cp.Expression:
    """Ω*(αc)/α = min over τ of τ + (1/α) Σ_a f*(α(c − τ), π_ref), at the states of the support."""
    reference, rates = _policy_reference(s, term)
    live = s.flow.states_of(support)
    E, tau = s.flow.E[support][:, live], cp.Variable(int(live.sum()), name=f"τ_{cost.name()}")
    conjugates = term.dual_form(cp, cp.multiply(rates[support], cost - E @ tau), reference[support])
    return tau + (E.T @ conjugates - _unused(s, term, support)[live]) / term.rates[live]


def _policy_reference(s: Symbols, term: PolicyPenalty) -> tuple[Floats, Floats]:
    """π_ref and α, by pair."""
    reference = np.exp(term.log_reference).clip(_SMALLEST) * np.isfinite(term.log_reference)
    return reference, term.rates[s.flow.pair_state]


def _unused(s: Symbols, term: PolicyPenalty, support: Bools) -> Floats:
    """Σ f(0, π_ref) over each state's pairs that lie off the support."""
    return term.rates * s.flow.outflow(term.pair_costs(np.full(len(support), -np.inf)) * ~support)


def _function_conjugate(s: Symbols, function: Callable, cost: cp.Expression) -> cp.Expression:
    """The largest ⟨c, μ⟩ − Ω(μ) over μ ≥ 0, which CVXPY derives as the support function of Ω's epigraph."""
    point = cp.Variable(cost.size + 1)
    penalty = penalty_expression(function, s.flow, padded(point[:-1], s.support))
    return SuppFunc(point, [point[:-1] >= 0, penalty <= point[-1]])(cp.hstack([cost, [-1.0]]))
