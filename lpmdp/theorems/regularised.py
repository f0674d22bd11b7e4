"""REPS and Q-REPS: duality, the closed forms, and the exponent in the policy update."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from lpmdp.claims.statements.claim import claim
from lpmdp.claims.statements.relations import Relation, at_most, equal
from lpmdp.instances import families
from lpmdp.losses.logistic import logistic_bellman_error
from lpmdp.model.flow import bellman_error, inflow, outflow
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import QREPS, REPS, Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import log_sum, segment_log_sum, tilt
from lpmdp.routes.solve import solve
from lpmdp.theorems.comparing import CONIC, CONIC_PAIRS, MASSES, agree, by_cvxpy, gap, routes_agree

conic_claim = partial(claim, source="talk", instances=40, max_pairs=CONIC_PAIRS)


def weights(solution: Solution) -> Floats:
    """θ, which is Q or V itself in a tabular problem."""
    if solution.theta is not None:
        return solution.theta
    return solution.pair_q if solution.problem.q_form else solution.values


def same_masses(found: Floats, predicted: Floats, rate: float, duality_gap: float, label: str) -> Relation:
    """By Pinsker's inequality, a point within ε of the optimal value is within √(2·rate·ε) of the optimum."""
    return agree(found, predicted, label, scale=1.0, tolerance=MASSES, doubt=np.sqrt(2 * rate * duality_gap))


def _sharp_primal(problem: Regularised) -> Solution:
    """Masses need a smaller gap than values do. A large model has small masses, and dear solves."""
    return by_cvxpy(problem, "primal", margin=1e3 if problem.mdp.n_pairs < 200 else 10)


def _duality(problem: Regularised) -> Iterator[Relation]:
    own = solve(problem)
    yield from routes_agree(own)
    if problem.on_policy:  # otherwise the minimum may lie at infinity
        G = logistic_bellman_error(problem, weights(own))
        scale = problem.mdp.reward_scale + 1e-5 * np.abs(G.q).max()
        yield equal(G.value, own.objective, scale=scale, label="the closed form at our solver's θ")


@conic_claim(
    "reps.duality",
    over=families.reps_problems("any", reference="any"),
    latex=r"\max_\mu \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \| \mu_{\mathrm{ref}}) = \min_V"
    r" \frac{1}{\eta} \log \sum \mu_{\mathrm{ref}} e^{\eta \delta} + (1-\gamma) \langle \nu_0, V \rangle",
)
def reps_duality(problem: REPS) -> Iterator[Relation]:
    """The REPS primal, its conic dual and the minimum of its closed-form dual are equal."""
    return _duality(problem)


@conic_claim(
    "reps.closed-form",
    over=families.reps_problems("any"),
    latex=r"\mu^* \propto \mu_{\mathrm{ref}} \, e^{\eta (r + \gamma P V - E V)}",
)
def reps_closed_form(problem: REPS) -> Relation:
    """The REPS primal's solution is μ_ref·e^{ηδ}, normalised, at the dual's minimiser."""
    primal, V = _sharp_primal(problem), solve(problem).values
    logs = problem.log_ref_occupancy + problem.eta * bellman_error(problem.mdp, V)
    mu = np.exp(logs - log_sum(logs))
    return same_masses(np.exp(primal.log_occupancy), mu, problem.eta, gap(primal), "μ* ∝ μ_ref e^{ηδ}")


@conic_claim(
    "qreps.duality",
    over=families.qreps_problems("any", reference="any"),
    latex=r"\max_{\mu, d} \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \| \mu_{\mathrm{ref}})"
    r" - \frac{1}{\alpha} H(d \| \pi_{\mathrm{ref}}) = \min_\theta G(\theta)",
)
def qreps_duality(problem: QREPS) -> Iterator[Relation]:
    """The Q-REPS primal, its conic dual and the minimum of the logistic Bellman error are equal."""
    return _duality(problem)


@conic_claim(
    "qreps.closed-form",
    over=families.qreps_problems("any"),
    latex=r"(\mu^*, d^*) = (\mu_{\theta^*}, d_{\theta^*})",
    test="θ* is not unique, so the multiplier of Φᵀμ = Φᵀd must minimise G. That of the flow must equal V_θ, "
    "weighted by each state's mass.",
)
def qreps_closed_form(problem: QREPS) -> Iterator[Relation]:
    """The Q-REPS primal's solution is (μ_θ, d_θ) at θ*, and θ* and V_θ* are its constraints' multipliers."""
    mdp, primal = problem.mdp, _sharp_primal(problem)
    G, mu = logistic_bellman_error(problem, weights(solve(problem))), np.exp(primal.log_occupancy)
    d, doubt = mu if primal.log_d is None else np.exp(primal.log_d), gap(primal)
    yield same_masses(mu, G.mu, problem.eta, doubt, "μ* = μ_θ")
    yield same_masses(d, G.d, 2 * (problem.eta + problem.alpha), doubt, "d* = d_θ")
    at_multiplier, scale = logistic_bellman_error(problem, weights(primal)), mdp.reward_scale
    yield agree(at_multiplier.value, G.value, "θ* is a multiplier", scale=scale, tolerance=CONIC, doubt=doubt)
    miss, scale = outflow(mdp, d) @ np.abs(primal.values - at_multiplier.values), scale + 1 / problem.alpha
    yield agree(
        miss, 0.0, "V_θ* is a multiplier", scale=scale, tolerance=MASSES, doubt=np.sqrt(scale * doubt)
    )


@claim(
    "qreps.tabular-reduction",
    over=families.qreps_problems(),
    source="derived",
    latex=r"\min G = \min_V \frac{1}{\eta} \log \sum \nu_{\mathrm{ref}} e^{\eta A}"
    r" + (1-\gamma) \langle \nu_0, V \rangle,"
    r" \quad A = \frac{1}{\beta} \log \sum_a \pi_{\mathrm{ref}} e^{\beta \delta}",
    test="Both losses are convex, so each is at its minimum where its gradient vanishes.",
)
def tabular_reduction(problem: QREPS) -> Iterator[Relation]:
    """Tabular Q-REPS reduces to one unknown per state, with the same value and the policy π_ref·e^{βδ}."""
    mdp, own, eta = problem.mdp, solve(problem), problem.eta
    beta, V = 1 / (1 / eta + 1 / problem.alpha), own.values
    log_pi, beta_A = tilt(problem.log_ref_policy, beta * bellman_error(mdp, V), mdp.pair_offsets)
    log_nu_ref = segment_log_sum(problem.log_ref_occupancy, mdp.pair_offsets)
    log_nu, eta_loss = tilt(log_nu_ref, eta * beta_A / beta, np.array([0, mdp.n_states]))
    reduced, mu = (
        eta_loss[0] / eta + (1 - mdp.discount) * (mdp.initial @ V),
        np.exp(log_nu[mdp.pair_state] + log_pi),
    )

    G, visited = logistic_bellman_error(problem, own.pair_q), np.isfinite(problem.log_ref_occupancy)
    rounding = 1 + 1e-5 * (eta + problem.alpha) * np.abs(V).max()  # of an exponent, in units of the tolerance
    yield equal(outflow(mdp, mu), inflow(mdp, mu), scale=rounding, label="V minimises the reduced loss")
    yield equal(G.gradient, 0.0, scale=rounding, label="Q minimises G")
    yield equal(reduced, G.value, scale=mdp.reward_scale + 1e-5 * np.abs(V).max(), label="same value")
    yield equal(np.exp(log_pi[visited]), G.pi[visited], scale=rounding, label="same policy")


def _unequal_rates() -> list[QREPS]:
    """One state and rewards (1, 0). The primal's odds of action 0 are e^{2/3}, and the slide's e^{1/3}."""
    return [QREPS(MDP([[[1], [1]]], [[1, 0]], 0.5), eta=1.0, alpha=2.0)]


def _rigorous_update(problem: QREPS) -> Any:
    from lpmdp.certify.statements import update_with_eta

    return update_with_eta(problem, weights(solve(problem)))


@claim(
    "qreps.update-with-eta",
    over=families.qreps_problems("any"),
    source="talk",
    expected="refuted",
    latex=r"\pi^* \propto \pi_{\mathrm{ref}} \, e^{\eta Q_{\theta^*}}",
    examples=_unequal_rates,
    rigorous=_rigorous_update,
    instances=30,
)
def update_with_eta(problem: QREPS) -> Relation:
    """The slide's update π ∝ π_ref·e^{ηQ} gives the primal's policy. The true exponent is α."""
    mdp, own = problem.mdp, solve(problem)
    log_update = tilt(problem.log_ref_policy, problem.eta * own.pair_q, mdp.pair_offsets)[0]
    differences = np.abs(np.exp(log_update) - np.exp(own.log_policy))[np.isfinite(own.log_occupancy)]
    return at_most(
        differences.max(), 0.0, scale=1.0, tolerance=1e-6, label="largest difference in probability"
    )
