"""The default route for an LP with features or budgets."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from lpmdp.errors import Infeasible, NotConverged, TooLarge, Unbounded
from lpmdp.model.conditioning import conditioned
from lpmdp.model.point import gauged, solution_at
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS
from lpmdp.routes.bounds import bounds, relative_gap
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.solve import require_optimum
from lpmdp.solvers.linear.dantzig_wolfe import best_mixture
from lpmdp.solvers.linear.feasibility import NO_FLOW, can_decompose, require_feasible, require_within_budgets
from lpmdp.solvers.linear.highs import highs_point
from lpmdp.solvers.linear.iterative_refinement import NoPointFound

_WANTED, _ACCEPTED = 1e-10, 1e-8  # gaps between the bounds, as a share of the objective's scale


def solve_linear_program(problem: Problem, tolerance: float | None = None) -> Solution:
    """HiGHS suits features and small models, and a mixture of policies the rest. Each backs the other up."""
    # Under total reward, a vertex of the LP may circle where the start never leads. A mixture cannot.
    mixes_first = problem.flow.n_states >= thresholds.MIXTURE_STATES or not len(problem.flow.masses)
    if mixes_first and can_decompose(problem):
        with suppress(NotConverged, Unbounded):  # only a budget may keep a cycle from gaining without end
            return _by_mixture(problem)
    try:
        return _by_highs(problem, tolerance or _ACCEPTED)
    except NotConverged:
        if not mixes_first and can_decompose(problem):
            with suppress(NotConverged, Unbounded):
                return _by_mixture(problem)
        raise


def _by_mixture(problem: Problem) -> Solution:
    """Its last step of dynamic programming shows that no policy improves on it, so it needs no bounds."""
    point = best_mixture(problem)
    require_within_budgets(problem, point.occupancy)
    return gauged(solution_at(problem, point, "Dantzig-Wolfe decomposition", bounder=bounds))


def _by_highs(problem: Problem, accepted: float) -> Solution:
    found, failure = [], ""
    for careful in (False, True):
        try:
            found.append(solution_at(problem, highs_point(problem, careful), "HiGHS", bounder=bounds))
        except Unbounded:
            require_optimum(problem.flow)  # which names a cycle, if the model has one that gains
            raise
        except NotConverged as error:
            flow = problem.flow
            if (
                isinstance(error, NoPointFound)
                and not (flow.outflow(1.0 * flow.usable) > 0)[flow.source > 0].all()
            ):
                raise Infeasible(NO_FLOW) from None
            failure = str(error)
        if found and relative_gap(found[-1]) <= min(_WANTED, accepted):
            break
    best = min(found, key=relative_gap, default=None)
    if best is not None:
        lower, upper = best.bounds
        # An optimum far smaller than the rewards can be known no better than their rounding error.
        if relative_gap(best) <= accepted or upper - lower <= min(accepted, 1e-13) * problem.mdp.reward_scale:
            # The constant that completes V is of order 1/(1−γ), and would cost the bounds their last digits.
            return replace(gauged(best), bounder=partial(_known, best.bounds))
        failure = (
            f"HiGHS gave {best.objective:.12g}, and places the optimum only in [{lower:.12g}, {upper:.12g}]."
        )
    with suppress(NotConverged):
        require_feasible(problem)
    if problem.basis is not None:
        with suppress(NotConverged, TooLarge):
            return _by_refinement(problem)
    raise NotConverged(
        f"No solve of {problem!r} was accurate to {accepted:g}. {failure} "
        "Try other features or another discount.",
        best,
    )


def _by_refinement(problem: Problem) -> Solution:
    """Its residuals are exact, so the objective's only error is its rounding to a float."""
    from lpmdp.routes.refinement import refined_point  # few problems need rational arithmetic

    conditioned(problem)  # which refuses features whose span is ambiguous
    point = refined_point(problem)
    error = EPS * (abs(point.objective) + problem.mdp.reward_scale)
    known = partial(_known, (point.objective - error, point.objective + error))
    return gauged(solution_at(problem, point, "HiGHS with exact residuals", bounder=known))


def _known(known: tuple[float, float], _: Solution) -> tuple[float, float]:
    return known
