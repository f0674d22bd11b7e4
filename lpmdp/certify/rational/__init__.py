"""Policy iteration and the simplex method in rational arithmetic."""

from lpmdp.certify.rational.policy_iteration import RationalModel, rational, to_fraction

__all__ = ["RationalModel", "rational", "to_fraction"]
