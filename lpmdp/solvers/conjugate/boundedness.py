"""Whether a penalised total reward is unbounded."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.errors import NotConverged
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.logspace import log, log_sum
from lpmdp.numerics.rescaling import FEASIBLE, rescaled
from lpmdp.solvers.conjugate.equations import Equations
from lpmdp.solvers.conjugate.soft import soft_values

RUNAWAY = 9.0  # the log mass that a path reaches before it stalls, if a cycle takes ever more


def require_bounded(equations: Equations, last: Floats | None = None) -> None:
    """Raise ``Unbounded`` if a cycle earns more than a penalty that grows only linearly takes away.

    With features or budgets, that shows only in the ``last`` log masses of a path that could not go on.
    """
    problem, divergence = equations.problem, equations.divergence
    flow: Any = equations.flow
    toll = 0.0 if divergence is None else divergence.limit / divergence.eta
    if flow.has_fixed_mass or not (flow.rewards[equations.pairs] > toll).any():
        return
    if problem.basis is None and not problem.constraints:
        used = equations.masks[0]
        rewards, free = np.where(used, flow.rewards - toll, -np.inf), flow.outflow(1.0 * used) > 0
        with suppress(NotConverged):
            soft_values(
                flow, equations.policy_penalty, rewards, np.zeros(flow.n_states), free, equations.scale
            )
    elif last is not None and last.max() > RUNAWAY and _is_near_gaining_ray(equations, last):
        log_mu = last[equations.mu]
        raise flow.unbounded(equations.pairs[log_mu > log_mu.max() - 5], gains=True)


def _is_near_gaining_ray(equations: Equations, log_x: Floats) -> bool:
    """Whether masses near these can be added to a point without end, and gain. A long run is not enough."""
    matrix = sparse.vstack([equations.matrix, np.ones((1, equations.size))], format="csr")
    x = np.exp(log_x - log_sum(log_x))
    ray, unmet = rescaled(matrix, np.append(0 * equations.right, 1.0), x)
    return bool(unmet.max() <= FEASIBLE and equations.objective(log(1e30 * ray)) > 0)
