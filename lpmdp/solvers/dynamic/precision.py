"""Policy evaluation without a discount, in floats or in as many digits as a weakly coupled chain needs.

If crossing between two regions takes 10¹⁰⁰ steps, their values differ by about as much, and floats lose the
differences within a region that decide between its actions. The same policy iteration then runs on decimals.
"""

import decimal
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from lpmdp.errors import TooLarge
from lpmdp.model.criteria import Flow
from lpmdp.numerics.absorption import banded_order, sums_until
from lpmdp.numerics.arrays import EPS, Bools, Ints
from lpmdp.solvers.dynamic.result import Plan
from lpmdp.solvers.thresholds import DECIMAL_DIGITS, DECIMAL_WORK


class InFloats:
    """A model's probabilities and rewards, and the sums that policy iteration forms from them."""

    def __init__(self, flow: Flow) -> None:
        self.model, self.eps = flow.model, EPS
        self.probabilities: Any = flow.model.successors.probabilities
        self.rewards: Any = flow.rewards
        self._origin, self._target = flow.pair_state[flow.model.entry_pair], flow.model.successors.states
        self._moves = self._origin != self._target
        self._last: tuple[Any, Any] = None, None  # a policy, and its factorised equations

    def filled(self, number: int) -> Any:
        """The same number at every state."""
        return np.full(self.model.n_states, float(number))

    def steps(self, values: Any) -> Any:
        """V(x′) − V(x), by transition."""
        return values[self._target] - values[self._origin]

    def expected(self, by_transition: Any) -> Any:
        return np.add.reduceat(self.probabilities * by_transition, self.model.successors.offsets[:-1])

    def ahead(self, values: Any) -> Any:
        """PV."""
        return self.expected(values[self._target])

    def rounding(self, values: Any, last_part: Any) -> Any:
        """The rounding error of r + PV − V, where V was found in parts and ``last_part`` was not refined."""
        unrefined = (abs(last_part)[self._target] + abs(last_part)[self._origin]) * self._moves
        return 4 * self.eps * (abs(self.rewards) + self.expected(abs(self.steps(values)) + 2 * unrefined))

    def sums_until(self, choice: Ints, stops: Bools) -> Callable[[Any], Any]:
        """The map from rewards by state to their expected sum before the policy reaches one of ``stops``."""
        if self._last[0] != (key := (choice.tobytes(), stops.tobytes())):
            self._last = key, self._factorised(choice, stops)
        return self._last[1]

    def _factorised(self, choice: Ints, stops: Bools) -> Callable[[Any], Any]:
        return sums_until(self.model.sparse_transitions[choice], stops)


class InObjects(InFloats):
    """The same in Python's decimals or fractions, whose rounding error is ``eps``."""

    def __init__(self, flow: Flow, probabilities: list[Any], rewards: list[Any], eps: Any) -> None:
        super().__init__(flow)
        self.probabilities, self.rewards = np.array(probabilities, object), np.array(rewards, object)
        self.eps = eps

    def filled(self, number: int) -> Any:
        return np.full(self.model.n_states, type(self.eps)(number), object)

    def _factorised(self, choice: Ints, stops: Bools) -> Callable[[Any], Any]:
        """State elimination, in which each pivot is summed from what leaves its state."""
        going = sparse.diags_array(1.0 * ~stops)
        order, width = banded_order(going @ self.model.sparse_transitions[choice] @ going)
        if (work := (~stops).sum() * width**2) > DECIMAL_WORK:
            raise TooLarge(
                f"Floats cannot decide between this model's actions, and more digits would take {work:.0e} "
                f"operations a step, where the limit is {DECIMAL_WORK:.0e}. Use a discount."
            )
        rows, leaks = self._rows(choice, stops)
        entering: dict[int, set[int]] = {x: set() for x in rows}
        for x, row in rows.items():
            for y in row:
                entering[y].add(x)
        eliminated = []
        for x in order[~stops[order]].tolist():
            row = rows.pop(x)
            row.pop(x, None)
            pivot = sum(row.values(), leaks[x])
            shares = {z: rows[z].pop(x) / pivot for z in entering.pop(x) if z in rows}
            for z, share in shares.items():
                leaks[z] += share * leaks[x]
                for y, p in row.items():
                    rows[z][y] = rows[z].get(y, 0) + share * p
                    entering[y].add(z)
            eliminated.append((x, row, pivot, shares))

        def solve(rewards: Any) -> Any:
            paid, sums = list(rewards), self.filled(0)
            for x, _, _, shares in eliminated:
                for z, share in shares.items():
                    paid[z] += share * paid[x]
            for x, row, pivot, _ in reversed(eliminated):
                sums[x] = sum((p * sums[y] for y, p in row.items()), paid[x]) / pivot
            return sums

        return solve

    def _rows(self, choice: Ints, stops: Bools) -> tuple[dict[int, dict[int, Any]], Any]:
        """Each state's moves to states that are not ``stops``, and its chance of moving to one that is."""
        offsets, rows, leaks = self.model.successors.offsets, {}, self.filled(0)
        for x in np.flatnonzero(~stops).tolist():
            entries = slice(offsets[choice[x]], offsets[choice[x] + 1])
            moves = dict(zip(self._target[entries].tolist(), self.probabilities[entries], strict=True))
            rows[x] = {y: p for y, p in moves.items() if not stops[y]}
            leaks[x] += sum(p for y, p in moves.items() if stops[y])
        return rows, leaks


def with_enough_digits(iterate: Callable[[InFloats, Ints], Plan], flow: Flow, choice: Ints) -> Plan:
    """Run a policy iteration in floats, and again with more and more digits until it converges."""
    with np.errstate(all="ignore"):  # an overflow shows as a plan that did not converge
        plan = iterate(InFloats(flow), choice)
        for digits in DECIMAL_DIGITS:
            if plan.converged:
                break
            with decimal.localcontext(decimal.Context(digits, traps=[])) as context:
                given = flow.model.successors.probabilities.tolist(), flow.rewards.tolist()
                probabilities, rewards = ([*map(context.create_decimal, numbers)] for numbers in given)
                numbers = InObjects(flow, probabilities, rewards, decimal.Decimal(10) ** (1 - digits))
                plan = iterate(numbers, plan.choice)
    return plan
