"""A user's conjectured dual: its value at a given V, and what the solvers find of its minimum."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from lpmdp.errors import InvalidProblem
from lpmdp.model.mdp import MDP, typical_reward
from lpmdp.numerics.arrays import Floats
from lpmdp.numerics.highs import SolverStatus
from lpmdp.programs.expressions import scalar
from lpmdp.programs.program import Optimum, Program
from lpmdp.programs.symbols import padded

_SAFETY = 100  # how far a solver's estimate of its error is trusted
_ROUNDING = 1e-14


class DualPoint(NamedTuple):
    """The dual's minimum is at most ``value + error``."""

    values: Floats
    value: float
    error: float


class ConjecturedDual:
    """``dual(V)`` gives a convex expression, alone or with a list of constraints. It may add variables."""

    def __init__(self, mdp: MDP, dual: Callable[[Any], Any], scale: float) -> None:
        flow, self._scale = mdp.flow, scale
        self._free = ~flow.terminal  # a terminal state's value is 0
        self._V = cp.Variable(int(self._free.sum()), name="V")
        V = padded(self._V, self._free)
        given = dual(cp.reshape(V, (*flow.steps, mdp.n_states), order="C") if flow.steps else V)
        if isinstance(given, cp.Problem):
            given = given.objective, given.constraints
        objective, constraints = given if isinstance(given, tuple | list) and len(given) == 2 else (given, [])
        if isinstance(objective, cp.Maximize):
            raise InvalidProblem("The dual is minimised. Return its objective, not cp.Maximize of it.")
        objective = scalar(
            objective.expr if isinstance(objective, cp.Minimize) else objective, "The dual", "convex"
        )
        units = (typical_reward(mdp), mdp.reward_scale)
        self.program = Program(cp.Minimize(objective), {}, {"values": V}, scale, 1 / flow.n_pairs, units)
        self.program = self.program.subject_to(
            *(constraints if isinstance(constraints, list | tuple) else [constraints])
        )
        if self._V.id not in {variable.id for variable in self.program.problem.variables()}:
            raise InvalidProblem("The dual does not depend on V.")

    def at(self, values: Floats) -> DualPoint:
        """The dual at V, minimised over any other variables. It is infinite where V is not feasible."""
        values = values.ravel() * self._free
        if len(self.program.problem.variables()) > 1:
            fixed = self.program.subject_to(values[self._free] == self._V)
            return next(self._points(fixed), DualPoint(values, np.inf, 0.0))
        self._V.value = values[self._free]
        return self._evaluated(values)

    def minima(self, floor: float) -> Iterator[DualPoint]:
        """What each solver finds. An unbounded dual is followed down to ``floor``."""
        statuses: list[SolverStatus] = []
        yield from self._points(self.program, statuses)
        if SolverStatus.UNBOUNDED in statuses:
            floored = replace(
                self.program, objective=cp.Minimize(cp.maximum(self.program.objective.expr, floor))
            )
            yield from (point._replace(value=max(point.value, floor)) for point in self._points(floored))

    def _points(self, program: Program, statuses: list[SolverStatus] | None = None) -> Iterator[DualPoint]:
        for found in program.optima():
            if isinstance(found, Optimum):
                yield self._evaluated(found["values"], _SAFETY * found.error)
            elif statuses is not None:
                statuses.append(found)

    def _evaluated(self, values: Floats, solver_error: float = np.inf) -> DualPoint:
        """At the point that the variables hold. A solver's point may miss a constraint by its tolerance."""
        objective: Any = self.program.objective.expr
        constraints = self.program.constraints.values()
        parts = (objective, *(side for one in constraints for side in one.args))
        with np.errstate(all="ignore"):
            value, error = float(objective.value), _ROUNDING * (np.abs(values).max() + self._scale)
            if not (value > -np.inf and all(np.all(one.violation() <= 0) for p in parts for one in p.domain)):
                value = np.inf
            if not (unmet := sum(np.sum(one.violation()) for one in constraints)) <= 0:
                error += solver_error + _SAFETY * unmet
        return DualPoint(values, value, float(error)) if error < np.inf else DualPoint(values, np.inf, 0.0)
