"""NumPy arrays of exact numbers.

An array of objects already carries indexing, ``einsum``, ``argmax`` and ``where`` over any type of number.
This subclass adds the ufuncs, and the functions for which NumPy would turn to floats.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lpmdp.arithmetic import elementwise, matrices, reals
from lpmdp.arithmetic.number import Number
from lpmdp.arithmetic.obstacles import NotRunnable, stop

FUNCTIONS: dict[str, Callable[..., Any]] = {}  # by public name; the module of functions fills it
_to_numbers = np.frompyfunc(reals.real, 1, 1)


class Array(np.ndarray):
    """An array of ``Number``s. Plain numbers may be stored in it, and are read when they are used."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        given = (*inputs, *keywords.get("out", ()))
        if any(map(holds_objects, given)):
            return apply_ufunc(ufunc, method, *inputs, **keywords)
        # Integers and booleans made by ``argmax`` or ``astype`` inherit this class, but need none of it.
        plain = [x.view(np.ndarray) if isinstance(x, Array) else x for x in given]
        keywords |= {"out": tuple(plain[len(inputs) :])} if "out" in keywords else {}
        return getattr(ufunc, method)(*plain[: len(inputs)], **keywords)

    def __array_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any, keywords: Any
    ) -> Any:
        if (own := FUNCTIONS.get(public_name(function))) is not None:
            return own(*arguments, **keywords)
        arrays = [np.array(x, object).view(Array) if isinstance(x, Number) else x for x in arguments]
        kinds = (np.ndarray,)
        return wrapped(np.ndarray.__array_function__(np.empty(0), function, kinds, tuple(arrays), keywords))

    def round(self, decimals: int = 0, out: None = None) -> Any:  # type: ignore[override]
        return each(lambda x: round(x, decimals), self)

    def toarray(self) -> "Array":
        """It may stand for a sparse matrix."""
        return self.copy()

    def __repr__(self) -> str:
        return repr(self.view(np.ndarray))

    __str__ = __repr__


Number.array_type = Array


def public_name(function: Any) -> str:
    """A name such as "scipy.special.softmax", without the private modules that hold the function."""
    modules = (getattr(function, "__module__", None) or "").split(".")
    return ".".join(
        [*(name for name in modules if not name.startswith("_")), getattr(function, "__name__", "")]
    )


def holds_objects(given: Any) -> bool:
    """Whether a number, an array or a list of them is more than floats can hold."""
    if isinstance(given, list | tuple):
        return any(map(holds_objects, given))
    return isinstance(given, Number) or (isinstance(given, np.ndarray) and given.dtype == object)


def objects(given: Any) -> Any:
    """A plain ndarray that holds only ``Number``s."""
    return np.asarray(_to_numbers(np.asarray(given, object)), object)


def wrapped(result: Any) -> Any:
    """Arrays of objects as ``Array``s, or as a number where they have no axis. Anything else is kept."""
    if isinstance(result, np.ndarray) and result.dtype == object:
        return result.view(Array) if result.ndim else result.item()
    return type(result)(map(wrapped, result)) if type(result) in (tuple, list) else result


def exact(given: Any) -> Any:
    """Any number or array, in exact numbers."""
    return wrapped(objects(given))


def each(function: Callable[..., Any], *arrays: Any) -> Any:
    """A function of numbers, applied entry by entry."""
    return wrapped(np.frompyfunc(function, len(arrays), 1)(*map(objects, arrays)))


def nonzero(given: Any) -> Any:
    """False only at the constant 0. Unlike ``!= 0`` it decides nothing."""
    return ~np.array(each(lambda x: x.is_zero, given), bool)


def apply_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **keywords: Any) -> Any:
    """A NumPy or SciPy ufunc, or its method such as ``reduce``, in exact numbers."""
    name, is_test = ufunc.__name__, ufunc.__name__ in elementwise.TESTS
    out, dtype = out[0] if isinstance(out, tuple) else out, keywords.pop("dtype", None)
    targets = [dtype, getattr(out, "dtype", None), inputs[0].dtype if method == "at" else None]
    if not is_test and any(target is not None and np.dtype(target).kind != "O" for target in targets):
        stop(NotRunnable("a number is rounded to a float"))
    numbers = [x if i == 1 and method in ("at", "reduceat") else objects(x) for i, x in enumerate(inputs)]
    if "initial" in keywords:
        keywords["initial"] = reals.real(keywords["initial"])
    elif name == "add" and method == "reduce":
        keywords["initial"] = reals.ZERO
    keywords.pop("casting", None)
    if method == "__call__" and keywords.get("where", True) is not True and out is not None:
        keywords["out"] = objects(out)

    function = matrices.product if name == "matmul" else elementwise.ufunc_of(name, ufunc.nin)
    if function is None:
        stop(NotRunnable(f"{name} has no exact form"))
    if name in ("logical_and", "logical_or"):
        function, numbers = ufunc, [x.astype(bool) for x in numbers]
        keywords.pop("initial", None)
    result = getattr(function, method)(*numbers, **keywords)
    if method == "at":
        out, result = inputs[0], numbers[0]
    elif is_test:
        result = np.array(result, bool)[()]
    if out is None:
        return wrapped(result)
    out.view(np.ndarray)[...] = result
    return out
