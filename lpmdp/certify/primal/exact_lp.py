"""What only an exact linear program settles: the nearest feasible point, and the masses that must be zero."""

import numpy as np
from flint import fmpq

from lpmdp.certify.balls import ZERO, Balls, balls, logs, nonzero, rationals
from lpmdp.certify.problem.polytope import OPTIONAL_CELLS, Polytope
from lpmdp.errors import TooLarge
from lpmdp.numerics.arrays import Bools

_OPTIONAL_WORK = 1e9  # for an LP that only narrows an interval


def nearest(polytope: Polytope, mu: Balls, d: Balls) -> tuple[Balls, Balls]:
    """The feasible (μ, d) nearest in a weighted ℓ₁ norm. Adding to a tiny mass costs its logarithm."""
    problem, n = polytope.problem, len(mu)
    sizes = logs(np.where(polytope.support, polytope.point(mu, d), ZERO))
    held, free = np.flatnonzero(sizes > -100), np.flatnonzero(polytope.support)
    unheld = np.full(polytope.size, -750.0)
    for penalty in problem.penalties:
        unheld[:n] += np.where(penalty.held, logs(penalty.reference), 0.0)
    # A reference whose ball is too wide to be positive has no logarithm.
    costs = 1 + np.abs(np.where(np.isfinite(sizes), sizes, np.nan_to_num(unheld, neginf=-1e9)))
    if problem.classes is not None:
        costs[n : 2 * n] = 0
    caps = [*rationals(np.exp(sizes[held].clip(max=100))), *[None] * len(free)]
    z, _ = polytope.minimise(np.append(held, free), rationals(np.append(-costs[held], costs[free])), caps)
    return polytope.split(balls(z))


def largest_support(polytope: Polytope, mu: Balls, d: Balls) -> tuple[Bools, Bools]:
    """Where some feasible μ and d have mass, given one feasible point. If the LP is too large, more."""
    free, unknown = np.flatnonzero(polytope.support), np.zeros(polytope.size, bool)
    unknown[np.concatenate(polytope.split(np.arange(polytope.size)))] = polytope.cells <= OPTIONAL_CELLS
    unknown &= polytope.support & ~nonzero(polytope.point(mu, d))
    while unknown.any():
        # A small capped part of each unknown mass is rewarded, so one LP finds nearly all of them.
        sought = np.flatnonzero(unknown)
        costs = rationals(np.append(-np.ones(len(sought)), np.zeros(len(free))))
        caps = [*[fmpq(1, 2**20)] * len(sought), *[None] * len(free)]
        try:
            found = unknown & (polytope.minimise(np.append(sought, free), costs, caps, _OPTIONAL_WORK)[0] > 0)
        except TooLarge:
            return polytope.split(polytope.support)
        if not found.any():
            break
        unknown &= ~found
    return polytope.split(polytope.support & ~unknown)
