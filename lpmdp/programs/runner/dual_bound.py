"""A bound on a convex program's optimum that holds whatever its solver claims.

By weak duality, cᵀx ≥ −bᵀz for every feasible x if Aᵀz + c = 0 and z lies in the dual cone. A solver's z only
nearly meets the equation. So it is corrected by least squares, moved a little towards a z deep inside the
cone, and then tested against both conditions.
"""

from collections.abc import Sequence

import cvxpy as cp
import numpy as np
from scipy.sparse.linalg import lsmr

from lpmdp.numerics.arrays import EPS, Floats
from lpmdp.numerics.highs import SolverStatus
from lpmdp.programs.runner.conic_form import Compiled, ConicForm
from lpmdp.programs.runner.scaling import Units, scaled
from lpmdp.programs.runner.solvers import CONIC, solvers_for


def dual_bound(problem: cp.Problem, choices: Sequence[Units], enough: float) -> float:
    """An upper bound on a maximum, or a lower bound on a minimum. It is infinite if no z passes the tests.

    Further solvers and units are tried until the bound is as tight as ``enough``.
    """
    compiled, least = Compiled(problem, quadratic=False), -np.inf
    with np.errstate(all="ignore"):
        for units in sorted(choices, reverse=True):
            form, _, _, weight = scaled(compiled.form, compiled.named, units)
            # With b = 0 every feasible z is optimal, and an interior-point method ends in the middle of them.
            middle = CONIC[3](compiled, form._replace(b=0 * form.b))
            inside = _corrected(form, middle.z) if middle.status is SolverStatus.POINT else None
            for solver in solvers_for(form):
                status, x, z, _ = solver(compiled, form)
                if status is SolverStatus.POINT:
                    z = _corrected(form, z)
                    least = max(least, _least_value(form, x, z, z if inside is None else inside) / weight)
                if compiled.sign * (compiled.objective(least) - enough) >= 0:
                    return compiled.objective(least)
    return compiled.objective(least)


def _corrected(form: ConicForm, z: Floats) -> Floats:
    """The nearest z with Aᵀz + c = 0."""
    for _ in range(2):
        z = z - lsmr(form.A.T, form.A.T @ z + form.c, atol=1e-9, btol=1e-9, conlim=0, maxiter=2000)[0]
    return z


def _least_value(form: ConicForm, x: Floats, z: Floats, inside: Floats) -> float:
    for share in (0, *np.logspace(-14, 0, 29)):
        mixed = z + share * (inside - z)
        if _in_dual_cone(form, mixed):
            residual = np.abs(form.A.T @ mixed + form.c)
            rounding = EPS * (abs(form.A).T @ np.abs(mixed) + np.abs(form.c))
            if not residual.max(initial=0) <= 100 * rounding.max(initial=0):
                break
            allowance = (residual + rounding) @ (1 + np.abs(x)) + EPS * np.abs(form.b) @ np.abs(mixed)
            return float(-form.b @ mixed - 10 * allowance)
    return -np.inf


def _in_dual_cone(form: ConicForm, z: Floats) -> bool:
    cones, (u, v, w) = form.cones, z[form.exponential_rows]
    if not ((z[cones.zero : form.linear_rows] >= 0).all() and (u < 0).all()):
        return False
    if not (v - u - u * np.log(-w / u) >= 0).all():
        return False
    parts = iter(np.split(z[form.linear_rows :], form.cone_sizes[form.linear_rows :].cumsum()))
    tests = [part[0] >= np.linalg.norm(part[1:]) for _, part in zip(cones.soc, parts, strict=False)]
    for order, part in zip(cones.psd, parts, strict=False):
        triangle = np.zeros((order, order))
        triangle[np.tril_indices(order)] = part  # the entries off the diagonal were multiplied by √2
        tests.append(np.linalg.eigvalsh(triangle / np.sqrt(2 - np.eye(order)))[0] >= 0)
    powers = [*([power, 1 - power] for power in cones.p3d), *cones.pnd]
    for exponents, part in zip(powers, list(parts)[cones.exp :], strict=False):
        bases = part[:-1] / exponents
        tests.append(bases.min() >= 0 and np.prod(bases**exponents) >= abs(part[-1]))
    return all(tests)
