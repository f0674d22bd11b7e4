"""The features that a certificate is about: all that were given, as their floats stand, with one exception.

Floats cannot say that one column is a third of another, or that rows sum to 1. Read literally, such a column
would add a constraint made of rounding errors, and move the optimum far. So a column that ``column_rank``
finds dependent, behind a wide gap in the singular values, is taken to lie in the span of the others.
"""

from functools import cached_property

import numpy as np
from flint import arb_mat, fmpq_mat

from lpmdp.certify.balls import Balls, balls, largest, midpoints, rationals, zeros
from lpmdp.errors import TooLarge
from lpmdp.numerics.arrays import Bools, Floats, Ints, Matrix, dense
from lpmdp.numerics.rank import column_rank

MAX_CELLS = 20_000_000


def ball_matrix(matrix: Balls) -> arb_mat:
    return arb_mat(len(matrix), matrix.shape[1], matrix.ravel().tolist())


def vector_of(matrix: arb_mat) -> Balls:
    return np.array(matrix.entries(), object)


def _echelon(matrix: Floats) -> tuple[Ints, Bools]:
    """The first columns that are exactly independent, and which of these each column is made of."""
    exact = fmpq_mat(len(matrix), matrix.shape[1], rationals(matrix).ravel().tolist())
    reduced, rank = (exact.transpose() * exact).rref()
    uses = np.array([bool(x) for x in reduced.entries()], bool).reshape(2 * matrix.shape[1:])[:rank]
    return uses.argmax(axis=1), uses


class SegmentFeatures:
    """The features of one segment of the flow, on the ``rows`` that can hold mass.

    Where the segment's mass is fixed, the constant changes no problem and is taken to be a feature.
    """

    def __init__(self, given: Floats, rows: Bools, fixed_mass: bool) -> None:
        self._given, self._rows, self.fixed_mass = given, rows, fixed_mass
        # With a row of zeros, a column is constant only if it is zero.
        sample = given[rows] if fixed_mass and rows.any() else np.vstack([given[rows], 0 * given[:1]])
        kept, self.dependent, ambiguous = column_rank(sample)
        varying = self.dependent[np.ptp(sample[:, self.dependent], axis=0) > 0]
        self.rounded, redundant = varying[:0], varying[:0]
        if len(varying) or ambiguous:
            order = np.concatenate([[-1], kept, varying])
            pivots, uses = _echelon(np.column_stack([sample, np.ones(len(sample))])[:, order])
            inexact = uses[pivots > len(kept)].any(axis=0)
            kept, self.rounded = order[pivots[(pivots > 0) & (pivots <= len(kept))]], order[inexact]
            redundant = np.setdiff1d(order[1:], np.append(kept, self.rounded))
        self.kept = kept
        self.columns = given[:, kept]  # a basis, together with the constant
        self.spanned = given[:, np.append(kept, redundant)]  # these lie in its span exactly

    def independent_on(self, rows: Bools, weights: Floats) -> Floats:
        """A basis on some of the rows. Of redundant columns, those with the most weight are left out."""
        order = np.argsort(np.where(self.spanned[rows] != 0, weights[rows, None], -np.inf).max(axis=0))
        constant = np.full((rows.sum(), 1), float(self.fixed_mass))
        pivots = _echelon(np.hstack([constant, self.spanned[rows][:, order]]))[0]
        return self.spanned[:, order[pivots[pivots > 0] - 1]]

    def narrow(self, left: Bools, right: Bools) -> bool:
        """Drop, in place, rows that cannot have mass if each feature's sums over the two sets are equal.

        That is so where a feature is nowhere larger on one set than on the other. True if a row was dropped.
        """
        before, start = left.sum() + right.sum(), np.inf if self.fixed_mass else 0.0
        for low, high in ((left, right), (right, left)):
            top = self.spanned[low].max(axis=0, initial=-start)
            bottom = self.spanned[high].min(axis=0, initial=start)
            apart = top <= bottom
            high &= (self.spanned[:, apart] <= top[apart]).all(axis=1)
            low &= (self.spanned[:, apart] >= bottom[apart]).all(axis=1)
        return bool(left.sum() + right.sum() < before)

    @cached_property
    def _basis(self) -> Floats:
        return np.column_stack([self.columns, np.ones((len(self.columns), int(self.fixed_mass)))])

    def times(self, weights: Balls) -> Balls:
        """Φw, for weights of the kept columns."""
        return vector_of(ball_matrix(self.columns) * ball_matrix(weights[:, None]))

    def project(self, vector: Balls, large: float = np.inf) -> tuple[Balls, float]:
        """The nearest vector in the span, and how far it misses on the rows that can hold mass.

        The miss at an entry past ``large`` counts for less in proportion, as its rounding error is larger.
        """
        if not self._rows.any():
            return vector, 0.0
        shares = balls(1 / (np.abs(vector[self._rows].astype(float)) / large).clip(1))
        basis = ball_matrix(self._basis[self._rows] * shares[:, None])
        right = basis.transpose() * ball_matrix((shares * vector[self._rows])[:, None])
        weights = vector_of((basis.transpose() * basis).solve(right, nonstop=True, algorithm="approx"))
        weights = midpoints(weights) if all(x.mid().is_finite() for x in weights) else zeros(len(weights))
        nearest = vector_of(ball_matrix(self._basis) * ball_matrix(weights[:, None]))
        return nearest, 2 * float(largest(shares * np.abs(nearest - vector)[self._rows]).upper())

    def scores(self, theta: Floats) -> Balls:
        """Φθ, for weights of all the columns that were given."""
        if not theta[self.rounded].any():
            return vector_of(ball_matrix(self._given) * ball_matrix(theta[:, None]))
        exact = theta.copy()
        exact[self.rounded] = 0
        return self.scores(exact) + self.project(balls(self._given @ (theta - exact)))[0]


def one_step_of(basis: Matrix, steps: int) -> Floats:
    """The block that a horizon's features repeat, as a dense matrix."""
    rows, size = basis.shape[0] // steps, basis.shape[1] // steps
    if basis.shape[0] * size > MAX_CELLS:
        raise TooLarge(
            f"The features have {basis.shape[0] * size:,} cells, and certificates stop at {MAX_CELLS:,}. Use "
            "lpmdp.solve(problem).bounds, which are computed in floats."
        )
    return dense(basis[:rows, :size])
