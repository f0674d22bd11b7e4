"""Values, greedy policies and occupancies, in plain NumPy."""

import numpy as np
from numpy.linalg import inv, solve

import lpmdp
from lpmdp import LP, assume, at_most, draws, equal, families
from lpmdp import quantities as q

from .twins import careless

MODELS = families.mdps()
LARGE = families.mdps(max_states=40)
POLICIES = families.policies()
LARGE_POLICIES = families.policies(max_states=40)
TWO_POLICIES = families.policies(others=["other"])
WITH_V = families.mdps(parameters={"V": draws.values()})


def chain(mdp, policy):
    P, r = mdp.to_arrays()
    return np.einsum("xa,xay->xy", policy, P), (policy * r).sum(1)


def value(mdp, policy):
    P, r = chain(mdp, policy)
    return solve(np.eye(len(r)) - mdp.discount * P, r)


def visits(mdp, policy):
    return (1 - mdp.discount) * mdp.initial @ inv(np.eye(mdp.n_states) - mdp.discount * chain(mdp, policy)[0])


def lookahead(mdp, V):
    P, r = mdp.to_arrays()
    return r + mdp.discount * P @ V


def greedy(mdp, V):
    return np.eye(mdp.n_actions)[lookahead(mdp, V).argmax(1)]


def best(mdp):
    return lpmdp.solve(LP(mdp)).values


def sup(x):
    return np.linalg.norm(x, np.inf)


@careless(LARGE_POLICIES)
def policy_iteration_ratio(point, wrong):
    mdp, V = point.mdp, value(*point)
    assume(sup(best(mdp) - V) > 0)
    ratio = sup(best(mdp) - value(mdp, greedy(mdp, V))) / sup(best(mdp) - V)
    return at_most(ratio, mdp.discount / (4 if wrong else 1))


@careless(POLICIES)
def contraction_ratio(point, wrong):
    mdp, V, W = point.mdp, value(*point), best(point.mdp)
    ratio = sup(lookahead(mdp, V).max(1) - lookahead(mdp, W).max(1)) / sup(V - W)
    return at_most(ratio, mdp.discount ** (2 if wrong else 1))


@careless(POLICIES)
def residual_ratio(point, wrong):
    mdp, V = point.mdp, value(*point)
    ratio = sup(best(mdp) - V) / sup(lookahead(mdp, V).max(1) - V)
    return at_most(ratio, 1 + mdp.discount if wrong else 1 / (1 - mdp.discount))


@careless(WITH_V)
def greedy_loss_ratio(mdp, V, wrong):
    ratio = sup(best(mdp) - value(mdp, greedy(mdp, V))) / sup(V - best(mdp))
    return at_most(ratio, (0.5 if wrong else 2) * mdp.discount / (1 - mdp.discount))


@careless(POLICIES)
def share_of_the_gap_closed(point, wrong):
    mdp, V = point.mdp, value(*point)
    gap = best(mdp) - V
    closed = (value(mdp, greedy(mdp, V)) - V)[gap > 0] / gap[gap > 0]
    return [at_most(0.5 if wrong else 0, closed), at_most(closed, 1)]


@careless(TWO_POLICIES)
def performance_difference_ratio(point, other, wrong):
    mdp, policy = point
    advantage = (other * lookahead(mdp, value(*point))).sum(1) - value(*point)
    difference = lpmdp.expected_return(mdp, other) - lpmdp.expected_return(mdp, policy)
    assume(difference != 0)
    return equal(visits(mdp, policy if wrong else other) @ advantage / difference, 1)


@careless(LARGE)
def scaling_keeps_the_argmax(mdp, wrong):
    r = mdp.to_arrays()[1]
    other = mdp.replace(rewards=r**3 if wrong else 0.1 * r)
    return equal(lookahead(other, best(other)).argmax(1), lookahead(mdp, best(mdp)).argmax(1))


@careless(MODELS)
def a_constant_keeps_the_policy(mdp, wrong):
    r = mdp.to_arrays()[1]
    other = mdp.replace(rewards=r + (np.arange(mdp.n_states)[:, None] if wrong else 0.7))
    return equal(lpmdp.solve(LP(other)).policy, lpmdp.solve(LP(mdp)).policy)


@careless(WITH_V)
def shaping_keeps_the_argmax(mdp, V, wrong):
    P, r = mdp.to_arrays()
    shaped = mdp.replace(rewards=r + (1 if wrong else mdp.discount) * P @ V - V[:, None])
    return equal(q.q_values(shaped).argmax(1), q.q_values(mdp).argmax(1))


@careless(LARGE)
def every_state_has_a_tight_action(mdp, wrong):
    tight = (lookahead(mdp, best(mdp)) == best(mdp)[:, None]).sum(1)
    return equal(tight, 1) if wrong else at_most(1, tight)


@careless(MODELS)
def no_advantage_is_positive(mdp, wrong):
    V = value(mdp, greedy(mdp, np.zeros(mdp.n_states))) if wrong else best(mdp)
    return equal(np.count_nonzero(lookahead(mdp, V) > V[:, None]), 0)


@careless(POLICIES)
def improvement_has_no_negative_sign(point, wrong):
    mdp, V = point.mdp, value(*point)
    return at_most(0, np.sign(value(mdp, greedy(mdp, 0 * V if wrong else V)) - V))


@careless(LARGE)
def the_optimum_is_sparse(mdp, wrong):
    used = np.count_nonzero(lpmdp.solve(LP(mdp)).occupancy)
    return (equal if wrong else at_most)(used, mdp.n_states)


@careless(LARGE_POLICIES)
def two_ways_give_one_support(point, wrong):
    support = np.count_nonzero(point.mdp.initial if wrong else lpmdp.occupancy(*point).sum(1))
    return equal(np.count_nonzero(visits(*point)), support)


@careless(LARGE_POLICIES)
def log_mass_has_a_floor(point, wrong):
    mdp = point.mdp
    floor = np.log(mdp.initial) + (0 if wrong else np.log(1 - mdp.discount))
    return at_most(floor, np.log(np.abs(visits(*point))))


@careless(TWO_POLICIES)
def a_mixture_covers_both(point, other, wrong):
    mdp, policy = point
    mixed = visits(mdp, other if wrong else (policy + other) / 2)
    return equal(((visits(*point) > 0) & (mixed == 0)).sum(), 0)


@careless(TWO_POLICIES)
def occupancy_shift_ratio(point, other, wrong):
    mdp, policy = point
    moved = visits(*point) @ np.abs(policy - other).sum(1)
    ratio = np.abs(visits(mdp, other) - visits(*point)).sum() / moved
    return at_most(ratio, mdp.discount / (1 if wrong else 1 - mdp.discount))


@careless(POLICIES)
def the_policy_is_recovered(point, wrong):
    d = visits(*point)[:, None] * point.policy
    seen = d.sum(1) > 0
    return equal((d / (d.sum() if wrong else d.sum(1, keepdims=True)))[seen], point.policy[seen])


@careless(POLICIES)
def span_ratio(point, wrong):
    ratio = np.ptp(value(*point)) / np.ptp(chain(*point)[1])
    return at_most(ratio, 1 if wrong else 1 / (1 - point.mdp.discount))


@careless(POLICIES)
def root_of_a_variance(point, wrong):
    P, V = chain(*point)[0], value(*point)
    return at_most(np.sqrt(P @ V**2 - (P @ V) ** 2), np.ptp(V) / (3 if wrong else 2))


@careless(families.mdps(max_discount=0.9))
def value_iteration_log_rate(mdp, wrong):
    V = np.zeros(mdp.n_states)
    for _ in range(60):
        V = lookahead(mdp, V).max(1)
    return at_most(sup(V - best(mdp)) / sup(best(mdp)) / mdp.discount ** (61 if wrong else 60), 1)


@careless(MODELS)
def policy_iteration_stops(mdp, wrong):
    policy, steps = np.eye(mdp.n_actions)[[0] * mdp.n_states], 0
    while (lookahead(mdp, V := value(mdp, policy)).max(1) > V).any() and steps < 50:
        policy, steps = greedy(mdp, V), steps + 1
    assume(mdp.n_actions**mdp.n_states < 50)
    return at_most(steps, 1 if wrong else mdp.n_actions**mdp.n_states)


@careless(families.policies(parameters={"other": draws.model(same_rewards=True)}))
def simulation_ratio(point, other, wrong):
    mdp, policy = point
    V, distance = value(*point), np.abs(mdp.to_arrays()[0] - other.to_arrays()[0]).sum(2).max()
    ratio = sup(value(other, policy) - V) / (distance * np.ptp(V))
    return at_most(ratio, mdp.discount / 2 / (1 if wrong else 1 - mdp.discount))


@careless(families.lp_problems("random"))
def a_relaxation_is_never_lower(problem, wrong):
    sign = np.sign(lpmdp.solve(problem).objective - lpmdp.solve(LP(problem.mdp)).objective)
    return (equal if wrong else at_most)(0, sign)


@careless(families.qlp_problems("factored"))
def a_factored_relaxation_is_tight(problem, wrong):
    relaxed = problem.replace(features=problem.features[:, :1] ** 0) if wrong else problem
    return equal(lpmdp.solve(relaxed).objective > lpmdp.solve(LP(problem.mdp)).objective, False)


@careless(families.lp_problems(constraints=1))
def a_slack_budget_has_no_price(problem, wrong):
    solution, ((cost, budget),) = lpmdp.solve(problem), problem.constraints
    is_slack = wrong or (solution.occupancy * cost).sum() < budget
    return equal(is_slack and solution.shadow_prices[0] > 0, False)


@careless(families.policies(criterion="average"))
def no_policy_beats_the_gain(point, wrong):
    mdp, policy = point
    top = mdp.initial @ mdp.to_arrays()[1].max(1) if wrong else lpmdp.solve(LP(mdp)).objective
    return at_most(np.sign(lpmdp.expected_return(mdp, policy) - top), 0)


@careless(families.mdps(criterion="horizon", rewards=(0, 1)))
def more_steps_are_worth_more(mdp, wrong):
    steps = np.diff(best(mdp)[::-1], n=2 if wrong else 1, axis=0)
    return equal((steps < 0).sum(), 0)
