"""The values of a policy, and the optimal ones."""

from typing import Any

from numpy.typing import ArrayLike

from lpmdp.model.mdp import MDP
from lpmdp.model.problems import LP
from lpmdp.numerics.arrays import Floats
from lpmdp.quantities.backups import backup, bellman_error
from lpmdp.routes.solve import solve
from lpmdp.solvers.dynamic.evaluation import policy_values


def optimal_values(mdp: MDP) -> Floats:
    """V*, [S]. Under average reward it is an optimal bias."""
    return solve(LP(mdp)).values


def optimal_policy(mdp: MDP) -> Floats:
    """A deterministic policy that is optimal at every state, as a table."""
    return solve(LP(mdp)).policy


def optimal_return(mdp: MDP) -> Any:
    """R*, the largest ``expected_return``."""
    return solve(LP(mdp)).objective


def q_values(mdp: MDP, policy: ArrayLike | None = None) -> Floats:
    """Q^π, or without a policy Q*, [S, A]."""
    return solve(LP(mdp)).q_values if policy is None else backup(mdp, policy_values(mdp, policy))


def advantages(mdp: MDP, policy: ArrayLike | None = None) -> Floats:
    """A^π = Q^π − V^π, or without a policy Q* − V*, [S, A]."""
    if policy is None:
        best = solve(LP(mdp))
        return best.q_values - best.values[..., None]
    return bellman_error(mdp, policy_values(mdp, policy))
