"""Penalties on the occupancy, D_f(μ‖μ_ref)/η with D_f = Σ μ_ref f(μ/μ_ref), and δ = r + γPV − EV.

The formulas here are written apart from those of ``lpmdp.penalties``, which they check.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import kl_div

from lpmdp import MDP, REPS, Convex, Relation, at_most, claim, draws, equal, families, penalties, solve
from lpmdp.instances.cases import Case
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    bellman_error,
    expected_return,
    inner,
    mean,
    next_variance,
    occupancy,
    optimal_policy,
    optimal_return,
)
from lpmdp.theorems import limits
from lpmdp.theorems.examples import case
from lpmdp.theorems.routes import routes_agree

known = partial(claim, source="literature", instances=40)
TERMS = {  # μ_ref f(μ/μ_ref)
    "kl": lambda mu, ref: kl_div(mu, ref),
    "chi_squared": lambda mu, ref: (mu - ref) ** 2 / (2 * ref),
    "reverse_kl": lambda mu, ref: kl_div(ref, mu),
    "hellinger": lambda mu, ref: (np.sqrt(mu) - np.sqrt(ref)) ** 2,
}
SLOPES = {  # f′(w), the inverse of f*′, from log w
    "kl": lambda log_w: log_w,
    "chi_squared": lambda log_w: np.expm1(log_w),
    "reverse_kl": lambda log_w: -np.expm1(-log_w),
    "hellinger": lambda log_w: -np.expm1(-log_w / 2),
}
# A tabular REPS problem supplies a model, η and an on-policy reference. ``name`` chooses f.
WITH_DIVERGENCE = families.reps_problems(
    parameters={"name": ["kl", "chi_squared", "reverse_kl", "hellinger"]}
)


def with_divergence(reps: REPS, name: str) -> Convex:
    """The reference is passed as logarithms, since a far state's mass may be below the smallest float."""
    divergence = getattr(penalties, name)(reps.eta).bind(reps.mdp)
    return Convex(reps.mdp, divergence.moved_to(reps.log_ref_occupancy))


@known(
    "divergence.duality",
    over=WITH_DIVERGENCE,
    after="Nachum, Dai",
    latex=r"\max_\mu \langle \mu, r \rangle - D_f(\mu \| \mu_{\mathrm{ref}})/\eta = \min_V (1-\gamma)"
    r" \langle \nu_0, V \rangle + \frac{1}{\eta} \sum \mu_{\mathrm{ref}} f^*(\eta\delta)",
    test="The closed form is checked as ηδ = f′(μ/μ_ref), weighted by μ, and as ηδ ≤ f′(0) where μ is 0.",
    instances=24,
    inconclusive=limits.POOR_SOLVES,
    too_costly=limits.cone_programs,
)
def divergence_duality(reps: REPS, name: str) -> Iterator[Relation]:
    """For the KL, χ², reverse KL and Hellinger divergences, primal = dual and μ = μ_ref f*′(ηδ)."""
    problem, used = with_divergence(reps, name), reps.ref_occupancy > 0
    own = solve(problem)
    mu, ref, delta = own.occupancy[used], reps.ref_occupancy[used], bellman_error(reps.mdp, own.values)[used]
    slope = SLOPES[name](reps.mdp.to_table(own.log_occupancy)[used] - np.log(ref)) / reps.eta
    yield equal(mu * delta, mu * slope, label="ηδ = f′(μ/μ_ref) where μ > 0")
    yield at_most(ref * delta, ref * slope, label="ηδ ≤ f′(μ/μ_ref)")
    yield from routes_agree(problem)


@known(
    "divergence.bias",
    over=WITH_DIVERGENCE,
    source="derived",
    latex=r"R^* - R(\pi) \le D_f(d^* \| \mu_{\mathrm{ref}})/\eta",
)
def divergence_costs_little(reps: REPS, name: str) -> Relation:
    """The policy that solves the problem with an f-divergence has R* − R(π) ≤ D_f(d*‖μ_ref)/η."""
    mdp, policy = reps.mdp, solve(with_divergence(reps, name)).policy
    d, ref = occupancy(mdp, optimal_policy(mdp)), reps.ref_occupancy
    D = TERMS[name](d[d + ref > 0], ref[d + ref > 0]).sum()
    return at_most(optimal_return(mdp) - expected_return(mdp, policy), D / reps.eta)


def _coin_toss() -> list[Case]:
    """f* is a parabola above −1, so the bound is met wherever ηδ stays there."""
    return [case(REPS(MDP(np.full((2, 1, 2), 0.5), [[0], [0]], 0.5), eta=0.5), V=[1, 0])]


@known(
    "divergence.sampling-bias",
    over=families.reps_problems(parameters={"V": draws.values()}),
    after="Lee et al. (OptiDICE)",
    latex=r"0 \le \frac{1}{\eta} \mathbb{E}\,[f^*(\eta\hat\delta) - f^*(\eta\delta)]"
    r" \le \frac{\eta\gamma^2}{2} \mathbb{E}_{\mu_{\mathrm{ref}}} \mathrm{Var}\, V(x')",
    tight=True,
    examples=_coin_toss,
    too_costly=limits.dense_arrays,
)
def one_next_state_inflates_the_dual(reps: REPS, V: Floats) -> Iterator[Relation]:
    """With one next state inside f*, the χ² dual is too large by between 0 and (ηγ²/2) E_μref Var V(x′)."""
    mdp, eta, ref, (P, r) = reps.mdp, reps.eta, reps.ref_occupancy, reps.mdp.to_arrays()
    sampled = (r - V[:, None])[..., None] + mdp.discount * V

    def dual(y: Floats, weights: Floats) -> float:
        return inner(weights, np.maximum(1 + eta * y, 0) ** 2 - 1) / (2 * eta)

    bias = dual(sampled, ref[..., None] * P) - dual(mean(P, sampled), ref)
    yield at_most(0, bias, label="lower")
    yield at_most(bias, eta * mdp.discount**2 / 2 * inner(ref, next_variance(mdp, V)), label="upper")
