"""The linear programs: duality, the flow polytope, the Q-form and the relaxations."""

from collections.abc import Iterator

import numpy as np

from lpmdp.claims.statements.claim import claim
from lpmdp.claims.statements.relations import Relation, at_most, equal
from lpmdp.errors import NotConverged
from lpmdp.instances import families
from lpmdp.instances.cases import PolicyPoint
from lpmdp.model.flow import backup, inflow, outflow
from lpmdp.model.mdp import MDP
from lpmdp.model.policies import log_conditional, log_occupancy, occupancy
from lpmdp.model.problems import LP, QLP, Problem
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats, dense
from lpmdp.numerics.logspace import log
from lpmdp.routes.solve import solve
from lpmdp.theorems.comparing import LINEAR, LINEAR_PAIRS, agree, by_cvxpy, gap, routes_agree, same_objective

_VISITED = 1e-7
_ON_SUPPORT = f"A pair counts as visited from a mass of {_VISITED:g}. Below that an LP solver cannot tell."


@claim(
    "lp.strong-duality",
    over=families.mdps(),
    source="talk",
    latex=r"\max_{\mu} \langle \mu, r \rangle = \min_{V} (1-\gamma) \langle \nu_0, V \rangle = R^*",
    instances=50,
    max_pairs=LINEAR_PAIRS,
)
def strong_duality(mdp: MDP) -> Iterator[Relation]:
    """The primal's value and the dual's value both equal R*, the optimal return of dynamic programming."""
    return routes_agree(solve(LP(mdp)))


@claim(
    "lp.complementary-slackness",
    over=families.mdps(),
    source="derived",
    latex=r"\mu^*(x,a) > 0 \Rightarrow V(x) = (r + \gamma P V)(x,a) = V^*(x)",
    test=_ON_SUPPORT,
    instances=50,
    max_pairs=LINEAR_PAIRS,
)
def complementary_slackness(mdp: MDP) -> Iterator[Relation]:
    """Where an optimal occupancy has mass, the dual's constraint is tight and its V is V*."""
    primal, dual = by_cvxpy(LP(mdp), "primal"), by_cvxpy(LP(mdp), "dual")
    V, optimal = dual.values, solve(LP(mdp))
    yield _on_support(primal, V[mdp.pair_state], backup(mdp, V), gap(primal, dual), "V = r + γPV")
    yield _on_support(primal, V[mdp.pair_state], optimal.values[mdp.pair_state], gap(primal, dual), "V = V*")


def _on_support(primal: Solution, left: Floats, right: Floats, duality_gap: float, label: str) -> Relation:
    """A duality gap bounds a value's error once it is divided by the mass that weighs it."""
    mdp, mu = primal.problem.mdp, np.exp(primal.log_occupancy)
    on, horizon = mu > _VISITED, 1 / (1 - mdp.discount)
    scale, doubt = horizon * mdp.reward_scale, horizon * duality_gap / mu[on]
    return agree(left[on], right[on], label, scale=scale, tolerance=LINEAR, doubt=doubt)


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
    d = mdp.to_pairs(occupancy(mdp, policy))
    yield equal(outflow(mdp, d), inflow(mdp, d), scale=1.0, tolerance=1e-11, label="d^π is a flow")
    mu = weight * d + (1 - weight) * mdp.to_pairs(occupancy(mdp, other))
    again = np.exp(log_occupancy(mdp, log_conditional(mdp, log(mu))))
    yield equal(mu, again, scale=1.0, tolerance=1e-9, label="μ = d^π for π = π_μ")


@claim(
    "lp.vertices",
    over=families.policies(),
    source="derived",
    latex=r"\mathrm{vertices}\{\mu \ge 0 : E^\top \mu = \gamma P^\top \mu + (1-\gamma)\nu_0\}"
    r" = \{d^\pi : \pi \text{ deterministic}\}",
    test="The simplex method's vertex is a deterministic policy's occupancy. A deterministic policy's "
    "occupancy is the maximiser when leaving that policy is all that costs.",
    instances=40,
    max_pairs=LINEAR_PAIRS,
)
def vertices_are_deterministic(point: PolicyPoint) -> Iterator[Relation]:
    """The vertices of the flow polytope are the occupancies of the deterministic policies."""
    mdp, policy = point
    vertex = _vertex(mdp)
    actions = np.where(mdp.available, vertex, -1).argmax(axis=1)
    yield equal(vertex, occupancy(mdp, actions), scale=1.0, tolerance=1e-7, label="a vertex is deterministic")
    actions = policy.argmax(axis=1)
    exposed = _vertex(mdp.replace(rewards=-1.0 * (np.arange(mdp.n_actions) != actions[:, None])))
    yield equal(exposed, occupancy(mdp, actions), scale=1.0, tolerance=1e-7, label="d^π is a vertex")


def _vertex(mdp: MDP) -> Floats:
    solution = by_cvxpy(LP(mdp), "primal")
    if not solution.method.endswith("HiGHS"):
        raise NotConverged("HiGHS found no vertex, and an interior-point method does not look for one.")
    return solution.occupancy


@claim(
    "lp.q-form",
    over=families.mdps(),
    source="talk",
    latex=r"\max_{\mu = d} \langle \mu, r \rangle"
    r" = \min_{EV \ge Q} (1-\gamma) \langle \nu_0, V \rangle = R^*",
    test=_ON_SUPPORT,
    instances=40,
    max_pairs=LINEAR_PAIRS,
)
def q_form(mdp: MDP) -> Iterator[Relation]:
    """The Q-form has the LP's value, and its multipliers are Q* and V* where the occupancy has mass."""
    primal, optimal = by_cvxpy(QLP(mdp), "primal"), solve(LP(mdp))
    yield same_objective(primal, optimal, "Q-form primal = R*")
    yield same_objective(by_cvxpy(QLP(mdp), "dual"), optimal, "Q-form dual = R*")
    yield _on_support(primal, primal.pair_q, optimal.pair_q, gap(primal), "Q = Q*")
    V, V_star = primal.values[mdp.pair_state], optimal.values[mdp.pair_state]
    yield _on_support(primal, V, V_star, gap(primal), "V = V*")


@claim(
    "lp.relaxation",
    over=families.lp_problems(("random", "aggregated"), constant=False),
    source="talk",
    latex=r"\max_{\Psi^\top \mathrm{flow}} \langle \mu, r \rangle"
    r" = \min_{V = \Psi\vartheta} \rho + (1-\gamma) \langle \nu_0, V \rangle \ge R^*",
    instances=40,
    max_pairs=LINEAR_PAIRS,
)
def relaxed_lp(problem: LP) -> Iterator[Relation]:
    """The relaxed primal equals its dual and is at least R*, with equality if V* and 1 lie in span Ψ."""
    optimal = solve(LP(problem.mdp))
    yield from _relaxation(problem, optimal)
    V = optimal.values
    enriched = np.column_stack([dense(problem.basis), V - V.mean(), np.ones(len(V))])
    yield same_objective(solve(problem.replace(features=enriched)), optimal, "equality with V* and 1")


@claim(
    "qlp.relaxation",
    over=families.qlp_problems(("random", "aggregated", "factored"), constant=False, criterion="both"),
    source="talk",
    latex=r"\max_{\Phi^\top d = \Phi^\top \mu} \langle \mu, r \rangle"
    r" = \min_{EV \ge \Phi\theta} \rho + (1-\gamma) \langle \nu_0, V \rangle \ge R^*",
    instances=40,
    max_pairs=LINEAR_PAIRS,
)
def relaxed_q_form(problem: QLP) -> Iterator[Relation]:
    """The relaxed Q-form's primal equals its dual, and is at least R*."""
    return _relaxation(problem, solve(LP(problem.mdp)))


def _relaxation(problem: Problem, optimal: Solution) -> Iterator[Relation]:
    primal = by_cvxpy(problem, "primal")
    yield same_objective(primal, by_cvxpy(problem, "dual"), "primal = dual")
    yield same_objective(primal, solve(problem), "primal = HiGHS directly")
    scale, doubt = problem.mdp.reward_scale, gap(primal, optimal)
    yield at_most(
        optimal.objective, primal.objective, scale=scale, tolerance=1e-6, doubt=doubt, label="R* ≤ primal"
    )
