"""What stands for each function and class of NumPy, SciPy and lpmdp in an exact run."""

import builtins
import functools
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp import losses
from lpmdp.arithmetic import elementwise
from lpmdp.arithmetic.arrays import apply_ufunc, exact, holds_objects, wrapped
from lpmdp.arithmetic.number import Number
from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.claims.exact import iteration, linear, models, regularised, relations
from lpmdp.claims.exact import losses as generic
from lpmdp.claims.exact.generic import Generic, first_symbol, floats
from lpmdp.claims.exact.problems import PROBLEMS, GenericProblem, GenericRegularised
from lpmdp.claims.exact.reading import read
from lpmdp.claims.statements.relations import at_most, equal
from lpmdp.model import checks, features, graphs, policies, structure
from lpmdp.model.mdp import MDP
from lpmdp.model.problems import Problem, Regularised
from lpmdp.numerics import arrays
from lpmdp.quantities import floats as in_floats
from lpmdp.routes.minimise import minimise
from lpmdp.routes.solve import solve
from lpmdp.solvers.dynamic import evaluation
from lpmdp.solvers.iteration import iterate


class Ufunc:
    """A ufunc that is exact on exact numbers, and on any whose result would be irrational, as log 2 is."""

    def __init__(self, ufunc: np.ufunc) -> None:
        self._ufunc = ufunc

    def _apply(self, method: str, *inputs: Any, **keywords: Any) -> Any:
        if holds_objects(inputs) or self._ufunc.__name__ in elementwise.IRRATIONAL:
            if method == "__call__" and len(inputs) > self._ufunc.nin:
                inputs, keywords["out"] = inputs[:-1], inputs[-1]
            if method == "reduce" and len(inputs) > 1:
                inputs, keywords["axis"] = inputs[:1], inputs[1]
            return apply_ufunc(self._ufunc, method, *inputs, **keywords)
        return getattr(self._ufunc, method)(*inputs, **keywords)

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        return self._apply("__call__", *inputs, **keywords)

    def __getattr__(self, method: str) -> Any:
        return functools.partial(self._apply, method)


def numpy_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy does not look inside a list for exact numbers, and ``np.array`` makes plain arrays of them."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        return wrapped(function(*(exact(x) if _lists_numbers(x) else x for x in arguments), **keywords))

    return call


def _lists_numbers(given: Any) -> bool:
    scalars = isinstance(given, list | tuple) and all(isinstance(x, Number | numbers.Real) for x in given)
    return scalars and holds_objects(given)


def _extreme(builtin: Callable[..., Any], ufunc: np.ufunc) -> Callable[..., Any]:
    """``max`` or ``min``, which need not decide between two numbers to give the larger."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        items = list(arguments[0]) if len(arguments) == 1 else arguments
        plain = "key" in keywords or not _lists_numbers(items) or np.isnan(exact(items)).any()
        return builtin(items, **keywords) if plain else ufunc.reduce(exact(items))

    return call


def _on_shadows(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of a model's structure, such as which states can be reached."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        if any(
            first_symbol(x.transitions, x.initial) is not None
            for x in arguments
            if isinstance(x, models.GenericMDP)
        ):
            stop(NotRunnable(f"{function.__name__} has no form on symbols"))
        given = (
            x.shadow if isinstance(x, Generic) else floats(x) if holds_objects(x) else x for x in arguments
        )
        return function(*given, **keywords)

    return call


def made_exact(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function that builds an instance from plain numbers, such as a named model."""
    return lambda *arguments, **keywords: read(function(*arguments, **keywords))


_STRUCTURE = (
    graphs.end_components,
    graphs.states_of,
    graphs.reached_from,
    structure.reachable,
    features.is_factored,
)
_WITHOUT_ROUNDING = (checks.checked_count, arrays.dense, features.aggregated)

COUNTERPARTS: dict[Any, Any] = {
    builtins.max: _extreme(builtins.max, np.maximum),
    builtins.min: _extreme(builtins.min, np.minimum),
    **{getattr(math, name): getattr(np, name) for name in ("isfinite", "isinf", "isnan")},
    at_most: relations.at_most,
    equal: relations.equal,
    MDP: models.GenericMDP,
    Problem: GenericProblem,
    Regularised: GenericRegularised,
    **PROBLEMS,
    policies.pair_policy: models.pair_policy,
    evaluation.policy_values: models.policy_values,
    policies.occupancy: models.occupancy,
    policies.expected_return: models.expected_return,
    solve: iteration.solve,
    iterate: iteration.iterate,
    minimise: regularised.minimise,
    losses.exact_terms: generic.exact_terms,
    losses.limit_terms: generic.limit_terms,
    losses.logistic_bellman_error: iteration.logistic_bellman_error,
    losses.limit_loss: generic.at_theta(generic.GenericLoss, generic.limit_terms),
    losses.squared_bellman_error: generic.at_theta(generic.GenericSquaredLoss, generic.exact_terms),
    losses.squared_estimate: generic.at_theta(generic.GenericSquaredLoss, generic.limit_terms),
    in_floats.column_basis: linear.column_basis,
    in_floats.linear_program: linear.linear_program,
    in_floats.newton_root: linear.newton_root,
    features.random: made_exact(features.random),
    **{function: _on_shadows(function) for function in _STRUCTURE},
    **{function: function for function in _WITHOUT_ROUNDING},
}
