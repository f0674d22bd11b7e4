"""A problem's feasible set as {z ≥ 0: Az = b}, and linear programs over it: exact, or as a guess in floats.

z holds μ; then d for pair features, or for a multichain LP the transient visits y; then each budget's slack.
"""

from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq
from scipy import optimize, sparse

from lpmdp.certify.balls import ONE, Balls, balls, group_sum, rationals
from lpmdp.certify.problem.problem import BallProblem
from lpmdp.certify.rational.simplex import MAX_WORK, dual_simplex
from lpmdp.errors import TooLarge
from lpmdp.model import structure
from lpmdp.numerics.arrays import Floats, Ints, Matrix

MAX_CELLS = 60_000
OPTIONAL_CELLS = 20_000  # up to here an exact LP is worth its seconds where it only narrows an interval
QUICK_CELLS = 1_500  # up to here an exact LP takes no longer than the rest of a certificate
_ONE: Any = fmpq(1)


class Polytope:
    """The rows are the features' (if any), the flow's, the total masses' (if not implied) and the budgets'.

    The matrix carries −b as its last column.
    """

    def __init__(self, problem: BallProblem) -> None:
        self.problem, k = problem, len(problem.budgets)
        second = problem.d_support if problem.pair_features else np.zeros(0, bool)
        if problem.classes is not None:
            second = structure.reachable(problem.mdp)[problem.flow.pair_state]
        self.support = np.concatenate([problem.mu_support, second, np.ones(k, bool)])
        self.size = len(self.support)
        # A slack is measured in a power of two near its costs, so that it compares with masses.
        self.units = np.ldexp(1.0, np.frexp(np.abs(problem.float_costs).max(axis=1))[1])
        self._rows, self._columns, self._values, height = self._entries()
        blocks = [sparse.csr_array(features.columns.T) for features in problem.features]
        rest = height - sum(block.shape[1] for block in blocks)
        self._projection = sparse.csc_array(sparse.block_diag([*blocks, sparse.eye_array(rest)]))
        self.height = self._projection.shape[0]
        self.cells = self.height * int(self.support.sum())

    def _entries(self) -> tuple[Ints, Ints, Any, int]:
        """The entries before the features' rows are multiplied by Φᵀ or Ψᵀ. Repeated ones add up."""
        problem, flow, exact = self.problem, self.problem.flow, self.problem.flow.exact
        n, S, right = flow.n_pairs, flow.n_states, self.size
        pairs = np.arange(n)
        parts: list[Any] = []

        def balance(top: int, leaving: int, entering: int, source: Any) -> int:
            parts.append((top + flow.pair_state, leaving + pairs, _ONE))
            parts.append((top + flow.entry_state, entering + flow.entry_pair, -exact.weights))
            parts.append((top + np.arange(S), right, -source))
            return top + S

        if problem.pair_features:
            parts += [(pairs, pairs, _ONE), (pairs, n + pairs, -_ONE)]
        top = balance(n, n, 0, exact.source) if problem.pair_features else balance(0, 0, 0, exact.source)
        if problem.classes is not None:
            parts.append((top + flow.pair_state, pairs, _ONE))
            top = balance(top, n, n, rationals(np.array(problem.mdp.exact.initial)))
        elif len(exact.masses) and (problem.features or flow.has_gain):
            parts.append((top + flow.pair_segment, pairs, _ONE))
            parts.append((top + np.arange(len(exact.masses)), right, -exact.masses))
            top += len(exact.masses)
        for j, (cost, budget) in enumerate(zip(problem.float_costs, problem.given.budgets, strict=True)):
            row = rationals(np.append(cost, [self.units[j], -budget])) / rationals(self.units[j])
            parts.append((top + j, np.append(pairs, [right - len(self.units) + j, right]), row))
        rows, columns, values = map(
            np.concatenate, zip(*(np.broadcast_arrays(*p) for p in parts), strict=True)
        )
        return rows, columns, values, top + len(self.units)

    @cached_property
    def floats(self) -> Matrix:
        """[A, −b], sparse."""
        shape = self._projection.shape[1], self.size + 1
        entries = sparse.csc_array((self._values.astype(float), (self._rows, self._columns)), shape)
        return sparse.csc_array(self._projection @ entries)

    @cached_property
    def exact(self) -> Any:
        """[A, −b] in rationals."""
        terms = sparse.coo_array(self._projection[:, self._rows])
        matrix = np.full((self.height, self.size + 1), 0 * _ONE, object)
        np.add.at(
            matrix, (terms.row, self._columns[terms.col]), rationals(terms.data) * self._values[terms.col]
        )
        return matrix

    def residual(self, z: Balls) -> Balls:
        """Az − b."""
        values, terms, weights = self._in_balls
        sums = group_sum(values * np.append(z, ONE)[self._columns], self._rows, terms.shape[1])
        return group_sum(weights * sums[terms.col], terms.row, self.height)

    @cached_property
    def _in_balls(self) -> tuple[Balls, Matrix, Balls]:
        terms = sparse.coo_array(self._projection)
        return balls(self._values), terms, balls(terms.data)

    def point(self, mu: Balls, d: Balls) -> Balls:
        """z from μ and d, with no transient visits, and slacks that are negative where a budget is broken."""
        problem = self.problem
        second = d if problem.pair_features else 0 * mu[: self.size - len(mu) - len(self.units)]
        return np.concatenate([mu, second, (problem.budgets - problem.costs @ mu) / self.units])

    def split(self, z: Any) -> tuple[Any, Any]:
        """μ and d of a vector over z."""
        n = self.problem.flow.n_pairs
        return z[:n], z[n : 2 * n] if self.problem.pair_features else z[:n]

    def minimise(
        self, columns: Ints, costs: Any, caps: list[fmpq | None], max_work: float = MAX_WORK
    ) -> tuple[Any, Any]:
        """An exact LP over some columns of A, which may repeat. Returns z and the rows' multipliers."""
        if self.cells > MAX_CELLS:
            raise TooLarge(
                f"This answer can be made feasible only by an exact LP of {self.cells:,} cells, and those "
                f"stop at {MAX_CELLS:,}. Use lpmdp.solve(problem).bounds, which are computed in floats."
            )
        x, multipliers = dual_simplex(costs, self.exact[:, columns], -self.exact[:, -1], caps, max_work)
        z = np.full(self.size, 0 * _ONE, object)
        np.add.at(z, columns, x)
        return z, multipliers

    def maximise(self, rewards: Any) -> tuple[Any, Any]:
        """The exact optimum of ⟨μ, rewards⟩, for rational rewards, over the points with masses up to 2³⁰⁰."""
        free = np.flatnonzero(self.support)
        costs = -np.append(rewards, [0 * _ONE] * (self.size - len(rewards)))[free]
        z, multipliers = self.minimise(free, costs, [2**300 * _ONE if cost < 0 else None for cost in costs])
        return z, -multipliers

    def guess_optimum(self, rewards: Floats, budgets: bool = True) -> tuple[Floats, Floats]:
        """The best z and the rows' multipliers, in floats. Both are zeros if HiGHS fails."""
        if budgets and self.cells <= QUICK_CELLS:
            z, multipliers = self.maximise(rationals(rewards))
            return z.astype(float), multipliers.astype(float)
        matrix = self.floats[: self.height - len(self.units) * (not budgets)]
        scale = np.abs(rewards).max() or 1.0
        found = optimize.linprog(
            -np.pad(rewards, (0, self.size - len(rewards))) / scale,
            A_eq=matrix[:, :-1],
            b_eq=-matrix[:, [-1]].toarray()[:, 0],
            bounds=[(0, None if used else 0) for used in self.support],
        )
        if not found.success:
            return np.zeros(self.size), np.zeros(self.height)
        return found.x, -found.eqlin.marginals * scale
