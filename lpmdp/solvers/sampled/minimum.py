"""What every minimiser of a sampled loss returns, and the box that it works in."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lpmdp.errors import InvalidProblem
from lpmdp.losses.logistic import Loss
from lpmdp.model import checks
from lpmdp.model.checks import checked_rate
from lpmdp.model.loss_terms import Terms
from lpmdp.numerics.arrays import Floats, Frozen
from lpmdp.solvers.sampled.attainment import has_minimum


class Minimum(Frozen):
    """A minimiser's answer over the box max |θ| ≤ ``bound``, which is infinite where none was needed."""

    terms: Terms
    theta: Floats
    bound: float
    method: str
    iterations: int

    def __init__(self, terms: Terms, theta: Floats, bound: float, method: str, iterations: int = 0) -> None:
        self._set(terms=terms, theta=theta, bound=bound, method=method, iterations=iterations)

    @cached_property
    def loss(self) -> Loss:
        return Loss(self.terms, self.theta)

    @property
    def value(self) -> float:
        return self.loss.value

    @property
    def gap(self) -> float:
        """The most that the value can exceed the minimum over the box, or with none, over max |θ| × 2."""
        return box_gap(self.loss, self.bound if self.bound < np.inf else 2 * np.abs(self.theta).max())

    @property
    def touches(self) -> bool:
        return bool(np.abs(self.theta).max() > 0.999 * self.bound)

    @cached_property
    def attained(self) -> bool:
        """Whether the loss has a minimum without the box."""
        return self.bound == np.inf or has_minimum(self.terms)

    @property
    def at_bound(self) -> bool:
        """Whether the box is active. It is whenever the loss has no minimum, however soon it levels off."""
        return self.touches or not self.attained

    def __repr__(self) -> str:
        box = f", bound {self.bound:.4g} {'active' if self.at_bound else 'not active'}"
        return f"Minimum({self.value:.12g}, by {self.method}{box * (self.bound < np.inf)})"


def box_gap(loss: Loss, bound: float) -> float:
    """How far the loss's tangent plane falls within the box."""
    return float(loss.gradient @ loss.theta + bound * np.abs(loss.gradient).sum())


def default_bound(terms: Terms) -> float:
    """Room for the values over up to 100 steps, and for masses to change by e¹⁰, over the largest feature."""
    horizon = 1 / max(1 - terms.discount, 0.01)
    rate = min(terms.eta, terms.alpha) if terms.has_choices else terms.eta
    largest = 1.0 if terms.features is None else float(abs(terms.features).max()) or 1.0
    return float(np.abs(terms.rewards).max() * horizon + 10 / rate) / largest


def checked_bound(bound: Any) -> float | None:
    return None if bound is None else checked_rate(bound, "bound")


def checked_terms(given: Any) -> Terms:
    """The terms themselves, or those of a loss."""
    terms = given if isinstance(given, Terms) else getattr(given, "terms", None)
    if not isinstance(terms, Terms):
        raise InvalidProblem(
            f"A {type(given).__name__} is not a loss. Use lpmdp.losses.empirical_terms or its like."
        )
    if not terms.is_distribution:
        raise InvalidProblem(
            "The minimisers take losses of discounted or average reward. Under a horizon or total reward, "
            "lpmdp.solve(problem).weights minimises the exact loss."
        )
    return terms


def checked_weights(terms: Terms, given: ArrayLike, name: str) -> Floats:
    theta = checks.as_numbers(given, name, InvalidProblem)[0]
    if theta.shape != (terms.size,):
        raise InvalidProblem(f"{name} has shape {theta.shape}. This loss takes {terms.size} weights.")
    checks.check_finite(theta, lambda i: f"{name}[{i}]", InvalidProblem)
    return theta
