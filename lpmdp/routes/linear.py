"""The default route for an LP with features or budgets."""

from contextlib import suppress

from lpmdp.errors import Infeasible, NotConverged, TooLarge, Unbounded
from lpmdp.model.point import solution_at
from lpmdp.model.problems import Problem
from lpmdp.model.solution import Solution
from lpmdp.routes.bounds import bounds, is_accurate, relative_gap, with_bounds
from lpmdp.routes.offsets import with_offsets_in_values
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
    mixes_first = problem.flow.n_states >= thresholds.MIXTURE_STATES or not problem.flow.has_fixed_mass
    if mixes_first and can_decompose(problem):
        with suppress(NotConverged, Unbounded):  # only a budget may keep a cycle from gaining without end
            return _by_mixture(problem)
    # Where the mass is not fixed, a Bellman error below rounding error can be collected without end.
    if problem.basis is not None and not problem.flow.has_fixed_mass:
        with suppress(NotConverged):
            require_feasible(problem)
        if refined := _by_refinement(problem):
            return refined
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
    return with_offsets_in_values(solution_at(problem, point, "Dantzig-Wolfe decomposition", bounder=bounds))


def _by_highs(problem: Problem, accepted: float) -> Solution:
    found, failure = [], ""
    for careful in (False, True):
        try:
            found.append(solution_at(problem, highs_point(problem, careful), "HiGHS", bounder=bounds))
        except Unbounded:
            require_optimum(problem.flow)  # which names a cycle, if the model has one that gains
            if problem.basis is not None:
                raise
            failure = "HiGHS called it unbounded, which the model is not."
        except NotConverged as error:
            flow = problem.flow
            if isinstance(error, NoPointFound) and not flow.states_of(flow.usable)[flow.source > 0].all():
                raise Infeasible(NO_FLOW) from None
            failure = str(error)
        if found and relative_gap(found[-1]) <= min(_WANTED, accepted):
            break
    best = min(found, key=relative_gap, default=None)
    if best is not None:
        lower, upper = best.bounds
        if is_accurate(best, accepted):
            # The constant that completes V is of order 1/(1−γ), and would cost the bounds their last digits.
            return with_bounds(with_offsets_in_values(best), lower, upper)
        failure = (
            f"HiGHS gave {best.objective:.12g}, and places the optimum only in [{lower:.12g}, {upper:.12g}]."
        )
    with suppress(NotConverged):
        require_feasible(problem)
    try:
        if problem.basis is not None and problem.flow.has_fixed_mass and (refined := _by_refinement(problem)):
            return refined
    except NotConverged as error:
        raise NotConverged(str(error), best) from None
    raise NotConverged(
        f"No solve of {problem!r} was accurate to {accepted:g}. {failure} "
        "Try other features or another discount.",
        best,
    )


def _by_refinement(problem: Problem) -> Solution | None:
    """None if the problem is out of that method's reach."""
    from lpmdp.routes.refinement import OutOfReach, refined_solution  # few problems need rational arithmetic

    with suppress(OutOfReach, TooLarge):
        return refined_solution(problem)
    return None
