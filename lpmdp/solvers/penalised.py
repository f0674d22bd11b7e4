"""Our own route for a problem with penalties."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from lpmdp.errors import NotConverged
from lpmdp.model import policies
from lpmdp.model.mdp import typical_reward
from lpmdp.model.problems import QREPS, REPS, Problem, Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.model.terms import entropy, kl
from lpmdp.numerics.logspace import log_sum
from lpmdp.solvers.regularised.solve import solve_regularised

_CONFIRMED = 1e-9  # the gap between the bounds, as a share of a typical reward


def is_served(problem: Problem) -> bool:
    """Whether the penalties are at most one divergence and one on the policy, and no user's function."""
    kinds = [term.acts_on_policy for term in problem.penalties]
    return not problem.functions and 0 < len(kinds) == len(set(kinds))


def solve_penalised(
    problem: Problem, tolerance: float | None = None, bounder: Bounder = Solution.bounder
) -> Solution:
    """The optimum of a problem that ``is_served``. REPS and Q-REPS on one distribution have closed forms."""
    if problem.flow.is_distribution:
        try:
            if isinstance(problem, Regularised):
                return solve_regularised(problem, tolerance, bounder)
            if (same := _as_regularised(problem)) is not None:
                return replace(solve_regularised(same, tolerance, bounder), problem=problem)
        except NotConverged:
            # Where the closed forms fail, the general method is believed only if the bounds confirm it.
            if problem.basis is not None or problem.flow.has_gain:  # there it fails too, and slowly
                raise
            with suppress(NotConverged):
                solution = _by_conjugates(problem, tolerance, bounder)
                if np.ptp(solution.bounds) <= _CONFIRMED * typical_reward(problem.mdp):
                    return solution
            raise
    return _by_conjugates(problem, tolerance, bounder)


def _by_conjugates(problem: Problem, tolerance: float | None, bounder: Bounder) -> Solution:
    from lpmdp.solvers.conjugate.solve import solve_conjugate  # a REPS step seldom needs these modules

    return solve_conjugate(problem, tolerance, bounder)


def _as_regularised(problem: Problem) -> Regularised | None:
    """The REPS or Q-REPS problem that a ``Convex`` one is, if there is any."""
    divergence, *others = sorted(problem.penalties, key=lambda term: term.acts_on_policy)
    is_kl = type(divergence) is kl and abs(log_sum(divergence.log_reference)) < 1e-14
    is_entropy = all(type(term) is entropy and np.ndim(term.rate) == 0 for term in others)
    if not is_kl or not is_entropy or (problem.basis is not None and problem.q_form != bool(others)):
        return None
    rates = [term.rate for term in (divergence, *others)]
    options = {"features": problem.features, "constraints": problem.constraints}
    same = (QREPS if others else REPS)(problem.mdp, *rates, **options)  # type: ignore[arg-type]
    log_policy = others[0].log_reference if others else policies.log_uniform_policy(problem.mdp)
    on_policy = all(term.is_default for term in problem.penalties)
    return same.with_reference(log_policy, divergence.log_reference, on_policy=on_policy)
