"""One checker for each exercise. Each builds its own model, so nothing that a student edits can change it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

import lpmdp
from lpmdp import quantities
from lpmdp.lessons.exercises import Feedback, check, check_function, close
from lpmdp.lessons.models import bandit, drifting_problem, machine
from lpmdp.numerics.arrays import Floats

# Three states and two actions, so that a sum over the wrong axis has the wrong shape.
_POLICY = ((0.3, 0.7), (0.9, 0.1), (0.6, 0.4))


def good_mass(answer: Any) -> Feedback:
    hint = "The good state's mass is what starts there, plus the discounted share of it that stays good."
    return check(answer, lpmdp.occupancy(machine(), [0, 0])[0, 0], hint)


def policy_of(function: Callable[..., Any]) -> Feedback:
    occupancy = np.array(lpmdp.occupancy(lpmdp.models.forest(3), _POLICY))
    return check_function(lambda: function(occupancy), _POLICY, "Each row of a policy sums to 1.")


def least_constant(answer: Any) -> Feedback:
    mdp = machine()
    return check(answer, _constant_feature_value() / (1 - mdp.discount), "Every pair needs c ≥ r + γc.")


def tying_discount(answer: Any) -> Feedback:
    def gain_of_a_repair(discount: float) -> float:
        mdp = machine(discount)
        run, repair = quantities.backup(mdp, quantities.optimal_values(mdp))[1]
        return repair - run

    hint = "A worn machine that runs is worth 0. When is a repair worth 0 too?"
    return check(answer, optimize.brentq(gain_of_a_repair, 0.1, 0.9), hint)


def one_feature_value(answer: Any) -> Feedback:
    return check(answer, _constant_feature_value(), "Any distribution over the pairs is now feasible.")


def _constant_feature_value() -> float:
    return lpmdp.solve(lpmdp.LP(machine(), features=[[1], [1]])).objective


def two_features(answer: Any) -> Feedback:
    def loses_nothing(features: Floats) -> bool | Feedback:
        mdp = lpmdp.models.chain(8, discount=0.8)
        excess = lpmdp.solve(lpmdp.LP(mdp, features=features)).objective - quantities.optimal_return(mdp)
        if excess <= 1e-3:  # rounding V* to three decimals adds at most (1 + γ)/2000
            return True
        return excess <= 0.02 and close(f"The relaxation's value is still {excess:.2g} above R*.")

    return check(answer, loses_nothing, "Which V must the dual be able to express?", shape=(8, 2))


def better_probability(answer: Any) -> Feedback:
    step = lpmdp.solve(lpmdp.REPS(bandit([1, 0]), eta=math.log(3)))
    return check(answer, step.policy[0, 0], "With one state, V adds the same to every δ, and so cancels.")


def regret_bound(answer: Any) -> Feedback:
    step = next(lpmdp.iterate(lpmdp.REPS(bandit([1, 0, 0, 0]), eta=0.5)))
    return check(answer, step.initial_bound, "d* has all its mass on one pair. Remember the factor 1/η.")


def soft_values(function: Callable[..., Any]) -> Feedback:
    q = np.array([[1.0, 0.0], [-1.0, 2.0], [0.5, -0.5]])
    problem = lpmdp.QREPS(lpmdp.models.forest(3), alpha=2, ref_policy=_POLICY)
    expected = lpmdp.logistic_bellman_error(problem, q).values
    hint = "The reference weighs the exponentials, and α appears twice."
    return check_function(lambda: function(q.copy(), np.array(_POLICY), 2.0), expected, hint)


def loss_at_zero(answer: Any) -> Feedback:
    loss = lpmdp.logistic_bellman_error(lpmdp.QREPS(bandit([1, 0]), eta=math.log(3)), [0, 0])
    return check(answer, loss.value, "Find the soft maximum of Q = 0 first, and then Δ.")


def q_regret_bound(answer: Any) -> Feedback:
    step = next(lpmdp.iterate(lpmdp.QREPS(bandit([1, 0, 0, 0]), eta=0.5, alpha=2)))
    return check(answer, step.initial_bound, "B₀ has two terms now. With one state, H is a relative entropy.")


def first_failure(answer: Any) -> Feedback:
    first = next(
        step.number for step in lpmdp.iterate(drifting_problem()) if step.regret > step.initial_bound
    )

    def is_first(number: float) -> bool | Feedback:
        return number == first or (abs(number - first) <= 1 and close("Find the first dot above the line."))

    return check(answer, is_first, "Choose on-policy above, and compare the dots with B₀.", shape=())


def stubborn_probability(answer: Any) -> Feedback:
    def keeps_half_of_the_gap(p: float) -> bool | Feedback:
        if not 0 < p < 1:
            raise ValueError("p must lie strictly between 0 and 1.")
        problem = lpmdp.QREPS(bandit([1, 0]), eta=10, alpha=10, ref_policy=[[p, 1 - p]])
        kept = lpmdp.solve(problem).policy[0, 1] / (1 - p)
        return kept > 0.5 or (kept > 0.4 and close(f"From there, the step leaves {kept:.1%} of the gap."))

    hint = "A step multiplies the odds of the better action by a fixed factor."
    return check(answer, keeps_half_of_the_gap, hint, shape=())


def chi_squared_probability(answer: Any) -> Feedback:
    step = lpmdp.solve(lpmdp.Convex(bandit([1, 0]), lpmdp.penalties.chi_squared(eta=0.5)))
    hint = "δ is r less a constant. Choose the constant so that the two masses sum to 1."
    return check(answer, step.policy[0, 0], hint)


def conjugate(function: Callable[..., Any]) -> Feedback:
    ys, ws = (-2.0, -0.5, 0.0, 1.0, 3.0), np.linspace(0, 4, 41)

    def values() -> list[Any] | None:
        found = [function(y) for y in ys]
        return None if all(value is None for value in found) else found

    hint = "w may not be negative. Which w is best when y is?"
    return check_function(values, [(ws * y - ws**2 / 2).max() for y in ys], hint)


def best_constant(answer: Any) -> Feedback:
    mdp, V = bandit([1], discount=0.9), np.zeros(1)  # one state is the worst case
    updated = quantities.bellman(mdp, V)
    worst = quantities.norm(updated - quantities.optimal_values(mdp)) / quantities.norm(updated - V)
    return check(answer, worst, "Put the two sides into your own conjecture, and sharpen it by the discount.")


def misleading_values(answer: Any) -> Feedback:
    def misleads(V: Floats) -> bool | Feedback:
        mdp = machine()
        q, best = quantities.backup(mdp, V), quantities.optimal_values(mdp)
        is_greedy = q >= q.max(axis=1, keepdims=True) - 1e-9
        is_worse = quantities.backup(mdp, best) < best[:, None] - 1e-9
        if not (is_greedy & is_worse).any():
            return False
        error = quantities.norm(V - best)
        return error <= 0.25 + 1e-9 or close(
            f"Its greedy policy is not optimal, but V is {error:.3g} from V*."
        )

    hint = (
        "Its greedy policy is still optimal. What must V(good) − V(worn) be for a repair to look worthless?"
    )
    return check(answer, misleads, hint, shape=(2,))
