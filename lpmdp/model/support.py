"""Where a feasible point of a problem can have mass."""

from typing import NamedTuple

import numpy as np

from lpmdp.model import graphs
from lpmdp.model.interior_point import interior_point
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.structure import reachable
from lpmdp.numerics.arrays import Bools, read_only


class Support(NamedTuple):
    mu: Bools
    d: Bools  # in a Q-form with features, the pairs that the policy may take; otherwise those of μ


def support_of(problem: Problem) -> Support:
    """The pairs outside which no feasible point has mass."""
    if "support" not in problem.__dict__:
        problem.__dict__["support"] = read_only(_support(problem))
    return problem.__dict__["support"]


def _support(problem: Problem) -> Support:
    flow, allowed = problem.flow, problem.allowed
    if problem.basis is not None:
        if isinstance(problem, Regularised) and flow.is_distribution:
            return Support(*map(np.isfinite, interior_point(problem)))
        sides = [flow.usable & ~flow.terminal[flow.pair_state] for _ in Support._fields]
        for term in problem.penalties:
            for side in (term.acts_on_policy,) if problem.q_form else (0, 1):
                sides[side] &= term.allowed
        return Support(*sides)
    if problem.may_stop.any():
        pairs = allowed & ~flow.terminal[flow.pair_state]
        pairs &= graphs.reached_from(flow.model, flow.source > 0, pairs)[flow.pair_state]
    elif flow.has_gain:  # the flow alone would let mass circle where the start cannot lead
        pairs = reachable(problem.mdp)[flow.pair_state]
        for term in problem.penalties:
            pairs = pairs if term.acts_on_policy else pairs | np.isfinite(term.log_reference)
        pairs = flow.support(allowed & pairs)
    else:
        pairs = flow.support(allowed)
    return Support(pairs, pairs)


def is_multichain(problem: Problem) -> bool:
    """Whether the optimum depends on where the chain starts, so that Σμ = 1 cannot stand in for the start."""
    if not problem.flow.has_gain or not problem.is_linear or problem.basis is not None:
        return False
    return bool(graphs.end_components(problem.mdp)[0].max() > 0)
