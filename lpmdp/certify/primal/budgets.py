"""Brings a point within its budgets, by mixing in a little of one that has room to spare.

That point is found by column generation. If there is none, the last prices prove the problem infeasible.
"""

from collections.abc import Callable

import numpy as np
from flint import arb
from scipy import optimize

from lpmdp.certify.balls import ONE, ZERO, Balls, balls, largest, nonzero, total
from lpmdp.certify.dual.bound import upper_bound
from lpmdp.certify.dual.guesses import scores_of
from lpmdp.certify.primal.flows import Masses, balanced, policy_flow
from lpmdp.certify.problem.polytope import Polytope
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.guess import discounted_moves, float_optimum
from lpmdp.errors import Infeasible
from lpmdp.numerics.arrays import Floats

_COLUMNS = 30
Pricing = Callable[[BallProblem, Floats], tuple[Masses | None, Balls]]


def overspent(problem: BallProblem, mu: Balls) -> Balls:
    """⟨μ, cost⟩ − budget. Where Σμ = 1, it is exactly 0 for a cost that equals its budget throughout."""
    if problem.mdp.flow.is_distribution:
        return (problem.costs - problem.budgets[:, None]) @ mu
    return problem.costs @ mu - problem.budgets


def _mixture(points: list[Masses], shares: Balls) -> Masses:
    mu, d = (
        sum(part * share for part, share in zip(parts, shares, strict=True))
        for parts in zip(*points, strict=True)
    )
    return mu, d


def _cheapest_flow(problem: BallProblem, costs: Floats) -> tuple[Masses | None, Balls]:
    """The occupancy that costs least, and the dual point that shows it."""
    flow, support = problem.flow, problem.flow_support
    if flow.has_gain and problem.given.is_linear:
        support = np.ones(flow.n_pairs, bool)
    # Each step costs a little, so that under total reward it does not pay to go round for ever.
    step = 0 if flow.has_fixed_mass else 1e-5
    chosen, values = float_optimum(flow, discounted_moves(flow), np.where(support, -costs - step, -np.inf))
    mu = policy_flow(problem, balls(np.bincount(chosen, minlength=flow.n_pairs) * 1.0))
    return (mu, mu), balls(values)


def _cheapest_point(problem: BallProblem, costs: Floats) -> tuple[Masses | None, Balls]:
    """The same among the further points that features allow."""
    polytope = Polytope(problem)
    z, multipliers = polytope.guess_optimum(-costs, budgets=False)
    return balanced(problem, *polytope.split(balls(z.clip(0)))), scores_of(problem, multipliers)


def _with_room(problem: BallProblem, point: Masses) -> Masses | None:
    """A point that has room in every budget but those that ``point`` meets exactly."""
    units = np.abs(problem.float_costs).max(axis=1).clip(1e-300)
    points, spent = [point], [overspent(problem, point[0]).astype(float) / units]
    if not np.isfinite(spent).all():  # the point's balls are too wide to say what it spends
        return None
    needed = 1.0 * nonzero(overspent(problem, point[0]))
    pricings: list[Pricing] = [_cheapest_flow] * int(problem.flow_support.any() or not problem.features)
    for pricing in pricings + [_cheapest_point] * bool(problem.features):
        for _ in range(_COLUMNS):
            # The mixture of the points so far that has most room, and the prices of the budgets there.
            master = optimize.linprog(
                np.append(np.zeros(len(points)), -1),
                np.column_stack([*spent, needed]),
                np.zeros(len(units)),
                [np.append(np.ones(len(points)), 0)],
                [1],
                [(0, None)] * len(points) + [(None, None)],
            )
            if not master.success:
                return None
            room, prices = master.x[-1], -master.ineqlin.marginals / units
            if room > 0.01:
                break
            found, scores = pricing(problem, prices @ problem.float_costs)
            if found is None:
                break
            costs = overspent(problem, found[0]).astype(float)
            if not np.isfinite(costs).all() or -prices @ costs < room + 0.5 * abs(room) + 1e-12:
                break
            points.append(found)
            spent.append(costs / units)
        if room > 1e-12:
            shares = balls(master.x[:-1].clip(0))
            return _mixture(points[: len(shares)], shares / total(shares))
    if upper_bound(problem.without_objective(), scores, prices).value < 0:
        raise Infeasible("In exact arithmetic no point keeps to the budgets. Raise them.")
    return None


def within_budgets(problem: BallProblem, point: Masses) -> tuple[Masses, arb] | None:
    """A feasible point, and the share of it that is not ``point``. None if the budgets leave no room."""
    excess = overspent(problem, point[0])
    broken = ~(excess <= 0)
    if not broken.any():
        return point, ZERO
    if (inner := _with_room(problem, point)) is None:
        return None
    needed = np.array([x.upper() for x in excess[broken]])
    share = (largest(needed / (needed - overspent(problem, inner[0])[broken])) + 2.0**-90).upper()
    mixed = _mixture([point, inner], np.array([ONE - share, share]))
    return (mixed, share) if 0 < share < 1 and (overspent(problem, mixed[0]) <= 0).all() else None
