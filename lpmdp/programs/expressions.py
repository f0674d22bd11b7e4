"""Calls the functions that users write in CVXPY, and says what is wrong with one that is not convex."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from lpmdp.errors import InvalidProblem
from lpmdp.model.criteria.flow import Flow
from lpmdp.numerics.arrays import Floats


def as_table(flow: Flow, mu: cp.Expression) -> cp.Expression:
    """A vector by pair as an [S, A] or [H, S, A] expression, with zeros at the unavailable pairs."""
    present = flow.to_table(np.ones(flow.n_pairs)) > 0
    cells = mu if present.all() else sparse.eye_array(present.size, format="csc")[:, present.ravel()] @ mu
    return cp.reshape(cells, present.shape, order="C").set_label("mu")


def penalty_expression(function: Callable[[Any], Any], flow: Flow, mu: cp.Expression) -> cp.Expression:
    return scalar(function(as_table(flow, mu)), "The penalty", "convex")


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


def _part_at_fault(expression: cp.Expression, curvature: str) -> cp.Expression:
    """The smallest part that breaks the rules, or else the term of a sum that curves the wrong way."""
    for part in expression.args:
        if not part.is_dcp():
            return _part_at_fault(part, curvature)
    if isinstance(expression, cp.atoms.affine.add_expr.AddExpression):
        wrong = [part for part in expression.args if not getattr(part, f"is_{curvature}")()]
        return _part_at_fault(wrong[0], curvature) if wrong else expression
    return expression


def value_at(expression: cp.Expression, variable: cp.Variable, point: Floats, slack: float = 0.0) -> float:
    """An expression's value, or NaN if the point lies outside its domain by more than ``slack``."""
    variable.value = point
    with np.errstate(all="ignore"):
        inside = all(np.all(constraint.violation() <= slack) for constraint in expression.domain)
        return float(expression.value) if inside else np.nan


def penalty_at(function: Callable[[Any], Any], flow: Flow, mu: Floats) -> float:
    variable = cp.Variable(flow.n_pairs, nonneg=True)
    return value_at(penalty_expression(function, flow, variable), variable, mu)
