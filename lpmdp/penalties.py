"""The penalties that ``lpmdp.Convex`` takes, and the two bases for writing another."""

from lpmdp.model.terms import (
    Divergence,
    PolicyPenalty,
    chi_squared,
    entropy,
    hellinger,
    kl,
    reverse_kl,
    sparse,
)

__all__ = ["Divergence", "PolicyPenalty", "chi_squared", "entropy", "hellinger", "kl", "reverse_kl", "sparse"]
