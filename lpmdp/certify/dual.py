"""Upper bounds. Once the multipliers with a closed form are filled in, any V or Q is dual feasible."""

from typing import NamedTuple

import numpy as np
from flint import arb

from lpmdp.certify.balls import ONE, ZERO, Balls, conditional, group_sum, interval, largest, nonzero, total
from lpmdp.certify.optimum import best_pairs
from lpmdp.certify.posed import Posed
from lpmdp.certify.rational import RationalModel, rational
from lpmdp.numerics.arrays import Bools, Ints


class Dual(NamedTuple):
    """The dual objective at one point, and the masses that it suggests: softmax, or greedy for an LP."""

    value: arb
    mu: Balls
    policy: Balls


def _soft_maximum(
    scores: Balls, weights: Balls, groups: Ints, size: int, rate: arb | None
) -> tuple[Balls, Balls]:
    """(1/rate) log Σ weights·e^{rate·scores} by group, or the maximum, and the shares that attain it.

    A group without weight gets 0: no mass is there, so any multiplier is valid.
    """
    used, shares = nonzero(weights), np.full(len(scores), ZERO, object)
    if rate is None:
        tops: dict[int, arb] = {}
        leaders: dict[int, int] = {}
        for i, group in zip(np.flatnonzero(used).tolist(), groups[used].tolist(), strict=True):
            tops[group] = scores[i].max(tops.get(group, scores[i]))
            if group not in leaders or scores[i] > scores[leaders[group]]:
                leaders[group] = i
        shares[list(leaders.values())] = ONE
        return np.array([tops.get(group, ZERO) for group in range(size)], object), shares
    shares[used] = weights[used] * np.exp(rate * scores[used])
    sums = group_sum(shares, groups, size)
    sums = np.where(nonzero(sums), sums, ONE)
    return np.log(sums) / rate, shares / sums[groups]


def _finished(posed: Posed, values: Balls, errors: Balls, weights: Balls, prices: Balls) -> tuple[arb, Balls]:
    """(1/η) log Σ weights·e^{η·errors} + (1−γ)⟨ν₀, V⟩ + ⟨λ, budgets⟩, and the shares of the sum."""
    model = posed.model
    (top,), shares = _soft_maximum(errors, weights, np.zeros(len(errors), int), 1, posed.eta)
    return top + (1 - model.discount) * total(model.initial * values) + total(prices * posed.budgets), shares


def _backup(posed: Posed, values: Balls, prices: Balls) -> Balls:
    """r − λc + γPV."""
    paid = posed.model.rewards - prices @ posed.costs if len(prices) else posed.model.rewards
    return paid + posed.model.ahead(values)


def at_q(posed: Posed, q: Balls, prices: Balls, supports: tuple[Bools, Bools]) -> Dual:
    """The logistic Bellman error of Q, over the supports of μ and d. For an LP each soft maximum is hard."""
    mdp, (mu_support, d_support) = posed.mdp, supports
    choices = np.where(d_support, posed.ref_policy, ZERO)
    values, policy = _soft_maximum(q, choices, mdp.pair_state, mdp.n_states, posed.alpha)
    if posed.classes is not None:
        return at_values(posed, values, prices, supports)
    weights = np.where(mu_support, posed.ref_occupancy, ZERO)
    return Dual(*_finished(posed, values, _backup(posed, values, prices) - q, weights, prices), policy)


def at_values(posed: Posed, values: Balls, prices: Balls, supports: tuple[Bools, Bools]) -> Dual:
    """The bound from V, one state at a time: D(μ‖μ_ref) splits into a term for states and one for actions."""
    mdp, eta, alpha = posed.mdp, posed.eta, posed.alpha
    errors = _backup(posed, values, prices) - values[mdp.pair_state]
    masses = np.where(supports[0], posed.ref_occupancy, ZERO)
    choices, rate, used = conditional(masses, mdp.pair_state), eta, supports[0]
    if eta is not None and alpha is not None:
        rate = 1 / (1 / eta + 1 / alpha)
        choices[used] = np.exp(rate * (np.log(choices[used]) / eta + np.log(posed.ref_policy[used]) / alpha))
    advantages, policy = _soft_maximum(errors, choices, mdp.pair_state, mdp.n_states, rate)
    value, nu = _finished(posed, values, advantages, posed.model.by_state(masses), prices)
    if posed.classes is not None:
        value = _best_class(posed, posed.classes, advantages) + total(prices * posed.budgets)
    return Dual(value, nu[mdp.pair_state] * policy, policy)


def _best_class(posed: Posed, classes: Ints, advantages: Balls) -> arb:
    """No gain in an end component exceeds its largest δ. Which of them to head for is solved exactly."""
    mdp = posed.mdp
    caps = [rational(interval(largest(advantages[classes == c])).upper) for c in range(classes.max() + 1)]
    model, lowest = RationalModel(mdp), min(caps)
    model.rewards = [lowest if c < 0 else caps[c] for c in classes[mdp.pair_state].tolist()]
    return arb(model.expected_return(model.optimise(best_pairs(mdp, mdp.rewards).tolist())[1]))
