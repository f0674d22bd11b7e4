"""Ten true, tight bounds, written as a user would: plain relations, with no scale, tolerance or example."""

import numpy as np

import lpmdp
from lpmdp import at_most, claim, families

value_points = families.loss_points(kind=lpmdp.REPS, others=["other"])


def norm(vector):
    return np.abs(vector).max()


def optimal_values(mdp):
    return lpmdp.solve(lpmdp.LP(mdp)).values


def backed_up(mdp, values):
    """r + γPV as an [S, A] table."""
    return mdp.to_table(mdp.rewards + mdp.discount * (mdp.transitions @ values), -np.inf)


@claim(over=families.mdps())
def value_span(mdp):
    """span(V*) ≤ span(r)/(1−γ)."""
    return at_most(np.ptp(optimal_values(mdp)), np.ptp(mdp.rewards) / (1 - mdp.discount))


@claim(over=value_points)
def contraction(point, other):
    """‖TV − TW‖ ≤ γ‖V − W‖."""
    mdp, values = point.problem.mdp, point.theta
    moved = backed_up(mdp, values).max(axis=1) - backed_up(mdp, other).max(axis=1)
    return at_most(norm(moved), mdp.discount * norm(values - other))


@claim(over=families.loss_points(kind=lpmdp.REPS))
def residual(point):
    """‖V − V*‖ ≤ ‖TV − V‖/(1−γ)."""
    mdp, values = point.problem.mdp, point.theta
    miss = norm(backed_up(mdp, values).max(axis=1) - values)
    return at_most(norm(values - optimal_values(mdp)), miss / (1 - mdp.discount))


@claim(over=families.loss_points(kind=lpmdp.REPS))
def greedy_loss(point):
    """The greedy policy of V* + e loses at most 2γ‖e‖/(1−γ)."""
    mdp, error = point.problem.mdp, point.theta
    best = optimal_values(mdp)
    greedy = backed_up(mdp, best + error).argmax(axis=1)
    loss = norm(best - lpmdp.policy_values(mdp, greedy))
    return at_most(loss, 2 * mdp.discount * norm(error) / (1 - mdp.discount))


@claim(over=families.policies(others=["other"]))
def occupancy_shift(point, other):
    """‖d^π − d^π'‖₁ ≤ max ‖π − π'‖₁/(1−γ)."""
    mdp, policy = point
    shift = np.abs(lpmdp.occupancy(mdp, policy) - lpmdp.occupancy(mdp, other)).sum()
    return at_most(shift, np.abs(policy - other).sum(axis=1).max() / (1 - mdp.discount))


@claim(over=families.mdps(rewards=(0, 1), parameters={"share": (0, 1)}))
def shorter_horizon(mdp, share):
    """For γ' ≤ γ and rewards in [0, 1], ‖V*_γ − V*_γ'‖ ≤ (γ − γ')/((1−γ)(1−γ'))."""
    long, short = mdp.discount, share * mdp.discount
    change = norm(optimal_values(mdp) - optimal_values(mdp.replace(discount=short)))
    return at_most(change, (long - short) / ((1 - long) * (1 - short)))


@claim(over=families.reps_problems())
def step_gain(problem):
    """One REPS step's objective exceeds the reference's return by at most η span(r)²/8."""
    gain = lpmdp.solve(problem).objective - lpmdp.expected_return(problem.mdp, problem.ref_policy)
    return at_most(gain, problem.eta * np.ptp(problem.mdp.rewards) ** 2 / 8)


@claim(over=families.reps_problems())
def step_length(problem):
    """One REPS step moves the occupancy by at most η span(r)/2 in the 1-norm."""
    moved = np.abs(lpmdp.solve(problem).occupancy - problem.ref_occupancy).sum()
    return at_most(moved, problem.eta * np.ptp(problem.mdp.rewards) / 2)


@claim(over=families.loss_points())
def gradient_norm(point):
    """‖∇G‖₁ ≤ 2 for tabular Q-REPS."""
    return at_most(np.abs(lpmdp.logistic_bellman_error(*point).gradient).sum(), 2)


@claim(over=families.qreps_problems(features="factored", max_states=4))
def price_of_regularising(problem):
    """R* exceeds the Q-REPS objective by at most D(d*‖μ_ref)/η + H(d*‖π_ref)/α."""
    best = lpmdp.solve(lpmdp.LP(problem.mdp))
    used = best.occupancy > 0
    d, mu, pi = best.occupancy[used], problem.ref_occupancy[used], problem.ref_policy[used]
    price = d @ np.log(d / mu) / problem.eta + d @ np.log(best.policy[used] / pi) / problem.alpha
    return at_most(best.objective - lpmdp.solve(problem).objective, price)


TIGHT = [value for value in list(globals().values()) if isinstance(value, type(value_span))]
