"""NumPy's and SciPy's elementwise functions on exact numbers, under the names of their ufuncs."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.arithmetic.number import Number
from lpmdp.arithmetic.reals import NAN, ONE, ZERO, real

_HALF, _INFINITY = real(0.5), real(math.inf)


def _exp(x: Number) -> Any:
    return x.apply("exp")


def _log(x: Number) -> Any:
    return x.apply("log")


def _is_nan(x: Number) -> bool:
    return math.isnan(x.special or 0)


def _xlogy(x: Number, y: Number) -> Number:
    return ZERO if x.is_zero and not _is_nan(y) else x * _log(y)


def _rel_entr(x: Number, y: Number) -> Number:
    if _is_nan(x) or _is_nan(y):
        return NAN
    if x.is_zero:
        return _INFINITY if not y.is_zero and y < 0 else ZERO
    return x * _log(x / y) if x > 0 and y > 0 else ZERO if x == 0 and y >= 0 else _INFINITY


def _logaddexp(x: Number, y: Number) -> Number:
    return y if x.special == -math.inf else x if y.special == -math.inf else _log(_exp(x) + _exp(y))


def _whole(rounding: Callable[[Any], int]) -> Callable[[Number], Number]:
    return lambda x: x if x.special is not None else real(rounding(x))


def _skipping_nan(choose: Callable[[Number, Number], Number]) -> Callable[[Number, Number], Number]:
    return lambda x, y: y if _is_nan(x) else x if _is_nan(y) else choose(x, y)


# These leave the rationals, so they are computed exactly even where their arguments are plain numbers.
IRRATIONAL: dict[str, Callable[..., Any]] = {
    **{name: operator.methodcaller("apply", name) for name in ("exp", "log", "expm1", "log1p", "tanh")},
    **{name: operator.methodcaller("apply", name) for name in ("sin", "cos", "sinh", "cosh")},
    "erf": lambda x: x.apply("erf"),
    "gammaln": lambda x: x.apply("lgamma"),
    "sqrt": lambda x: x.power(_HALF),
    "hypot": lambda x, y: (x * x + y * y).power(_HALF),
    "exp2": lambda x: real(2).power(x),
    "log2": lambda x: _log(x) / _log(real(2)),
    "log10": lambda x: _log(x) / _log(real(10)),
    "logaddexp": _logaddexp,
    "xlogy": _xlogy,
    "xlog1py": lambda x, y: _xlogy(x, 1 + y),
    "entr": lambda x: -_rel_entr(x, ONE),
    "rel_entr": _rel_entr,
    "kl_div": lambda x, y: _rel_entr(x, y) - x + y,
    "expit": lambda x: 1 / (1 + _exp(-x)),
    "logit": lambda x: _log(x / (1 - x)),
    "log_expit": lambda x: -_logaddexp(ZERO, -x),
}
RATIONAL: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "floor_divide": operator.floordiv,
    "remainder": operator.mod,
    "negative": operator.neg,
    "positive": operator.pos,
    "conjugate": operator.pos,
    "absolute": abs,
    "fabs": abs,
    "reciprocal": lambda x: x.reciprocal(),
    "square": lambda x: x * x,
    "power": lambda x, y: x.power(y),
    "float_power": lambda x, y: x.power(y),
    "maximum": lambda x, y: x.maximum(y),
    "minimum": lambda x, y: x.minimum(y),
    "fmax": _skipping_nan(lambda x, y: x.maximum(y)),
    "fmin": _skipping_nan(lambda x, y: x.minimum(y)),
    "clip": lambda x, low, high: x.maximum(low).minimum(high),
    "sign": lambda x: x if _is_nan(x) else ONE if x > 0 else -ONE if x < 0 else ZERO,
    "floor": _whole(math.floor),
    "ceil": _whole(math.ceil),
    "trunc": _whole(int),
    "rint": _whole(round),
}
TESTS: dict[str, Callable[..., Any]] = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "isfinite": lambda x: x.special is None,
    "isinf": lambda x: math.isinf(x.special or 0),
    "isnan": _is_nan,
    "signbit": lambda x: x < 0,
    "logical_not": lambda x: not x,
    "logical_and": lambda x, y: bool(x) and bool(y),
    "logical_or": lambda x, y: bool(x) or bool(y),
}


def ufunc_of(name: str, arguments: int) -> np.ufunc | None:
    """The function as a ufunc on arrays of objects, which may be reduced over several axes at once."""
    function = RATIONAL.get(name) or TESTS.get(name) or IRRATIONAL.get(name)
    return None if function is None else np.frompyfunc(function, arguments, 1, identity=None)
