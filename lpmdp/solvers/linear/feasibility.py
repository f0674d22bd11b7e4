"""Whether a problem's budgets can be met, and if not, how far off they are."""

from contextlib import suppress

import numpy as np
from scipy import sparse

from lpmdp.errors import Infeasible, NotConverged, Unbounded
from lpmdp.model.problems import Problem, Regularised
from lpmdp.model.support import support_of
from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.solve import PLANNERS
from lpmdp.solvers.linear.dantzig_wolfe import best_mixture, overspend_scales
from lpmdp.solvers.linear.highs import affordable_form
from lpmdp.solvers.linear.iterative_refinement import maximise

NO_FLOW = (
    "No flow ends the run from this start, or stays where the reference has mass. Change the start, or give "
    "the reference mass on some action of every state that must be visited."
)
_ROUNDING = 1e-13  # an overspend below this share of a cost's range counts as none
_ROOM = 1e-3  # asked for in every budget: at a point exactly on one, the error of HiGHS reads as an overspend


def can_decompose(problem: Problem) -> bool:
    """Whether the optimum over the flows and budgets is a mixture of a few policies."""
    few = len(problem.budgets) <= thresholds.MIXTURE_BUDGETS
    return problem.basis is None and few and type(problem.flow) in PLANNERS


def require_feasible(problem: Problem) -> None:
    """Raise ``Infeasible`` if no point meets the budgets, saying how far off they are."""
    flow, (excess, allowance) = problem.flow, problem.excess
    starts = (flow.source > 0) & ~problem.may_stop
    if problem.basis is None and not flow.outflow(1.0 * support_of(problem).mu)[starts].all():
        raise Infeasible(NO_FLOW)
    if not problem.constraints or (flow.has_fixed_mass and (excess <= 0).all()):
        return
    is_on_policy = isinstance(problem, Regularised) and problem.on_policy
    if is_on_policy and (excess @ np.exp(problem.penalties[0].log_reference) <= allowance).all():
        return
    confined = not problem.allowed[flow.support(flow.usable)].all()
    closest = None
    if can_decompose(problem) and not confined and (problem.is_linear or not flow.may_stop.any()):
        with suppress(NotConverged, Unbounded):
            closest = best_mixture(problem, feasible_only=True).occupancy
    where = " on the pairs where the reference has mass" * confined
    rounding = _ROUNDING
    if closest is None:  # a long run magnifies the rounding of its flow equations by its length
        closest = _closest_point(problem)
        rounding = max(_ROUNDING, 16 * EPS * closest.sum())
    require_within_budgets(problem, closest, where, rounding)


def _closest_point(problem: Problem) -> Floats:
    (A, b, rows, columns, free, _), kept = affordable_form(problem)
    # One more variable, to be minimised, raises every budget by the same share of its cost's range.
    raising = np.zeros((len(b), 1))
    raising[rows["budgets"]] = -1.0
    b = b + _ROOM * raising[:, 0]
    raised = sparse.hstack([sparse.csr_array(A), raising], format="csr")
    gains = np.append(np.zeros(len(free)), -1.0)
    return maximise(gains, raised[kept], b[kept], np.append(free, True))[0][columns["mu"]]


def require_within_budgets(
    problem: Problem, closest: Floats, where: str = "", rounding: float = _ROUNDING
) -> None:
    excess, allowance = problem.excess
    overspent = excess @ closest - allowance
    scales = overspend_scales(problem, closest)
    misses = [
        f"constraint {j} costs {problem.budgets[j] + overspent[j]:.10g} against a budget of "
        f"{problem.budgets[j]:.10g}, which is {overspent[j]:.6g} too much"
        for j in np.flatnonzero(overspent > rounding * scales)
    ]
    if misses:
        meaning = "the cost per step" if problem.flow.is_distribution else "the expected sum of the costs"
        raise Infeasible(
            f"The budgets cannot be met{where}. At the closest point, {'; '.join(misses)}. Raise the budgets "
            f"by that much. A budget bounds ⟨occupancy, cost⟩, {meaning}."
        )
