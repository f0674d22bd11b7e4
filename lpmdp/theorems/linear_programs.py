"""The linear programs: duality, the flow polytope, the Q-form and the relaxations."""

from collections.abc import Iterator

import numpy as np

from lpmdp import LP, MDP, QLP, Problem, Relation, at_most, claim, draws, equal, families, solve
from lpmdp.instances.cases import PolicyPoint
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import backup, flow_residual, greedy_in, occupancy, optimal_values, policy_of
from lpmdp.theorems import limits
from lpmdp.theorems.routes import optimal_vertex, routes_agree

_WEIGHTED = "Each equation is multiplied by the optimal occupancy μ*, so that it counts where μ* has mass."


@claim(
    "lp.strong-duality",
    over=families.mdps(),
    source="talk",
    latex=r"\max_{\mu} \langle \mu, r \rangle = \min_{V} (1-\gamma) \langle \nu_0, V \rangle = R^*",
    instances=50,
    too_costly=limits.linear_programs,
)
def strong_duality(mdp: MDP) -> Iterator[Relation]:
    """The primal's value and the dual's value both equal R*, the optimal return of dynamic programming."""
    yield from routes_agree(LP(mdp))


@claim(
    "lp.complementary-slackness",
    over=families.mdps(),
    source="derived",
    latex=r"\mu^*(x,a) > 0 \Rightarrow V(x) = (r + \gamma P V)(x,a) = V^*(x)",
    test=_WEIGHTED,
    instances=50,
    too_costly=limits.linear_programs,
)
def complementary_slackness(mdp: MDP) -> Iterator[Relation]:
    """Where an optimal occupancy has mass, the dual's constraint is tight and its V is V*."""
    mu, V = solve(LP(mdp), "primal").occupancy, solve(LP(mdp), "dual").values
    x, a = np.nonzero(mu)
    yield equal(mu[x, a] * V[x], mu[x, a] * backup(mdp, V)[x, a], label="V = r + γPV")
    yield equal(mu[x, a] * V[x], mu[x, a] * optimal_values(mdp)[x], label="V = V*")


@claim(
    "lp.occupancy-policy",
    over=families.policies(others=["other"], parameters={"weight": (0, 1)}),
    source="talk",
    latex=r"E^\top d^\pi = \gamma P^\top d^\pi + (1-\gamma)\nu_0, \qquad \mu = d^{\pi_\mu}",
    test="The flow μ is a mixture of two policies' occupancies.",
)
def flows_are_occupancies(point: PolicyPoint, other: Floats, weight: float) -> Iterator[Relation]:
    """Every policy's occupancy is a flow, and every flow μ is the occupancy of its own conditional π_μ."""
    mdp, policy = point
    d = occupancy(mdp, policy)
    yield equal(flow_residual(mdp, d), 0, label="d^π is a flow")
    mu = weight * d + (1 - weight) * occupancy(mdp, other)
    yield equal(mu, occupancy(mdp, policy_of(mdp, mu)), label="μ = d^π for π = π_μ")


@claim(
    "lp.vertices",
    over=families.mdps(parameters={"policy": draws.policy(deterministic=True)}),
    source="derived",
    latex=r"\mathrm{vertices}\{\mu \ge 0 : E^\top \mu = \gamma P^\top \mu + (1-\gamma)\nu_0\}"
    r" = \{d^\pi : \pi \text{ deterministic}\}",
    test="The simplex method's vertex is a deterministic policy's occupancy. A deterministic policy's "
    "occupancy is the maximiser when leaving that policy is all that costs.",
    instances=40,
    too_costly=limits.linear_programs,
)
def vertices_are_deterministic(mdp: MDP, policy: Floats) -> Iterator[Relation]:
    """The vertices of the flow polytope are the occupancies of the deterministic policies."""
    vertex = optimal_vertex(LP(mdp))
    yield equal(vertex, occupancy(mdp, greedy_in(mdp, vertex)), label="a vertex is deterministic")
    exposed = optimal_vertex(LP(mdp.replace(rewards=policy - 1)))
    yield equal(exposed, occupancy(mdp, policy), label="d^π is a vertex")


@claim(
    "lp.q-form",
    over=families.mdps(),
    source="talk",
    latex=r"\max_{\mu = d} \langle \mu, r \rangle"
    r" = \min_{EV \ge Q} (1-\gamma) \langle \nu_0, V \rangle = R^*",
    test=_WEIGHTED,
    instances=40,
    too_costly=limits.linear_programs,
)
def q_form(mdp: MDP) -> Iterator[Relation]:
    """The Q-form has the LP's value, and its multipliers are Q* and V* where the occupancy has mass."""
    primal, optimal = solve(QLP(mdp), "primal"), solve(LP(mdp))
    yield equal(primal, optimal, label="Q-form primal = R*")
    yield equal(solve(QLP(mdp), "dual"), optimal, label="Q-form dual = R*")
    x, a = np.nonzero(primal.occupancy)
    mu = primal.occupancy[x, a]
    yield equal(mu * primal.q_values[x, a], mu * optimal.q_values[x, a], label="Q = Q*")
    yield equal(mu * primal.values[x], mu * optimal.values[x], label="V = V*")


def relaxes(problem: Problem) -> Iterator[Relation]:
    """The routes agree on a problem with features, and its value is at least R*."""
    yield at_most(solve(LP(problem.mdp)), solve(problem), label="R* ≤ the relaxed value")
    yield from routes_agree(problem)


@claim(
    "lp.relaxation",
    over=families.lp_problems(("random", "aggregated"), constant=False),
    source="talk",
    latex=r"\max_{\Psi^\top \mathrm{flow}} \langle \mu, r \rangle"
    r" = \min_{V = \Psi\vartheta} \rho + (1-\gamma) \langle \nu_0, V \rangle \ge R^*",
    test="The dual keeps the multiplier ρ of Σμ = 1, which the talk omits.",
    instances=40,
    too_costly=limits.linear_programs,
)
def relaxed_lp(problem: LP) -> Iterator[Relation]:
    """The relaxed primal equals its dual and is at least R*, with equality if V* and 1 lie in span Ψ."""
    yield from relaxes(problem)
    optimal = solve(LP(problem.mdp))
    V = optimal.values
    enriched = np.column_stack([np.asarray(problem.features), V - V.mean(), np.ones(len(V))])
    yield equal(solve(problem.replace(features=enriched)), optimal, label="equality with V* and 1")


@claim(
    "qlp.relaxation",
    over=families.qlp_problems(("random", "aggregated", "factored"), constant=False, criterion="both"),
    source="talk",
    latex=r"\max_{\Phi^\top d = \Phi^\top \mu} \langle \mu, r \rangle"
    r" = \min_{EV \ge \Phi\theta} \rho + (1-\gamma) \langle \nu_0, V \rangle \ge R^*",
    instances=40,
    too_costly=limits.linear_programs,
)
def relaxed_q_form(problem: QLP) -> Iterator[Relation]:
    """The relaxed Q-form's primal equals its dual, and is at least R*."""
    yield from relaxes(problem)
