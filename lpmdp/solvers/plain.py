"""Plain Newton on the logistic loss: quick, and enough whenever heavy pairs decide every weight.

It gives up as soon as it cannot vouch for its answer state by state, and ``featured`` takes over.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.sparse import linalg

from lpmdp.losses.logistic import Loss
from lpmdp.model.terms import Terms
from lpmdp.numerics.arrays import EPS, Floats, Matrix, span
from lpmdp.solvers.newton import STICKY

_DIRECT_SIZE = 20  # weights up to which forming the Hessian beats conjugate gradients
_DIRECT_WORK = 300_000  # or multiplications in forming it
_MAX_CELLS = 200_000_000
_WEAK = 1e-6  # curvature, as a share of the most there could be, below which rounding moves the answer


def minimise_plainly(terms: Terms, tolerance: float) -> tuple[Loss, int, float] | None:
    """The minimum, the steps taken and the gradient's size, or None if in doubt."""
    rate = max(terms.eta, terms.alpha)
    if not 1e-5 < terms.eta * span(terms.rewards) < 1e4:
        return None
    loss = Loss(terms, np.zeros(terms.size))
    direct = terms.size <= _DIRECT_SIZE or len(loss.q) * terms.size**2 <= _DIRECT_WORK
    direct |= 1 - terms.discount < STICKY and _fits(terms)
    scales, change, enough = _scales(loss), np.inf, max(tolerance, 4 * EPS * terms.size)
    for steps in range(50):
        residual = float(np.abs(loss.gradient / scales).sum())
        if residual <= enough and not direct:
            direct = not _sees_every_pair(loss, tolerance)
        if change**2 < tolerance if direct else residual <= enough:
            return (loss, steps, residual) if rate * np.abs(loss.q).max() < 1e4 else None
        step = None if direct else _iterative_step(loss, scales, residual, enough)
        if step is None:
            direct, step = True, _direct_step(loss)
        if step is None:
            return None
        trial = Loss(terms, loss.theta + step)
        length, moved, slope = 1.0, rate * span(trial.q - loss.q), loss.gradient @ step
        while length * moved > 0.01 and not trial.value <= loss.value + 0.1 * length * slope:
            length = min(length / 2, 20 / moved)
            trial = Loss(terms, loss.theta + length * step)
        loss, change = trial, moved if direct else np.inf
    return None


def _fits(terms: Terms) -> bool:
    return max(len(terms.log_policy), len(terms.rewards), terms.size) * terms.size <= _MAX_CELLS


def _mass(loss: Loss) -> Floats:
    """d + μ, by choice."""
    return loss.d + np.bincount(loss.terms.taken, loss.mu, len(loss.q))


def _scales(loss: Loss) -> Floats:
    """Each feature's size where the mass is, which sets the rounding error of its gradient."""
    Phi: Matrix = loss.terms.features
    mass = _mass(loss)
    squares = (
        np.einsum("i,ij,ij->j", mass, Phi, Phi) if isinstance(Phi, np.ndarray) else Phi.power(2).T @ mass
    )
    return np.sqrt(squares).clip(1e-150)


def _direct_step(loss: Loss) -> Floats | None:
    terms = loss.terms
    if not _fits(terms):
        return None
    scales = _scales(loss)
    hessian = loss.hessian() / np.outer(scales, scales)
    weak = _WEAK * max(terms.eta, terms.alpha)
    if not hessian.diagonal().max() > weak:
        return None
    factor, order, rank, _ = lapack.dpstrf(hessian, tol=weak)
    kept, dropped = order[:rank] - 1, order[rank:] - 1
    right = np.column_stack([-loss.gradient[kept] / scales[kept], hessian[kept[:, None], dropped]])
    solved = lapack.dpotrs(factor[:rank, :rank], right)[0] / scales[kept, None]
    directions = np.zeros((terms.size, 1 + len(dropped)))
    directions[kept], directions[dropped, 1 + np.arange(len(dropped))] = solved, -1 / scales[dropped]
    return directions[:, 0] if _are_flat(loss, directions[:, 1:], dropped, scales) else None


def _are_flat(loss: Loss, directions: Floats, dropped: np.ndarray, scales: Floats) -> bool:
    """Whether these directions of θ only add a constant to Q, which the loss ignores."""
    if not len(dropped):
        return True
    Phi: Matrix = loss.terms.features
    q, own = Phi @ directions, abs(Phi[:, dropped]).max(axis=0)
    own = own.toarray() if sparse.issparse(own) else own
    return bool((np.ptp(q, axis=0) <= 1e-12 * own / scales[dropped]).all())


def _iterative_step(loss: Loss, scales: Floats, residual: float, enough: float) -> Floats | None:
    size = len(scales)
    hessian = linalg.LinearOperator(
        (size, size), lambda u: loss.hessian_product(u / scales) / scales, dtype=float
    )
    accuracy = min(0.2, max(residual / size**0.5, 0.3 * enough / residual))
    step, info = linalg.cg(
        hessian, -loss.gradient / scales, rtol=accuracy, maxiter=100 if _fits(loss.terms) else 10_000
    )
    return step / scales if info == 0 else None


def _sees_every_pair(loss: Loss, tolerance: float) -> bool:
    """Whether a small gradient means a small error: no pair is rare, or the features are disjoint."""
    Phi: Matrix = loss.terms.features
    mass = _mass(loss)
    if mass.min() * len(mass) > _WEAK:
        return True
    grouped = ((Phi != 0).sum(axis=1) <= 1).all()
    return bool(
        grouped
        and (np.abs(loss.gradient) <= 10 * tolerance * (abs(Phi).T @ mass)).all()
        and mass.min() > 1e-280
    )
