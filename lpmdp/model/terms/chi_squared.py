"""Pearson's χ² divergence, whose optimum gives poor pairs no mass at all."""

from typing import Any

from lpmdp.model.terms.divergence import Divergence
from lpmdp.model.terms.penalty import half_square_gain, positive_part
from lpmdp.numerics.arrays import Floats


class chi_squared(Divergence):
    """Σ (μ − μ_ref)²/(2 μ_ref), divided by η."""

    def f(self, w: Any) -> Any:
        return (w - 1) * (w - 1) / 2

    def slope(self, w: Any) -> Any:
        return w - 1

    def curvature(self, w: Any) -> Any:
        return 1 + 0 * w

    def conjugate(self, y: Any) -> Any:
        return half_square_gain(y, 1)

    def maximiser(self, y: Any) -> Any:
        return positive_part(1 + y)

    def primal_form(self, cp: Any, mu: Any, reference: Floats) -> Any:
        return cp.square((mu - reference) / reference**0.5) / 2

    def dual_form(self, cp: Any, y: Any) -> Any:
        return (cp.square(cp.pos(1 + y)) - 1) / 2
