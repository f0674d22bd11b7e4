"""The features that a certificate is about.

Floats cannot say that one column is a third of another, or that rows sum to 1. Read literally, such a column
would add a constraint made of rounding errors, and move the optimum far. So a column within 10⁻¹³ of the span
of the constant and the other columns is taken to lie in it. The other columns are the floats as they stand.
"""

from functools import cached_property

import numpy as np
from flint import arb_mat

from lpmdp.certify.balls import Balls
from lpmdp.errors import TooLarge
from lpmdp.numerics.arrays import Bools, Floats, Matrix, dense
from lpmdp.numerics.rank import independent_columns

MAX_CELLS = 20_000_000


class Features:
    """Columns that are independent of each other and of the constant, on the ``rows`` that can hold mass.

    The constant changes no problem, because μ sums to 1.
    """

    def __init__(self, basis: Matrix, rows: Bools) -> None:
        if basis.shape[0] * basis.shape[1] > MAX_CELLS:
            raise TooLarge(
                f"The features have {basis.shape[0] * basis.shape[1]:,} cells, and certificates stop at "
                f"{MAX_CELLS:,}. Use lpmdp.solve(problem).bounds, which are computed in floats."
            )
        self._all, self._rows = dense(basis), rows
        self.kept, self.dependent, self._q, self._r, self._units = independent_columns(self._all[rows])
        self.columns = self._all[:, self.kept]

    def fit(self, vector: Floats) -> tuple[Floats, float]:
        """The weights of the kept columns that come nearest, up to a constant, and how far they miss."""
        centred = vector[self._rows] - vector[self._rows].mean()
        weights = np.linalg.solve(self._r, self._q.T @ centred) / self._units[self.kept]
        return weights, float(np.ptp(centred - self.columns[self._rows] @ weights))

    def weights(self, theta: Floats) -> Floats:
        """θ over all the columns, as weights of the kept ones."""
        return theta[self.kept] + self.fit(self._all[:, self.dependent] @ theta[self.dependent])[0]

    @cached_property
    def _balls(self) -> arb_mat:
        return arb_mat(len(self.columns), len(self.kept), self.columns.ravel().tolist())

    def times(self, weights: Balls) -> Balls:
        """Φθ."""
        return np.array((self._balls * arb_mat(len(weights), 1, list(weights))).entries(), object)

    def means(self, masses: Balls) -> Balls:
        """Φᵀμ."""
        return np.array((arb_mat(1, len(masses), list(masses)) * self._balls).entries(), object)
