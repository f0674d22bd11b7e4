"""Evaluating a policy with features, or from another policy's data."""

from functools import partial

import numpy as np

from lpmdp import MDP, NotApplicable, Relation, at_most, claim, draws, equal, families
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    backup,
    expected_return,
    inner,
    mean,
    norm,
    occupancy,
    policy_values,
    projection,
    stationary_distribution,
    td_fixed_point,
)
from lpmdp.theorems.examples import case, deterministic

known = partial(claim, source="literature", instances=60)
WITH_POLICY = families.mdps(parameters={"policy": draws.policy()})
_TD = r"\|V_{\mathrm{TD}} - V^\pi\|_\nu \le \|\Pi_\nu V^\pi - V^\pi\|_\nu / \sqrt{1 - \gamma^2}"
_SWAP = deterministic([[1], [0]], [[1], [0]], discount=0.8)
_SINK = deterministic([[1], [1]], [[1], [0]], discount=0.75)


def td_is_nearly_the_projection(mdp: MDP, policy: Floats, Psi: Floats, nu: Floats) -> Relation:
    """In the ℓ₂ norm with weights ν, the TD fixed point's error is at most the projection's over √(1−γ²)."""
    V = policy_values(mdp, policy)
    td_error = norm(td_fixed_point(mdp, policy, Psi, nu) - V, 2, nu)
    return at_most(td_error, norm(projection(Psi, V, nu) - V, 2, nu) / np.sqrt(1 - mdp.discount**2))


@known(
    "td.on-policy",
    over=WITH_POLICY.with_parameters(Psi=draws.features()),
    after="Tsitsiklis, Van Roy",
    latex=_TD,
    tight=True,
    examples=lambda: [case(_SWAP, policy=[[1], [1]], Psi=[[1], [0.5]])],
)
def on_policy_td(mdp: MDP, policy: Floats, Psi: Floats) -> Relation:
    """In the norm of the stationary distribution, the TD fixed point's error is at most the projection's
    over √(1−γ²)."""
    return td_is_nearly_the_projection(mdp, policy, Psi, stationary_distribution(mdp, policy))


@known(
    "td.off-policy",
    over=WITH_POLICY.with_parameters(Psi=draws.features(), nu=draws.distribution(positive=True)),
    after="Kolter",
    expected="refuted",
    latex=_TD,
    examples=lambda: [case(_SINK, policy=[[1], [1]], Psi=[[0.5], [1]], nu=[0.5, 0.5])],
)
def off_policy_td(mdp: MDP, policy: Floats, Psi: Floats, nu: Floats) -> Relation:
    """In the norm of any distribution, the TD fixed point's error is at most the projection's over √(1−γ²).

    Off-policy the error has no bound, and the fixed point may not exist.
    """
    try:
        return td_is_nearly_the_projection(mdp, policy, Psi, nu)
    except np.linalg.LinAlgError:
        raise NotApplicable("the projected Bellman equation has no unique solution") from None


@known(
    "dice.ratio",
    over=WITH_POLICY.with_parameters(weights=draws.table(0.01, 1)),
    after="Nachum et al.",
    latex=r"Q^* = \arg\min \frac{1}{2} \langle \mu_{\mathrm{ref}}, (Q - \gamma P^\pi Q)^2 \rangle"
    r" - (1-\gamma) \langle \nu_0 \pi, Q \rangle"
    r" \Rightarrow Q^* - \gamma P^\pi Q^* = d^\pi/\mu_{\mathrm{ref}}",
    test="The minimiser solves the normal equations. Both sides are multiplied by μ_ref.",
    max_pairs=1000,
)
def dual_dice(mdp: MDP, policy: Floats, weights: Floats) -> Relation:
    """DualDICE: the Q that minimises ⟨μ_ref, (Q − γP^πQ)²⟩/2 − (1−γ)⟨ν₀π, Q⟩ has Q − γP^πQ = d^π/μ_ref."""
    pairs, x = mdp.available, mdp.pair_state
    mu_ref, pi = weights[pairs] / weights.sum(), policy[pairs]
    residual = np.eye(mdp.n_pairs) - mdp.discount * mdp.to_arrays()[0][pairs][:, x] * pi
    Q = np.linalg.solve(residual.T * mu_ref @ residual, (1 - mdp.discount) * mdp.initial[x] * pi)
    return equal(mu_ref * (residual @ Q), occupancy(mdp, policy)[pairs])


@known(
    "dice.doubly-robust",
    over=WITH_POLICY.with_parameters(mu=draws.table(0, 1), Q=draws.table()),
    after="Uehara, Huang, Jiang",
    latex=r"\langle \mu, \Delta \rangle + (1-\gamma) \langle \nu_0 \pi, Q \rangle - R(\pi)"
    r" = \langle \mu - d^\pi, \Delta \rangle",
)
def doubly_robust(mdp: MDP, policy: Floats, mu: Floats, Q: Floats) -> Relation:
    """The doubly robust estimate errs by the product of two errors: with Δ = r + γP^πQ − Q,
    ⟨μ, Δ⟩ + (1−γ)⟨ν₀π, Q⟩ − R(π) = ⟨μ − d^π, Δ⟩."""
    V = mean(policy, Q)
    errors = backup(mdp, V) - Q
    estimate = inner(mu, errors) + (1 - mdp.discount) * mdp.initial @ V
    return equal(estimate - expected_return(mdp, policy), inner(mu - occupancy(mdp, policy), errors))
