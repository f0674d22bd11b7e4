"""A problem's feasible set as {z ≥ 0: Az = b}, written once and read in floats, balls or rationals.

z holds μ; then d for pair features, or for a multichain LP the transient visits y; then each budget's slack.
"""

from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq_mat
from scipy import sparse

from lpmdp.certify.balls import ONE, Balls, group_sum, rationals
from lpmdp.certify.numbers import Numbers
from lpmdp.certify.posed import Posed
from lpmdp.model import structure
from lpmdp.numerics.arrays import Floats, Ints, Matrix


class Polytope:
    """The rows are the features' (if any), then the flow's, then Σμ = 1 (if not implied), then the budgets'.

    The matrix carries −b as its last column.
    """

    def __init__(self, posed: Posed) -> None:
        self.posed, mdp, k = posed, posed.mdp, len(posed.budgets)
        second = posed.d_support if posed.pair_features else np.zeros(0, bool)
        if posed.classes is not None:
            second = structure.reachable(mdp)[mdp.pair_state]
        self.support = np.concatenate([posed.mu_support, second, np.ones(k, bool)])
        self.size = len(self.support)
        # A slack is measured in a power of two near its costs, so that it compares with masses.
        self.units = np.ldexp(1.0, np.frexp(np.abs(posed.problem.costs).max(axis=1))[1])
        self._rows, self._columns, self._values = self._entries(posed.model)
        self._height = int(self._rows.max()) + 1
        self._projected = 0 if posed.features is None else len(posed.features.columns)

    def _entries(self, model: Numbers) -> tuple[Ints, Ints, Balls]:
        """The entries before the features' rows are multiplied by Φᵀ or Ψᵀ. Repeated ones add up."""
        posed, mdp, one = self.posed, model.mdp, model.convert(1)
        n, S, problem = mdp.n_pairs, mdp.n_states, posed.problem
        pairs, states, right = np.arange(n), np.arange(S), self.size
        arriving = -model.discount * model.probabilities
        parts: list[Any] = []

        def flow(top: int, leaving: int, entering: int, source: Balls) -> int:
            parts.append((top + mdp.pair_state, leaving + pairs, one))
            parts.append((top + mdp.successors.states, entering + mdp.entry_pair, arriving))
            parts.append((top + states, right, -source))
            return top + S

        start = (1 - model.discount) * model.initial
        if posed.pair_features:
            parts += [(pairs, pairs, one), (pairs, n + pairs, -one)]
            top = flow(n, n, 0, start)
        else:
            top = flow(0, 0, 0, start)
        if posed.classes is not None:
            parts.append((top + mdp.pair_state, pairs, one))
            top = flow(top, n, n, model.initial)
        elif problem.basis is not None or mdp.criterion == "average":
            parts += [(top, pairs, one), (top, np.array([right]), -one)]
            top += 1
        for j, (cost, budget) in enumerate(zip(problem.costs, problem.budgets, strict=True)):
            row = model.convert(np.append(cost, [self.units[j], -budget])) / model.convert(self.units[j])
            parts.append((top + j, np.append(pairs, [right - len(self.units) + j, right]), row))
        rows, columns, values = map(
            np.concatenate, zip(*(np.broadcast_arrays(*p) for p in parts), strict=True)
        )
        return rows, columns, values

    def residual(self, z: Balls) -> Balls:
        """Az − b."""
        sums = group_sum(self._values * np.append(z, ONE)[self._columns], self._rows, self._height)
        if self.posed.features is None:
            return sums
        return np.concatenate([self.posed.features.means(sums[: self._projected]), sums[self._projected :]])

    def _in_floats(self, values: Floats, features: Floats | None) -> Matrix:
        matrix = sparse.csr_array((values, (self._rows, self._columns)), (self._height, self.size + 1))
        if features is None:
            return matrix.tocsc()
        projected = sparse.csr_array((matrix[: self._projected].T @ features).T)
        return sparse.vstack([projected, matrix[self._projected :]], format="csc")

    @property
    def height(self) -> int:
        features = self.posed.features
        return self._height - self._projected + (0 if features is None else len(features.kept))

    @cached_property
    def floats(self) -> Matrix:
        """[A, −b], sparse."""
        features = self.posed.features
        return self._in_floats(self._values.astype(float), None if features is None else features.columns)

    @cached_property
    def magnitudes(self) -> Matrix:
        """The sizes of the terms that each entry of ``floats`` sums: 0 only where the exact entry is."""
        features, floor = self.posed.features, 1e-100  # above what underflow can lose
        sizes = np.array([0.0 if x.is_zero() else max(float(x.abs_upper()), floor) for x in self._values])
        columns = None if features is None else np.abs(features.columns).clip(floor) * (features.columns != 0)
        return self._in_floats(sizes, columns)

    @cached_property
    def exact(self) -> Balls:
        """[A, −b] in rationals."""
        rows, columns, values = self._entries(Numbers(self.posed.mdp, rationals))
        matrix = rationals(np.zeros((self._height, self.size + 1)))
        np.add.at(matrix, (rows, columns), values)
        features = self.posed.features
        if features is None:
            return matrix
        left = fmpq_mat(len(features.kept), self._projected, rationals(features.columns.T).ravel().tolist())
        product = (left * fmpq_mat(matrix[: self._projected].tolist())).entries()
        return np.vstack([np.array(product, object).reshape(-1, self.size + 1), matrix[self._projected :]])

    def point(self, mu: Balls, d: Balls) -> Balls:
        """z from μ and d, with no transient visits, and slacks that are negative where a budget is broken."""
        posed = self.posed
        second = d if posed.pair_features else 0 * mu[: self.size - len(mu) - len(self.units)]
        slack = (posed.budgets - posed.costs @ mu) / self.units if len(self.units) else mu[:0]
        return np.concatenate([mu, second, slack])

    def split(self, z: Any) -> tuple[Any, Any]:
        """μ and d of a vector over z."""
        n = self.posed.mdp.n_pairs
        return z[:n], z[n : 2 * n] if self.posed.pair_features else z[:n]
