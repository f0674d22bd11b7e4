"""Learning when the rewards change from step to step, and planning optimistically in an uncertain model."""

import numpy as np

from lpmdp import MDP, REPS, Relation, at_most, claim, draws, equal, families, programs, solve
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import inner, occupancy, optimal_values, relative_entropy, span
from lpmdp.theorems import limits


@claim(
    "online.reps",
    over=families.reps_problems(
        parameters={"rewards": draws.sequence(draws.table(), (1, 6)), "comparator": draws.policy()}
    ),
    source="literature",
    after="Zimin, Neu",
    latex=r"\sum_k \langle d - \mu_k, r_k \rangle \le D(d \| \mu_1)/\eta"
    r" + \eta \sum_k \mathrm{span}(r_k)^2/8",
    instances=40,
    max_pairs=50_000,
)
def online_reps_has_small_regret(problem: REPS, rewards: Floats, comparator: Floats) -> Relation:
    """REPS with a new reward at each step has, for any flow d,
    Σ ⟨d − μ_k, r_k⟩ ≤ D(d‖μ₁)/η + η Σ span(r_k)²/8."""
    mdp, eta, policy = problem.mdp, problem.eta, problem.ref_policy
    d = occupancy(mdp, comparator)
    regret, bound = 0, relative_entropy(np.log(d[mdp.available]), problem.log_ref_occupancy, logs=True) / eta
    for r in rewards:
        regret = regret + inner(d - occupancy(mdp, policy), r)
        bound = bound + eta * span(r[mdp.available]) ** 2 / 8
        policy = solve(REPS(mdp.replace(rewards=r), eta, ref_policy=policy)).policy
    return at_most(regret, bound)


def extended_values(mdp: MDP, epsilon: float) -> Floats:
    """The fixed point of extended value iteration, which moves mass ε of each row from the worst next states
    to the best. Each round solves the model that is best for the last V, so it ends within finitely many."""
    P, V, tried = mdp.to_arrays()[0], optimal_values(mdp), []
    while (order := np.argsort(V).tolist()) not in tried:
        tried.append(order)
        below = np.maximum(P[..., order].cumsum(axis=-1)[..., :-1] - epsilon, 0).clip(0, 1)
        V = optimal_values(
            mdp.replace(transitions=np.diff(below, prepend=0, append=1)[..., np.argsort(order)])
        )
    return V


@claim(
    "optimism.duality",
    over=families.mdps(parameters={"epsilon": (0, 1)}),
    source="literature",
    after="Neu, Pike-Burke",
    latex=r"\max_{q :\, \mathrm{TV}(P_q, P) \le \varepsilon} \langle q, r \rangle"
    r" = (1-\gamma) \langle \nu_0, V_{\mathrm{extended}} \rangle",
    instances=20,
    inconclusive=limits.POOR_SOLVES,
    max_pairs=120,
)
def optimism_in_models_is_optimism_in_values(mdp: MDP, epsilon: float) -> Relation:
    """The LP over joint flows q(x, a, x′) whose rows lie within total variation ε of P has the value of
    extended value iteration."""
    import cvxpy as cp

    P, q = mdp.to_arrays()[0][mdp.available], cp.Variable((mdp.n_pairs, mdp.n_states), nonneg=True)
    mu = cp.sum(q, axis=1)
    rules = {
        "flow": mdp.flow.E.T @ mu == mdp.discount * cp.sum(q, axis=0) + mdp.flow.source,
        "near": cp.sum(cp.abs(q - cp.multiply(P, mu[:, None])), axis=1) <= 2 * epsilon * mu,
    }
    best = programs.Program(cp.Maximize(mdp.rewards @ mu), rules, {"q": q}, mdp.reward_scale).solve()
    return equal(best, (1 - mdp.discount) * mdp.initial @ extended_values(mdp, epsilon))
