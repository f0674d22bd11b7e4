"""The penalties that a problem subtracts from ⟨μ, r⟩. Each gives its value, conjugate and maximiser once."""

from typing import Any

from lpmdp.model.terms.chi_squared import chi_squared
from lpmdp.model.terms.divergence import Divergence
from lpmdp.model.terms.entropy import entropy
from lpmdp.model.terms.hellinger import hellinger
from lpmdp.model.terms.kl import kl
from lpmdp.model.terms.penalty import Penalty
from lpmdp.model.terms.policy_penalty import PolicyPenalty
from lpmdp.model.terms.reverse_kl import reverse_kl
from lpmdp.model.terms.sparse import sparse

__all__ = [
    "PENALTIES",
    "Divergence",
    "Penalty",
    "PolicyPenalty",
    "chi_squared",
    "entropy",
    "hellinger",
    "kl",
    "reverse_kl",
    "sparse",
]

# The built-in ones, by the names that files, families and the command line use.
PENALTIES: dict[str, Any] = {
    kind.__name__: kind for kind in (kl, chi_squared, reverse_kl, hellinger, entropy, sparse)
}
