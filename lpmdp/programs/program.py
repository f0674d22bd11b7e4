"""A CVXPY program whose variables and constraints have names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import cvxpy as cp
import numpy as np

from lpmdp.errors import Infeasible, InvalidProblem, NotConverged
from lpmdp.numerics.arrays import Floats, read_only
from lpmdp.programs.engines import engines, objective_error, run

_WANTED, _ACCEPTED = 1e-7, 1e-6  # errors, as a share of the rewards' size


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """A solved program. ``optimum["occupancy"]`` is a variable's value. ``multipliers`` go by name too."""

    objective: float
    variables: Mapping[str, Floats]
    multipliers: Mapping[str, Floats]
    solver: str
    error: float  # an estimate for the objective, from the recomputed residuals and duality gap

    def __getitem__(self, name: str) -> Floats:
        return self.variables[name]

    def __repr__(self) -> str:
        return f"Optimum(objective {self.objective:.10g}, by {self.solver}, with {', '.join(self.variables)})"


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """An objective, with named constraints and variables. Each name is also an attribute.

    Vectors run over the available pairs, or over the states. ``problem`` is the plain ``cvxpy.Problem``.
    """

    objective: cp.Maximize | cp.Minimize
    constraints: Mapping[str, cp.Constraint]
    variables: Mapping[str, cp.Expression]
    unit: float = 1.0  # the size of the rewards, which a solve's accuracy is measured against

    def __getattr__(self, name: str) -> Any:
        named = {**self.__dict__.get("constraints", {}), **self.__dict__.get("variables", {})}
        if name not in named:
            raise AttributeError(f"This program has no {name!r}. It has {', '.join(named)}.")
        return named[name]

    @cached_property
    def problem(self) -> cp.Problem:
        return cp.Problem(self.objective, list(self.constraints.values()))

    @cached_property
    def weight(self) -> float:
        """What solvers see the objective multiplied by. A dual's multipliers are masses, and best near 1."""
        cones = [one.x.size for one in self.constraints.values() if isinstance(one, cp.ExpCone)]
        return max(cones, default=1) / self.unit

    @cached_property
    def weighted(self) -> cp.Problem:
        objective = self.objective if self.weight == 1 else self.objective * self.weight
        return cp.Problem(objective, list(self.constraints.values()))

    def multiplier(self, name: str) -> Floats:
        """After ``weighted`` has been solved. That of a soft maximum's cone is the share of each score."""
        constraint = self.constraints[name]
        value = constraint.dual_value[0] if isinstance(constraint.dual_value, list) else constraint.dual_value
        return np.array(value, float) / (-self.weight if isinstance(constraint, cp.ExpCone) else self.weight)

    def subject_to(self, *constraints: cp.Constraint, **named: cp.Constraint) -> "Program":
        """The program with further constraints. One given under an existing name replaces it."""
        added = {f"constraint_{len(self.constraints) + i}": one for i, one in enumerate(constraints)} | named
        for name, one in added.items():
            if not isinstance(one, cp.Constraint) or not one.is_dcp():
                raise InvalidProblem(
                    f"{name} is not a convex CVXPY constraint. Write one such as program.occupancy[0] <= 0.1."
                )
        return replace(self, constraints={**self.constraints, **added})

    def solve(self) -> Optimum:
        """Try the solvers in turn, until the recomputed residuals and duality gap of one are small."""
        problem = self.weighted
        mass = None if isinstance(self.objective, cp.Maximize) else self.weight
        best, least, outcomes = None, np.inf, []
        for engine in engines(problem.is_lp(), max(variable.size for variable in problem.variables())):
            try:
                raw = run(problem, engine)
            except NotConverged:
                outcomes.append("failed")
                continue
            outcomes.append(problem.status)
            if problem.status in cp.settings.SOLUTION_PRESENT:
                value, error = (
                    problem.solution.opt_val / self.weight,
                    objective_error(engine, *raw, mass) / self.weight,
                )
                if (share := error / max(self.unit, abs(value))) < least:
                    best, least = self._optimum(value, engine.name, error), share
            if least <= (_WANTED if len(outcomes) < 2 else _ACCEPTED):
                assert best is not None
                return best
        if best is None and outcomes.count(cp.INFEASIBLE) >= 2:
            raise Infeasible("No point meets this program's constraints. Loosen those that were added.")
        if best is None and outcomes.count(cp.UNBOUNDED) >= 2:
            raise Infeasible("This program is unbounded, so its dual has no feasible point.")
        raise NotConverged(
            f"No solver's point passed the checks (they said: {', '.join(outcomes)}). Bring the rewards and "
            "rates nearer 1, or use lpmdp.solve, which rescales.",
            best,
        )

    def _optimum(self, value: float, solver: str, error: float) -> Optimum:
        variables = _locked({name: one.value for name, one in self.variables.items()})
        multipliers = _locked({name: self.multiplier(name) for name in self.constraints})
        return Optimum(float(value), variables, multipliers, solver, float(error))

    def __repr__(self) -> str:
        """CVXPY's own rendering of each expression, a line each."""
        width = max(map(len, [*self.constraints, "maximize"]))
        lines = [f"{self.objective.NAME:{width}}  {self.objective.expr}"]
        lines += [f"{name:{width}}  {one}" for name, one in self.constraints.items()]
        over = [f"{v.name()} ({v.size}){' ≥ 0' * bool(v.is_nonneg())}" for v in self.problem.variables()]
        lines.append(f"{'over':{width}}  {', '.join(over)}")
        return "\n".join(map(_tidied, lines))


def _locked(arrays: dict[str, Any]) -> Mapping[str, Floats]:
    return MappingProxyType({name: read_only(np.array(array)) for name, array in arrays.items()})


def _tidied(line: str) -> str:
    """Drop the marks of CVXPY's internals: broadcasts, default arguments, and sums of negatives."""
    line = re.sub(r"Promote\((\S+), \(\d+,\)\)", r"\1", re.sub(r"\s*\n\s*", " ", line))
    return line.replace(", None, False)", ")").replace("+ -", "- ")
