"""Relaxed and constrained LPs, handed to HiGHS directly."""

from contextlib import suppress

import numpy as np

from lpmdp.errors import NotConverged, TooLarge, Unbounded
from lpmdp.model.conditioning import conditioned, rows_with_mass
from lpmdp.model.point import Point
from lpmdp.model.policies import log_choice
from lpmdp.model.problems import Problem
from lpmdp.model.standard_form import StandardForm, standard_form
from lpmdp.model.support import is_multichain, support_of
from lpmdp.numerics.arrays import Floats, span
from lpmdp.numerics.logspace import finite_or_zero
from lpmdp.programs.size import factorisation_work
from lpmdp.solvers import thresholds
from lpmdp.solvers.dynamic.solve import PLANNERS
from lpmdp.solvers.linear.dantzig_wolfe import priced_plan
from lpmdp.solvers.linear.iterative_refinement import maximise

_NO_LIMIT = 1e15  # HiGHS takes no larger budget. If one binds after all, the bounds show it.


def highs_point(problem: Problem, careful: bool = False) -> Point:
    """An optimum of an LP or QLP, with its multipliers. ``careful`` uses the plain simplex method."""
    flow, multichain = problem.flow, is_multichain(problem)
    (A, b, rows, columns, free, cost_scales), kept = affordable_form(problem)
    centre = float(np.median(flow.rewards)) if flow.has_fixed_mass else 0.0
    unit = max(span(flow.rewards), abs(flow.rewards.max() - centre)) or 1.0
    gains, y = np.zeros(len(free)), np.zeros(len(b))
    gains[columns["mu"]] = (flow.rewards - centre) / unit
    x, y[kept] = maximise(gains, A[kept], b[kept], free, careful)
    mu, second, y = x[columns["mu"]], x[columns["second"]], unit * y
    point = Point(
        float(mu @ flow.rewards), mu, y[rows["flow"]], None, (y[rows["budgets"]] / cost_scales).clip(0)
    )
    if problem.basis is None:
        return _completed(problem, point._replace(transient=second if multichain else None))
    basis, to_theta, *_ = conditioned(problem)
    weights = y[rows["match" if problem.q_form else "flow"]]
    theta = to_theta @ weights
    scores = _levelled(problem, basis @ weights, problem.basis @ theta)
    return featured_point(problem, point._replace(mirror=second), theta, scores)


def featured_point(problem: Problem, point: Point, theta: Floats, scores: Floats) -> Point:
    """The point with its weights θ and ``scores`` = Φθ, which is V of an LP and Q of a QLP."""
    if not problem.q_form:
        return point._replace(values=scores, mirror=None, theta=theta)
    values = finite_or_zero(problem.flow.best_values(np.where(support_of(problem).d, scores, -np.inf)))
    values = np.where(problem.may_stop, values.clip(0), values)
    return point._replace(values=values, q=scores, theta=theta)


def _levelled(problem: Problem, accurate: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Φθ. It is taken from the conditioned basis, plus that basis's missing constants, where mass can be."""
    used, segments = rows_with_mass(problem), max(len(problem.flow.masses), 1)
    missing = np.where(used, plain - accurate, 0.0).reshape(segments, -1).sum(axis=1)
    missing = missing / used.reshape(segments, -1).sum(axis=1).clip(1) * problem.flow.has_fixed_mass
    return np.where(used, accurate + np.repeat(missing, len(used) // segments), plain)


def _completed(problem: Problem, point: Point) -> Point:
    """The LP's multipliers say nothing about states that μ does not visit. The priced model's V* does."""
    if type(problem.flow) in PLANNERS:
        with suppress(Unbounded, NotConverged):  # the prices may leave a cycle that gains by rounding error
            plan = priced_plan(problem, problem.priced_rewards(point.prices))
            elsewhere = log_choice(problem.flow, plan.choice)
            return point._replace(values=plan.values, gains=plan.gains, elsewhere=elsewhere)
    return point


def affordable_form(problem: Problem) -> tuple[StandardForm, np.ndarray]:
    """The standard form, and the rows of it that HiGHS is given."""
    has_flow_rows = problem.q_form or problem.basis is None
    if has_flow_rows and (work := factorisation_work(problem)) > thresholds.HIGHS_WORK:
        raise TooLarge(
            f"{problem!r} is too large for HiGHS: a factorisation would take about {work:.0e} operations, "
            f"and the limit is {thresholds.HIGHS_WORK:.0e}. Use no features and at most "
            f"{thresholds.MIXTURE_BUDGETS} constraints."
        )
    multichain = is_multichain(problem)
    form = standard_form(problem, multichain)
    kept = form.right < _NO_LIMIT
    if problem.basis is None and not multichain:
        # The totals repeat what a tabular flow says. When γ is near 1, rounding in P makes the two disagree.
        implied = np.argmax(problem.flow.outflow(1.0 * form.free[form.columns["mu"]]) > 0)
        kept[implied if problem.flow.is_distribution else form.rows["totals"]] = False
    return form, np.flatnonzero(kept)
