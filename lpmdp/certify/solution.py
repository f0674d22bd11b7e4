"""A rigorous interval around a problem's optimum, from anyone's answer, and bounds on its errors."""

import decimal
import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from lpmdp.certify import dual, guesses
from lpmdp.certify.answers import Answer
from lpmdp.certify.balls import Balls, balls, interval, precision, total
from lpmdp.certify.intervals import Bound, Interval, scientific
from lpmdp.certify.polytope import Polytope
from lpmdp.certify.posed import Posed
from lpmdp.certify.primal import feasible_point
from lpmdp.certify.repair import feasible_near, largest_support
from lpmdp.errors import Infeasible, InvalidProblem
from lpmdp.model import structure
from lpmdp.model.display import html_table
from lpmdp.model.problems import Problem, Regularised
from lpmdp.numerics.arrays import Bools, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """The optimum lies in [lower, upper], whatever the answer was. A poor answer makes the interval wide.

    ``errors`` bounds how far each part of the answer is from optimal, in units of the objective:

    - ``objective``: its distance from the optimum.
    - ``values``, ``q_values``, ``theta``: how far the dual objective there lies above the optimum.
    - ``policy``, ``occupancy``: how much the feasible point made from them loses, plus their ℓ₁ distance
      from that point times the reward scale.
    """

    problem: Problem
    lower: Fraction
    upper: Fraction
    errors: Mapping[str, Bound]
    dependent_features: tuple[int, ...] = ()  # columns taken to be in the span of the rest and the constant

    @property
    def width(self) -> Fraction:
        return self.upper - self.lower

    @property
    def scale(self) -> Fraction:
        """The largest reward, or the size of the optimum where a far reference makes that larger."""
        return max(Fraction(self.problem.mdp.reward_scale), self.lower, -self.upper)

    def accepts(self, tolerance: float = 1e-9) -> bool:
        """Whether every part of the answer is proved optimal to within ``tolerance`` times ``scale``."""
        return max(self.errors.values()) <= Fraction(tolerance) * self.scale

    def _summary(self) -> tuple[str, dict[str, str], str]:
        """The interval in the user's sign, each error rounded up, and a note on the features."""
        name, bounds = "optimum", Interval(self.lower, self.upper)
        if self.problem.mdp.costs:
            name, bounds = "least cost", Interval(-self.upper, -self.lower)
        errors = {part: scientific(error, 2, decimal.ROUND_CEILING) for part, error in self.errors.items()}
        note = f"; dependent features {list(self.dependent_features)}" if self.dependent_features else ""
        return f"{name} in {bounds}, width {scientific(self.width, 2)}", errors, note

    def __repr__(self) -> str:
        title, errors, note = self._summary()
        return f"Certificate({title}; errors at most: {', '.join(map(' '.join, errors.items()))}{note})"

    def _repr_html_(self) -> str:
        title, errors, note = self._summary()
        return html_table(f"Certificate: {title}{note}", ["part", "error at most"], list(errors.items()))


def working_precision(problem: Problem, *numbers: Any, extra: int = 0) -> Any:
    """A context with enough bits for a problem's exponentials at these numbers."""
    sizes: list[Any] = [problem.mdp.reward_scale, problem.costs, *numbers]
    if isinstance(problem, Regularised):
        rates = np.array([problem.eta, getattr(problem, "alpha", 1.0)])
        sizes += [
            rates,
            1 / rates,
            problem.log_ref_policy,
            () if problem.on_policy else problem.log_ref_occupancy,
        ]
    return precision(*sizes, extra=extra)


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
    answer = Answer(_checked(problem), solution)
    with working_precision(problem, *map(answer.numbers, answer.parts)):
        return certify_posed(Posed(problem), answer)


def certify_infeasible(problem: Problem) -> bool:
    """Whether, in exact arithmetic, no point of finite value meets the problem's constraints."""
    with working_precision(_checked(problem)):
        try:
            posed = Posed(problem)
            feasible_point(posed, None, posed.ref_policy)
        except Infeasible:
            return True
    return False


def _dual_points(posed: Posed, answer: Answer) -> dict[str, tuple[Floats, float]]:
    """Each dual part as V, Q or the weights of the kept features, and its distance from being one."""
    points: dict[str, tuple[Floats, float]] = {}
    features = posed.features
    for name in [name for name in ("theta", "values", "q_values") if name in answer.parts]:
        vector, miss = answer.numbers(name), 0.0
        if features is not None:
            vector, miss = (features.weights(vector), 0.0) if name == "theta" else features.fit(vector)
        matters = {"values": structure.states_of(posed.mdp, posed.mu_support), "q_values": posed.mu_support}
        points[name] = vector, miss if answer.usable(name)[matters.get(name, ...)].all() else math.inf
    return points


def _evaluated(
    posed: Posed, name: str, vector: Floats, prices: Floats, supports: tuple[Bools, Bools]
) -> dual.Dual:
    vector, prices = np.nan_to_num(vector, posinf=0, neginf=0), np.nan_to_num(prices, posinf=0).clip(0)
    scores = balls(vector) if posed.features is None else posed.features.times(balls(vector))
    by_pair = posed.pair_features or name == "q_values"
    bound = dual.at_q if by_pair else dual.at_values
    found = bound(posed, scores, balls(prices), supports)
    return found if found.value.is_finite() else bound(posed, 0 * scores, balls(0 * prices), supports)


def _primal_point(posed: Posed, answer: Answer, suggested: dual.Dual | None) -> tuple[Balls, Balls]:
    """A feasible (μ, d) from the answer's masses, and from its dual point where they do not suffice."""
    mu, policy = answer.masses("occupancy"), answer.masses("policy")
    plain = posed.features is None and not len(posed.budgets)
    if mu is not None or (policy is not None and (posed.features is None or posed.eta is None)):
        if policy is None and posed.pair_features and suggested is not None and posed.eta is not None:
            policy = suggested.policy
        return feasible_point(posed, mu, policy)
    if posed.eta is None and not (plain and posed.mdp.criterion == "discounted"):
        polytope = Polytope(posed)
        return polytope.split(feasible_near(polytope, balls(guesses.lp_optimum(polytope)[0])))
    if suggested is None:
        return feasible_point(posed, None, policy)
    return feasible_point(posed, suggested.mu, suggested.policy if policy is None else policy)


def certify_posed(posed: Posed, answer: Answer) -> Certificate:
    """The work of ``certify_solution``, at the caller's precision."""
    mdp, k, supports = posed.mdp, len(posed.budgets), (posed.mu_support, posed.d_support)
    points = _dual_points(posed, answer)
    prices = answer.numbers("shadow_prices") if "shadow_prices" in answer.parts else np.zeros(k)

    def evaluate() -> dict[str, dual.Dual]:
        return {name: _evaluated(posed, name, point[0], prices, supports) for name, point in points.items()}

    duals = evaluate()
    mu, d = _primal_point(posed, answer, next(iter(duals.values()), None))
    value = posed.objective(mu, d)
    if not points or (k and "shadow_prices" not in answer.parts):
        vector, guessed = guesses.dual_point(posed, mu, d)
        points, prices = points or {"": (vector, 0.0)}, guessed
        duals = evaluate()
    apart = any(not found.value - value < 1e-13 * mdp.reward_scale for found in duals.values())
    if apart and posed.eta is not None and (k or posed.features is not None):
        # Where the dual is not attained, an answer's dual point is good on the feasible support only.
        polytope = Polytope(posed)
        supports = polytope.split(largest_support(polytope, polytope.point(mu, d)))
        duals = evaluate()
        if "occupancy" not in answer.parts:
            mu, d = _primal_point(posed, answer, next(iter(duals.values())))
            value = posed.objective(mu, d)

    lower, uppers = (
        interval(value).lower,
        {name: interval(found.value).upper for name, found in duals.items()},
    )
    best = Interval(lower, min(uppers.values()))
    errors = {name: uppers[name] - lower + _exactly(miss) for name, (_, miss) in points.items() if name}
    errors |= _claim_errors(posed, answer, best, prices, errors) | _mass_errors(posed, answer, best, mu, d)
    dependent = () if posed.features is None else tuple(posed.features.dependent.tolist())
    return Certificate(posed.problem, Fraction(lower), Fraction(max(uppers.values())), errors, dependent)


def _exactly(number: float) -> Bound:
    return Fraction(number) if math.isfinite(number) else math.inf


def _claim_errors(
    posed: Posed, answer: Answer, best: Interval, prices: Floats, errors: dict[str, Bound]
) -> dict[str, Bound]:
    """The distance from the optimum of the answer's objective, and of the one that an LP's values imply."""
    model, found = posed.model, {}

    def distance(claim: arb) -> Bound:
        return max(interval(claim).upper - best.lower, best.upper - interval(claim).lower)

    if "objective" in answer.parts:
        found["objective"] = (
            distance(arb(float(answer.parts["objective"]))) if answer.usable("objective") else math.inf
        )
    if "values" in errors and posed.eta is None and posed.features is None and posed.mdp.discount < 1:
        # The dual objective is blind to a constant added to V, but an LP's V* is not free to shift.
        implied = (1 - model.discount) * total(model.initial * balls(answer.numbers("values")))
        found["values"] = max(errors["values"], distance(implied + total(balls(prices) * posed.budgets)))
    return found


def _mass_errors(posed: Posed, answer: Answer, best: Interval, mu: Balls, d: Balls) -> dict[str, Bound]:
    errors, nu = {}, posed.model.by_state(d)[posed.mdp.pair_state]
    for name in ("policy", "occupancy"):
        if (given := answer.masses(name)) is not None:
            moved = total(np.abs(nu * given - d if name == "policy" else given - mu)) * posed.mdp.reward_scale
            errors[name] = best.width + interval(moved).upper if answer.usable(name).all() else math.inf
    return errors
