"""What every penalty has: a rate, a reference, and a value at an occupancy."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.model import checks
from lpmdp.model.criteria import Flow
from lpmdp.model.mdp import MDP
from lpmdp.numerics.arrays import Bools, Floats, Frozen


class Penalty(Frozen, ABC):
    """A convex function of the occupancy, which is least at a reference.

    A penalty is made without a model. A problem binds it to its own, which sets ``flow`` and
    ``log_reference``. Subclass ``Divergence`` or ``PolicyPenalty`` to add one.
    """

    acts_on_policy: ClassVar[bool]  # in a Q-form, such a penalty acts on d, and the others on μ
    reference_keyword: ClassVar[str]
    is_bregman: ClassVar[bool] = False  # whether it is a Bregman divergence, as the regret bound assumes
    flow: Flow
    log_reference: Floats  # by pair of the flow

    @property
    def name(self) -> str:
        return type(self).__name__

    @abstractmethod
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments as they were given: the rate, and then the reference or None."""

    @property
    def rate(self) -> Any:
        """η or α."""
        return next(iter(self.arguments().values()))

    @property
    def is_default(self) -> bool:
        """Whether no reference was given."""
        return self.arguments()[self.reference_keyword] is None

    @abstractmethod
    def read_reference(self, mdp: MDP) -> Floats:
        """The reference for this model as logarithms by pair, checked, or the default."""

    def bind(self, mdp: MDP) -> Self:
        """This penalty for a model."""
        return self if vars(self).get("flow") is mdp.flow else self.about(mdp.flow, self.read_reference(mdp))

    @abstractmethod
    def pair_values(self, log_mu: Floats) -> Floats:
        """Each pair's share of the penalty, which is never negative and may be infinite."""

    @property
    @abstractmethod
    def allowed(self) -> Bools:
        """The pairs that can have mass at a finite penalty."""

    def value(self, log_mu: Floats) -> float:
        """The penalty at an occupancy that is given as logarithms by pair."""
        return float(self.pair_values(log_mu).sum())

    def about(self, flow: Flow, log_reference: Floats) -> Self:
        """A copy that is bound to a flow, with a reference that is given as logarithms by pair."""
        bound = copy.copy(self)
        bound._set(flow=flow, log_reference=log_reference)
        return bound

    def moved_to(self, log_reference: Floats) -> Self:
        """This bound penalty with another reference, which reads back as if it had been given."""
        moved = self.about(self.flow, log_reference)
        moved._set(**{self.reference_keyword: self.flow.to_table(np.exp(log_reference))})
        return moved

    def __repr__(self) -> str:
        given = ((name, value) for name, value in self.arguments().items() if value is not None)
        parts = (f"{name}={value:.6g}" if np.ndim(value) == 0 else f"{name}=…" for name, value in given)
        return f"{self.name}({', '.join(parts)})"


def private_copy(table: ArrayLike | None, name: str) -> Floats | None:
    """A user's optional table as floats. Single precision is kept, since it sets how well rows must sum."""
    if table is None:
        return None
    numbers = checks.as_numbers(table, name, InvalidProblem)[0]
    return numbers.astype(np.float32 if getattr(table, "dtype", None) == np.float32 else float)


def positive_part(x: Any) -> Any:
    """max(x, 0), with no comparison, which a ball around zero could not decide."""
    return (x + abs(x)) / 2


def half_square_gain(y: Any, base: Any) -> Any:
    """((base + y)₊² − base²)/2. Floats take a form in which a small y keeps its digits."""
    exact = np.asarray(y).dtype == object
    rise = positive_part(base + y) - base if exact else np.maximum(y, -base)
    return rise * (base + rise / 2)


def x_log_x(x: Any) -> Any:
    """x log x, which is 0 at 0."""
    return x * np.log(np.where(x == 0, x + 1, x))
