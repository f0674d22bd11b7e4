"""Ten false conjectures that were written after the search was tuned, and were not used to change it."""

import numpy as np

from lpmdp import LP, assume, at_most, claim, draws, equal, families, solve
from lpmdp.quantities import (
    bellman,
    expected_return,
    greedy,
    norm,
    optimal_policy,
    optimal_return,
    optimal_values,
    policy_iteration,
    policy_values,
    soft_greedy,
    span,
    state_occupancy,
    total_variation,
    value_iteration,
)

with_values = families.mdps(parameters={"V": draws.values()})


@claim(over=families.mdps())
def value_iteration_changes_its_greedy_policy_five_times(mdp):
    policies = np.array([greedy(mdp, V).ravel() for V in value_iteration(mdp, steps=8)])
    return at_most((np.diff(policies, axis=0) != 0).any(axis=1).sum(), 5)


@claim(over=families.mdps(parameters={"start": draws.policy(deterministic=True)}))
def policy_iteration_visits_five_policies(mdp, start):
    return at_most(len(list(policy_iteration(mdp, start))), 5)


@claim(over=families.mdps(parameters={"start": draws.policy()}))
def an_improvement_closes_a_tenth_of_the_gap(mdp, start):
    before = optimal_return(mdp) - expected_return(mdp, start)
    after = optimal_return(mdp) - expected_return(mdp, greedy(mdp, policy_values(mdp, start)))
    return at_most(after, 0.9 * before)


@claim(over=with_values)
def two_backups_contract_the_span_a_little_more(mdp, V):
    best = optimal_values(mdp)
    return at_most(span(bellman(mdp, bellman(mdp, V)) - best), 0.98 * mdp.discount**2 * span(V - best))


@claim(over=families.mdps(parameters={"Q": draws.table(-1, 1), "R": draws.table(-1, 1)}))
def the_boltzmann_mean_expands_by_a_tenth(mdp, Q, R):
    first, second = ((soft_greedy(table, 5.0) * table).sum(axis=1) for table in (Q, R))
    return at_most(norm(first - second), 1.1 * norm(Q - R))


@claim(over=families.mdps(rewards=(0, 1), parameters={"other": draws.model(same_rewards=True)}))
def planning_in_a_wrong_model_loses_half_the_simulation_bound(mdp, other):
    distance = total_variation(mdp.to_arrays()[0], other.to_arrays()[0]).max()
    loss = norm(optimal_values(mdp) - policy_values(mdp, optimal_policy(other)))
    return at_most((1 - mdp.discount) ** 2 * loss, 0.5 * mdp.discount * distance)


@claim(over=families.mdps(parameters={"other": draws.model(same_transitions=True)}))
def a_policy_that_suits_two_rewards_suits_their_maximum(mdp, other):
    policy = optimal_policy(mdp)
    assume(mdp.n_actions > 1 and (optimal_policy(other) == policy).all() and mdp.n_states > 3)
    larger = mdp.replace(rewards=np.maximum(mdp.to_arrays()[1], other.to_arrays()[1]))
    return equal(policy_values(larger, policy), optimal_values(larger))


@claim(over=families.mdps(ergodic=True, parameters={"pi": draws.policy()}))
def a_long_horizon_forgets_the_start(mdp, pi):
    assume(mdp.discount >= 0.99)
    first, last = (state_occupancy(mdp.replace(initial=x), pi) for x in np.eye(mdp.n_states)[[0, -1]])
    return at_most(total_variation(first, last), 0.9)


@claim(over=families.lp_problems(features="random", rewards=(0, 1), min_states=3))
def the_approximate_lp_overshoots_by_a_half(problem):
    return at_most(solve(problem).objective - solve(LP(problem.mdp)).objective, 0.5)


@claim(over=families.mdps(rewards=(0, 1), discount=(0.5, 0.95)))
def halving_the_horizon_loses_a_third(mdp):
    myopic = optimal_policy(mdp.replace(discount=2 * mdp.discount - 1))
    return at_most(optimal_return(mdp) - expected_return(mdp, myopic), 1 / 3)


HELD_OUT = [value for value in list(globals().values()) if hasattr(value, "family")]
