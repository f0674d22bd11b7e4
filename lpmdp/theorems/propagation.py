"""How the errors ε_k = G_k(θ_k) − min G_k of K steps add up to Regret = Σ (R* − R(π_k)).

The answer depends on the next μ_ref: "on-policy" takes d^{π_k}, and "mirror" takes μ_θ. Each bound is checked
after every step, and starts from B₀ = D(d*‖μ₀)/η + H(d*‖π₀)/α.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.claims.statements.claim import Enclosure, claim
from lpmdp.claims.statements.relations import Relation, assume, at_most, equal
from lpmdp.errors import NotConverged
from lpmdp.instances import families
from lpmdp.instances.cases import Case, LossPoint, Run
from lpmdp.losses import logistic_bellman_error
from lpmdp.model.divergences import conditional_entropy, relative_entropy
from lpmdp.model.features import is_factored
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP, REPS
from lpmdp.solvers.dynamic import solve_dynamic
from lpmdp.solvers.steps import Step, theta_of
from lpmdp.theorems import witnesses
from lpmdp.theorems.bias import SEEDS
from lpmdp.theorems.inexact import ERRORS, marginal_ratio, run_with, shortened, talks_bound
from lpmdp.theorems.loss_shape import points
from lpmdp.theorems.moments import magnitude

LINEAR = ("factored", "factored", "tabular")
FACTORED = {"factored linear or tabular": lambda run: is_factored(run.problem.mdp, run.problem.basis)}
exact_runs = partial(families.runs, errors=0, transition_rewards=True)
inexact_runs = partial(families.runs, transition_rewards=True, parameters={"error": list(ERRORS), **SEEDS})
_EVERY_ERROR = "After every step, under one of: " + ", ".join(ERRORS) + "."
_REGRET = r"\mathrm{Regret} \le B_0 + \sum_k \varepsilon_k"
_TALK = _REGRET + r" + C_\gamma (\sqrt{\alpha}/(1-\gamma) + \sqrt{\eta}) \sum_k \sqrt{\varepsilon_k}"
_SHARP = _REGRET + r" + \frac{\mathrm{span}(r)}{1-\gamma} \sum_k \sqrt{\alpha \varepsilon_k/2}"


def regret_at_most(steps: list[Step], bound: ArrayLike, label: str = "") -> Relation:
    problem = steps[0].problem
    assume(
        steps[0].initial_bound < math.inf, "the reference gives no mass to an optimal pair, so B₀ is infinite"
    )
    scale = len(steps) * problem.mdp.reward_scale + 1 / problem.eta
    return at_most([step.regret for step in steps], bound, scale=scale, label=label)


def _under_every_error() -> list[Case]:
    run = witnesses.factored_run()
    run = run._replace(errors=np.full(run.errors.shape, [0.01, -0.01, 0.0]))
    return [Case(run, {"error": error, "seed": 0}) for error in ERRORS]


any_errors = partial(claim, assumes=FACTORED, examples=_under_every_error, instances=140, max_pairs=20_000)


@claim(
    "propagation.telescoping",
    over=points("any"),
    source="derived",
    latex=r"R^* - G(\theta) = \frac{D(d^*\|\mu_{\mathrm{ref}}) - D(d^*\|\mu_\theta)}{\eta}"
    r" + \frac{H(d^*\|\pi_{\mathrm{ref}}) - H(d^*\|\pi_\theta)}{\alpha}",
)
def shortfall_telescopes(point: LossPoint) -> Relation:
    """For any θ, R* − G(θ) = [D(d*‖μ_ref) − D(d*‖μ_θ)]/η + [H(d*‖π_ref) − H(d*‖π_θ)]/α."""
    problem, theta = point
    loss, best = logistic_bellman_error(problem, theta), solve_dynamic(LP(problem.mdp))
    assume(
        problem.allowed[np.isfinite(best.log_occupancy)].all(),
        "the reference gives no mass to an optimal pair",
    )
    D, H = (
        partial(relative_entropy, best.log_occupancy),
        partial(conditional_entropy, problem.mdp, best.log_occupancy),
    )
    progress = (D(problem.log_ref_occupancy) - D(loss.log_mu)) / problem.eta
    progress += (H(problem.log_ref_policy) - H(loss.log_policy)) / problem.alpha
    return equal(
        best.objective - loss.value, progress, scale=magnitude(loss) + 1 / problem.eta + 1 / problem.alpha
    )


@claim(
    "propagation.exact-tabular",
    over=exact_runs(criterion="both"),
    source="talk",
    latex=r"\mathrm{Regret} \le D(d^*\|\mu_0)/\eta + H(d^*\|\pi_0)/\alpha",
    instances=100,
    max_pairs=50_000,
    test="Regret ≤ B₀ after every step, for Q-REPS and for REPS.",
)
def exact_steps_have_bounded_regret(run: Run) -> Iterator[Relation]:
    """Exact tabular steps have Regret ≤ B₀, which is the O(1/K) rate. For REPS, Regret ≤ D(d*‖μ₀)/η."""
    reps = REPS(run.problem.mdp, run.problem.eta, ref_policy=run.problem.ref_policy)
    for problem in (run.problem, reps):
        steps = run_with(run._replace(problem=problem), "on-policy", "none")
        yield regret_at_most(steps, steps[0].initial_bound, type(problem).__name__)


@claim(
    "propagation.monotone",
    over=exact_runs(LINEAR, criterion="both"),
    source="derived",
    latex=r"R(\pi_{k-1}) \le R(\pi_k)",
    assumes=FACTORED,
    instances=100,
    max_pairs=50_000,
)
def exact_steps_never_lose(run: Run) -> Relation:
    """With exact on-policy steps on a factored linear model, the return never falls."""
    mdp = run.problem.mdp
    start = np.exp(run.problem.log_ref_occupancy) @ mdp.rewards
    returns = [start, *(step.expected_return for step in run_with(run, "on-policy", "none"))]
    return at_most(returns[:-1], returns[1:], scale=mdp.reward_scale)


@any_errors(
    "propagation.mirror",
    over=inexact_runs(LINEAR, rewards=(0, 1)),
    source="talk",
    latex=_TALK,
    test=f"{_EVERY_ERROR} C_γ is often infinite, so the check takes its least possible value, 1.",
)
def talks_bound_holds_for_mirror_descent(run: Run, error: str, seed: int) -> Relation:
    """With the mirror reference and any errors, Regret ≤ B₀ + Σ ε_k + C_γ (√α/(1−γ) + √η) Σ √ε_k."""
    steps = run_with(shortened(run), "mirror", error, seed)
    return regret_at_most(steps, talks_bound(steps, 1.0))


@any_errors(
    "propagation.mirror-sharp",
    over=inexact_runs(LINEAR),
    source="derived",
    latex=_SHARP,
    test=_EVERY_ERROR,
)
def sharp_bound_holds_for_mirror_descent(run: Run, error: str, seed: int) -> Relation:
    """With the mirror reference and any errors, Regret ≤ B₀ + Σ ε_k + (span(r)/(1−γ)) Σ √(αε_k/2)."""
    steps = run_with(shortened(run), "mirror", error, seed)
    return regret_at_most(steps, [step.sharp_bound for step in steps])


@any_errors(
    "propagation.on-policy-drift",
    over=inexact_runs(LINEAR),
    source="derived",
    latex=_SHARP + r" + \frac{1}{\eta} \sum_{k<K} [D(d^*\|d^{\pi_k}) - D(d^*\|\mu_{\theta_k})]",
    test=_EVERY_ERROR,
)
def on_policy_runs_pay_for_their_drift(run: Run, error: str, seed: int) -> Relation:
    """On-policy, the sharp bound holds after adding the drift (1/η) Σ_{k<K} [D(d*‖d^{π_k}) − D(d*‖μ_θk)]."""
    steps = run_with(shortened(run), "on-policy", error, seed)
    return regret_at_most(steps, [step.bound for step in steps])


def _finite_ratio(mdp: MDP) -> float:
    ratio = marginal_ratio(mdp)
    assume(ratio < math.inf, "some policy avoids a state that another visits, so C_γ is infinite")
    return ratio


def _enclose_on_policy_run(run: Run, error: str = "none", seed: int = 0) -> tuple[Enclosure, Enclosure]:
    """The regret and the talk's bound. Steps in floats are never exact, so the ε terms always count."""
    from lpmdp.certify.runs import certify_run, exactly_factored

    steps, problem = run_with(run, "on-policy", error, seed), exactly_factored(run.problem)
    if problem is None:
        raise NotConverged("No model within rounding error of this one is exactly factored.")
    enclosed = certify_run(
        problem, [step.theta for step in steps], [theta_of(step.solution) for step in steps]
    )
    return enclosed.regret, enclosed.bound


@claim(
    "propagation.on-policy-factored",
    over=exact_runs("factored", rewards=(0, 1)),
    source="talk",
    expected="refuted",
    latex=r"\mathrm{Regret} \le B_0",
    assumes=FACTORED,
    examples=lambda: [witnesses.factored_run()],
    rigorous=_enclose_on_policy_run,
    instances=40,
    max_pairs=1000,
)
def exact_on_policy_steps_have_bounded_regret(run: Run) -> Relation:
    """With exact on-policy steps on a factored linear model, Regret ≤ B₀."""
    _finite_ratio(run.problem.mdp)  # or the talk's bound would read B₀ + ∞·0
    steps = run_with(run, "on-policy", "none")
    return regret_at_most(steps[-1:], steps[0].initial_bound)


@claim(
    "propagation.on-policy-inexact",
    over=inexact_runs(rewards=(0, 1)),
    source="talk",
    expected="refuted",
    latex=_TALK,
    examples=witnesses.lazy_run,
    rigorous=_enclose_on_policy_run,
    instances=40,
    max_pairs=1000,
    test="C_γ is the largest ratio between two policies' state marginals, from 2S solves.",
)
def talks_bound_holds_on_policy(run: Run, error: str, seed: int) -> Relation:
    """On-policy, tabular and with any errors, Regret ≤ B₀ + Σ ε_k + C_γ (√α/(1−γ) + √η) Σ √ε_k."""
    ratio = _finite_ratio(run.problem.mdp)
    steps = run_with(run, "on-policy", error, seed)
    return regret_at_most(steps[-1:], talks_bound(steps, ratio)[-1])
