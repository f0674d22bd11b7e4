"""Penalties on the policy: the conditional entropy H ("soft"), and the squared distance ("sparse")."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import MDP, QREPS, Convex, Relation, at_most, claim, draws, equal, families, penalties, solve
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    backup,
    conditional_entropy,
    expected_return,
    mean,
    norm,
    occupancy,
    optimal_return,
    project_on_simplex,
    relative_entropy,
    soft_greedy,
    soft_values,
)
from lpmdp.theorems import limits
from lpmdp.theorems.examples import bandit, case
from lpmdp.theorems.routes import routes_agree

known = partial(claim, source="literature", instances=40)
WITH_RATE = families.mdps(parameters={"alpha": draws.rate()})
WITH_REFERENCE = WITH_RATE.with_parameters(reference=draws.policy(positive=True))


@known(
    "soft.convex",
    over=families.mdps(
        parameters={
            "first": draws.table(0, 1),
            "second": draws.table(0, 1),
            "reference": draws.policy(positive=True),
            "t": (0, 1),
        }
    ),
    after="Neu, Jonsson, Gómez",
    latex=r"H((1-t)d + td' \| \pi) \le (1-t) H(d \| \pi) + t H(d' \| \pi)",
)
def conditional_entropy_is_convex(
    mdp: MDP, first: Floats, second: Floats, reference: Floats, t: float
) -> Relation:
    """The conditional entropy H(d‖π) is convex in d."""
    H = partial(conditional_entropy, policy=reference)
    return at_most(H((1 - t) * first + t * second), (1 - t) * H(first) + t * H(second))


@known(
    "soft.duality",
    over=WITH_REFERENCE,
    after="Neu, Jonsson, Gómez",
    latex=r"\max_\mu \langle \mu, r \rangle - H(\mu \| \pi_{\mathrm{ref}})/\alpha"
    r" = (1-\gamma) \langle \nu_0, V_{\mathrm{soft}} \rangle",
    instances=15,
    inconclusive=limits.POOR_SOLVES,
    too_costly=limits.cone_programs,
)
def soft_duality(mdp: MDP, alpha: float, reference: Floats) -> Iterator[Relation]:
    """With the entropy penalty, primal = dual = (1−γ)⟨ν₀, V⟩ at the soft Bellman fixed point."""
    problem = Convex(mdp, penalties.entropy(alpha, reference))
    at_fixed_point = (1 - mdp.discount) * mdp.initial @ soft_values(mdp, alpha, reference)
    yield equal(solve(problem), at_fixed_point, label="our solver = the fixed point")
    yield from routes_agree(problem)


@known(
    "soft.limit",
    over=families.qreps_problems(),
    source="derived",
    latex=r"0 \le R_{\mathrm{soft}} - \min G \le D(\mu_{\mathrm{soft}} \| \mu_{\mathrm{ref}})/\eta",
)
def qreps_tends_to_the_soft_problem(problem: QREPS) -> Iterator[Relation]:
    """The value with the entropy penalty exceeds tabular Q-REPS's by between 0 and D(μ_soft‖μ_ref)/η."""
    soft = solve(Convex(problem.mdp, penalties.entropy(problem.alpha, problem.ref_policy)))
    excess = soft.objective - solve(problem).objective
    D = relative_entropy(soft.log_occupancy, problem.log_ref_occupancy, logs=True)
    yield at_most(0, excess, label="lower")
    yield at_most(excess, D / problem.eta, label="upper")


@known(
    "soft.bias",
    over=WITH_RATE,
    after="Geist, Scherrer, Pietquin",
    latex=r"0 \le R^* - R_{\mathrm{soft}} \le \log(A)/\alpha",
    tight=True,
    examples=lambda: [case(bandit([1, 0]), alpha=8.0)],
)
def entropy_costs_little(mdp: MDP, alpha: float) -> Iterator[Relation]:
    """With a uniform π_ref, the value with the entropy penalty lies between 0 and log(A)/α below R*."""
    cost = optimal_return(mdp) - (1 - mdp.discount) * mdp.initial @ soft_values(mdp, alpha)
    yield at_most(0, cost, label="lower")
    yield at_most(cost, np.log(mdp.n_actions) / alpha, label="upper")


@known(
    "soft.suboptimality",
    over=WITH_REFERENCE.with_parameters(policy=draws.policy()),
    after="Mei et al.",
    latex=r"R_{\mathrm{soft}} - R(\pi) + H(d^\pi \| \pi_{\mathrm{ref}})/\alpha"
    r" = H(d^\pi \| \pi_{\mathrm{soft}})/\alpha",
)
def soft_shortfall_is_a_divergence(mdp: MDP, alpha: float, reference: Floats, policy: Floats) -> Relation:
    """Any π falls short of the value with the entropy penalty, its own included, by H(d^π‖π_soft)/α."""
    soft, d = solve(Convex(mdp, penalties.entropy(alpha, reference))), occupancy(mdp, policy)
    earned = expected_return(mdp, policy) - conditional_entropy(d, reference) / alpha
    H = conditional_entropy(np.log(d), mdp.to_table(soft.log_policy, -np.inf), logs=True)
    return equal(soft.objective - earned, H / alpha)


@known(
    "soft.boltzmann",
    over=WITH_RATE.with_parameters(Q=draws.table(), other=draws.table()),
    after="Asadi, Littman",
    expected="refuted",
    latex=r"\|\mathrm{boltz}(Q) - \mathrm{boltz}(Q')\| \le \|Q - Q'\|, \quad"
    r" \mathrm{boltz}(Q) = \sum_a e^{\alpha Q} Q \big/ \sum_a e^{\alpha Q}",
    examples=lambda: [case(bandit([0, 0]), alpha=1.0, Q=[[2, 0]], other=[[3, -1]])],
)
def boltzmann_mean_is_a_non_expansion(mdp: MDP, alpha: float, Q: Floats, other: Floats) -> Relation:
    """The Boltzmann-weighted mean of Q is a non-expansion, as log-sum-exp is.

    It is not: widening the gap between two actions also moves weight to the better one.
    """
    first, second = (mean(soft_greedy(table, alpha, mdp.available), table) for table in (Q, other))
    return at_most(norm(first - second), norm(Q - other))


@known(
    "sparse.duality",
    over=WITH_REFERENCE,
    after="Lee, Choi, Oh",
    latex=r"V = \max_\pi \langle \pi, r + \gamma P V \rangle - \|\pi - \pi_{\mathrm{ref}}\|_2^2/2\alpha",
    test="The maximiser is the projection of π_ref + αQ on the simplex.",
    instances=15,
    inconclusive=limits.POOR_SOLVES,
    too_costly=limits.cone_programs,
)
def sparse_duality(mdp: MDP, alpha: float, reference: Floats) -> Iterator[Relation]:
    """With the sparse penalty, primal = dual = (1−γ)⟨ν₀, V⟩ at the fixed point of its Bellman equation."""
    problem = Convex(mdp, penalties.sparse(alpha, reference))
    own = solve(problem)
    Q = backup(mdp, own.values)
    policy = project_on_simplex(reference + alpha * Q)
    backed_up = mean(policy, Q) - ((policy - reference) ** 2).sum(axis=1) / (2 * alpha)
    yield equal(own.values, backed_up, label="V is the fixed point")
    yield equal(own, (1 - mdp.discount) * mdp.initial @ backed_up, label="our solver = the fixed point")
    yield from routes_agree(problem)


@known(
    "sparse.bias",
    over=WITH_RATE,
    after="Lee, Choi, Oh",
    latex=r"0 \le R^* - R_{\mathrm{sparse}} \le (1 - 1/A)/2\alpha",
    tight=True,
    examples=lambda: [case(bandit([1, 0]), alpha=2.0)],
)
def sparse_penalty_costs_little(mdp: MDP, alpha: float) -> Iterator[Relation]:
    """With a uniform π_ref, the value with the sparse penalty lies between 0 and (1 − 1/A)/2α below R*."""
    cost = optimal_return(mdp) - solve(Convex(mdp, penalties.sparse(alpha))).objective
    yield at_most(0, cost, label="lower")
    yield at_most(cost, (1 - 1 / mdp.n_actions) / (2 * alpha), label="upper")
