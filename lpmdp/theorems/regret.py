"""How the errors ε_k = G_k(θ_k) − min G_k of K steps add up to Regret = Σ (R* − R(π_k)).

The answer depends on the next μ_ref: "on-policy" takes d^{π_k}, and "mirror" takes μ_θ. Each bound is checked
after every step, and starts from B₀ = D(d*‖μ₀)/η + H(d*‖π₀)/α.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from lpmdp import (
    LP,
    REPS,
    Relation,
    Step,
    assume,
    at_most,
    claim,
    equal,
    families,
    features,
    iterate,
    logistic_bellman_error,
    solve,
)
from lpmdp.instances.cases import Case, LossPoint, Run
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities import (
    conditional_entropy,
    expected_return,
    relative_entropy,
    span,
)
from lpmdp.theorems import limits
from lpmdp.theorems.examples import case
from lpmdp.theorems.inexact import ERRORS, marginal_ratio, run_with, shortened, talks_bound
from lpmdp.theorems.loss_shape import points
from lpmdp.theorems.sampling_bias import SEEDS
from lpmdp.theorems.witnesses import factored_run, lazy_run

LINEAR = ("factored", "factored", "tabular")  # named twice, to be drawn twice as often
FACTORED = {
    "factored linear or tabular": lambda run: features.is_factored(run.problem.mdp, run.problem.basis)
}
exact_runs = partial(families.runs, errors=0, transition_rewards=True)
inexact_runs = partial(families.runs, transition_rewards=True, parameters={"error": list(ERRORS), **SEEDS})
_REGRET = r"\mathrm{Regret} \le B_0 + \sum_k \varepsilon_k"
_TALK = _REGRET + r" + C_\gamma (\sqrt{\alpha}/(1-\gamma) + \sqrt{\eta}) \sum_k \sqrt{\varepsilon_k}"
_SHARP = _REGRET + r" + \frac{\mathrm{span}(r)}{1-\gamma} \sum_k \sqrt{\alpha \varepsilon_k/2}"
_EVERY_ERROR = "After every step, under one of: " + ", ".join(ERRORS) + "."


def regrets(steps: list[Step]) -> Floats:
    """The regret after each step."""
    assume(steps[0].initial_bound < math.inf, "the reference leaves out an optimal pair, so B₀ is infinite")
    return np.array([step.regret for step in steps])


def sharp_bound(steps: list[Step], rate: float) -> Floats:
    """B₀ + Σ ε_k + (span(r)/(1−γ)) Σ √(rate·ε_k/2) after each step. The rate is α, or η for REPS."""
    mdp, errors = steps[0].problem.mdp, np.array([step.error for step in steps])
    reach = span(mdp.rewards) / (1 - mdp.discount)
    return steps[0].initial_bound + np.cumsum(errors + reach * np.sqrt(rate * errors / 2))


def _under_every_error() -> list[Case]:
    run = factored_run()._replace(errors=np.full((12, 3), [0.01, -0.01, 0.0]))
    return [case(run, error=error, seed=0) for error in ERRORS]


any_errors = partial(
    claim, examples=_under_every_error, instances=140, max_pairs=20_000, too_costly=limits.limit_loss
)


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
    G, best = logistic_bellman_error(problem, theta), solve(LP(problem.mdp))
    table = partial(problem.mdp.to_table, fill=-np.inf)

    def distance(log_mu: Floats, log_policy: Floats) -> float:
        D = relative_entropy(best.log_occupancy, log_mu, logs=True)
        H = conditional_entropy(table(best.log_occupancy), table(log_policy), logs=True)
        return D / problem.eta + H / problem.alpha

    before = distance(problem.log_ref_occupancy, problem.log_ref_policy)
    assume(before < math.inf, "the reference gives no mass to an optimal pair")
    return equal(best.objective - G.value, before - distance(G.log_mu, G.log_policy))


@claim(
    "propagation.exact-tabular",
    over=exact_runs(criterion="both"),
    source="talk",
    latex=r"\mathrm{Regret} \le D(d^*\|\mu_0)/\eta + H(d^*\|\pi_0)/\alpha",
    max_pairs=50_000,
    test="Regret ≤ B₀ after every step, for Q-REPS and for REPS.",
)
def exact_steps_have_bounded_regret(run: Run) -> Iterator[Relation]:
    """Exact tabular steps have Regret ≤ B₀, which is the O(1/K) rate. For REPS, Regret ≤ D(d*‖μ₀)/η."""
    reps = REPS(run.problem.mdp, run.problem.eta, ref_policy=run.problem.ref_policy)
    for problem in (run.problem, reps):
        steps = list(iterate(problem, run.steps))
        yield at_most(regrets(steps), steps[0].initial_bound, label=type(problem).__name__)


@claim(
    "propagation.monotone",
    over=exact_runs(LINEAR, criterion="both"),
    source="derived",
    latex=r"R(\pi_{k-1}) \le R(\pi_k)",
    assumes=FACTORED,
    max_pairs=50_000,
)
def exact_steps_never_lose(run: Run) -> Relation:
    """With exact on-policy steps on a factored linear model, the return never falls."""
    start = expected_return(run.problem.mdp, run.problem.ref_policy)
    returns = [start, *(step.expected_return for step in iterate(run.problem, run.steps))]
    return at_most(returns[:-1], returns[1:])


@any_errors(
    "propagation.mirror",
    over=inexact_runs(LINEAR, rewards=(0, 1)),
    source="talk",
    latex=_TALK,
    assumes=FACTORED,
    test=f"{_EVERY_ERROR} C_γ is often infinite, so the check takes its least possible value, 1.",
)
def talks_bound_holds_for_mirror_descent(run: Run, error: str, seed: int) -> Relation:
    """With the mirror reference and any errors, Regret ≤ B₀ + Σ ε_k + C_γ (√α/(1−γ) + √η) Σ √ε_k."""
    steps = run_with(shortened(run), "mirror", error, seed)
    return at_most(regrets(steps), talks_bound(steps, 1))


@any_errors(
    "propagation.mirror-sharp",
    over=inexact_runs(LINEAR),
    source="derived",
    latex=_SHARP,
    assumes=FACTORED,
    test=_EVERY_ERROR,
)
def sharp_bound_holds_for_mirror_descent(run: Run, error: str, seed: int) -> Relation:
    """With the mirror reference and any errors, Regret ≤ B₀ + Σ ε_k + (span(r)/(1−γ)) Σ √(αε_k/2)."""
    steps = run_with(shortened(run), "mirror", error, seed)
    return at_most(regrets(steps), sharp_bound(steps, run.problem.alpha))


@any_errors(
    "propagation.on-policy-drift",
    over=inexact_runs(LINEAR),
    source="derived",
    latex=_SHARP + r" + \frac{1}{\eta} \sum_{k<K} [D(d^*\|d^{\pi_k}) - D(d^*\|\mu_{\theta_k})]",
    assumes=FACTORED,
    test=_EVERY_ERROR,
)
def on_policy_runs_pay_for_their_drift(run: Run, error: str, seed: int) -> Relation:
    """On-policy, the sharp bound holds after adding the drift (1/η) Σ_{k<K} [D(d*‖d^{π_k}) − D(d*‖μ_θk)]."""
    steps = run_with(shortened(run), "on-policy", error, seed)
    drift = np.cumsum([0, *(step.drift for step in steps[:-1])])
    return at_most(regrets(steps), sharp_bound(steps, run.problem.alpha) + drift)


@claim(
    "propagation.on-policy-factored",
    over=exact_runs("factored", rewards=(0, 1)),
    source="talk",
    expected="refuted",
    latex=r"\mathrm{Regret} \le B_0",
    assumes=FACTORED,
    examples=lambda: [factored_run()],
    instances=40,
    max_pairs=1000,
)
def exact_on_policy_steps_have_bounded_regret(run: Run) -> Relation:
    """With exact on-policy steps on a factored linear model, Regret ≤ B₀."""
    assume(marginal_ratio(run.problem.mdp) < math.inf, "C_γ is infinite, so the talk's bound is B₀ + ∞·0")
    steps = list(iterate(run.problem, run.steps, "on-policy"))
    return at_most(regrets(steps)[-1], steps[0].initial_bound)


@claim(
    "propagation.on-policy-inexact",
    over=inexact_runs(rewards=(0, 1)),
    source="talk",
    expected="refuted",
    latex=_TALK,
    examples=lazy_run,
    instances=40,
    max_pairs=1000,
    test="C_γ is the largest ratio between two policies' state marginals, from 2S solves.",
)
def talks_bound_holds_on_policy(run: Run, error: str, seed: int) -> Relation:
    """On-policy, tabular and with any errors, Regret ≤ B₀ + Σ ε_k + C_γ (√α/(1−γ) + √η) Σ √ε_k."""
    ratio = marginal_ratio(run.problem.mdp)
    assume(ratio < math.inf, "some policy avoids a state that another visits, so C_γ is infinite")
    steps = run_with(run, "on-policy", error, seed)
    return at_most(regrets(steps)[-1], talks_bound(steps, ratio)[-1])


@any_errors(
    "reps.propagation",
    over=inexact_runs(kind=REPS),
    source="derived",
    after="the talk's remark that its guarantees mostly also hold for REPS",
    latex=r"\mathrm{Regret} \le D(d^*\|\mu_0)/\eta + \sum_k \varepsilon_k"
    r" + \frac{\mathrm{span}(r)}{1-\gamma} \sum_k \sqrt{\eta \varepsilon_k/2}",
    examples=tuple,
    instances=40,
    test=_EVERY_ERROR,
)
def sharp_bound_holds_for_reps(run: Run, error: str, seed: int) -> Relation:
    """Tabular REPS with the mirror reference and any errors has
    Regret ≤ D(d*‖μ₀)/η + Σ ε_k + (span(r)/(1−γ)) Σ √(ηε_k/2)."""
    steps = run_with(shortened(run), "mirror", error, seed)
    return at_most(regrets(steps), sharp_bound(steps, run.problem.eta))
