"""Moves a nearly feasible point onto the feasible set, exactly, and finds the masses that must be zero."""

from collections.abc import Callable

import numpy as np
from flint import arb, fmpq
from scipy import linalg, sparse

from lpmdp.certify import simplex
from lpmdp.certify.balls import (
    ZERO,
    Balls,
    balls,
    distance,
    from_logs,
    largest,
    logs,
    midpoints,
    nonzero,
    rationals,
)
from lpmdp.certify.polytope import Polytope
from lpmdp.errors import TooLarge
from lpmdp.model import policies
from lpmdp.numerics.arrays import EPS, Bools, Floats, Ints, Matrix

MAX_ROWS = 6_000  # of A; a dense square matrix of this size is inverted
_FEW_CELLS = 500_000
_INSIDE = -60.0  # the log of the share of an interior point that lifts a point off a degenerate vertex


def feasible_near(
    polytope: Polytope, guess: Balls, spare: Callable[[], Balls | None] = lambda: None
) -> Balls:
    """Balls around one feasible z near ``guess``. Each is an exact zero or positive.

    ``spare`` may know a feasible point, which serves if it is near, or if the exact LP is too large.
    """
    if polytope.height > MAX_ROWS:
        raise TooLarge(
            f"The problem has {polytope.height:,} equations, and certificates with features or budgets stop "
            f"at {MAX_ROWS:,}. Use lpmdp.solve(problem).bounds, which are computed in floats."
        )
    guess = np.array([x.mid() if x > 0 else ZERO for x in np.where(polytope.support, guess, ZERO)], object)
    sizes = logs(guess)
    if polytope.posed.classes is None:
        # Each mass moves by a share of itself if it can, so that the rarest stay positive.
        if (z := _corrected(polytope, guess, sizes, sizes)) is not None:
            return z
        lifted = midpoints(guess + from_logs(_interior(polytope) + _INSIDE))
        if (z := _corrected(polytope, lifted, sizes.clip(-18), np.zeros(len(sizes)))) is not None:
            return z
    z = spare()
    if z is not None and (simplex.cells(polytope) > simplex.MAX_CELLS or distance(z, guess) < 1e-13):
        return z
    return _nearest(polytope, sizes)


def _interior(polytope: Polytope) -> Floats:
    """The logarithms of a flow with as much support as a flow can have."""
    posed = polytope.posed
    log_flow = policies.log_occupancy(posed.mdp, logs(posed.policy(posed.ref_policy)))
    everything = np.concatenate([log_flow] * (1 + posed.pair_features) + [np.zeros(len(polytope.units))])
    return np.where(polytope.support, everything, -np.inf)


def _scaled(matrix: Floats, shifts: Ints) -> Floats:
    with np.errstate(over="ignore"):
        return np.ldexp(matrix, shifts.clip(-2000, 2000).astype(np.int32))


def _exponents(log_sizes: Floats) -> Ints:
    return (log_sizes / np.log(2)).clip(-(2.0**60), 2.0**60).astype(np.int64)


def _row_exponents(magnitudes: Floats, exponents: Ints) -> Ints:
    return np.where(magnitudes > 0, np.frexp(magnitudes)[1] + exponents, -(2**61)).max(axis=1)


def _block(matrix: Matrix, rows: Ints, columns: Ints) -> Floats:
    return matrix[:, columns].toarray()[rows]


def _candidates(polytope: Polytope, live: Ints, preference: Floats) -> Ints:
    """Of many columns, a few that should hold a basis: the largest overall, and the largest of each row."""
    if polytope.height * len(live) <= _FEW_CELLS:
        return live
    ranked = live[np.argsort(-preference[live], kind="stable")]
    positive = sparse.csr_array(polytope.floats[:, ranked] > 0)  # in a state's row, its own actions
    starts, counts = positive.indptr[:-1], np.diff(positive.indptr)
    firsts = positive.indices[starts[counts > 0]]
    general = polytope.height - polytope.posed.mdp.n_states * (
        polytope.posed.features is None or polytope.posed.pair_features
    )
    others = np.delete(ranked, firsts)
    spread = others[:: max(1, len(others) // (4 * general + 1))]  # the largest may all have the same features
    return np.unique(np.concatenate([ranked[firsts], others[: 100 + 4 * general], spread]))


def _basis(polytope: Polytope, live: Ints, preference: Floats) -> tuple[Ints, Ints] | None:
    """The rows that the live columns must meet, and for each the column that can best absorb its error."""
    rows = np.unique(polytope.magnitudes[:, np.append(live, polytope.size)].nonzero()[0])
    live = _candidates(polytope, live, preference)
    magnitudes, exponents = _block(polytope.magnitudes, rows, live), _exponents(preference[live])
    heights, posed = _row_exponents(magnitudes, exponents), polytope.posed
    keep, flows = np.ones(len(rows), bool), (rows < posed.mdp.n_states).sum()
    if flows and posed.mdp.criterion == "average" and posed.features is None:
        keep[np.argmax(heights[:flows])] = False  # the flow's rows sum to 0, so the others imply this one
    if keep.sum() > len(live):
        return None
    matrix = _scaled(_block(polytope.floats, rows[keep], live), exponents - heights[keep, None])
    for i, j in enumerate(linalg.lapack.dgetrf(matrix.T, overwrite_a=True)[1]):
        live[[i, j]] = live[[j, i]]
    return rows[keep], live[: keep.sum()]


def _corrected(polytope: Polytope, guess: Balls, preference: Floats, log_units: Floats) -> Balls | None:
    """Hold all but a basis B of the masses fixed, and enclose the solution for those. None if that fails.

    If R is any matrix with ‖I − RB‖ ≤ 1/2, a point with residual ρ is within 2‖R‖‖ρ‖ of the solution.
    """
    live = np.flatnonzero(nonzero(guess))
    if not len(live) or (found := _basis(polytope, live, preference)) is None:
        return None
    rows, basis = found
    magnitudes, exponents = _block(polytope.magnitudes, rows, basis), _exponents(log_units[basis])
    heights = _row_exponents(magnitudes, exponents)
    shifts = exponents - heights[:, None]
    matrix, size = _scaled(_block(polytope.floats, rows, basis), shifts), len(rows)
    with np.errstate(all="ignore"):
        try:
            inverse = np.linalg.inv(matrix)
        except np.linalg.LinAlgError:
            return None
        # Rounding in the entries of B and in the product, by the standard bound on a sum of that many terms.
        rounding = (size + polytope.posed.mdp.n_states + 16) * EPS
        doubt = rounding * (np.abs(inverse) @ (_scaled(magnitudes, shifts).sum(axis=1) + 1e-200))
        if not (np.abs(inverse @ matrix - np.eye(size)).sum(axis=1) + doubt).max() < 0.49:
            return None
    gain = 2.01 * np.abs(inverse).sum(axis=1).max()
    units, row_units = (np.array([arb((1, e)) for e in part.tolist()]) for part in (exponents, heights))
    z = guess.copy()
    for _ in range(20):
        residual = polytope.residual(z)[rows] / row_units
        miss = largest(np.abs(residual)).upper()
        if not miss < 1e100:
            return None
        error = arb(0, (gain * miss).upper())
        enclosed = z[basis] + error * units
        if any(x < 0 for x in enclosed):
            return None
        if error < 2.0**-110 and all(x > 0 for x in enclosed):
            z[basis] = enclosed
            return z
        if error < 2.0**-230:
            return None
        z[basis] = midpoints(z[basis] - balls(inverse @ residual.astype(float)) * units)
    return None


def _nearest(polytope: Polytope, sizes: Floats) -> Balls:
    """The feasible point nearest in a weighted ℓ₁ norm. Adding to a tiny mass costs its logarithm."""
    held, free = np.flatnonzero(sizes > -100), np.flatnonzero(polytope.support)
    posed, n = polytope.posed, polytope.posed.mdp.n_pairs
    unheld = np.full(polytope.size, -750.0)
    unheld[:n] += logs(posed.ref_occupancy)
    costs = 1 + np.abs(np.where(np.isfinite(sizes), sizes, unheld))
    if posed.classes is not None:
        costs[n : 2 * n] = 0
    caps = [*rationals(np.exp(sizes[held].clip(max=100))), *[None] * len(free)]
    return balls(
        simplex.minimise(polytope, np.append(held, free), np.append(-costs[held], costs[free]), caps)[0]
    )


def largest_support(polytope: Polytope, z: Balls) -> Bools:
    """Where some feasible point has mass, given the feasible point z. If the LP is too large, more."""
    mu, d = polytope.split(np.arange(polytope.size))
    free, doubtful = np.flatnonzero(polytope.support), np.zeros(polytope.size, bool)
    doubtful[np.append(mu, d)] = True
    doubtful &= polytope.support & ~nonzero(z)
    if simplex.cells(polytope) > simplex.MAX_CELLS:
        return polytope.support
    while doubtful.any():
        # A small capped part of each doubtful mass is rewarded, so one LP finds nearly all of them.
        sought = np.flatnonzero(doubtful)
        costs = np.append(-np.ones(len(sought)), np.zeros(len(free)))
        caps = [*[fmpq(1, 2**20)] * len(sought), *[None] * len(free)]
        found = doubtful & (simplex.minimise(polytope, np.append(sought, free), costs, caps)[0] > 0)
        if not found.any():
            break
        doubtful &= ~found
    return polytope.support & ~doubtful
