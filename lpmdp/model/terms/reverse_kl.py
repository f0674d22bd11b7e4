"""The relative entropy with its arguments swapped, which keeps mass wherever the reference has it."""

from typing import Any

import numpy as np

from lpmdp.model.terms.divergence import Divergence
from lpmdp.numerics.arrays import Floats


class reverse_kl(Divergence):
    """Σ μ_ref log(μ_ref/μ) − μ_ref + μ, divided by η."""

    limit = 1

    def f(self, w: Any) -> Any:
        return w - 1 - np.log(w)

    def slope(self, w: Any) -> Any:
        return 1 - 1 / w

    def curvature(self, w: Any) -> Any:
        return 1 / (w * w)

    def conjugate(self, y: Any) -> Any:
        return -np.log1p(-y)

    def maximiser(self, y: Any) -> Any:
        return 1 / (1 - y)

    def primal_form(self, cp: Any, mu: Any, reference: Floats) -> Any:
        return cp.kl_div(reference, mu)

    def dual_form(self, cp: Any, y: Any) -> Any:
        return -cp.log(1 - y)
