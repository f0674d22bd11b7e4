"""The usual ways to use the squared Bellman error: descend it, or freeze its target and regress."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lpmdp.errors import NotConverged
from lpmdp.losses.squared import SquaredLoss
from lpmdp.model.checks import checked_rate
from lpmdp.model.loss_terms import Terms
from lpmdp.model.samples import checked_draws
from lpmdp.numerics.arrays import Floats, dense
from lpmdp.solvers.sampled.minimum import checked_terms, checked_weights


def descend_squared(
    terms: Terms, steps: int = 1000, *, step_size: float | None = None, start: ArrayLike | None = None
) -> SquaredLoss:
    """Gradient descent from θ = 0 or ``start``. The default step is one over a bound on the curvature."""
    terms = checked_terms(terms)
    if step_size is None:
        largest = 1.0 if terms.features is None else float((terms.features**2).sum(axis=1).max()) or 1.0
        step_size = 1 / (2 * (1 + terms.discount) ** 2 * largest)
    size = checked_rate(step_size, "step_size")
    return _repeat(terms, steps, start, lambda loss: -size * loss.gradient, "Gradient descent")


def fitted_q_iteration(terms: Terms, steps: int = 100, *, start: ArrayLike | None = None) -> SquaredLoss:
    """Regress Q on the frozen target r + γ max Q(x'), again and again. What no sample informs stays put.

    Under average reward each step goes half way, without which a periodic chain would never settle.
    """
    terms = checked_terms(terms)
    weights, N = np.exp(terms.log_weights), len(terms.rewards)
    if terms.features is None:
        shares = weights / np.bincount(terms.taken, weights)[terms.taken].clip(1e-300)
        regression = sparse.csr_array((shares, (terms.taken, np.arange(N))), (terms.size, N))
    else:
        roots = np.sqrt(weights)
        regression = np.linalg.pinv(roots[:, None] * dense(terms.features[terms.taken]), rtol=1e-10) * roots
    share = 0.5 if terms.has_gain else 1.0
    return _repeat(terms, steps, start, lambda loss: share * (regression @ loss.errors), "Fitted Q-iteration")


def _repeat(
    terms: Terms, steps: int, start: ArrayLike | None, move: Callable[[SquaredLoss], Floats], name: str
) -> SquaredLoss:
    loss = SquaredLoss(
        terms, np.zeros(terms.size) if start is None else checked_weights(terms, start, "start")
    )
    with np.errstate(over="ignore", invalid="ignore"):
        for step in range(checked_draws(steps, "steps", 0)):
            loss, last = SquaredLoss(terms, loss.theta + move(loss)), loss
            if not np.isfinite(loss.value):
                raise NotConverged(f"{name} diverged: its loss overflowed at step {step + 1}.", last)
    return loss
