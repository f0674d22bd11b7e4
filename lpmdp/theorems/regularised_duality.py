"""REPS and Q-REPS: duality, the closed forms, and the exponent in the policy update."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.special import logsumexp, softmax

from lpmdp import QREPS, REPS, Relation, claim, equal, families, logistic_bellman_error, solve
from lpmdp.quantities import bellman_error, flow_residual, soft_greedy, soft_maximum
from lpmdp.theorems import limits
from lpmdp.theorems.examples import bandit
from lpmdp.theorems.routes import solved_three_ways

conic_claim = partial(
    claim, source="talk", instances=40, inconclusive=limits.POOR_SOLVES, too_costly=limits.cone_programs
)


def three_values_agree(problem: REPS | QREPS) -> Iterator[Relation]:
    """The CVXPY primal, the CVXPY dual, and the closed-form dual at its minimum."""
    own, primal, dual = solved_three_ways(problem)
    yield equal(primal, own, label="primal = our solver")
    yield equal(dual, own, label="dual = our solver")
    if problem.on_policy:  # otherwise the minimum may lie at infinity
        G = logistic_bellman_error(problem, own.weights)
        yield equal(primal, G.value, label="primal = the closed form at our solver's θ")


@conic_claim(
    "reps.duality",
    over=families.reps_problems("any", reference="any"),
    latex=r"\max_\mu \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \| \mu_{\mathrm{ref}}) = \min_V"
    r" \frac{1}{\eta} \log \sum \mu_{\mathrm{ref}} e^{\eta \delta} + (1-\gamma) \langle \nu_0, V \rangle",
)
def reps_duality(problem: REPS) -> Iterator[Relation]:
    """The REPS primal, its conic dual and the minimum of its closed-form dual are equal."""
    yield from three_values_agree(problem)


@conic_claim(
    "reps.closed-form",
    over=families.reps_problems("any"),
    latex=r"\mu^* \propto \mu_{\mathrm{ref}} \, e^{\eta (r + \gamma P V - E V)}",
)
def reps_closed_form(problem: REPS) -> Relation:
    """The REPS primal's solution is μ_ref·e^{ηδ}, normalised, at the dual's minimiser."""
    mdp = problem.mdp
    delta = bellman_error(mdp, solve(problem).values)[mdp.available]
    mu = softmax(problem.log_ref_occupancy + problem.eta * delta)
    return equal(solve(problem, "primal").occupancy[mdp.available], mu)


@conic_claim(
    "qreps.duality",
    over=families.qreps_problems("any", reference="any"),
    latex=r"\max_{\mu, d} \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \| \mu_{\mathrm{ref}})"
    r" - \frac{1}{\alpha} H(d \| \pi_{\mathrm{ref}}) = \min_\theta G(\theta)",
)
def qreps_duality(problem: QREPS) -> Iterator[Relation]:
    """The Q-REPS primal, its conic dual and the minimum of the logistic Bellman error are equal."""
    yield from three_values_agree(problem)


@conic_claim(
    "qreps.closed-form",
    over=families.qreps_problems("any"),
    latex=r"(\mu^*, d^*) = (\mu_{\theta^*}, d_{\theta^*})",
    test="θ* is not unique, so the multiplier of Φᵀμ = Φᵀd must minimise G. That of the flow must equal V_θ, "
    "weighted by each state's mass.",
)
def qreps_closed_form(problem: QREPS) -> Iterator[Relation]:
    """The Q-REPS primal's solution is (μ_θ, d_θ) at θ*, and θ* and V_θ* are its constraints' multipliers."""
    mdp, primal, own = problem.mdp, solve(problem, "primal"), solve(problem)
    primal = primal.unmasked or primal  # with the multipliers at rarely visited states too
    G = logistic_bellman_error(problem, own.weights)
    yield equal(primal.occupancy, mdp.to_table(G.mu), label="μ* = μ_θ")
    yield equal(primal.mirror, mdp.to_table(G.d), label="d* = d_θ")
    at_multiplier, nu = logistic_bellman_error(problem, primal.weights), primal.mirror.sum(axis=1)
    yield equal(at_multiplier.value, own, label="θ* is a multiplier")
    yield equal(nu * primal.values, nu * at_multiplier.values, label="V_θ* is a multiplier")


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
    """Tabular Q-REPS reduces to one unknown per state, with the same value and the policy π_ref·e^{βδ},
    where 1/β = 1/η + 1/α."""
    mdp, own, eta = problem.mdp, solve(problem), problem.eta
    beta, delta = 1 / (1 / eta + 1 / problem.alpha), bellman_error(mdp, own.values)
    A, policy = soft_maximum(delta, beta, problem.ref_policy), soft_greedy(delta, beta, problem.ref_policy)
    log_nu = np.logaddexp.reduce(mdp.to_table(problem.log_ref_occupancy, -np.inf), axis=1) + eta * A
    reduced = logsumexp(log_nu) / eta + (1 - mdp.discount) * mdp.initial @ own.values
    G, visited = logistic_bellman_error(problem, own.weights), problem.ref_occupancy > 0
    yield equal(
        flow_residual(mdp, softmax(log_nu)[:, None] * policy), 0, label="V minimises the reduced loss"
    )
    yield equal(G.gradient, 0, label="Q minimises G")
    yield equal(reduced, G.value, label="same value")
    yield equal(policy[visited], mdp.to_table(G.pi)[visited], label="same policy")


@claim(
    "qreps.update-with-eta",
    over=families.qreps_problems("any"),
    source="talk",
    expected="refuted",
    latex=r"\pi^* \propto \pi_{\mathrm{ref}} \, e^{\eta Q_{\theta^*}}",
    # The primal's odds of action 0 are e^{2/3}, and the slide's are e^{1/3}.
    examples=lambda: [QREPS(bandit([1, 0]), eta=1.0, alpha=2.0)],
    instances=30,
)
def update_with_eta(problem: QREPS) -> Relation:
    """The slide's update π ∝ π_ref·e^{ηQ} gives the primal's policy.

    That is true only if α = η. The exponent should be α.
    """
    solution = solve(problem)
    update = soft_greedy(solution.q_values, problem.eta, problem.ref_policy)
    visited = problem.ref_occupancy > 0
    return equal(update[visited], solution.policy[visited])
