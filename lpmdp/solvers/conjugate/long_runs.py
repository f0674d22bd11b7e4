"""The objective of a problem whose mass is not fixed, and may be huge.

Over a run of T steps, rounding in the features' equations moves the masses and the multipliers by a share of
about εT. The Lagrangian is stationary in both, so it moves by only the square of that share, if it is
summed from the model's own numbers as differences of values.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import linalg

from lpmdp.errors import NotConverged
from lpmdp.model.solution import Solution
from lpmdp.numerics.arrays import EPS, Floats, dense
from lpmdp.numerics.compensated import accurate_product
from lpmdp.solvers.conjugate.equations import Equations
from lpmdp.solvers.conjugate.path import PathPoint

_MARGIN = 1e3  # on the square, for features that magnify it
_SHORT_RUN = 1e8
_MASS_ERROR, _NOISE = 1e-9, 1e-8  # shares of a mass, and of the objective's scale


def require_resolved_divergence(equations: Equations, solution: Solution) -> None:
    """Raise ``NotConverged`` if huge masses pay a penalty for what may be only their own error."""
    if (divergence := equations.divergence) is not None:
        log_mu, scale = solution.log_occupancy, max(equations.scale, abs(solution.objective))
        length = np.exp(log_mu).sum()
        is_near = np.abs(log_mu - divergence.log_reference) < min(_MASS_ERROR, 100 * EPS * length)
        if divergence.pair_values(log_mu)[is_near].sum() > _NOISE * scale:
            raise NotConverged(
                f"The run takes {length:.0e} steps, so rounding its visits would show in "
                "the penalty. Use a reference that ends sooner, a discount or a horizon.",
                solution,
            )


def with_resolved_objective(
    equations: Equations, point: PathPoint, log_x: Floats, solution: Solution, tolerance: float
) -> Solution:
    """Raises ``NotConverged`` unless the objective is good to ``tolerance`` of its scale."""
    y, divergence = point.multipliers, equations.divergence
    scale = max(equations.scale, abs(solution.objective))
    sizes = abs(equations.matrix)
    # The features' entries are near 1, so one that is near ε may be nothing but rounding error.
    sizes.data = np.where(sizes.data < 64 * EPS, sizes.data, 4 * EPS * sizes.data)
    moved, gap = np.abs(y) @ (sizes @ np.exp(log_x)) / scale, 0.0
    if divergence is not None and divergence.limit == math.inf and equations.has_plain_dual:
        errors = np.full(equations.flow.n_pairs, -np.inf)
        errors[equations.pairs] = point.errors[equations.mu]
        gap = abs(y @ equations.right + divergence.pair_conjugates(errors).sum() - solution.objective) / scale
    if tolerance < (error := float(np.maximum(moved, gap))) < 1 / _MARGIN:
        assert solution.theta is not None
        objective, rounding = _lagrangian(equations, y, log_x, solution.theta)
        if (sharper := rounding / scale + _MARGIN * moved**2 + max(gap - moved, 0.0)) < error:
            solution, error = replace(solution, objective=objective), sharper
    error += _MARGIN * _mass_error(equations, log_x) ** 2  # the multipliers price only a small change
    if not error <= tolerance:
        raise NotConverged(
            f"With these features the run is so long that the objective is good only to {error:.1g} of its "
            "scale. Pass a larger tolerance, or use a discount, a horizon or a smaller eta.",
            solution,
        )
    return solution


def _mass_error(equations: Equations, log_x: Floats) -> float:
    """The share by which rounding in the equations can move the masses.

    That is about εT if the chance of ending fixes the run's length, and far less if a penalty does.
    """
    x = np.exp(log_x)
    if (length := x[equations.mu].sum()) < _SHORT_RUN:
        return float(EPS * length)
    terms = dense(equations.matrix) * x
    terms = terms[terms.any(axis=1)]
    weakest = linalg.svdvals(terms / np.abs(terms).sum(axis=1, keepdims=True)).min(initial=1.0)
    return float(EPS / max(weakest, 1 / length))


def _lagrangian(equations: Equations, y: Floats, log_x: Floats, theta: Floats) -> tuple[float, float]:
    """The objective + ⟨μ, MV − EV⟩ + ⟨d − μ, Q − EV⟩ + ⟨source, V⟩ + the budgets' part, and its rounding."""
    flow, basis = equations.flow, dense(equations.problem.basis)
    mu, d = map(np.exp, equations.by_pair(log_x))

    def beyond(known: Floats) -> Floats:
        """What the features' scores exceed ``known`` by, without cancellation."""
        digits, exponents = np.frexp(np.append(theta, -1.0))  # the product needs weights of one size
        return accurate_product(np.ldexp(np.column_stack([basis, known]), exponents), digits[:, None]).ravel()

    if equations.mirrored:
        values, rest = np.zeros((2, flow.n_states))
        values[equations.states] = y[: len(equations.states)]
        advantages = beyond(values[flow.pair_state])
    else:
        values, advantages = basis @ theta, np.zeros(flow.n_pairs)
        values, rest = np.where(flow.terminal, 0.0, [values, beyond(values)])
    drift = flow.bellman_error(rest, flow.bellman_error(values, np.zeros(flow.n_pairs)))
    prices, costs = y[equations.budget_rows], equations.matrix[equations.budget_rows]
    unspent = equations.right[equations.budget_rows] - costs @ np.exp(log_x)
    total = mu @ drift + (d - mu) @ advantages + flow.source @ (values + rest) + prices @ unspent
    sizes = mu @ (np.abs(flow.rewards) + flow.bellman_sizes(values)) + (d + mu) @ np.abs(advantages)
    sizes += flow.source @ np.abs(values) + np.abs(prices) @ (abs(costs) @ np.exp(log_x))
    return float(equations.objective(log_x) + total), float(4 * EPS * sizes)
