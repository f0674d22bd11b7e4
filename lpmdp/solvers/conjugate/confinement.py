"""Finds the pairs that features force to be empty, where that makes a penalty or its slope infinite."""

import math

import numpy as np
from scipy import sparse

from lpmdp.errors import Infeasible, NotConverged
from lpmdp.numerics.arrays import Bools, Floats, Matrix
from lpmdp.solvers.conjugate.equations import Equations

_OFF_REFERENCE = (
    "No feasible point stays where the reference has mass, so the penalty is infinite. Give the reference "
    "mass on some action of every state that must be visited."
)


def confined(equations: Equations) -> Equations:
    """The equations on the pairs that can have mass. Raises ``Infeasible`` if no point has a finite value."""
    flow, divergence, (used, chosen) = equations.flow, equations.divergence, equations.masks
    wanted = np.zeros_like(used) if divergence is None else np.isfinite(divergence.log_reference)
    relaxes_flow = equations.features is not None and not equations.mirrored
    if (flow.outflow(1.0 * flow.usable)[flow.source > 0] == 0).any() and not relaxes_flow:
        raise Infeasible("From this start no policy is sure to end the run. Change the start or the goal.")
    support = flow.support(used & chosen)
    if not (support if equations.features is None else used).any() and (flow.source.any() or flow.has_gain):
        raise Infeasible(_OFF_REFERENCE)
    # The multipliers of a steep divergence would grow faster than the path can follow.
    needs_search = not support.any() or (equations.is_steep and (wanted & used & ~support).any())
    if needs_search and equations.features is not None and equations.size:
        known = np.zeros(equations.d.stop, bool)
        known[equations.mu], known[equations.d] = support[equations.pairs], support[equations.choices]
        rows = slice(equations.total_rows.stop)
        possible = _largest_support(equations.matrix[rows, : len(known)], equations.right[rows], known)
        if not possible.all() and equations.is_steep:
            used, chosen = map(np.isfinite, equations.by_pair(np.where(possible, 0.0, -np.inf)))
            equations = Equations(equations.problem, (used, chosen))
    if divergence is not None and divergence.at_zero == math.inf and (wanted & ~used).any():
        raise Infeasible(
            f"{divergence.name} is infinite at every feasible point: its reference has mass at "
            f"{flow.pair_name(int((wanted & ~used).argmax()))}, where none can be. Give it no mass there."
        )
    return equations


def _largest_support(matrix: Matrix, right: Floats, known: Bools) -> Bools:
    """Where some x ≥ 0 with Ax = b is positive, given that one is positive at ``known``, if that is anywhere.

    One linear program finds a direction into all of those at once. The known masses may fall along it.
    """
    from scipy.optimize import linprog

    cone = sparse.hstack([matrix, -right[:, None]], format="csc")  # of (x, t) with Ax = tb
    known = np.append(known, known.any())
    sought = int((~known).sum())
    # Each sought mass is a part up to 1, which is rewarded, plus the rest.
    found = linprog(
        np.append(np.zeros(len(known)), -np.ones(sought)),
        A_eq=sparse.hstack([cone, cone[:, ~known]]),
        b_eq=np.zeros(len(right)),
        bounds=[(None if free else 0, None) for free in known] + [(0, 1)] * sought,
    )
    if not found.success:
        raise NotConverged(f"HiGHS could not find where this reference allows mass: {found.message}")
    possible = known.copy()
    possible[~known] = found.x[len(known) :] > 0.5
    if not possible[-1]:
        raise Infeasible(_OFF_REFERENCE)
    return possible[:-1]
