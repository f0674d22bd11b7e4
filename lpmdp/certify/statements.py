"""Rigorous forms of three statements about one step, for any small instance.

Each returns intervals for the sides of left ≤ right, which is refuted if left.lower > right.upper.
A guess at a minimiser may be anything: a poor one only widens the intervals.
"""

from fractions import Fraction

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from lpmdp.certify.balls import ONE, ZERO, Balls, balls, conditional, interval, largest, total
from lpmdp.certify.intervals import Interval
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.qreps import steps
from lpmdp.certify.solution import working_precision
from lpmdp.model.problems import QREPS
from lpmdp.numerics.arrays import dense

Sides = tuple[Interval, Interval]
_NOTHING = Interval(Fraction(0), Fraction(0))


def update_with_eta(problem: QREPS, guess: ArrayLike) -> Sides:
    """The largest difference between a probability of π_ref·e^{ηQ*}, normalised, and the primal's; and 0."""
    theta = steps.checked_weights(problem, guess)
    with working_precision(problem, theta):
        exact = BallProblem(problem)
        policy, used = steps.optimal_policy(exact, theta), exact.d_support
        # The primal's policy is π_ref·e^{αQ*}, normalised, which gives e^{ηQ*} up to a factor in each state.
        tilted, power = np.full(len(policy), ZERO, object), arb(problem.eta) / problem.alpha
        ratios = policy[used] / exact.ref_policy[used]
        tilted[used] = exact.ref_policy[used] * [_power(ratio, power) for ratio in ratios]
        differences = np.abs(conditional(tilted, problem.mdp.pair_state) - policy)
        return interval(largest([x if x.is_finite() else ZERO.union(ONE) for x in differences])), _NOTHING


def _power(base: arb, exponent: arb) -> arb:
    """Of a number that is known not to be negative."""
    return base**exponent if base > 0 else ZERO.union(base.abs_upper() ** exponent)


def policy_direction(problem: QREPS, exact_guess: ArrayLike, limit_guess: ArrayLike) -> Sides:
    """0, and Σ ν_ref (π_limit − π_ref)(π_exact − π_ref), for the true minimisers of the two losses."""
    best, limit = (steps.checked_weights(problem, guess) for guess in (exact_guess, limit_guess))
    with working_precision(problem, best, limit):
        exact = BallProblem(problem)
        exact_step = steps.optimal_policy(exact, best) - exact.ref_policy
        limit_step = steps.limit_policy(exact, limit) - exact.ref_policy
        nu = exact.flow.outflow(exact.penalties[0].reference)[problem.mdp.pair_state]
        return _NOTHING, interval(total(nu * exact_step * limit_step))


def squared_error_convexity(problem: QREPS, first: ArrayLike, second: ArrayLike) -> Sides:
    """E_μref (r + γP max Q − Q)² halfway between two θ, and the mean of its values at them."""
    thetas = [steps.checked_weights(problem, theta) for theta in (first, second)]
    with working_precision(problem, *thetas):
        exact, offsets = BallProblem(problem), problem.mdp.pair_offsets

        def squared_error(q: Balls) -> arb:
            values = np.array([largest(choices) for choices in np.split(q, offsets[1:-1])], object)
            errors = exact.flow.rewards + exact.flow.ahead(values) - q
            return total(exact.penalties[0].reference * errors * errors)

        ends = [balls(t) if problem.basis is None else balls(dense(problem.basis)) @ balls(t) for t in thetas]
        return interval(squared_error(sum(ends) / 2)), interval(total(map(squared_error, ends)) / 2)
