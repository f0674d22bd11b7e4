"""Quantities that a claim holds for all of, as the ``parameters`` of any family.

``families.mdps(parameters={"V": draws.values()})`` gives a claim the keyword ``V``. It is sampled,
searched and shrunk together with the model. Under a horizon, values, tables and policies have a first axis
of H steps. Under total reward, values and tables are 0 at the terminal states.
"""

import math
from typing import Any

from lpmdp.errors import InvalidProblem
from lpmdp.instances import parameters
from lpmdp.instances.bounds import checked_range
from lpmdp.instances.parameters import Parameter
from lpmdp.instances.recipes.dynamics import PAIR
from lpmdp.model.checks import checked_count

__all__ = [
    "distribution",
    "features",
    "model",
    "nearby_model",
    "policy",
    "rate",
    "sequence",
    "table",
    "values",
]


def values(low: float | None = None, high: float | None = None) -> Parameter:
    """A vector [S], such as a value function. Without bounds it ranges from well below the size of the
    rewards to twice the size of the largest value. With both bounds it has no unit, as a cost or a mass."""
    return parameters.Table(("state",), *_ends(low, high))


def table(low: float | None = None, high: float | None = None) -> Parameter:
    """A table [S, A], such as a Q-function or a second reward, of the same sizes as ``values``."""
    return parameters.Table(PAIR, *_ends(low, high))


def policy(*, positive: bool = False, deterministic: bool = False) -> Parameter:
    """A policy [S, A]. A ``positive`` one gives every available action some probability."""
    if positive and deterministic:
        raise InvalidProblem("A policy cannot be both positive and deterministic. Choose one.")
    return parameters.Policy(positive, deterministic)


def distribution(*, positive: bool = False) -> Parameter:
    """A distribution [S] over the states."""
    return parameters.Distribution(positive)


def features(max_features: int = 4, *, pairs: bool = False, constant: bool = False) -> Parameter:
    """Linearly independent features [S, m] with entries in [−1, 1], or [S·A, m] with ``pairs``.

    With ``constant`` the first feature is 1 everywhere.
    """
    return parameters.Features(
        PAIR if pairs else ("state",), checked_count(max_features, "max_features"), constant
    )


def rate(low: float = 0.01, high: float = 100.0) -> Parameter:
    """A step size or inverse temperature, such as η: a number in [low, high] over the size of the rewards."""
    return parameters.Rate(*checked_range((low, high), "(low, high)", 1e-100, 1e100))


def model(*, same_transitions: bool = False, same_rewards: bool = False) -> Parameter:
    """A second MDP of the same shape, discount and start, under the family's assumptions, often nearby."""
    return parameters.SecondModel(same_transitions, same_rewards)


def nearby_model(
    distance: float = 0.25, *, same_transitions: bool = False, same_rewards: bool = False
) -> Parameter:
    """A second MDP that mixes the first with a share of another, at most ``distance``.

    Each row of its transitions is therefore within ``distance`` of the first model's in total variation.
    """
    return parameters.SecondModel(
        same_transitions, same_rewards, checked_range(distance, "distance", 1e-100, 1)[1]
    )


def sequence(draw: Any, length: int | tuple[int, int] | range) -> Parameter:
    """Several values of one kind, along a first axis; models come as a tuple.

    ``length`` is a number, or a range ``(shortest, longest)``.
    """
    if isinstance(length, range) and length:
        length = min(length), max(length)
    shortest, longest = (checked_count(n, "length") for n in _pair(length))
    checked_range((shortest, longest), "length", 1, 10_000)
    return parameters.Repeated(as_parameter(draw, "The item of a sequence"), shortest, longest)


def as_parameter(given: Any, name: str) -> Parameter:
    """A draw as it is, a tuple ``(low, high)`` as a real number, and a list or a ``range`` as options."""
    if isinstance(given, Parameter):
        return given
    if callable(given):
        raise InvalidProblem(f"{name} is a function. Call it, with brackets, as in draws.values().")
    if not isinstance(given, range | list):
        return parameters.Scalar(*checked_range(given, name))
    if not given or not all(isinstance(x, str | int | float | None) for x in given[:1000]):
        raise InvalidProblem(f"{name} needs options that are numbers or text.")
    return parameters.Choice(given)


def _pair(length: Any) -> Any:
    return length if isinstance(length, tuple | list) and len(length) == 2 else (length, length)


def _ends(low: float | None, high: float | None) -> tuple[float, float]:
    ends = (-math.inf if low is None else low, math.inf if high is None else high)
    return checked_range(ends, "(low, high)", -math.inf, math.inf)
