"""Calls the functions that users write in CVXPY, and says what is wrong with one that is not convex."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lpmdp.errors import InvalidProblem
from lpmdp.model import policies
from lpmdp.model.criteria.flow import Flow
from lpmdp.model.problems import Problem
from lpmdp.numerics.arrays import Floats


def as_table(flow: Flow, mu: cp.Expression) -> cp.Expression:
    """A vector by pair as an [S, A] or [H, S, A] expression, with zeros at the unavailable pairs."""
    present = flow.to_table(np.ones(flow.n_pairs)) > 0
    cells = mu if present.all() else sparse.eye_array(present.size, format="csc")[:, present.ravel()] @ mu
    return cp.reshape(cells, present.shape, order="C").set_label("mu")


def penalty_expression(function: Callable[[Any], Any], flow: Flow, mu: cp.Expression) -> cp.Expression:
    penalty = scalar(function(as_table(flow, mu)), "The penalty", "convex")
    if strangers := {v.name() for v in penalty.variables() if all(v is not own for own in mu.variables())}:
        raise InvalidProblem(
            f"The penalty has a variable of its own, {min(strangers)}. Write it in the occupancy alone."
        )
    return penalty


def scalar(given: Any, name: str, curvature: str) -> cp.Expression:
    """A user's result as one expression that is "convex" or "concave" by CVXPY's rules."""
    if not isinstance(given, cp.Expression | float | int | np.number):
        raise InvalidProblem(f"{name} returned a {type(given).__name__}. It must return a CVXPY expression.")
    expression = cp.Expression.cast_to_const(given)
    if not expression.is_scalar():
        raise InvalidProblem(f"{name} has shape {expression.shape}. It must be one number: use cp.sum.")
    if not getattr(expression, f"is_{curvature}")():
        part = _part_at_fault(expression, curvature)
        found = "of unknown curvature" if not part.is_dcp() else part.curvature.lower()
        raise InvalidProblem(
            f"{name} is not {curvature} by CVXPY's rules, because of this part, which is {found}: "
            f"{' '.join(part.format_labeled().split())[:300]}. Correct its sign, or write it with "
            "one of CVXPY's atoms, such as cp.entr for −x log x."
        )
    return cp.sum(expression) if expression.shape else expression


def _part_at_fault(expression: Any, curvature: str) -> cp.Expression:
    """The smallest part that breaks the rules, or else the term of a sum that curves the wrong way."""
    for part in expression.args:
        if not part.is_dcp():
            return _part_at_fault(part, curvature)
    if isinstance(expression, cp.atoms.affine.add_expr.AddExpression):
        wrong = [part for part in expression.args if not getattr(part, f"is_{curvature}")()]
        return _part_at_fault(wrong[0], curvature) if wrong else expression
    return expression


def penalty_function(problem: Problem) -> Callable[[Floats], float]:
    """The sum of a user's penalties as a function of masses, which is NaN outside their domain."""
    if not problem.functions:
        return lambda _: 0.0
    variable = cp.Variable(problem.flow.n_pairs, nonneg=True)
    total: Any = sum(penalty_expression(function, problem.flow, variable) for function in problem.functions)
    domain = total.domain

    def value(mu: Floats) -> float:
        variable.value = mu
        with np.errstate(all="ignore"):
            return float(total.value) if all(np.all(one.violation() <= 0) for one in domain) else np.nan

    return value


def penalty_size(problem: Problem) -> float:
    """How much a user's penalties vary near the uniform policy's occupancy."""
    if not problem.functions:
        return 0.0
    mu = np.exp(problem.flow.log_occupancy(policies.log_uniform_policy(problem.mdp))).clip(None, 1e6)
    there, *near = map(penalty_function(problem), (mu, mu / 2, mu * (0.5 + np.arange(len(mu)) % 2)))
    sizes = np.abs(np.subtract(near, there))
    return float(np.max(sizes, initial=0, where=np.isfinite(sizes)))


def as_penalty(flow: Flow, objective: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """The penalty that turns ⟨μ, r⟩ into a user's concave objective."""
    rewards = flow.to_table(flow.rewards)

    def penalty(mu: cp.Expression) -> cp.Expression:
        given = objective(mu)
        given = given.expr if isinstance(given, cp.Maximize) else given
        return cp.sum(cp.multiply(rewards, mu)) - scalar(given, "The primal", "concave")

    return penalty
