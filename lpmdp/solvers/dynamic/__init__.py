"""Dynamic programming for the unrelaxed, unconstrained LP and QLP."""

from lpmdp.solvers.dynamic.solve import METHODS, solve_dynamic

__all__ = ["METHODS", "solve_dynamic"]
