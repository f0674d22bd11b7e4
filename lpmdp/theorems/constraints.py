"""Constraints ⟨μ, c⟩ ≤ b: duality, shadow prices, and how much an optimum must randomise."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from lpmdp import LP, MDP, QLP, QREPS, REPS, Problem, Relation, at_most, claim, draws, equal, families, solve
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import expected_return, inner, occupancy
from lpmdp.theorems import limits
from lpmdp.theorems.routes import optimal_vertex, routes_agree


def problem_of_kind(qreps: QREPS, kind: str) -> Problem:
    """A problem with the same model and constraints. A state has the features of its first action."""
    mdp, Phi, constraints = qreps.mdp, qreps.features, qreps.constraints
    Psi = None if Phi is None else Phi[:: mdp.n_actions]
    return {
        "LP": LP(mdp, Psi, constraints),
        "QLP": QLP(mdp, Phi, constraints),
        "REPS": REPS(mdp, qreps.eta, Psi, qreps.ref_policy, constraints=constraints),
        "QREPS": qreps,
    }[kind]


@claim(
    "constrained.duality",
    over=families.qreps_problems(
        ("tabular", "random"),
        constraints=(1, 2),
        criterion="both",
        min_actions=2,
        parameters={"kind": ["LP", "QLP", "REPS", "QREPS"]},
    ),
    source="derived",
    latex=r"\mathrm{value}(b') \le \mathrm{value}(b) + \langle \lambda, b' - b \rangle",
    test="Each budget is lowered by 1/128 and raised by 1/16, for costs in [0, 1]. The states that randomise "
    "are counted at a vertex of the LP with Σμ = 1, since a multichain optimum may need more.",
    instances=30,
    inconclusive=limits.POOR_SOLVES,
    too_costly=limits.cone_programs,
)
def constrained_duality(qreps: QREPS, kind: str) -> Iterator[Relation]:
    """With constraints the routes agree, λ is a supergradient of the value in the budgets, and some
    optimum of the LP randomises in at most as many states as there are constraints."""
    problem, costs = problem_of_kind(qreps, kind), [cost for cost, _ in qreps.constraints]
    own, k = solve(problem), len(costs)
    for change in [*-np.eye(k) / 128, *np.eye(k) / 16]:  # the family leaves at least 1/64 to spare
        moved = problem.replace(constraints=zip(costs, problem.budgets + change, strict=True))
        yield at_most(solve(moved), own.objective + own.shadow_prices @ change, label="supergradient")
    yield from routes_agree(problem)
    vertex = optimal_vertex(LP(qreps.mdp, sparse.eye_array(qreps.mdp.n_states), qreps.constraints))
    mixed = np.sort(vertex.sum(axis=1) - vertex.max(axis=1))
    yield equal(mixed[:-k].sum(), 0, label="the mass on second actions, outside k states")


@claim(
    "constrained.multiplier",
    over=families.mdps(parameters={"policy": draws.policy(), "cost": draws.table(0, 1), "slack": (0.001, 1)}),
    source="literature",
    after="Slater",
    latex=r"\lambda^* \le (\mathrm{optimum} - R(\pi))/s",
    instances=40,
    too_costly=limits.linear_programs,
)
def slack_bounds_the_multiplier(mdp: MDP, policy: Floats, cost: Floats, slack: float) -> Relation:
    """If π has slack s > 0 in the one budget, then λ* ≤ (the optimum − R(π))/s."""
    budget = inner(occupancy(mdp, policy), cost) + slack
    optimum = solve(LP(mdp, constraints=[(cost, budget)]))
    return at_most(optimum.shadow_prices[0] * slack, optimum.objective - expected_return(mdp, policy))
