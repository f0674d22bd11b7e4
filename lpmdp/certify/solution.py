"""A rigorous interval around a problem's optimum, from anyone's answer, and bounds on its errors."""

import copy
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from lpmdp.certify.answers import AnswerParts
from lpmdp.certify.balls import ZERO, Balls, balls, interval, nonzero, positive_midpoints, precision, total
from lpmdp.certify.certificate import Certificate as Certificate
from lpmdp.certify.dual import guesses
from lpmdp.certify.dual.bound import upper_bound
from lpmdp.certify.dual.objective import Dual
from lpmdp.certify.dual.sharpening import exact_total, unrounded_bias
from lpmdp.certify.intervals import Bound, Interval, difference
from lpmdp.certify.primal.exact_lp import largest_support
from lpmdp.certify.primal.flows import Masses, with_stops
from lpmdp.certify.primal.point import feasible_point
from lpmdp.certify.problem.polytope import Polytope
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.optimum import ExactOptimum
from lpmdp.errors import Infeasible, InvalidProblem
from lpmdp.model.problems import Problem

_BITS_A_STEP = 24  # that the projection on a horizon's features may lose
_TIGHT = 1e-13  # the share of the scale below which a gap is not worth more work


def working_precision(problem: Problem, *numbers: Any, extra: int = 0) -> Any:
    """A context with enough bits for a problem's exponentials at these numbers."""
    sizes: list[Any] = [problem.mdp.reward_scale, problem.costs, *numbers]
    for term in problem.penalties:
        rates, _ = term.arguments().values()
        sizes += [rates, 1 / rates, term.log_reference]
    steps = len(problem.mdp.flow.stages) - 1 if problem.basis is not None else 0
    return precision(*sizes, extra=extra + _BITS_A_STEP * steps)


def _checked(problem: Problem) -> Problem:
    if not isinstance(problem, Problem):
        raise InvalidProblem(
            f"A certificate takes a problem such as lpmdp.LP(mdp), not a {type(problem).__name__}."
        )
    return problem


def certify_solution(problem: Problem, solution: Any) -> Certificate:
    """Bound the optimum by a primal and a dual point, in ball arithmetic.

    ``solution`` is a Solution, or any object or mapping with some of ``values``, ``q_values``, ``theta``,
    ``policy``, ``occupancy``, ``shadow_prices`` and ``objective``. Raises ``Infeasible`` if the problem is.
    """
    answer, flow = AnswerParts(_checked(problem), solution), problem.mdp.flow
    if problem.is_plain and (flow.outflow(1.0 * flow.usable)[flow.source > 0] == 0).any():
        claimed = answer.parts.get("objective", -math.inf)  # every policy may end up in a state worth −∞
        errors = {"objective": Fraction(0) if claimed == -math.inf else math.inf}
        return Certificate(problem, ExactOptimum(problem.mdp).objective, -math.inf, errors)
    with working_precision(problem, *map(answer.numbers, answer.parts)):
        return _certificate(BallProblem(problem), answer)


def certify_infeasible(problem: Problem) -> bool:
    """Whether, in exact arithmetic, no point of finite value meets the problem's constraints."""
    with working_precision(_checked(problem)):
        try:
            exact = BallProblem(problem)
            point = feasible_point(exact, None, exact.ref_policy)
        except Infeasible:
            return True
        # Features or budgets may force a pair to be empty where that makes a divergence infinite.
        needed = [one.held for one in exact.penalties if not one.on_policy and one.term.at_zero == math.inf]
        if not needed or not (exact.features or problem.constraints):
            return False
        support = largest_support(Polytope(exact), *point)[0]
        return bool(np.any(needed & ~support))


def _dual_points(problem: BallProblem, answer: AnswerParts) -> dict[str, tuple[Balls, Bound]]:
    """Each dual part as V or Q within the span of the features, and its distance from there."""
    flow = problem.flow
    points: dict[str, tuple[Balls, Bound]] = {}
    matters = {"values": flow.states_of(problem.mu_support), "q_values": problem.mu_support[~flow.stops]}
    for name in [name for name in ("theta", "values", "q_values") if name in answer.parts]:
        numbers, miss = answer.numbers(name), 0.0
        scores = flow.padded(balls(numbers)) if name == "q_values" else balls(numbers)
        if name == "theta":
            steps = np.split(numbers, len(problem.features))
            scores = np.concatenate([one.scores(x) for one, x in zip(problem.features, steps, strict=True)])
        elif problem.features:
            blocks = zip(problem.features, problem.blocks, strict=True)
            parts = [one.project(scores[rows], 1e4 * problem.mdp.reward_scale) for one, rows in blocks]
            scores, miss = np.concatenate([part for part, _ in parts]), max(miss for _, miss in parts)
        usable = answer.usable(name)[matters.get(name, ...)].all()
        points[name] = scores, Fraction(miss) if usable else math.inf
    return points


def _primal_point(problem: BallProblem, answer: AnswerParts, suggest: Callable[[], Dual] | None) -> Masses:
    """A feasible (μ, d) from the answer's masses, and from its dual point where they do not suffice."""
    flow = problem.flow
    mu, policy, d = (
        x if x is None else flow.padded(x) for x in map(answer.masses, ("occupancy", "policy", "mirror"))
    )
    if mu is not None and flow.stops.any() and not problem.given.is_plain:
        mu, policy = with_stops(problem, mu, policy, d)
    if mu is not None or (policy is not None and not (problem.features and problem.penalties)):
        if policy is None and problem.pair_features and problem.penalties and suggest:
            policy = suggest().policy
        return feasible_point(problem, mu, policy)
    greedy_suffices = problem.given.is_plain and flow.has_fixed_mass and not flow.has_gain
    if not problem.penalties and not greedy_suffices:
        polytope = Polytope(problem)
        z = balls(polytope.guess_optimum(problem.rewards.astype(float))[0])
        mu, d = polytope.split(z)
        if problem.classes is not None:  # where there is no mass, the transient visits give the policy
            d = np.where(flow.states_of(nonzero(mu))[flow.pair_state], mu, z[len(mu) : 2 * len(mu)])
        return feasible_point(problem, mu, d)
    if suggest is None:
        return feasible_point(problem, None, policy)
    found = suggest()
    return feasible_point(problem, found.mu, found.policy if policy is None else policy)


def _certificate(problem: BallProblem, answer: AnswerParts) -> Certificate:
    flow, k = problem.flow, len(problem.budgets)
    points, priced = _dual_points(problem, answer), not k or "shadow_prices" in answer.parts
    prices, narrowed = answer.numbers("shadow_prices") if k and priced else np.zeros(k), problem

    def bound(name: str, near: Masses | None = None) -> Dual:
        found = upper_bound(narrowed, points[name][0], prices, name == "q_values", near)
        if found.value.is_finite() or found.unraised is not None:
            return found
        return upper_bound(narrowed, 0 * points[name][0], 0 * prices, name == "q_values")

    def policy() -> Balls:
        stated = answer.masses("policy")
        support = problem.d_support | (flow.has_gain and not problem.penalties)
        return problem.policy(d if stated is None else positive_midpoints(stated), support)

    def bounds() -> dict[str, Dual]:
        return {name: bound(name, (mu, policy()) if len(problem.penalties) > 1 else None) for name in points}

    suggest = (lambda: bound(next(iter(points)))) if points else None
    mu, d = _primal_point(problem, answer, suggest)
    if not points or not priced:
        scores, prices = guesses.dual_point(problem, mu, d)
        points = points or {"": (scores, Fraction(0))}
    value, duals = problem.objective(mu, d), bounds()
    tight = _TIGHT * abs(value).max(problem.mdp.reward_scale)
    apart = [name for name, found in duals.items() if not found.value - value < tight]
    if apart and (k or problem.features) and any(penalty.is_steep for penalty in problem.penalties):
        # Where the dual is not attained, an answer's dual point is good on the feasible support only.
        narrowed = copy.copy(problem)
        narrowed.mu_support, narrowed.d_support = largest_support(Polytope(problem), mu, d)
        if "occupancy" not in answer.parts:
            mu, d = _primal_point(problem, answer, suggest)
        value, duals = problem.objective(mu, d), bounds()
    if flow.has_gain and not problem.features:
        duals |= {name: unrounded_bias(narrowed, duals[name], mu, policy(), prices) for name in apart}
    far = [
        name for name, x in duals.items() if x.unraised is not None and not x.value - x.unraised < 1e3 * tight
    ]
    theta = answer.numbers("theta") if problem.features and "theta" in points else None
    if far and (optimum := exact_total(problem, theta, duals[far[0]].values, prices)) is not None:
        duals |= {name: duals[name]._replace(value=optimum) for name in far}

    lower, uppers = interval(value).lower, {name: interval(x.value).upper for name, x in duals.items()}
    best = Interval(lower, min(uppers.values()))
    errors = {
        name: _sum(difference(uppers[name], lower), miss, _shift(problem, name, duals[name]))
        for name, (_, miss) in points.items()
        if name
    }
    errors |= _primal_errors(problem, answer, best, mu, d)
    return Certificate(problem.given, lower, max(uppers.values()), errors, _dependent(problem))


def _sum(*bounds: Bound) -> Bound:
    return math.inf if math.inf in bounds else sum(bounds, Fraction(0))


def _shift(problem: BallProblem, name: str, found: Dual) -> Bound:
    """The dual objective is blind to a constant added to V, but an LP's V* is not free to shift."""
    if problem.penalties:
        return Fraction(0)
    if found.unraised is not None:
        return interval(found.shift + abs(found.value - found.unraised)).upper
    pinned = name == "values" and not problem.features and not problem.flow.has_gain
    return interval(found.shift if pinned else ZERO).upper


def _primal_errors(
    problem: BallProblem, answer: AnswerParts, best: Interval, mu: Balls, d: Balls
) -> dict[str, Bound]:
    flow, errors = problem.flow, {}
    if "objective" in answer.parts:
        claim = Fraction(float(answer.numbers("objective")))
        known = answer.usable("objective") and best.width < math.inf
        errors["objective"] = max(claim - best.lower, best.upper - claim) if known else math.inf
    real, nu = ~flow.stops, flow.outflow(np.where(flow.stops, ZERO, d))[flow.pair_state]
    for name in ("policy", "occupancy"):
        if (given := answer.masses(name)) is not None:
            moved = total(np.abs(nu[real] * given - d[real] if name == "policy" else given - mu[real]))
            distance = interval(moved * problem.mdp.reward_scale).upper
            errors[name] = _sum(best.width, distance) if answer.usable(name).all() else math.inf
    return errors


def _dependent(problem: BallProblem) -> tuple[int, ...]:
    """The columns that are dependent at every step, or only up to rounding at some."""
    steps = [set(features.dependent.tolist()) for features in problem.features] or [set()]
    return tuple(sorted(set.intersection(*steps).union(*(one.rounded.tolist() for one in problem.features))))
