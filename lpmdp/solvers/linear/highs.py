"""Relaxed and constrained LPs, handed to HiGHS directly, and the test that budgets can be met."""

import numpy as np
from scipy import sparse

from lpmdp.errors import Infeasible, TooLarge
from lpmdp.model import structure
from lpmdp.model.point import Point, column_scales, is_multichain, solution_at
from lpmdp.model.problems import LP, Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.model.standard_form import StandardForm, standard_form
from lpmdp.numerics.arrays import Floats, span
from lpmdp.programs.size import factorisation_work
from lpmdp.solvers.dynamic import solve_dynamic
from lpmdp.solvers.linear.dantzig_wolfe import best_mixture, suits_mixtures
from lpmdp.solvers.linear.iterative_refinement import maximise

_ROUNDING = 1e-13  # an overspend below this share of a cost's range counts as none
_MAX_WORK = 1e12


def solve_highs(problem: Problem) -> Solution:
    """One solve, as HiGHS gives it. ``lpmdp.solve`` also judges it by its bounds, and tries again."""
    return solution_at(problem, highs_point(problem), "HiGHS")


def highs_point(problem: Problem, careful: bool = False) -> Point:
    """An optimum of an LP or QLP, with its multipliers. ``careful`` uses the plain simplex method."""
    mdp, basis = problem.mdp, problem.basis
    if suits_mixtures(problem) and not careful:
        mu, prices = best_mixture(problem)
        _require_within_budgets(problem, mu)
        return _tabular_point(problem, mu, prices, None)
    S, n, k, multichain = mdp.n_states, mdp.n_pairs, len(problem.budgets), is_multichain(problem)
    A, b, feature_scales, cost_scales = _affordable_form(problem, multichain)
    centre, unit = float(np.median(mdp.rewards)), span(mdp.rewards) or 1.0
    gains = np.append((mdp.rewards - centre) / unit, np.zeros(A.shape[1] - n))
    x, y = maximise(gains, A, b, np.ones(len(gains), bool), careful)
    mu, second, prices = x[:n], x[n : len(x) - k], (unit * y[len(y) - k :] / cost_scales).clip(0)
    if basis is None:
        return _tabular_point(problem, mu, prices, second if multichain else None)
    theta = unit * y[S * problem.q_form :][: len(feature_scales)] / feature_scales
    point = Point(float(mu @ mdp.rewards), mu, basis @ theta, None, prices, theta=theta)
    if not problem.q_form:
        return point
    q = point.values
    return point._replace(values=np.maximum.reduceat(q, mdp.pair_offsets[:-1]), mirror=second, q=q)


def _tabular_point(problem: Problem, mu: Floats, prices: Floats, transient: Floats | None) -> Point:
    """The LP's multipliers say nothing about states that μ does not visit. The priced model's V* does."""
    mdp = problem.mdp
    priced = solve_dynamic(LP(mdp.replace(rewards=mdp.to_table(problem.priced_rewards(prices)))))
    return Point(float(mu @ mdp.rewards), mu, priced.values, priced.gains, prices, transient=transient)


def _affordable_form(problem: Problem, multichain: bool) -> StandardForm:
    has_flow_rows = problem.q_form or problem.basis is None
    if has_flow_rows and (work := factorisation_work(problem)) > _MAX_WORK:
        raise TooLarge(
            f"{problem!r} is too large for HiGHS: a factorisation would take about {work:.0e} operations, "
            f"and the limit is {_MAX_WORK:.0e}. Use a discount, no features and at most 8 constraints."
        )
    form = standard_form(problem, multichain)
    # Σμ = 1 implies one row of a tabular flow. When γ is near 1, rounding in P makes the two disagree.
    first = int(problem.basis is None and not multichain)
    return form._replace(matrix=form.matrix[first:], right=form.right[first:])


def require_feasible(problem: Problem) -> None:
    """Raise ``Infeasible`` if no point meets the budgets, saying how far off they are."""
    if not problem.constraints:
        return
    confined = False
    if isinstance(problem, Regularised):
        spent = problem.costs @ np.exp(problem.log_ref_occupancy)
        if problem.on_policy and (spent <= problem.budgets).all():
            return
        confined = not problem.allowed[structure.reachable(problem.mdp)[problem.mdp.pair_state]].all()
    if suits_mixtures(problem) and not confined:
        mu = best_mixture(problem, feasible_only=True)[0]
    else:
        mu = _closest_point(problem)
    _require_within_budgets(problem, mu, " on the pairs where the reference has mass" * confined)


def _closest_point(problem: Problem) -> Floats:
    n, k = problem.mdp.n_pairs, len(problem.budgets)
    A, b, _, _ = _affordable_form(problem, is_multichain(problem))
    usable = np.ones(A.shape[1] + 1, bool)
    if isinstance(problem, Regularised) and problem.basis is None:
        usable[:n] = problem.allowed
    elif isinstance(problem, Regularised):
        usable[:n] = np.isfinite(problem.log_ref_occupancy)
        if problem.q_form:
            usable[n : 2 * n] = np.isfinite(problem.log_ref_policy)
    # One more variable, to be minimised, raises every budget by the same share of its cost's range.
    raised = sparse.hstack([sparse.csr_array(A), -1.0 * (np.arange(len(b)) >= len(b) - k)[:, None]])
    return maximise(np.append(np.zeros(A.shape[1]), -1.0), raised, b, usable)[0][:n]


def _require_within_budgets(problem: Problem, closest: Floats, where: str = "") -> None:
    excess = problem.costs - problem.budgets[:, None]
    overspent, scales = excess @ closest, np.maximum(column_scales(excess.T), np.abs(problem.budgets))
    misses = [
        f"constraint {j} costs {problem.budgets[j] + overspent[j]:.10g} against a budget of "
        f"{problem.budgets[j]:.10g}, which is {overspent[j]:.6g} too much"
        for j in np.flatnonzero(overspent > _ROUNDING * scales)
    ]
    if misses:
        raise Infeasible(
            f"The budgets cannot be met{where}. At the closest point, {'; '.join(misses)}. Raise the budgets "
            "by that much. A budget bounds ⟨occupancy, cost⟩, the cost per step."
        )
