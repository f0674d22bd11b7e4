"""The squared distance between policies, whose optimum drops poor actions altogether."""

from typing import Any

from lpmdp.model.terms.penalty import half_square_gain, positive_part
from lpmdp.model.terms.policy_penalty import PolicyPenalty
from lpmdp.numerics.arrays import Floats


class sparse(PolicyPenalty):
    """Ω(π) = ‖π − π_ref‖²/2. The best policy is the projection of π_ref + αQ on the simplex."""

    is_bregman = True

    def f(self, p: Any, ref: Any) -> Any:
        return (p - ref) * (p - ref) / 2

    def slope(self, p: Any, ref: Any) -> Any:
        return p - ref

    def curvature(self, p: Any, ref: Any) -> Any:
        return 1 + 0 * p

    def conjugate(self, y: Any, ref: Any) -> Any:
        return half_square_gain(y, ref)

    def maximiser(self, y: Any, ref: Any) -> Any:
        return positive_part(ref + y)

    def primal_form(self, cp: Any, d: Any, nu: Any, ref: Floats) -> tuple[Any, list[Any]]:
        """The cone says that cost ≥ gap²/(2ν). CVXPY's atom for that takes only one ν at a time."""
        gap, cost = d - cp.multiply(ref, nu), cp.Variable(len(ref), name="cost")
        return cost, [cp.SOC(nu + 2 * cost, cp.vstack([2 * gap, nu - 2 * cost]))]

    def dual_form(self, cp: Any, y: Any, ref: Floats) -> Any:
        return (cp.square(cp.pos(ref + y)) - ref**2) / 2
