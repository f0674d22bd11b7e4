"""The talk's four failed ideas, each with the failure that the talk names."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from scipy import sparse

from lpmdp import programs
from lpmdp.claims.statements.claim import claim
from lpmdp.claims.statements.relations import Relation, assume, at_most, equal
from lpmdp.errors import NotConverged
from lpmdp.instances import families
from lpmdp.losses.logistic import logistic_bellman_error
from lpmdp.model import features
from lpmdp.model.flow import backup, inflow, outflow
from lpmdp.model.problems import QREPS, REPS, Regularised
from lpmdp.numerics.logspace import log, log_sum
from lpmdp.routes.general import whitened
from lpmdp.routes.lower import divergence
from lpmdp.routes.solve import solve
from lpmdp.theorems.comparing import CONIC, CONIC_PAIRS, MASSES, affordable, agree

if TYPE_CHECKING:
    from lpmdp.programs.program import Optimum, Program

P = TypeVar("P", bound=Regularised)
variant = partial(claim, source="talk", instances=30, max_pairs=CONIC_PAIRS)


def _normalised(problem: P) -> P:
    """With rewards up to 1 and orthogonal features, since a ``Program`` is solved as written."""
    affordable(problem)
    problem = problem if problem.basis is None else whitened(problem)[0]
    mdp, scale = problem.mdp, problem.mdp.reward_scale
    rates = {name: getattr(problem, name) * scale for name in ("eta", "alpha") if hasattr(problem, name)}
    return problem.replace(mdp=mdp.replace(rewards=mdp.to_table(mdp.rewards / scale)), **rates)


def _solved(program: "Program") -> "Optimum":
    """A point with a large error estimate can still confirm a value. Its doubt guards a refutation."""
    try:
        return program.solve()
    except NotConverged as failure:
        if failure.partial is None:
            raise
        return failure.partial


def _has_value(found: "Optimum", value: float, label: str, error: float = 0.0) -> Relation:
    return agree(found.objective, value, label, scale=1.0, tolerance=CONIC, doubt=10 * (found.error + error))


@variant(
    "variant.no-entropy",
    over=families.qreps_problems(),
    latex=r"\alpha = \infty \Rightarrow Q(x, a) = V(x), \qquad"
    r" Q - V = \frac{1}{\alpha} \log \frac{\pi}{\pi_{\mathrm{ref}}}",
    test="Q − V is weighted by the occupancy. At α = 1e4·η and 1e6·η, α(Q − V) is within 1% of "
    "REPS's log π/π_ref.",
)
def without_entropy_q_collapses(problem: QREPS) -> Iterator[Relation]:
    """Without H, a tabular Q(x, ·) collapses to V(x) and the value is REPS's.
    The action gap falls like 1/α."""
    problem = _normalised(problem)
    mdp, eta = problem.mdp, problem.eta
    reps = solve(REPS(mdp, eta, ref_policy=problem.ref_policy))
    primal, dual = map(_solved, programs.variants.no_entropy(problem))
    yield _has_value(primal, reps.objective, "primal = REPS")
    yield _has_value(dual, reps.objective, "dual = REPS")
    mu = np.exp(reps.log_occupancy)
    spread = mu @ np.abs(dual["q"] - dual["values"][mdp.pair_state])
    yield agree(spread, 0.0, "Q = V", scale=1 + 1 / eta, tolerance=MASSES, doubt=np.sqrt(dual.error))

    limit = np.where(mu > 0, reps.log_policy - problem.log_ref_policy, 0.0)
    for alpha in (1e4 * eta, 1e6 * eta):
        soft = problem.replace(alpha=alpha)
        G = logistic_bellman_error(soft, solve(soft).pair_q)
        distance = mu @ np.abs(alpha * (G.q - G.values[mdp.pair_state]) - limit)
        rounding = 1e-14 * alpha * np.abs(G.q).max()
        yield at_most(
            distance, 0.01 * mu @ np.abs(limit) + rounding, scale=1.0, tolerance=1e-7, label="gap ~ 1/α"
        )


@variant(
    "variant.joint-kl",
    over=families.qreps_problems("any"),
    latex=r"\min_{\theta, V} \frac{1}{\eta} \log \sum \mu_{\mathrm{ref}} e^{\eta \Delta} + \frac{1}{\alpha}"
    r" \log \sum d_{\mathrm{ref}} e^{\alpha (Q - EV)} + (1-\gamma) \langle \nu_0, V \rangle",
)
def joint_divergence_leaves_v_free(problem: QREPS) -> Iterator[Relation]:
    """With D(d‖d_ref) in place of H, V stays a free variable and the dual gains
    (1/α) log Σ d_ref·e^{α(Q − EV)}."""
    problem = _normalised(problem)
    mdp, log_ref = problem.mdp, problem.log_ref_occupancy
    primal, dual = map(_solved, programs.variants.joint_kl(problem))
    yield _has_value(primal, dual.objective, "primal = dual", dual.error)
    Q, V = dual["q"], dual["values"]
    usual = (
        log_sum(log_ref + problem.eta * (backup(mdp, V) - Q)) / problem.eta
        + (1 - mdp.discount) * mdp.initial @ V
    )
    extra = log_sum(log_ref + problem.alpha * (Q - V[mdp.pair_state])) / problem.alpha
    yield _has_value(primal, float(usual + extra), "primal = the closed form in θ and V", dual.error)


@variant(
    "variant.fully-relaxed",
    over=families.qreps_problems("any", parameters={"seed": range(2**31), "size": [1, 2, 3]}),
    latex=r"\min_{\Psi\vartheta \ge V_\theta} \frac{1}{\eta} \log \sum \mu_{\mathrm{ref}} e^{\eta \Delta}"
    r" + (1-\gamma) \langle \nu_0, \Psi\vartheta \rangle \ge \min_\theta G(\theta)",
    instances=25,
)
def relaxing_the_flow_only_loosens(problem: QREPS, seed: int, size: int) -> Iterator[Relation]:
    """Relaxing the flow by Ψ too gives min G with V = Ψϑ ≥ V_θ. Its value is at least Q-REPS's, and
    equal to it for tabular Ψ."""
    problem = _normalised(problem)
    S, value = problem.mdp.n_states, solve(problem).objective
    relaxed = programs.variants.fully_relaxed(problem, features.random(S, size, seed=seed))
    primal, dual = map(_solved, relaxed)
    yield _has_value(primal, dual.objective, "primal = dual", dual.error)
    doubt = 10 * primal.error * (primal.objective < value - CONIC)
    yield at_most(value, primal.objective, scale=1.0, tolerance=CONIC, doubt=doubt, label="Q-REPS ≤ relaxed")
    tabular = _solved(programs.variants.fully_relaxed(problem, sparse.eye_array(S)).primal)
    yield _has_value(tabular, value, "equal for tabular Ψ")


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
    problem = _normalised(problem)
    log_ref, log_mu = problem.log_ref_occupancy, solve(problem).log_occupancy
    radius = divergence(log_mu, log_ref) / 2
    assume(radius > 1e-4, "the rewards hardly move the occupancy, so no trust region is active")
    region = programs.variants.trust_region(problem, radius).solve()
    eta = 1 / float(region.multipliers["radius"])
    penalised = solve(problem.replace(eta=eta))
    # The solver prices its unmet flow at its own multipliers, which may be far smaller than the true ones.
    mu = region["occupancy"]
    unmet = abs(float(penalised.values @ (outflow(problem.mdp, mu) - inflow(problem.mdp, mu))))
    yield _has_value(region, penalised.objective + radius / eta, "same value as the penalty", unmet)
    doubt = np.sqrt(2 * eta * (region.error + unmet + CONIC))
    yield agree(
        mu,
        np.exp(penalised.log_occupancy),
        "same occupancy",
        scale=1.0,
        tolerance=1e-3,
        doubt=doubt,
    )

    moved = programs.variants.trust_region(_scaled(problem, 1e-6), radius).solve()["occupancy"]
    distance = divergence(log(moved.clip(0)), log_ref)
    yield agree(distance, radius, "tiny rewards move it by b", scale=1.0, tolerance=CONIC, doubt=doubt)
    tiny = 1e-4 / np.abs(log_mu[problem.allowed] - log_ref[problem.allowed]).max()
    near, nearer = (divergence(solve(_scaled(problem, s)).log_occupancy, log_ref) for s in (tiny, tiny / 2))
    yield equal(near / nearer, 4.0, tolerance=0.01, label="D ~ scale²")


def _scaled(problem: REPS, factor: float) -> REPS:
    return problem.replace(
        mdp=problem.mdp.replace(rewards=problem.mdp.to_table(factor * problem.mdp.rewards))
    )
