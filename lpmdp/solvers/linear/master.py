"""The master problem of the decomposition: the best mixture of the policies found so far."""

import numpy as np
from scipy.linalg import lapack

from lpmdp.numerics.arrays import Floats
from lpmdp.solvers.linear.iterative_refinement import maximise


class Master:
    """A small LP with a row for each budget, and one that makes the weights sum to 1.

    Its variables are each budget's slack, an overspend that all budgets share, and then the weights. Until
    the budgets are met it minimises the overspend, and from then on it maximises the return.
    """

    def __init__(self, n_budgets: int, room: int) -> None:
        k = self._k = n_budgets
        self._columns, self._returns = np.zeros((k + 1 + room, k + 1)), np.zeros(k + 1 + room)
        self._columns[:k, :k], self._columns[k, :k], self._columns[k + 1 :, k] = np.eye(k), -1.0, 1.0
        self._right, self._count = np.eye(k + 1)[k], k + 1
        self._basis = np.append(np.arange(k), k + 1)
        self.is_feasible, self.prices, self.value, self.weights = False, np.zeros(k), -np.inf, np.zeros(0)

    def add(self, overspent: Floats, earned: float) -> None:
        """Offer one more policy, by what it spends beyond each budget and by its return."""
        k = self._k
        if self._count == k + 1 and overspent.max() > 0:
            self._basis[overspent.argmax()] = k
        self._columns[self._count, :k], self._returns[self._count] = overspent, earned
        self._count += 1
        self._solve()

    def turn_to_returns(self) -> None:
        self.is_feasible = True
        self._solve()

    def _solve(self) -> None:
        k, columns = self._k, self._columns[: self._count]
        gains = self._returns[: self._count] * self.is_feasible
        gains[k] = -np.inf if self.is_feasible else -1.0
        if (found := self._by_pivots(columns, gains)) is None:
            found = maximise(gains, columns.T, self._right, np.isfinite(gains))
            self._basis = np.flatnonzero(found[0] > 0)
        x, y = found
        self.weights, self.prices = x[k + 1 :], np.maximum(y[:k], 0.0)
        self.value = float(self._returns[: self._count].dot(x) if self.is_feasible else -x[k])

    def _by_pivots(self, columns: Floats, gains: Floats) -> tuple[Floats, Floats] | None:
        """The simplex method, which needs a pivot or two after a new column. A degenerate case gives None."""
        basis = self._basis
        for _ in range(4 * len(basis) if len(basis) == len(self._right) else 0):
            factors, order, y, singular = lapack.dgesv(columns.take(basis, 0), gains.take(basis))
            levels, size = lapack.dgetrs(factors, order, self._right, 1)[0], sum(map(abs, y.tolist()))
            if singular or not (min(levels.tolist()) > 1e-9 and size < 1e3):
                break
            reduced = gains - columns.dot(y)
            entering = reduced.argmax()
            if reduced[entering] <= 1e-14 * (1 + size):
                x = np.zeros(len(gains))
                x[basis] = levels  # and refined, since one policy may spend far more than the others
                x[basis] += lapack.dgetrs(factors, order, self._right - x.dot(columns), 1)[0]
                return x, y
            basis[(lapack.dgetrs(factors, order, columns[entering], 1)[0] / levels).argmax()] = entering
        return None
