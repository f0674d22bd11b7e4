"""Factored linear models, P = ΦM and r = Φθ_r, under both criteria."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from lpmdp.claims.statements.claim import claim
from lpmdp.claims.statements.relations import Relation, equal
from lpmdp.instances import families
from lpmdp.model.features import is_factored
from lpmdp.model.flow import backup, inflow, outflow
from lpmdp.model.mdp import MDP
from lpmdp.model.point import is_multichain
from lpmdp.model.problems import LP, QLP, QREPS
from lpmdp.numerics.arrays import dense
from lpmdp.routes.solve import solve
from lpmdp.theorems.comparing import LINEAR, same_objective

_PROBLEMS = families.qreps_problems("factored", criterion="both", min_actions=2)
_FACTORED = {
    "a factored model with fewer features than the tabular ones": lambda problem: (
        problem.basis is not None and is_factored(problem.mdp, problem.basis)
    )
}


@claim(
    "factored.dual-realisability",
    over=_PROBLEMS,
    source="talk",
    latex=r"Q^\pi \in \mathrm{span}\, \Phi",
    assumes=_FACTORED,
    instances=60,
)
def action_values_are_linear(problem: QREPS) -> Relation:
    """In a factored linear model, every policy's Q lies in the span of Φ."""
    mdp, Phi = problem.mdp, dense(problem.basis)
    Pi = sparse.csr_array((np.exp(problem.log_ref_policy), np.arange(mdp.n_pairs), mdp.pair_offsets))
    discount = mdp.discount if mdp.criterion == "discounted" else None
    chain = MDP(Pi @ mdp.sparse_transitions, (Pi @ mdp.rewards)[:, None], discount, criterion=mdp.criterion)
    evaluated = solve(LP(chain))
    Q = backup(
        mdp,
        evaluated.values,
        mdp.rewards if evaluated.gains is None else mdp.rewards - mdp.transitions @ evaluated.gains,
    )
    return equal(
        Phi @ np.linalg.lstsq(Phi, Q)[0], Q, scale=max(mdp.reward_scale, np.abs(Q).max()), tolerance=1e-8
    )


@claim(
    "factored.primal-realisability",
    over=_PROBLEMS.with_parameters(seed=range(2**31)),
    source="talk",
    latex=r"\Phi^\top d = \Phi^\top \mu \Rightarrow E^\top d = \gamma P^\top d + (1-\gamma)\nu_0,"
    r" \quad \langle d, r \rangle = \langle \mu, r \rangle",
    assumes=_FACTORED | {"one recurrent class": lambda problem: not is_multichain(LP(problem.mdp))},
    test="The feasible points are a vertex for random rewards, and the Q-REPS solution in the interior.",
    instances=40,
    max_pairs=2_000,
)
def feasible_points_are_occupancies(problem: QREPS, seed: int) -> Iterator[Relation]:
    """In a factored linear model, every feasible d of the relaxed Q-form is an occupancy with
    ⟨d, r⟩ = ⟨μ, r⟩, so the relaxation's value is R*."""
    mdp = problem.mdp
    other = mdp.replace(rewards=np.random.default_rng(seed).standard_normal(mdp.available.shape))
    for feasible in (solve(QLP(other, problem.features)), solve(problem)):
        assert feasible.log_d is not None
        mu, d = np.exp(feasible.log_occupancy), np.exp(feasible.log_d)
        yield equal(outflow(mdp, d), inflow(mdp, d), scale=1.0, label="d is a flow")
        yield equal(
            d @ mdp.rewards, mu @ mdp.rewards, scale=mdp.reward_scale, tolerance=LINEAR, label="same return"
        )
    yield same_objective(solve(QLP(mdp, problem.features)), solve(LP(mdp)), "relaxed value = R*")
