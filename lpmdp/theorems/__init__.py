"""The catalogue of claims, one topic a module. Every claim at the top level of a topic's module is in it.

The claims use public names only, so that ``lpmdp claims ID`` can print each as an example to copy.
"""

import importlib
from dataclasses import replace
from functools import cache

from lpmdp.claims.statements.claim import Claim

TOPICS = {
    "linear_programs": "Linear programs",
    "regularised_duality": "REPS and Q-REPS",
    "loss_shape": "The shape of the loss",
    "sampling_bias": "Sampling and bias",
    "game": "The two-player game",
    "regret": "Regret of REPS and Q-REPS",
    "factored": "Factored linear models",
    "variants": "The talk's failed ideas",
    "average_reward": "Average reward",
    "constraints": "Constraints",
    "values": "Values and greedy policies",
    "policies": "Policies and occupancies",
    "two_models": "Two models",
    "approximate_iteration": "Error propagation in dynamic programming",
    "approximate_lp": "Approximate LPs and saddle points",
    "evaluation": "Policy evaluation",
    "policy_penalties": "Penalties on the policy",
    "divergences": "Penalties on the occupancy",
    "convex_objectives": "Convex objectives",
    "exploration": "Online learning and optimism",
    "finite_horizon": "Finite horizon",
    "total_reward": "Total reward",
}


@cache
def catalogue() -> dict[str, Claim]:
    """The built-in claims by id, topic by topic. The topics of the talk come first."""
    return {
        found.id: replace(found, topic=title)
        for name, title in TOPICS.items()
        for found in vars(importlib.import_module(f"{__name__}.{name}")).values()
        if isinstance(found, Claim)
    }
