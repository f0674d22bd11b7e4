"""What the counterparts of models, problems and solutions have in common."""

from fractions import Fraction
from typing import Any, ClassVar

import numpy as np

from lpmdp.arithmetic.arrays import each, exact, objects
from lpmdp.arithmetic.obstacles import NotRunnable, stop
from lpmdp.arithmetic.reals import Real, approximate, fraction, real
from lpmdp.errors import InvalidProblem
from lpmdp.numerics.arrays import dense

_SUM_TOLERANCE = 1e-6  # the float run has checked the sums already, with a tolerance that suits their type


class Generic:
    """``shadow`` is the same object in floats. It checks the arguments, and lends what holds no number."""

    shadow: Any
    borrowed: ClassVar[tuple[str, ...]] = ()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self.borrowed:
            stop(NotRunnable(f"the attribute {name} has no exact form"))
        return getattr(self.shadow, name)


class WithMasses(Generic):
    """It has a policy ``pi`` and masses ``mu`` by pair, which its float counterpart keeps as logarithms."""

    @property
    def log_policy(self) -> Any:
        return np.log(self.pi)

    @property
    def log_mu(self) -> Any:
        return np.log(self.mu)


def array(given: Any) -> Any:
    """An argument in exact numbers. It may be sparse, or hold text such as "1/3"."""
    entries = np.asarray(dense(given) if hasattr(given, "toarray") else given, object)
    return exact(np.frompyfunc(lambda x: Fraction(x) if isinstance(x, str) else x, 1, 1)(entries))


def data(given: Any) -> Any:
    """Floats that define an instance, and so have no error."""
    return exact(np.frompyfunc(lambda x: real(x, is_data=True), 1, 1)(given))


def first_symbol(*arrays: Any) -> Any:
    """A symbol among the entries, or None."""
    return next((x for given in arrays for x in objects(given).flat if type(x) is not Real), None)


def is_rational(*arrays: Any) -> bool:
    return all(type(x) is Real and x.is_rational for given in arrays for x in objects(given).flat)


def floats(given: Any) -> Any:
    """Floats near exact numbers, with 1/2 for a symbol. No enclosure may rest on them."""
    return np.array(each(lambda x: approximate(x) if type(x) is Real else 0.5, given), float)


def fractions(given: Any) -> Any:
    """Rationals as the ``Fraction``s that certificates take."""
    if not is_rational(given):
        stop(NotRunnable("this problem is solved exactly only where all its numbers are rational"))
    return np.frompyfunc(lambda x: fraction(x.value), 1, 1)(objects(given))


def distributions(rows: Any, name: str) -> Any:
    """Rows that are distributions up to rounding, divided by their exact sums."""
    sums = rows.sum(axis=-1, keepdims=True)
    if (symbol := first_symbol(rows)) is not None:
        valid = (rows >= 0).all() and (sums == 1).all()
    else:
        valid = floats(rows).min() > -_SUM_TOLERANCE and np.abs(floats(sums) - 1).max() < _SUM_TOLERANCE
    if not valid:
        raise InvalidProblem(f"{name} must be probabilities that sum to 1.")
    return rows / sums if symbol is None else exact(np.apply_along_axis(symbol.system.distribution, -1, rows))


def locked(given: Any) -> Any:
    """A read-only copy, as the arrays of lpmdp's own objects are."""
    copy = exact(given).copy()
    copy.setflags(write=False)
    return copy
