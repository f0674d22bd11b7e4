"""Concave objectives of the occupancy. R*(g) is the optimal return for the reward g."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import MDP, Convex, Relation, at_most, claim, draws, equal, families, penalties, programs, solve
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import inner, norm, occupancy, optimal_policy, optimal_return
from lpmdp.theorems import limits
from lpmdp.theorems.examples import bandit, case

known = partial(claim, source="literature", instances=15)


@known(
    "convex.fenchel",
    over=families.mdps(parameters={"eta": draws.rate(), "cost": draws.table()}),
    after="Zahavy et al.",
    latex=r"\max_\mu \langle \mu, r \rangle - \Omega(\mu) = \min_c R^*(r - c) + \Omega^*(c)",
    test="Ω is the χ² divergence from the uniform distribution over the pairs, over η. Any drawn c gives at "
    "least the optimum, and the gradient of Ω at the solution gives it exactly.",
    instances=30,
)
def fenchel_duality(mdp: MDP, eta: float, cost: Floats) -> Iterator[Relation]:
    """A convex MDP is a game against a cost: max ⟨μ, r⟩ − Ω(μ) = min over c of R*(r − c) + Ω*(c)."""
    uniform, r = mdp.available / mdp.n_pairs, mdp.to_table(mdp.rewards)
    best = solve(Convex(mdp, penalties.chi_squared(eta, uniform)))

    def dual(c: Floats) -> float:
        conjugate = inner(uniform, np.maximum(1 + eta * c, 0) ** 2 - 1) / (2 * eta)
        return optimal_return(mdp.replace(rewards=r - c)) + conjugate

    yield at_most(best.objective, dual(cost), label="any c")
    yield equal(best.objective, dual((mdp.n_pairs * best.occupancy - 1) / eta), label="c = ∇Ω(μ*)")


@known(
    "convex.frank-wolfe",
    over=families.mdps(parameters={"target": draws.table(0, 1), "first": draws.policy()}),
    after="Hazan et al.",
    latex=r"\max F - F(\mu_k) \le \frac{4}{k+2}, \quad"
    r" F(\mu) = \langle \mu, r \rangle - \|\mu - \mathrm{target}\|_2^2/2",
    test="After each of the first 8 steps.",
    inconclusive=limits.POOR_SOLVES,
    too_costly=limits.cone_programs,
)
def frank_wolfe_converges(mdp: MDP, target: Floats, first: Floats) -> Iterator[Relation]:
    """On ⟨μ, r⟩ − ‖μ − target‖₂²/2, k ≥ 1 Frank-Wolfe steps of size 2/(k+2), counted from 0, leave at most
    4/(k+2). Each step solves an ordinary MDP."""
    import cvxpy as cp

    best = solve(Convex(mdp, lambda mu: cp.sum_squares(mu - target) / 2))
    r, mu = mdp.to_table(mdp.rewards), occupancy(mdp, first)
    for k in range(1, 9):
        vertex = occupancy(mdp, optimal_policy(mdp.replace(rewards=r - (mu - target))))
        mu = mu + 2 / (k + 1) * (vertex - mu)
        left = best.objective - (inner(mu, r) - norm(mu - target, 2) ** 2 / 2)
        yield at_most(left, 4 / (k + 2), label=f"k = {k}")


@known(
    "convex.deterministic",
    over=families.mdps(max_states=4, parameters={"policy": draws.policy()}),
    after="Hazan et al.",
    expected="refuted",
    latex=r"F(d^\pi) \le \max_{\sigma \text{ deterministic}} F(d^\sigma)",
    test="F(μ) = ⟨μ, r⟩ − ‖μ‖₂²/2, and every deterministic policy is tried.",
    examples=lambda: [case(bandit([0, 0]), policy=[[0.5, 0.5]])],
    max_pairs=18,
)
def concave_objective_has_a_deterministic_optimum(mdp: MDP, policy: Floats) -> Relation:
    """A concave objective has a deterministic optimal policy.

    It need not: a strictly concave objective can prefer a mixture to every vertex.
    """

    def F(policy: Floats) -> float:
        d = occupancy(mdp, policy)
        return inner(d, mdp.to_table(mdp.rewards) - d / 2)

    choices = itertools.product(*map(np.flatnonzero, mdp.available))
    return at_most(F(policy), np.max([F(np.array(actions)) for actions in choices]))


@known(
    "convex.imitation",
    over=families.mdps(parameters={"Phi": draws.features(pairs=True), "expert": draws.table(0, 1)}),
    after="Syed, Bowling, Schapire",
    latex=r"\min_\mu \|\Phi^\top \mu - b\| = \max_{\|w\|_1 \le 1} \langle w, b \rangle - R^*(\Phi w)",
    test="b is the features' mean under a drawn table. The best w comes from a linear program, and R*(Φw) "
    "from dynamic programming.",
    too_costly=limits.linear_programs,
)
def imitation_is_a_game(mdp: MDP, Phi: Floats, expert: Floats) -> Relation:
    """Matching features is a game against a reward: the least ‖Φᵀμ − b‖ over the flows is the largest
    ⟨w, b⟩ − R*(Φw) over ‖w‖₁ ≤ 1."""
    import cvxpy as cp

    b, flow, rows = expert.ravel() @ Phi / (expert.sum() or 1), mdp.flow, Phi[mdp.available.ravel()]
    mu, w, V = cp.Variable(mdp.n_pairs, nonneg=True), cp.Variable(len(b)), cp.Variable(mdp.n_states)
    flows = {"flow": flow.outflow(mu) == flow.inflow(mu)}
    closest = programs.Program(cp.Maximize(-cp.norm_inf(rows.T @ mu - b)), flows, {"mu": mu}).solve()
    rules = {"ball": cp.norm1(w) <= 1, "bellman": flow.backup(V, rows @ w) <= flow.E @ V}
    best = programs.Program(cp.Maximize(w @ b - flow.source @ V), rules, {"w": w}).solve()["w"]
    return equal(
        -closest.objective, best @ b - optimal_return(mdp.replace(rewards=mdp.to_table(rows @ best)))
    )
