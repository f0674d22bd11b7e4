"""Relaxed and constrained LPs, handed to HiGHS directly, and the test that budgets can be met."""

import numpy as np
from scipy import sparse

from lpmdp.errors import Infeasible, NotConverged
from lpmdp.model.problems import LP, Problem, Regularised
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import Bools, Floats, Matrix, span
from lpmdp.programs.point import Point, is_multichain, solution_at
from lpmdp.solvers.dynamic import solve_dynamic
from lpmdp.solvers.standard_form import standard_form

_ZOOM = 1e5  # by which a second solve magnifies what the first left unmet
_ROUNDING = 1e-13  # an overspend below this share of a cost's range counts as none
_MANY_ROWS = 1500  # from here on the interior-point method is the quicker


def solve_highs(problem: Problem) -> Solution:
    """One solve, as HiGHS gives it. ``lpmdp.solve`` also judges it by its bounds, and tries again."""
    return solution_at(problem, highs_point(problem), "HiGHS")


def highs_point(problem: Problem, careful: bool = False) -> Point:
    """An optimal vertex of an LP or QLP, with its multipliers. ``careful`` turns the presolve off."""
    mdp, basis, multichain = problem.mdp, problem.basis, is_multichain(problem)
    S, n, k = mdp.n_states, mdp.n_pairs, len(problem.budgets)
    A, b, feature_scales, cost_scales = standard_form(problem, multichain)
    centre, unit = float(np.median(mdp.rewards)), span(mdp.rewards) or 1.0
    gains = np.append((mdp.rewards - centre) / unit, np.zeros(A.shape[1] - n))
    # Σμ = 1 implies one row of a tabular flow, and is the better of the two to keep when γ is near 1.
    first = int(basis is None and not multichain)
    x, y = _maximise(gains, A[first:], b[first:], np.ones(len(gains), bool), careful)
    y = unit * np.append(np.zeros(first), y)

    mu, second, prices = x[:n], x[n : len(x) - k], (y[len(y) - k :] / cost_scales).clip(0)
    point = Point(float(mu @ mdp.rewards), mu, y[:S], None, prices, transient=second if multichain else None)
    if basis is None:
        # The LP's multipliers say nothing about states that μ does not visit. The priced model's V* does.
        priced = solve_dynamic(LP(mdp.replace(rewards=mdp.to_table(problem.priced_rewards(prices)))))
        return point._replace(values=priced.values, gains=priced.gains)
    theta = y[S * problem.q_form :][: len(feature_scales)] / feature_scales
    if not problem.q_form:
        return point._replace(values=basis @ theta, theta=theta)
    q = basis @ theta
    return point._replace(
        values=np.maximum.reduceat(q, mdp.pair_offsets[:-1]), mirror=second, q=q, theta=theta
    )


def require_feasible(problem: Problem) -> None:
    """Raise ``Infeasible`` if no point meets the budgets, saying how far off they are."""
    n, k = problem.mdp.n_pairs, len(problem.budgets)
    if not k or (isinstance(problem, Regularised) and _reference_is_feasible(problem)):
        return
    A, b, _, scales = standard_form(problem, is_multichain(problem))
    usable = np.ones(A.shape[1] + 1, bool)
    if isinstance(problem, Regularised) and problem.basis is None:
        usable[:n] = problem.allowed
    elif isinstance(problem, Regularised):
        usable[:n] = np.isfinite(problem.log_ref_occupancy)
        if problem.q_form:
            usable[n : 2 * n] = np.isfinite(problem.log_ref_policy)
    # One more variable, to be minimised, raises every budget by the same share of its cost's range.
    raised = sparse.hstack([sparse.csr_array(A), -1.0 * (np.arange(len(b)) >= len(b) - k)[:, None]])
    mu = _maximise(np.append(np.zeros(A.shape[1]), -1.0), raised, b, usable)[0][:n]
    overspent = (problem.costs - problem.budgets[:, None]) @ mu
    missed = np.flatnonzero(overspent > _ROUNDING * np.maximum(scales, np.abs(problem.budgets)))
    if len(missed):
        misses = "; ".join(
            f"constraint {j} costs {problem.budgets[j] + overspent[j]:.10g} against a budget of "
            f"{problem.budgets[j]:.10g}, which is {overspent[j]:.6g} too much"
            for j in missed
        )
        within = "" if usable.all() else " on the pairs where the reference has mass"
        raise Infeasible(
            f"The budgets cannot be met{within}. At the closest point, {misses}. Raise the budgets by that "
            "much. A budget bounds ⟨occupancy, cost⟩, the cost per step."
        )


def _reference_is_feasible(problem: Regularised) -> bool:
    spent = problem.costs @ np.exp(problem.log_ref_occupancy)
    return problem.on_policy and bool((spent <= problem.budgets).all())


def _maximise(
    gains: Floats, matrix: Matrix, b: Floats, usable: Bools, careful: bool = False
) -> tuple[Floats, Floats]:
    """max ⟨gains, x⟩ with Ax = b, x ≥ 0, and x = 0 where not usable. Returns x and the rows' multipliers.

    HiGHS stops near 1e-9, which is more than the (1−γ)ν₀ of a long horizon. So the residuals are magnified
    and solved for from the same basis, as in the iterative refinement of Gleixner, Steffy and Wolter.
    """
    import highspy

    A = sparse.csc_array(matrix)[:, usable]
    c, (m, n) = -gains[usable], A.shape
    solver = highspy.Highs()
    options = {
        "output_flag": False,
        "primal_feasibility_tolerance": 1e-9,
        "dual_feasibility_tolerance": 1e-9,
        "small_matrix_value": 1e-12,
        "simplex_strategy": 1 if careful else 4,  # dual, or primal, which takes fewer pivots on a flow
        "presolve": "off" if careful else "choose",
        "solver": "ipm" if m > _MANY_ROWS and not careful else "simplex",
    }
    for name, value in options.items():
        solver.setOptionValue(name, value)
    nothing, columns = np.zeros(0, np.int32), np.arange(n, dtype=np.int32)
    free = np.full(n, np.inf)
    solver.addRows(m, b, b, 0, nothing, nothing, np.zeros(0))
    solver.addCols(n, c, np.zeros(n), free, A.nnz, A.indptr[:-1], A.indices, A.data)

    x, y, zoom = np.zeros(n), np.zeros(m), 1.0
    for attempt in range(3):
        solver.run()
        if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            if attempt:
                break
            if not careful:
                return _maximise(gains, matrix, b, usable, careful=True)
            raise NotConverged(f"HiGHS ended with: {solver.modelStatusToString(solver.getModelStatus())}.")
        found = solver.getSolution()
        x, y = (zoom * x + np.array(found.col_value)) / zoom, y + np.array(found.row_dual) / zoom
        unmet, reduced = b - A @ x, c - A.T @ y
        if max(np.abs(unmet).max(), -x.min(), -reduced.min(), np.abs(reduced * x).max()) < 4e-15:
            break
        zoom = _ZOOM
        solver.setOptionValue("solver", "simplex")
        solver.setOptionValue("simplex_strategy", 1)
        solver.changeColsCost(n, columns, zoom * reduced)
        solver.changeColsBounds(n, columns, -zoom * x, free)
        for row, right in enumerate(zoom * unmet):
            solver.changeRowBounds(row, right, right)
    full = np.zeros(len(usable))
    full[usable] = x
    return full, -y
