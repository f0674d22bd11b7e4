"""Features in plain floats: quick, and enough whenever heavy pairs decide every weight.

L-BFGS goes first, and Newton's method serves features that are ill-conditioned. Each gives up as soon as it
cannot vouch for its answer state by state, and ``featured`` takes over.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from lpmdp.losses.logistic import Loss
from lpmdp.model.loss_terms import Terms, exact_terms
from lpmdp.model.problems import Regularised
from lpmdp.model.solution import Bounder, Solution
from lpmdp.numerics.arrays import EPS, Floats, Matrix, dense, span
from lpmdp.solvers.regularised.continuation import STICKY
from lpmdp.solvers.regularised.descent.featured import Found, descend_featured
from lpmdp.solvers.regularised.featured_solution import featured_solution

_FEW = 64  # features up to which looking for a near dependence costs less than the descent
_MAX_CELLS = 200_000_000
_WEAK = 1e-6  # curvature, as a share of the most there could be, below which rounding moves the answer


@np.errstate(all="ignore")  # a trial point may overflow, and is then rejected
def solve_plainly(problem: Regularised, tolerance: float, bounder: Bounder) -> Solution | None:
    """The optimum of a problem with features and no constraints, or None if in doubt."""
    Phi: Matrix = problem.basis
    theta = np.zeros(Phi.shape[1])
    record: dict[str, Any]
    if 1 - problem.mdp.discount >= STICKY:
        found, decided = _by_descent(problem, tolerance)
        if decided:
            objective = found.objective
            if problem.eta * abs(objective) < 1e-5:  # a sum of masses near 1 has too few of its digits
                objective = Loss(exact_terms(problem), found.theta).value
            answer = found, found.log_mu, found.log_policy, objective, found.log_d
            record = {"iterations": found.steps, "residual": found.residual, "bounder": bounder}
            return featured_solution(problem, "descent", *answer, **record)
        theta = found.theta if found.residual < 1e-3 else theta
    if (minimum := _by_newton(exact_terms(problem), theta, tolerance)) is None:
        return None
    loss, steps, residual = minimum
    record = {"iterations": steps, "residual": residual, "bounder": bounder}
    return featured_solution(problem, "newton", loss, loss.log_mu, loss.log_policy, loss.value, **record)


def _by_descent(problem: Regularised, tolerance: float) -> tuple[Found, bool]:
    """Where L-BFGS ends, and whether that is the optimum at every state."""
    Phi: Matrix = problem.basis
    size, fits = Phi.shape[1], _fits(problem.mdp.n_pairs, Phi.shape[1])
    enough = max(tolerance, 4 * EPS * size)
    found = descend_featured(problem, enough, 200 + 4 * size if fits else 50_000)  # what Newton would cost
    if not found.residual <= enough:
        return found, False
    if size > _FEW and (found.mass.min() * len(found.mass) > _WEAK or ((Phi != 0).sum(axis=1) <= 1).all()):
        return found, found.mass.min() > 1e-280  # no pair is rare, or each has a feature to itself
    strides = dict.fromkeys((max(len(found.mass) // (4 * size), 1), 1))
    return found, fits and any(_is_decided(Phi, found, stride, 1e4 * enough) for stride in strides)


def _is_decided(Phi: Matrix, found: Found, stride: int, error: float) -> bool:
    """Whether the gradient that is left could move no log mass by more than ``error``.

    The features' covariance stands in for the Hessian. Leaving rows out of it only overstates the move.
    """
    mass, rows = found.mass[::stride], dense(Phi[::stride])
    rows = (rows - (mass / mass.sum()) @ rows) * np.sqrt(mass)[:, None]
    step = _step(Phi, rows.T @ rows, found.gradient, found.scales.clip(1e-150), _WEAK)
    return step is not None and span(Phi @ step) <= error and found.mass.min() > 1e-280


def _by_newton(terms: Terms, theta: Floats, tolerance: float) -> tuple[Loss, int, float] | None:
    """The minimum, the steps taken and the features' imbalance, or None if in doubt."""
    Phi: Matrix = terms.features
    rate, change = max(terms.eta, terms.alpha), np.inf
    if not (1e-5 < terms.eta * span(terms.rewards) < 1e4 and _fits(len(terms.rewards), terms.size)):
        return None
    loss = Loss(terms, theta)
    for steps in range(50):
        mass = loss.d + np.bincount(terms.taken, loss.mu, len(loss.q))
        scales = np.sqrt(mass @ Phi**2).clip(1e-150)
        if change**2 < tolerance:
            residual = float(np.abs(loss.gradient / scales).sum())
            return (loss, steps, residual) if rate * np.abs(loss.q).max() < 1e4 else None
        step = _step(Phi, loss.hessian(), loss.gradient, scales, _WEAK * rate)
        if step is None:
            return None
        trial = Loss(terms, loss.theta + step)
        length, change, slope = 1.0, rate * span(trial.q - loss.q), loss.gradient @ step
        while length * change > 0.01 and not trial.value <= loss.value + 0.1 * length * slope:
            length = min(length / 2, 20 / change)
            trial = Loss(terms, loss.theta + length * step)
        loss = trial
    return None


def _fits(pairs: int, size: int) -> bool:
    return max(pairs, size) * size <= _MAX_CELLS


def _step(Phi: Matrix, hessian: Floats, gradient: Floats, scales: Floats, weak: float) -> Floats | None:
    """−H⁻¹g, unless H is weak in a direction that does more than add a constant to Q."""
    hessian = hessian / scales / scales[:, None]
    if not hessian.diagonal().max() > weak:
        return None
    factor, order, rank, _ = lapack.dpstrf(hessian, tol=weak)
    kept, dropped = order[:rank] - 1, order[rank:] - 1
    right = np.column_stack([-gradient[kept] / scales[kept], hessian[kept[:, None], dropped]])
    directions = np.zeros((len(scales), 1 + len(dropped)))
    directions[kept] = lapack.dpotrs(factor[:rank, :rank], right)[0] / scales[kept, None]
    if len(dropped):
        directions[dropped, 1 + np.arange(len(dropped))] = -1 / scales[dropped]
        own = dense(abs(Phi[:, dropped]).max(axis=0))
        if not (np.ptp(Phi @ directions[:, 1:], axis=0) <= 1e-12 * own / scales[dropped]).all():
            return None
    return directions[:, 0]
