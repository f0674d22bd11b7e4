"""What ``certify_solution`` returns."""

import decimal
import math
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from lpmdp.certify.intervals import Bound, Interval, scientific
from lpmdp.model.display import html_table
from lpmdp.model.problems import Problem


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """The optimum lies in [lower, upper], whatever the answer was. A poor answer makes the interval wide.

    ``errors`` bounds how far each part of the answer is from optimal, in units of the objective:

    - ``objective``: its distance from the optimum.
    - ``values``, ``q_values``, ``theta``: how far the dual objective there lies above the optimum.
    - ``policy``, ``occupancy``: how much the feasible point made from them loses, plus their ℓ₁ distance
      from that point times the reward scale.
    """

    problem: Problem
    lower: Bound
    upper: Bound
    errors: Mapping[str, Bound]
    dependent_features: tuple[int, ...] = ()  # columns taken to be in the span of the rest and the constant

    @property
    def width(self) -> Bound:
        return Interval(self.lower, self.upper).width

    @property
    def scale(self) -> Fraction:
        """The largest reward, or the size of the optimum where a far reference makes that larger."""
        sizes = self.problem.mdp.reward_scale, self.lower, -self.upper
        return max(Fraction(size) for size in sizes if abs(size) != math.inf)

    def accepts(self, tolerance: float = 1e-9) -> bool:
        """Whether every part of the answer is proved optimal to within ``tolerance`` times ``scale``."""
        return max(self.errors.values()) <= Fraction(tolerance) * self.scale

    def _summary(self) -> tuple[str, dict[str, str], str]:
        """The interval in the user's sign, each error rounded up, and a note on the features."""
        name, bounds = "optimum", Interval(self.lower, self.upper)
        if self.problem.mdp.costs:
            name, bounds = "least cost", Interval(-self.upper, -self.lower)
        errors = {part: scientific(error, 2, decimal.ROUND_CEILING) for part, error in self.errors.items()}
        note = f"; dependent features {list(self.dependent_features)}" if self.dependent_features else ""
        return f"{name} in {bounds}, width {scientific(self.width, 2)}", errors, note

    def __repr__(self) -> str:
        title, errors, note = self._summary()
        return f"Certificate({title}; errors at most: {', '.join(map(' '.join, errors.items()))}{note})"

    def _repr_html_(self) -> str:
        title, errors, note = self._summary()
        return html_table(f"Certificate: {title}{note}", ["part", "error at most"], list(errors.items()))
