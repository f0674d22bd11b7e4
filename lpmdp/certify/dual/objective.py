"""The dual objective at any V or Q, with the other multipliers filled in as well as they can be.

One penalty on the occupancy, and one on the policy where Q is given or no other penalty is, enter by their
conjugates. Any further one is replaced by a tangent, which is a valid bound wherever it touches.
"""

from typing import NamedTuple

import numpy as np
from flint import arb

from lpmdp.certify.balls import (
    ONE,
    ZERO,
    Balls,
    balls,
    conditional,
    group_maximum,
    interval,
    largest,
    total,
    zeros,
)
from lpmdp.certify.problem.penalties import BallPenalty
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.guess import best_pairs
from lpmdp.certify.rational.policy_iteration import RationalModel, rational
from lpmdp.numerics.arrays import Bools, Ints


class Dual(NamedTuple):
    """The dual objective at one point, and the masses that the point suggests."""

    value: arb
    mu: Balls
    policy: Balls
    values: Balls  # V
    shift: arb = ZERO  # how far the multipliers of the total masses are from 0
    excess: Balls | None = None  # by pair. Where no mass is fixed, ``value`` holds only if none is positive
    unraised: arb | None = None  # the objective before the point was raised to make that so


def _best_policy(
    problem: BallProblem, penalty: BallPenalty | None, q: Balls, used: Bools
) -> tuple[Balls, Balls]:
    """The largest ⟨π, Q⟩ less the penalty in each state, and π."""
    flow = problem.flow
    if penalty is None:
        return group_maximum(q, used, flow.pair_state, flow.n_states)
    ones = np.full(flow.n_states, ONE, object)
    values, policy = penalty.soft_maximum(penalty.rates * q, used, flow.pair_state, ones)
    return values / penalty.state_rates, policy


def _joint_policy(problem: BallProblem, first: BallPenalty, second: BallPenalty, errors: Balls) -> Balls:
    """The policy that two relative entropies, of the occupancy and of the policy, settle on together."""
    used, weights = problem.mu_support, zeros(len(errors))
    pulls = [np.log(one.reference[used]) / one.rates[used] for one in (first, second)]
    weights[used] = np.exp((errors[used] + sum(pulls)) / (1 / first.rates[used] + 1 / second.rates[used]))
    return conditional(weights, problem.flow.pair_state)


def evaluate(
    problem: BallProblem, scores: Balls, is_q: bool, prices: Balls, near: tuple[Balls, Balls] | None = None
) -> Dual:
    """The bound from Q by pair or V by state. Tangents touch at ``near``, an occupancy and a policy."""
    flow, used = problem.flow, problem.mu_support
    divergence = next((one for one in problem.penalties if not one.on_policy), None)
    choice = next((one for one in problem.penalties if one.on_policy), None)
    value, policy = total(prices * problem.budgets) + problem.constant, None
    rewards = problem.rewards - prices @ problem.costs if len(prices) else problem.rewards
    paid = [rewards, scores]  # for a unit of μ, and of d
    for penalty in problem.penalties:
        if near is not None and penalty not in (divergence, choice):
            on_d = is_q and penalty.on_policy
            costs, constant = penalty.tangent(near[penalty.on_policy], problem.d_support if on_d else used)
            paid[on_d], value = paid[on_d] - costs, value + constant
    values = scores
    if is_q:
        values, policy = _best_policy(problem, choice, paid[1], problem.d_support)
    errors = paid[0] + flow.ahead(values) - (scores if is_q else values[flow.pair_state])
    value += total(flow.source * values)
    if choice is not None and divergence is not None and not is_q:
        if choice.is_relative_entropy and divergence.is_relative_entropy:
            policy = _joint_policy(problem, divergence, choice, errors)
        touching = policy if policy is not None or near is None else near[1]
        errors = errors if touching is None else errors - choice.tangent(touching, used)[0]

    if divergence is not None:
        y, excess = divergence.rates * errors, None
        if flow.has_fixed_mass:
            conjugates, mu = divergence.soft_maximum(y, used, flow.pair_segment, flow.masses)
        else:
            conjugates, mu = divergence.conjugates(y, used), divergence.maximisers(y, used)
            if divergence.limit < np.inf:
                excess = errors - divergence.limit / divergence.rates
            elif divergence.rates[0] * largest(np.abs(values)) > 1e13:  # the conjugate magnifies V's rounding
                excess = errors
        policy = conditional(mu, flow.pair_state) if policy is None else policy
        return Dual(value + total(conjugates) / divergence.rates[0], mu, policy, values, ZERO, excess)

    advantages, greedy = _best_policy(problem, None if is_q else choice, errors, used)
    policy = greedy if policy is None else policy
    if not flow.has_fixed_mass:
        excess = errors if choice is None or is_q else advantages[flow.pair_state]
        return Dual(value, greedy, policy, values, ZERO, excess)
    steps = np.arange(flow.n_states) // problem.mdp.n_states
    tops, nu = group_maximum(advantages, flow.states_of(used), steps, len(flow.masses))
    gain = (
        total(flow.masses * tops)
        if problem.classes is None
        else _best_class(problem, problem.classes, advantages)
    )
    return Dual(value + gain, nu[flow.pair_state] * greedy, policy, values, total(flow.masses * np.abs(tops)))


def _best_class(problem: BallProblem, classes: Ints, advantages: Balls) -> arb:
    """No gain in an end component exceeds its largest δ. Which of them to head for is solved exactly."""
    mdp = problem.mdp
    caps = [rational(interval(largest(advantages[classes == c])).upper) for c in range(classes.max() + 1)]
    model, lowest = RationalModel(mdp), min(caps)
    model.rewards = [lowest if c < 0 else caps[c] for c in classes[mdp.pair_state].tolist()]
    return balls(model.expected_return(model.optimise(best_pairs(mdp, mdp.rewards).tolist())[1]))
