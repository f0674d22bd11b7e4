"""Entropies, soft maxima, and steps of REPS and Q-REPS."""

import numpy as np
from scipy import special, stats
from scipy.special import logsumexp, softmax

import lpmdp
from lpmdp import at_most, draws, equal, families, solve
from lpmdp import quantities as q

from .twins import careless

STEPS = families.qreps_problems()
TWO_POLICIES = families.policies(others=["other"], max_states=40)
TABLES = families.mdps(parameters={"Q": draws.table(), "W": draws.table(), "alpha": draws.rate()})


@careless(TWO_POLICIES)
def pinsker_ratio(point, other, wrong):
    d, e = lpmdp.occupancy(*point), lpmdp.occupancy(point.mdp, other)
    return at_most(np.abs(d - e).sum() ** 2 / special.rel_entr(d, e).sum(), 1 if wrong else 2)


@careless(families.policies(others=["other"], positive=True))
def divergence_of_states_ratio(point, other, wrong):
    d, e = lpmdp.occupancy(*point), lpmdp.occupancy(point.mdp, other)
    ratio = stats.entropy(d.sum(1), e.sum(1)) / stats.entropy(d.ravel(), e.ravel())
    return at_most(ratio, 0.1 if wrong else 1)


@careless(families.policies(max_states=40))
def entropy_against_the_support(point, wrong):
    d = lpmdp.occupancy(*point)
    count = np.count_nonzero(d.sum(1) if wrong else d)
    return at_most(np.floor(np.exp(-special.xlogy(d, d).sum())), count)


@careless(TABLES)
def soft_maximum_gap(mdp, Q, W, alpha, wrong):
    gap = logsumexp(alpha * Q, axis=1) / alpha - Q.max(1)
    return at_most(alpha * gap / np.log(mdp.n_actions), 0.9 if wrong else 1)


@careless(TABLES)
def soft_maximum_ratio(mdp, Q, W, alpha, wrong):
    def operator(table):
        return (
            (softmax(alpha * table, axis=1) * table).sum(1) if wrong else logsumexp(alpha * table, 1) / alpha
        )

    return at_most(np.abs(operator(Q) - operator(W)) / np.abs(Q - W).max(1), 1)


@careless(TABLES)
def softmax_keeps_the_argmax(mdp, Q, W, alpha, wrong):
    return equal(softmax(alpha * (Q + wrong * W), axis=1).argmax(1), Q.argmax(1))


@careless(TABLES)
def softmax_is_positive(mdp, Q, W, alpha, wrong):
    return equal((softmax(alpha * Q, axis=1) > (1e-9 if wrong else 0)).sum(), Q.size)


@careless(TABLES)
def log_of_a_softmax(mdp, Q, W, alpha, wrong):
    floor = -alpha * np.ptp(Q, axis=1) - (0 if wrong else np.log(mdp.n_actions))
    return at_most(floor, np.log(softmax(alpha * Q, axis=1)).min(1))


@careless(families.mdps(parameters={"alpha": draws.rate()}))
def soft_values_ratio(mdp, alpha, wrong):
    loss = (q.optimal_values(mdp) - q.soft_values(mdp, alpha)).max()
    return at_most(alpha * loss * (1 if wrong else 1 - mdp.discount) / np.log(mdp.n_actions), 1)


@careless(families.policies(positive=True, parameters={"alpha": draws.rate()}))
def mirror_descent_improves(point, alpha, wrong):
    mdp, policy = point
    scores = mdp.to_arrays()[1] if wrong else q.q_values(mdp, policy)
    updated = softmax(np.log(policy) + alpha * scores, axis=1)
    return equal((lpmdp.policy_values(mdp, updated) < lpmdp.policy_values(mdp, policy)).sum(), 0)


@careless(families.qreps_problems(max_states=12))
def a_step_keeps_the_support(problem, wrong):
    return equal((solve(problem).occupancy > (1e-9 if wrong else 0)).sum(), (problem.ref_occupancy > 0).sum())


@careless(STEPS)
def log_ratio_of_masses_is_finite(problem, wrong):
    held = problem.ref_occupancy > 0
    ratios = np.log(problem.ref_occupancy[held]) - np.log(solve(problem).occupancy[held])
    return at_most(ratios, 20 if wrong else 1e12)


@careless(STEPS)
def gain_over_divergence(problem, wrong):
    mu, reference, r = solve(problem).occupancy, problem.ref_occupancy, problem.mdp.to_arrays()[1]
    ratio = special.rel_entr(mu, reference).sum() / ((mu - reference) * r).sum()
    return at_most(ratio, problem.eta / (5 if wrong else 1))


@careless(families.qreps_problems("random"))
def the_objective_beats_the_reference(problem, wrong):
    solution, before = solve(problem), lpmdp.expected_return(problem.mdp, problem.ref_policy)
    after = lpmdp.expected_return(problem.mdp, solution.policy) if wrong else solution.objective
    return at_most(0, np.sign(after - before))


@careless(families.reps_problems())
def a_larger_step_earns_more(problem, wrong):
    larger = problem.replace(eta=problem.eta * (0.9 if wrong else 1.1))
    return equal(solve(larger).objective >= solve(problem).objective, True)


@careless(families.runs(errors=0, max_steps=6))
def regret_ratio(run, wrong):
    *_, last = lpmdp.iterate(run.problem, run.steps)
    return at_most(last.regret / last.initial_bound, 0.1 if wrong else 1)


@careless(families.runs("factored", errors=0, max_steps=4))
def returns_never_fall(run, wrong):
    returns = [step.expected_return for step in lpmdp.iterate(run.problem, run.steps + 2)]
    return at_most(0, np.sign(np.diff(returns, 2 if wrong else 1)))


@careless(families.loss_points("any"))
def sampling_bias_ratio(point, wrong):
    problem, loss = point.problem, lpmdp.logistic_bellman_error(*point)
    bias = lpmdp.limit_loss(*point).value - loss.value
    spread = problem.eta * (problem.mdp.discount * np.ptp(loss.values)) ** 2
    return at_most(bias / spread, 1 / (16 if wrong else 8))


@careless(families.loss_points(others=["other"]))
def midpoint_convexity_sign(point, other, wrong):
    problem, theta = point
    loss = lpmdp.squared_bellman_error if wrong else lpmdp.logistic_bellman_error
    first, middle, last = (loss(problem, x).value for x in (theta, (theta + other) / 2, other))
    return at_most(np.sign(2 * middle - first - last), 0)
