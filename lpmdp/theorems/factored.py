"""Factored linear models, P = ΦM and r = Φθ_r, under a discount and under average reward."""

from collections.abc import Iterator

import numpy as np

from lpmdp import LP, QLP, QREPS, Relation, claim, draws, equal, families, features, solve
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import backup, bias, flow_residual, gain, next_values, projection, q_values

PROBLEMS = families.qreps_problems("factored", criterion="both", min_actions=2)
FACTORED = {
    "a factored model with fewer features than the tabular ones": lambda problem: (
        problem.basis is not None and features.is_factored(problem.mdp, problem.basis)
    )
}


@claim(
    "factored.dual-realisability",
    over=PROBLEMS,
    source="talk",
    latex=r"Q^\pi \in \mathrm{span}\, \Phi",
    assumes=FACTORED,
    instances=60,
)
def action_values_are_linear(problem: QREPS) -> Relation:
    """In a factored linear model, every policy's Q lies in the span of Φ."""
    mdp, policy, Phi = problem.mdp, problem.ref_policy, np.asanyarray(problem.basis)
    if mdp.flow.has_gain:
        Q = (backup(mdp, bias(mdp, policy)) - next_values(mdp, gain(mdp, policy)))[mdp.available]
    else:
        Q = q_values(mdp, policy)[mdp.available]
    return equal(projection(Phi, Q), Q)


@claim(
    "factored.primal-realisability",
    over=PROBLEMS.with_parameters(direction=draws.table(-1, 1)),
    source="talk",
    latex=r"\Phi^\top d = \Phi^\top \mu \Rightarrow E^\top d = \gamma P^\top d + (1-\gamma)\nu_0,"
    r" \quad \langle d, r \rangle = \langle \mu, r \rangle",
    assumes=FACTORED,
    test="The feasible points are a vertex in a drawn direction, and the Q-REPS solution in the interior.",
    instances=40,
    max_pairs=2_000,
)
def feasible_points_are_occupancies(problem: QREPS, direction: Floats) -> Iterator[Relation]:
    """In a factored linear model, every feasible d of the relaxed Q-form is an occupancy with
    ⟨d, r⟩ = ⟨μ, r⟩, so the relaxation's value is R*."""
    mdp, r = problem.mdp, problem.mdp.to_table(problem.mdp.rewards)
    for feasible in (solve(problem), solve(QLP(mdp.replace(rewards=direction), problem.features))):
        yield equal(flow_residual(mdp, feasible.mirror), 0, label="d is a flow")
        yield equal(np.sum(feasible.mirror * r), np.sum(feasible.occupancy * r), label="same return")
    yield equal(solve(QLP(mdp, problem.features)), solve(LP(mdp)), label="relaxed value = R*")
