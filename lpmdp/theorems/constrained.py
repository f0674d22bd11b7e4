"""Constraints ⟨μ, c⟩ ≤ b: duality, shadow prices, and how much an optimum must randomise."""

from collections.abc import Iterator

import numpy as np

from lpmdp.claims.statements.claim import claim
from lpmdp.claims.statements.relations import Relation, at_most
from lpmdp.instances import families
from lpmdp.model.point import is_multichain
from lpmdp.model.problems import LP, QLP, QREPS, REPS, Problem
from lpmdp.routes.solve import solve
from lpmdp.solvers.linear.highs import highs_point
from lpmdp.theorems.comparing import CONIC_PAIRS, affordable, gap, routes_agree

_CHANGES = (-1 / 128, 1 / 16)  # of a budget. The family leaves at least 1/64 to spare.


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
    test="Each budget is lowered by 1/128 and raised by 1/16, for costs in [0, 1].",
    instances=30,
    max_pairs=CONIC_PAIRS,
)
def constrained_duality(given: QREPS, kind: str) -> Iterator[Relation]:
    """With constraints the routes agree, λ is a supergradient of the value in the budgets, and some
    optimum of the LP randomises in at most as many states as there are constraints."""
    problem = _as_kind(given, kind)
    affordable(problem)
    mdp, own = problem.mdp, solve(problem)
    yield from routes_agree(own)
    for j, price in enumerate(own.shadow_prices):
        for change in _CHANGES:
            limits = [
                (cost, budget + change * (i == j)) for i, (cost, budget) in enumerate(problem.constraints)
            ]
            moved, tangent = solve(problem.replace(constraints=limits)), own.objective + price * change
            scale, doubt = mdp.reward_scale, gap(own, moved)
            yield at_most(
                moved.objective, tangent, scale=scale, tolerance=1e-7, doubt=doubt, label="supergradient"
            )
    plain = LP(mdp, constraints=problem.constraints)
    if not is_multichain(plain):
        vertex = mdp.to_table(highs_point(plain, careful=True).occupancy)
        randomising = np.count_nonzero((vertex > 1e-12).sum(axis=1) > 1)
        yield at_most(randomising, len(problem.budgets), scale=1.0, label="states that randomise")


def _as_kind(problem: QREPS, kind: str) -> Problem:
    mdp, features, constraints = problem.mdp, problem.features, problem.constraints
    by_state = None if features is None else features[:: mdp.n_actions]
    match kind:
        case "LP":
            return LP(mdp, by_state, constraints)
        case "QLP":
            return QLP(mdp, features, constraints)
        case "REPS":
            return REPS(mdp, problem.eta, by_state, problem.ref_policy, constraints=constraints)
    return problem
