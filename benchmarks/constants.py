"""Ten known constants for ``sharpen``. Each claim leaves its constant out of the right side."""

import numpy as np

from lpmdp import REPS, at_most, claim, draws, expected_return, families, solve
from lpmdp.quantities import (
    bellman,
    greedy,
    greedy_in,
    next_variance,
    norm,
    optimal_values,
    policy_values,
    q_values,
    relative_entropy,
    soft_values,
    span,
    state_occupancy,
    total_variation,
)

KNOWN = {}


def known(constant, family=families.mdps, **options):
    def decorate(function):
        made = claim(over=family(**options))(function)
        KNOWN[made] = constant
        return made

    return decorate


@known(1, parameters={"V": draws.values(), "W": draws.values()})
def contraction(mdp, V, W):
    return at_most(norm(bellman(mdp, V) - bellman(mdp, W)), mdp.discount * norm(V - W))


@known(2, parameters={"V": draws.values()})
def greedy_value_error(mdp, V):
    best = optimal_values(mdp)
    loss = norm(best - policy_values(mdp, greedy(mdp, V)))
    return at_most((1 - mdp.discount) * loss, mdp.discount * norm(V - best))


@known(2, parameters={"Q": draws.table()})
def greedy_q_error(mdp, Q):
    loss = norm(optimal_values(mdp) - policy_values(mdp, greedy_in(mdp, Q)))
    return at_most((1 - mdp.discount) * loss, norm(Q - q_values(mdp)))


@known(10, discount=(0, 0.9), parameters={"V": draws.values()})
def residual(mdp, V):
    return at_most(norm(V - optimal_values(mdp)), norm(bellman(mdp, V) - V))


@known(2, parameters={"old": draws.policy(), "new": draws.policy()})
def occupancy_shift(mdp, old, new):
    visits = state_occupancy(mdp, old)
    shift = norm(state_occupancy(mdp, new) - visits, 1)
    return at_most((1 - mdp.discount) * shift, mdp.discount * visits @ total_variation(new, old))


@known(1 / 4, parameters={"V": draws.values()})
def popoviciu(mdp, V):
    return at_most(next_variance(mdp, V), span(V) ** 2)


@known(1 / 2, parameters={"p": draws.distribution(positive=True), "q": draws.distribution(positive=True)})
def pinsker(mdp, p, q):
    return at_most(total_variation(p, q) ** 2, relative_entropy(p, q))


@known(1 / 8, families.reps_problems)
def hoeffding(problem: REPS):
    gain = solve(problem).objective - expected_return(problem.mdp, problem.ref_policy)
    return at_most(gain, problem.eta * span(problem.mdp.rewards) ** 2)


@known(np.log(3), parameters={"alpha": draws.rate()})
def soft_bias(mdp, alpha):
    return at_most((1 - mdp.discount) * (optimal_values(mdp) - soft_values(mdp, alpha)), 1 / alpha)


@known(2)
def value_span(mdp):
    return at_most((1 - mdp.discount) * span(optimal_values(mdp)), norm(mdp.rewards))
