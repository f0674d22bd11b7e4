"""Every error that lpmdp raises on purpose. A message names the place, the cause and the cure."""

import importlib
from types import ModuleType
from typing import Any


class LpmdpError(Exception):
    """The base of lpmdp's errors."""


class InvalidModel(LpmdpError, ValueError):
    """The data is not a Markov decision process."""


class InvalidProblem(InvalidModel):
    """The model is sound, but a parameter, feature, reference or policy that goes with it is not."""


class UnsupportedChain(InvalidProblem):
    """The model's chain structure has no average-reward or total-reward problem of this kind."""


class Unbounded(InvalidProblem):
    """The total reward has no finite optimum: some cycle pays for ever, or its sum does not converge."""


class WrongAnswer(LpmdpError):
    """A route's answer contradicts bounds that hold whatever solver ran. This is a fault, not a poor solve.

    ``partial`` holds the answer.
    """

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial


class Infeasible(LpmdpError):
    """No point meets the problem's constraints."""


class TooLarge(LpmdpError):
    """The work is past a stated limit of the route that was asked for."""


class NotConverged(LpmdpError):
    """A solve could not reach its accuracy. ``partial`` holds what it had, if anything."""

    def __init__(self, message: str, partial: Any = None) -> None:
        super().__init__(message)
        self.partial = partial


class MissingExtra(LpmdpError, ImportError):
    """A feature needs an optional dependency."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f'This needs {module}, from the "{extra}" extra. In the project folder: pip install ".[{extra}]"'
        ) from error


class ConfirmsOnly(UserWarning):
    """A solve was inaccurate. A claim that goes on with it may hold, but cannot be refuted on that trial."""
