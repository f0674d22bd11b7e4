"""The solution of REPS or Q-REPS with features, from the last point of any of their solvers."""

from typing import Any

import numpy as np

from lpmdp.model import policies
from lpmdp.model.flow import log_inflow
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import NO_FLOATS, Floats


def featured_solution(
    problem: Regularised,
    method: str,
    point: Any,
    log_mu: Floats,
    log_policy: Floats,
    objective: float,
    log_d: Floats | None = None,
    **record: Any,
) -> Solution:
    """``point`` has θ, and the ``q`` and ``values`` that go with it."""
    mdp = problem.mdp
    if problem.q_form:
        log_d = log_inflow(mdp, log_mu)[mdp.pair_state] + log_policy if log_d is None else log_d
        record |= {"q": point.q, "log_d": log_d}
    else:
        log_policy = policies.log_conditional(mdp, log_mu, problem.log_ref_policy)
    if mdp.discount == 1:
        spent = record.get("shadow_prices", NO_FLOATS) @ problem.budgets
        record["gains"] = np.full(mdp.n_states, objective - spent)
    return Solution(
        problem, method, objective, point.values, log_policy, log_mu=log_mu, theta=point.theta, **record
    )
