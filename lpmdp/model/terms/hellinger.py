"""The squared Hellinger distance."""

from typing import Any

import numpy as np

from lpmdp.model.terms.divergence import Divergence
from lpmdp.numerics.arrays import Floats


class hellinger(Divergence):
    """Σ (√μ − √μ_ref)², divided by η."""

    limit = 1

    def f(self, w: Any) -> Any:
        gap = np.sqrt(w) - 1
        return gap * gap

    def slope(self, w: Any) -> Any:
        return 1 - 1 / np.sqrt(w)

    def curvature(self, w: Any) -> Any:
        return 1 / (2 * w * np.sqrt(w))

    def conjugate(self, y: Any) -> Any:
        return y / (1 - y)

    def maximiser(self, y: Any) -> Any:
        return 1 / ((1 - y) * (1 - y))

    def primal_form(self, cp: Any, mu: Any, reference: Floats) -> Any:
        return mu - 2 * cp.multiply(reference**0.5, cp.sqrt(mu)) + reference

    def dual_form(self, cp: Any, y: Any) -> Any:
        return cp.inv_pos(1 - y) - 1
