"""Each exact counterpart against the float function that it stands for. The two share no solver."""

import numpy as np
import pytest

import lpmdp
from lpmdp import LP, QLP, QREPS, REPS, draws, families, iterate, losses, solve
from lpmdp import quantities as q
from lpmdp.arithmetic.arrays import objects
from lpmdp.arithmetic.obstacles import Undecided
from lpmdp.arithmetic.precision import working_precision
from lpmdp.claims.exact.generic import floats
from lpmdp.claims.exact.reading import read
from lpmdp.claims.exact.rebinding import Rebinder
from lpmdp.instances.sources import Seeded

MILD = {"max_states": 4, "max_discount": 0.9, "reward_scales": (1.0,), "masks": True}
RATES = {"rates": (0.1, 3), "skew": 0.05, **MILD}


def vocabulary(mdp, V, policy, Phi, nu):
    d, Q = q.occupancy(mdp, policy), q.q_values(mdp, policy)
    yield from (d, Q, q.advantages(mdp), q.optimal_return(mdp), q.bellman(mdp, V), q.bellman(mdp, V, policy))
    yield from (q.policy_of(mdp, d), q.flow_residual(mdp, policy), q.next_variance(mdp, V), q.norm(V, 2, nu))
    yield from (
        q.soft_values(mdp, 2),
        q.soft_greedy(Q, 0.5, policy),
        q.project_on_simplex(Q),
        q.entropy(policy),
    )
    yield from (q.conditional_entropy(d, q.uniform_policy(mdp)), q.relative_entropy(d, policy))
    yield from (
        q.projection(Phi, V, nu),
        q.td_fixed_point(mdp, policy, Phi, nu),
        q.norm(V - q.best_fit(Phi, V)),
    )
    yield from (q.gain(mdp), q.bias(mdp, policy), q.stationary_distribution(mdp, policy), q.diameter(mdp))
    yield from q.value_iteration(mdp, V, steps=2)
    yield from q.policy_mirror_descent(mdp, policy, steps=2)
    yield q.policy_values(mdp, list(q.policy_iteration(mdp, policy))[-1])
    yield q.optimal_values(mdp.replace(rewards=np.exp(mdp.to_arrays()[1])))


def any_criterion(mdp, policy):
    best = solve(LP(mdp))
    yield from (best.objective, q.expected_return(mdp, policy), q.expected_return(mdp, best.policy))
    yield from (q.occupancy(mdp, policy), mdp.flow.rewards, mdp.flow.source, *mdp.to_arrays())
    yield solve(LP(mdp.replace(initial=np.eye(mdp.n_states)[0]))).objective
    if not mdp.flow.has_gain:
        yield from (best.values, q.bellman(mdp, best.values), q.q_values(mdp, policy))


def linear(problem):
    found = solve(problem)
    yield found.objective
    yield q.inner(found.occupancy, problem.mdp.to_arrays()[1])
    yield (
        1 - problem.mdp.discount
    ) * problem.mdp.initial @ found.values + found.shadow_prices @ problem.budgets


def regularised(problem):
    found = solve(problem)
    yield from (found.objective, found.occupancy, found.mirror, found.policy, problem.ref_occupancy)
    yield found.shadow_prices
    # With features the float solver leaves a constant open.
    shift = 0 if problem.features is None else problem.mdp.initial @ found.values
    yield found.values - shift
    yield found.q_values - shift * (1 if problem.q_form else problem.mdp.discount)


def at_theta(point):
    for loss in (lpmdp.logistic_bellman_error, lpmdp.limit_loss):
        found = loss(*point)
        yield from (found.value, found.gradient, found.hessian(), found.pi, found.mu, found.values)
    yield from (lpmdp.squared_bellman_error(*point).value, losses.squared_estimate(*point).value)
    yield lpmdp.minimise(losses.limit_terms(point.problem)).value


def steps(run):
    errors = iter(run.errors)
    noisy = iterate(run.problem, run.steps, rule=lambda problem: solve(problem).weights + next(errors))
    for step in (*iterate(run.problem, run.steps, "mirror"), *noisy):
        yield from (step.occupancy, step.regret, step.initial_bound, step.error, step.drift, step.bound)


DRAWN = {
    "V": draws.values(),
    "policy": draws.policy(),
    "Phi": draws.features(),
    "nu": draws.distribution(positive=True),
}
VARYING = {
    "criterion": "any",
    "terminal_rewards": True,
    "time_varying": True,
    "parameters": {"policy": draws.policy()},
}
CASES = [
    (vocabulary, families.mdps(parameters=DRAWN, **MILD), 8),
    (any_criterion, families.mdps(transition_rewards=True, **VARYING, **MILD), 30),
    (linear, families.lp_problems("any", constraints=(0, 2), **MILD), 12),
    (linear, families.qlp_problems("any", constraints=(0, 2), **MILD), 12),
    (regularised, families.qreps_problems("any", criterion="both", **RATES), 16),
    (regularised, families.reps_problems("any", **RATES), 8),
    (regularised, families.qreps_problems(reference="any", **RATES), 8),
    (regularised, families.qreps_problems("any", constraints=(1, 2), **(RATES | {"rates": (3, 30)})), 16),
    (at_theta, families.loss_points("any", transition_rewards=True, **RATES), 6),
    (steps, families.runs("any", max_steps=3, errors=(0.01, 1), **RATES), 5),
]


@pytest.mark.parametrize("function, family, count", CASES, ids=lambda x: getattr(x, "__name__", ""))
def test_the_exact_form_agrees_with_floats_and_is_narrow(function, family, count):
    undecided = 0
    for seed in range(count):
        instance, parameters = family.draw(Seeded([seed]))
        with working_precision(256), np.errstate(all="ignore"):
            expected, copy = list(function(instance, **parameters)), Rebinder("").translate(function)
            try:
                found = list(copy(read(instance), **{name: read(x) for name, x in parameters.items()}))
            except Undecided:
                undecided += 1
                continue
            for i, (mine, theirs) in enumerate(zip(found, expected, strict=True)):
                np.testing.assert_allclose(floats(mine), theirs, 1e-6, 1e-6, err_msg=f"{seed=} {i=}")
            low, high = objects(found[0]).flat[0].enclosure()
            assert low == high or high - low < 1e-40
    assert undecided <= count // 8


def test_problems_can_be_built_inside():
    def build(mdp):
        P, r = mdp.to_arrays()
        other = lpmdp.MDP(P[:, ::-1], 2 * r, mdp.discount / 2)
        kinds = (LP(other), QLP(other), REPS(other, 2), QREPS(other, alpha=0.5).replace(eta=3))
        return [solve(problem).objective for problem in (*kinds, LP(lpmdp.models.riverswim(3, discount=0.5)))]

    mdp = lpmdp.models.riverswim(4, discount=0.9)
    with working_precision(256):
        np.testing.assert_allclose(floats(Rebinder("").translate(build)(read(mdp))), build(mdp))
