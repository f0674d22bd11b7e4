"""The MDP, features, policies, occupancies, divergences, problems and the solution type."""

from lpmdp.model import features

__all__ = ["features"]
