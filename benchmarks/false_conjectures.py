"""False conjectures from outside the talk, on which the search was tuned. Each is written as a user would."""

import numpy as np

from lpmdp import assume, at_most, claim, draws, families
from lpmdp.quantities import (
    backup,
    bellman,
    expected_return,
    greedy,
    norm,
    occupancy,
    optimal_policy,
    optimal_values,
    policy_values,
    projection,
    span,
    state_occupancy,
    td_fixed_point,
    total_variation,
)

models, two_actions = families.mdps(), families.mdps(max_actions=2)
with_values = families.mdps(parameters={"V": draws.values()})
two_policies = families.mdps(parameters={"first": draws.policy(), "second": draws.policy()})
chains = {"max_actions": 1, "min_states": 2, "discount": (0, 0.95)}


def howard(mdp):
    """The policies that policy iteration passes through, from the first action everywhere."""
    path, states = [np.zeros(mdp.n_states, int)], np.arange(mdp.n_states)
    while True:
        Q = backup(mdp, policy_values(mdp, path[-1]))
        better = Q.max(axis=1) > Q[states, path[-1]] + 1e-9 * norm(Q)
        if not better.any():
            return np.array(path)
        path.append(np.where(better, Q.argmax(axis=1), path[-1]))


@claim(over=two_actions)
def howard_needs_one_step_a_state(mdp):
    return at_most(len(howard(mdp)) - 1, mdp.n_states)


@claim(over=models)
def howard_needs_four_steps(mdp):
    return at_most(len(howard(mdp)) - 1, 4)


@claim(over=two_actions)
def howard_switches_a_state_twice(mdp):
    return at_most((np.diff(howard(mdp), axis=0) != 0).sum(axis=0).max(), 2)


@claim(over=two_actions)
def optimal_at_two_discounts_is_optimal_between(mdp):
    low, middle, high = (mdp.replace(discount=discount) for discount in (0.8, 0.85, 0.9))
    policy = optimal_policy(low)
    assume(norm(optimal_values(high) - policy_values(high, policy)) <= 1e-12 * mdp.reward_scale)
    return at_most(optimal_values(middle), policy_values(middle, policy))


@claim(over=models)
def the_best_policy_changes_twice_with_the_discount(mdp):
    best = np.array([optimal_policy(mdp.replace(discount=g)).ravel() for g in (0.1, 0.4, 0.7, 0.9, 0.99)])
    return at_most((np.diff(best, axis=0) != 0).any(axis=1).sum(), 2)


@claim(over=families.mdps(**chains, parameters={"f": draws.values(-1, 1), "w": draws.distribution()}))
def off_policy_td_is_near_the_projection(mdp, f, w):
    assume(w.min() > 0.01 and norm(f) > 0.1)
    (P, r), V = mdp.to_arrays(), optimal_values(mdp)
    td = f * (f @ (w * r[:, 0])) / (f @ (w * (f - mdp.discount * P[:, 0] @ f)))
    return at_most(norm(td - V), 1000 * norm(f * (f @ (w * V)) / (f @ (w * f)) - V))


@claim(over=families.mdps(**chains, ergodic=True, parameters={"f": draws.features(1)}))
def on_policy_td_is_near_the_projection_in_the_sup_norm(mdp, f):
    policy, V = np.zeros(mdp.n_states, int), optimal_values(mdp)
    return at_most(norm(td_fixed_point(mdp, policy, f) - V), 10 * norm(projection(f, V) - V) + norm(V) / 100)


@claim(over=with_values)
def greedy_loses_one_and_a_half(mdp, V):
    best = optimal_values(mdp)
    loss = norm(best - policy_values(mdp, greedy(mdp, V)))
    return at_most((1 - mdp.discount) * loss, 1.5 * mdp.discount * norm(V - best))


@claim(over=with_values)
def greedy_loses_one_point_nine_nine(mdp, V):
    best = optimal_values(mdp)
    loss = norm(best - policy_values(mdp, greedy(mdp, V)))
    return at_most((1 - mdp.discount) * loss, 1.99 * mdp.discount * norm(V - best))


@claim(over=with_values)
def value_iteration_improves_its_greedy_policy(mdp, V):
    return at_most(expected_return(mdp, greedy(mdp, V)), expected_return(mdp, greedy(mdp, bellman(mdp, V))))


@claim(over=two_policies)
def a_mixture_is_no_worse_than_both(mdp, first, second):
    worse = min(expected_return(mdp, first), expected_return(mdp, second))
    return at_most(worse, expected_return(mdp, (first + second) / 2))


@claim(over=two_policies)
def occupancies_move_ten_times_the_policy(mdp, first, second):
    moved = total_variation(state_occupancy(mdp, first), state_occupancy(mdp, second))
    return at_most(moved, 10 * total_variation(first, second).max())


@claim(
    over=families.mdps(
        rewards=(0, 1), parameters={"other": draws.model(same_rewards=True), "pi": draws.policy()}
    )
)
def simulation_with_half_the_constant(mdp, other, pi):
    distance = total_variation(mdp.to_arrays()[0], other.to_arrays()[0]).max()
    error = norm(policy_values(mdp, pi) - policy_values(other, pi))
    return at_most(error, 0.5 * mdp.discount * distance / (1 - mdp.discount) ** 2)


@claim(over=families.mdps(ergodic=True, discount=(0, 0.99)))
def ergodic_values_have_a_small_span(mdp):
    return at_most(span(optimal_values(mdp)), 10 * mdp.n_states * span(mdp.rewards))


@claim(over=families.mdps(min_states=3, parameters={"pi": draws.policy()}))
def a_mixed_policy_spreads_its_occupancy(mdp, pi):
    assume(pi.min() > 0.1 and mdp.initial.min() > 0.1)
    return at_most(occupancy(mdp, pi).max(), 0.8)


@claim(over=families.mdps(min_states=2, max_states=2, max_actions=1, rewards=(0, 1), discount=(0, 0.9)))
def needle(mdp):
    return at_most(1.001, 1 + np.abs([*mdp.rewards - [0.31, 0.83], mdp.discount - 0.67]).sum())


@claim(over=with_values)
def the_residual_bound_can_lose_a_percent(mdp, V):
    return at_most((1 - mdp.discount) * norm(V - optimal_values(mdp)), 0.99 * norm(bellman(mdp, V) - V))


TUNING = [value for value in list(globals().values()) if hasattr(value, "family")]
