"""The talk's four failed ideas, each with the failure that the talk names."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import sparse
from scipy.special import logsumexp

from lpmdp import (
    QREPS,
    REPS,
    Relation,
    assume,
    at_most,
    claim,
    draws,
    equal,
    families,
    logistic_bellman_error,
    programs,
    solve,
)
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import backup, norm, relative_entropy
from lpmdp.theorems import limits
from lpmdp.theorems.routes import best_found

variant = partial(
    claim, source="talk", instances=30, inconclusive=limits.POOR_SOLVES, too_costly=limits.cone_programs
)


@variant(
    "variant.no-entropy",
    over=families.qreps_problems(),
    latex=r"\alpha = \infty \Rightarrow Q(x, a) = V(x), \qquad"
    r" Q - V = \frac{1}{\alpha} \log \frac{\pi}{\pi_{\mathrm{ref}}}",
    test="The dual falls as any Q(x, a) rises to V(x), so Q = V if putting V for Q keeps its value. "
    "At α = 1e4·η and 1e6·η, Q − V is within 1% of REPS's log(π/π_ref)/α, weighted by the occupancy.",
)
def without_entropy_q_collapses(problem: QREPS) -> Iterator[Relation]:
    """Without H, a tabular Q(x, ·) collapses to V(x) and the value is REPS's.
    The action gap falls like 1/α."""
    mdp, x = problem.mdp, problem.mdp.pair_state
    plain = REPS(mdp, problem.eta, ref_policy=problem.ref_policy)
    reps = solve(plain)
    mu = reps.occupancy[mdp.available]
    log_ratio = np.where(mu > 0, reps.log_policy - problem.log_ref_policy, 0)
    for alpha in (1e4 * problem.eta, 1e6 * problem.eta):
        soft = problem.replace(alpha=alpha)
        G, limit = logistic_bellman_error(soft, solve(soft).weights), log_ratio / alpha
        yield at_most(mu @ abs(G.q - G.values[x] - limit), mu @ abs(limit) / 100, label="gap ~ 1/α")
    primal, dual = (best_found(program.solve) for program in programs.variants.no_entropy(problem))
    yield equal(primal, reps, label="primal = REPS")
    yield equal(dual, reps, label="dual = REPS")
    collapsed = logistic_bellman_error(plain, dual["values"])
    yield equal(dual, collapsed.value, label="Q = V")


@variant(
    "variant.joint-kl",
    over=families.qreps_problems("any"),
    latex=r"\min_{\theta, V} \frac{1}{\eta} \log \sum \mu_{\mathrm{ref}} e^{\eta \Delta} + \frac{1}{\alpha}"
    r" \log \sum d_{\mathrm{ref}} e^{\alpha (Q - EV)} + (1-\gamma) \langle \nu_0, V \rangle",
)
def joint_divergence_leaves_v_free(problem: QREPS) -> Iterator[Relation]:
    """With D(d‖d_ref) in place of H, V stays a free variable and the dual gains
    (1/α) log Σ d_ref·e^{α(Q − EV)}."""
    mdp, eta, alpha, log_ref = problem.mdp, problem.eta, problem.alpha, problem.log_ref_occupancy
    primal, dual = (best_found(program.solve) for program in programs.variants.joint_kl(problem))
    yield equal(primal, dual, label="primal = dual")
    Q, V = dual["q"], dual["values"]
    usual = logsumexp(log_ref + eta * (backup(mdp, V)[mdp.available] - Q)) / eta
    extra = logsumexp(log_ref + alpha * (Q - V[mdp.pair_state])) / alpha
    yield equal(dual, usual + extra + (1 - mdp.discount) * mdp.initial @ V, label="dual = the closed form")


@variant(
    "variant.fully-relaxed",
    over=families.qreps_problems("any", parameters={"Psi": draws.features(3, constant=True)}),
    latex=r"\min_{\Psi\vartheta \ge V_\theta} \frac{1}{\eta} \log \sum \mu_{\mathrm{ref}} e^{\eta \Delta}"
    r" + (1-\gamma) \langle \nu_0, \Psi\vartheta \rangle \ge \min_\theta G(\theta)",
    instances=25,
)
def relaxing_the_flow_only_loosens(problem: QREPS, Psi: Floats) -> Iterator[Relation]:
    """Relaxing the flow by Ψ too gives min G with V = Ψϑ ≥ V_θ. Its value is at least Q-REPS's, and
    equal to it for tabular Ψ."""
    qreps = solve(problem)
    primal, dual = (best_found(program.solve) for program in programs.variants.fully_relaxed(problem, Psi))
    yield equal(primal, dual, label="primal = dual")
    yield at_most(qreps, primal, label="Q-REPS ≤ relaxed")
    tabular = programs.variants.fully_relaxed(problem, sparse.eye_array(problem.mdp.n_states))
    yield equal(best_found(tabular.primal.solve), qreps, label="equal for tabular Ψ")


def with_scaled_rewards(problem: REPS, factor: float) -> REPS:
    mdp = problem.mdp
    return problem.replace(mdp=mdp.replace(rewards=mdp.to_table(factor * mdp.rewards)))


def small_step(problem: REPS, factor: float) -> float:
    """D(μ‖μ_ref) for rewards times a tiny factor, summed so that its first-order terms need not cancel."""
    log_mu = solve(with_scaled_rewards(problem, factor)).log_occupancy
    log_ratio = np.where(np.isfinite(log_mu), log_mu - problem.log_ref_occupancy, 0)
    return np.sum(np.exp(log_mu) * (log_ratio + np.expm1(-log_ratio)))


@variant(
    "variant.trust-region",
    over=families.reps_problems("any", min_actions=2, rates=(0.5, 20)),
    latex=r"\max_{D(\mu \| \mu_{\mathrm{ref}}) \le b} \langle \mu, r \rangle"
    r" = \frac{b}{\eta} + \max_\mu \langle \mu, r \rangle - \frac{1}{\eta} D(\mu \| \mu_{\mathrm{ref}})",
    test="b is half the penalised step's D. With rewards a millionth as large the trust region still "
    "moves by b. Halving tiny rewards divides the penalised step's D by 4, to within 1%.",
    instances=25,
)
def trust_region_ignores_scale(problem: REPS) -> Iterator[Relation]:
    """An active trust region D(μ‖μ_ref) ≤ b equals the penalty at η = 1/multiplier. It ignores the scale of
    r, so tiny noise moves it the full b, while the penalised step's D shrinks as the scale squared."""
    D = partial(relative_entropy, q=problem.log_ref_occupancy, logs=True)
    log_mu = solve(problem).log_occupancy
    b = D(log_mu) / 2
    assume(b > 1e-4, "the rewards hardly move the occupancy, so no trust region is active")
    tiny = 1e-4 / norm((log_mu - problem.log_ref_occupancy)[np.isfinite(log_mu)])
    near, nearer = small_step(problem, tiny), small_step(problem, tiny / 2)
    yield at_most(abs(near / nearer - 4), 0.04, label="D ~ scale²")

    region = programs.variants.trust_region(problem, b).solve(or_best=True)
    eta = 1 / float(region.multipliers["radius"])
    penalised = solve(problem.replace(eta=eta))
    yield equal(region, penalised.objective + b / eta, label="same value as the penalty")
    yield equal(region["occupancy"], np.exp(penalised.log_occupancy), label="same occupancy")
    moved = programs.variants.trust_region(with_scaled_rewards(problem, 1e-6), b).solve(or_best=True)
    yield equal(D(np.log(moved["occupancy"].clip(0))), b, label="tiny rewards move it by b")
