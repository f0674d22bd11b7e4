"""What the solvers behind the claims cannot be asked for.

Each function gives the reason why a user's model would take more than a few seconds, or None.
"""

from lpmdp import LP, MDP
from lpmdp.programs.size import factorisation_work

# The share of trials in which a cone program may miss its accuracy. Rounded up, it allows one a run.
POOR_SOLVES = 0.02
# The share in which our own solver may refuse an average-reward step with features as nearly decomposable.
REFUSED_SOLVES = 0.001
_DENSELY_LINKED = "the model's graph is too densely linked for CVXPY to solve it within seconds"


def linear_programs(mdp: MDP) -> str | None:
    return _pairs(mdp, 20_000) or (_DENSELY_LINKED if factorisation_work(LP(mdp)) > 5e8 else None)


def cone_programs(mdp: MDP) -> str | None:
    return _pairs(mdp, 5_000) or (_DENSELY_LINKED if factorisation_work(LP(mdp)) > 5e7 else None)


def limit_loss(mdp: MDP) -> str | None:
    many = len(mdp.successors.states) > 500_000
    return "minimising the limit loss takes at most 500,000 transitions" if many else None


def dense_arrays(mdp: MDP) -> str | None:
    many = mdp.flow.n_states * mdp.n_actions * mdp.n_states > 6_000_000
    return "it holds P as a dense array, of at most 6,000,000 cells" if many else None


def _pairs(mdp: MDP, most: int) -> str | None:
    """A finite horizon has one copy of each pair for every step."""
    return f"it takes at most {most:,} state-action pairs" if mdp.flow.n_pairs > most else None
